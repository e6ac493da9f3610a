"""Vector stores suggest ids, one vendor to a file."""
