"""`MemoryService`, its presets and options, the write path and upkeep."""
