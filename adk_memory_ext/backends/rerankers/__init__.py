"""Rerankers take a second look at the best hits."""
