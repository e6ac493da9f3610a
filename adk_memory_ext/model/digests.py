"""Stable digests. They are part of the stored format, so they never change."""

import struct
from hashlib import blake2b

# A resent session has a key made for each event, and copying this is quicker than making a new one.
_EMPTY = blake2b(digest_size=8)
_as_integer = struct.Struct(">q").unpack


def digest_bytes(*parts: str, size: int) -> bytes:
    """Digests a sequence of strings. No two sequences share an input, as UTF-8 never holds 0xFF."""
    data = b"\xff".join([part.encode("utf-8", "surrogatepass") for part in parts])
    return blake2b(data, digest_size=size).digest()


def digest(*parts: str) -> int:
    """Digests a sequence of strings to a signed 64-bit integer, which SQL and NumPy both hold."""
    return int.from_bytes(digest_bytes(*parts, size=8), "big", signed=True)


def key_of(name: str) -> int:
    """The integer that stands for a memory id or a session id in stores and indexes."""
    hasher = _EMPTY.copy()
    hasher.update(name.encode("utf-8", "surrogatepass"))
    key: int = _as_integer(hasher.digest())[0]
    return key
