"""Embedders turn text into vectors, one provider to a file."""
