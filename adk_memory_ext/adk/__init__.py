"""What ADK calls: the tools, the callback, the plugin and records."""
