"""From ADK's events and entries to memories."""
