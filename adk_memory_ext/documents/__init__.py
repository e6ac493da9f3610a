"""Folders of Markdown, text and PDF files, kept in step with a scope."""
