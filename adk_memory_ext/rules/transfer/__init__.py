"""The export format, and what an import changes."""
