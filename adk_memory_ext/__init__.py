"""Long-term memory for agents built on Google's Agent Development Kit."""
