"""Reads the word lists in `data/`, which has a folder for each language."""

import tomllib
from functools import cache
from pathlib import Path
from typing import Any

DATA = Path(__file__).with_name("data")


@cache
def tables(name: str) -> dict[str, dict[str, Any]]:
    """The file `name.toml` of each language that has one, by the language's code."""
    paths = sorted(DATA.glob(f"*/{name}.toml"))
    return {path.parent.name: tomllib.loads(path.read_text("utf-8")) for path in paths}
