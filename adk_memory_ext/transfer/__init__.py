"""Export and import: the file format, and what an import changes."""
