"""The public methods of every service, and `MemoryService`, which carries them out on a store."""
