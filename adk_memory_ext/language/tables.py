"""Reads the word lists in `data/`, which has a folder for each language."""

import tomllib
from functools import cache
from pathlib import Path
from typing import Any
from zlib import crc32

DATA = Path(__file__).with_name("data")


@cache
def tables(name: str) -> dict[str, dict[str, Any]]:
    """The file `name.toml` of each language that has one, by the language's code."""
    paths = sorted(DATA.glob(f"*/{name}.toml"))
    return {path.parent.name: tomllib.loads(path.read_text("utf-8")) for path in paths}


@cache
def digest() -> int:
    """Changes with the word lists, the weights and the code that reads them, and so with any analysis."""
    folder, total = DATA.parent, 0
    for path in sorted([*folder.glob("*.npz"), *folder.rglob("*.py"), *DATA.glob("*/*.toml")]):
        total = crc32(path.read_bytes().replace(b"\r", b""), total)  # Git may change the ends of lines.
    return total
