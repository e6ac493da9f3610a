"""A Vertex AI RAG corpus, behind the one adapter that knows its SDK."""
