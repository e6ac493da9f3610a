"""The memory services, which run the rules over the backends."""
