"""The sizes past which input is refused. A query, an event or an attachment is cut instead."""

# More than a context of two million tokens holds, so that whatever a model can read is stored whole.
TEXT_CHARS = 10_000_000
# About 300 pages of prose. With an embedder, an attachment is paid for by its length.
ATTACHMENT_CHARS = 1_000_000
ATTACHMENT_PAGES = 300
# A file is parsed in memory. A PDF may be larger, as most of it is fonts and images.
DOCUMENT_BYTES = 10_000_000
PDF_BYTES = 100_000_000
# What is read of a zip, unpacked.
UNPACKED_BYTES = 2_000_000_000
# A call is held in memory and written in one transaction.
BATCH_ENTRIES = 100_000
BATCH_CHARS = 100_000_000
# Metadata is decoded and returned with every hit.
METADATA_BYTES = 65_536
METADATA_DEPTH = 16
# Room for a URL or a path as an id.
ID_CHARS = 1_024
# Each word of a query costs a look-up, and embedders read about this much.
QUERY_CHARS = 4_000
