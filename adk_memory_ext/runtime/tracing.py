"""Spans for writes and searches. They carry ids, counts and scores, and never text."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from opentelemetry import trace

from ..model.results import SearchHit

_tracer = trace.get_tracer("adk_memory_ext")
_MOST_IDS = 100  # Keeps the span of a bulk write small.
_OPERATIONS = {"memory.search": "search_memory", "memory.write": "upsert_memory"}
"""What OpenTelemetry's GenAI conventions call the work of a span, where they have a name for it."""


@contextmanager
def span(name: str) -> Iterator[trace.Span]:
    """A failure is recorded by its class alone, since other people's messages may quote text."""
    current = _tracer.start_span(name)
    if not current.is_recording():
        yield current
        return
    if name in _OPERATIONS:
        current.set_attribute("gen_ai.operation.name", _OPERATIONS[name])
    with trace.use_span(current, end_on_exit=True, record_exception=False, set_status_on_exception=False):
        try:
            yield current
        except Exception as error:
            current.set_status(trace.StatusCode.ERROR, type(error).__name__)
            raise


def record_written(current: trace.Span, ids: Sequence[str]) -> None:
    if current.is_recording():
        current.set_attributes({"memory.count": len(ids), "memory.ids": ids[:_MOST_IDS]})


def record_retrieved(current: trace.Span, hits: Sequence[SearchHit]) -> None:
    if current.is_recording():
        shown = hits[:_MOST_IDS]
        current.add_event(
            "memory_retrieved",
            {
                "memory.count": len(hits),
                "memory.ids": [hit.memory.id or "" for hit in shown],
                "memory.scores": [hit.score for hit in shown],
            },
        )
