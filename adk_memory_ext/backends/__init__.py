"""The seams and their implementations."""
