"""A row's vectors as they are stored: a tag that names the model, then little-endian float16."""

from collections.abc import Sequence

import numpy as np

from ..backends.stores.base import VECTOR_TAG_BYTES
from ..backends.vector_stores.base import Floats
from ..model.digests import digest_bytes

_UNFINISHED = bytes(VECTOR_TAG_BYTES)
"""Goes before the tag while a long row has only its first vectors. No search loads those."""


def tag_of(model: str) -> bytes:
    return digest_bytes(model, "2", size=VECTOR_TAG_BYTES)


def release_1_tag_of(model: str) -> bytes:
    """Release 1 stored one vector for each passage, and would misread any other number under this tag."""
    return digest_bytes(model, size=VECTOR_TAG_BYTES)


def is_finished(blob: bytes | None) -> bool:
    return blob is not None and not blob.startswith(_UNFINISHED)


def pack(tag: bytes, vectors: Sequence[Floats], texts: int) -> bytes | None:
    """The blob of a row that has so many texts, and `vectors` for the first of them."""
    blob = tag + np.array(vectors, "<f2").tobytes()
    if len(vectors) == texts:
        return blob
    return _UNFINISHED + blob if vectors else None


def unpack(blob: bytes, dimension: int) -> Floats:
    return np.frombuffer(blob, "<f2", offset=VECTOR_TAG_BYTES).astype(np.float32).reshape(-1, dimension)


def first_vectors(tag: bytes, blob: bytes | None, dimension: int | None) -> list[Floats]:
    """What an earlier attempt at an unfinished row has already paid for."""
    if blob and dimension and blob.startswith(_UNFINISHED + tag):
        return list(unpack(blob.removeprefix(_UNFINISHED), dimension))
    return []
