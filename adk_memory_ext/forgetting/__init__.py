"""Finds all that a user's memory holds about a subject, so that it can be destroyed."""
