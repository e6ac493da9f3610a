"""The HTTP API, and the inspector that is built on it."""
