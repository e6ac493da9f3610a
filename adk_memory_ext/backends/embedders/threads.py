"""The threads of an embedder whose calls block."""

from ...runtime.workers import Workers


class EmbedderThreads:
    """They are bounded, so calls that hang cannot pile up, and a query never waits behind documents."""

    def __init__(self, *, documents: int = 8, queries: int = 16) -> None:
        self.documents = Workers(documents, "adk-memory-embedder")
        self.queries = Workers(queries, "adk-memory-embedder")
