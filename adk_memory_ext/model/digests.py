"""Stable digests. They are part of the stored format, so they never change."""

from hashlib import blake2b


def digest_bytes(*parts: str, size: int) -> bytes:
    """Digests a sequence of strings. No two sequences share an input, as UTF-8 never holds 0xFF."""
    data = b"\xff".join([part.encode("utf-8", "surrogatepass") for part in parts])
    return blake2b(data, digest_size=size).digest()


def digest(*parts: str) -> int:
    """Digests a sequence of strings to a signed 64-bit integer, which SQL and NumPy both hold."""
    return int.from_bytes(digest_bytes(*parts, size=8), "big", signed=True)


def key_of(name: str) -> int:
    """The integer that stands for a memory id or a session id in stores and indexes."""
    data = name.encode("utf-8", "surrogatepass")
    return int.from_bytes(blake2b(data, digest_size=8).digest(), "big", signed=True)
