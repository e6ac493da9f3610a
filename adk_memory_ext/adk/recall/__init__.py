"""Puts recalled memories into a request."""
