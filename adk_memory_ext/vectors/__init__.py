"""Embedding, and keeping vectors in step with the memories."""
