"""The sizes past which input is refused. A query or an event is cut instead."""

# More than a context of two million tokens holds, so that whatever a model can read is stored whole.
TEXT_CHARS = 10_000_000
BATCH_ENTRIES = 100_000
BATCH_CHARS = 100_000_000
METADATA_BYTES = 65_536
METADATA_DEPTH = 16
ID_CHARS = 1_024
QUERY_CHARS = 4_000
