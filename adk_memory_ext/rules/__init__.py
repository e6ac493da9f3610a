"""What is stored, kept, found and learnt, written once for every backend."""
