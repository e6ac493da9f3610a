"""`VertexAiRagMemoryService`: memory as a log of immutable files in a Vertex AI RAG corpus."""
