"""The parts of `VertexAiRagMemoryService` that hold state and make requests. They all block."""
