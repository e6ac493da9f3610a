"""Memory as a log of immutable files in a RAG corpus: their names, their bodies, and what is live."""
