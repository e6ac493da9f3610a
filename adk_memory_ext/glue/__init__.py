"""What ADK calls: tools, the callback, the plugin, records and URIs."""
