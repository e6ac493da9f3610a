"""The lists in `data/*/wording.toml`, for all languages together."""

from functools import cache

from .tables import tables


@cache
def words(*lists: str) -> frozenset[str]:
    found = (table.get(name, "") for table in tables("wording").values() for name in lists)
    return frozenset(" ".join(found).split())


@cache
def entries(section: str) -> list[tuple[str, str]]:
    return [entry for table in tables("wording").values() for entry in table.get(section, {}).items()]
