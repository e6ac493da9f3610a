"""Which files a load reads, and which of those that it loaded before are gone."""

import os
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import NamedTuple

from ..ingest.text import clean
from ..model.errors import InvalidInputError
from .reading import SUFFIXES

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

_HOW_TO_UNLOAD = "check that it is mounted or, to remove them, use unload_documents or `adk-memory unload`"


class Place(NamedTuple):
    """Where a document is, in the form that is stored.

    Attributes:
        path: Its absolute path, with links to folders resolved, by which it is known.
        via: The same with the links left in, which may later lead elsewhere.
        name: The name to cite it by, which starts at the folder that was given.
    """

    path: str
    via: str
    name: str

    @property
    def folder(self) -> Path:
        """The folder that was given when it got its name."""
        return Path(self.path.removesuffix(self.name.partition("/")[2]))


class Given(NamedTuple):
    """A path from the caller, absolute, with its links resolved and with them left in."""

    path: Path
    via: Path

    def below(self, place: Place) -> Path | None:
        """The way from here to a document, if there is one."""
        for file, folder in ((place.path, self.path), (place.via, self.via)):
            if Path(file).is_relative_to(key_of(folder)):
                return Path(file).relative_to(key_of(folder))
        return None


class Listing:
    """The documents in and under some paths. Making one blocks.

    Attributes:
        failed: The cause for each folder that could not be listed, or that seems to be missing.
        skipped: How many files are of other types.
    """

    def __init__(self, paths: Paths) -> None:
        self.places: dict[Path, Place] = {}
        self.failed: dict[Path, str] = {}
        self.skipped = 0
        self._given = checked_paths(paths, must_exist=True)
        self._empty: list[Path] = []
        for given in self._given:
            for file in self._walk(given.path) if given.path.is_dir() else [given.path]:
                via, name = given.via / file.relative_to(given.path), file.relative_to(given.path.parent)
                self.places.setdefault(file, Place(key_of(file), key_of(via), clean(name.as_posix())))

    def gone(self, loaded: Collection[Place]) -> list[Place]:
        """Those of the documents loaded before that the paths have lost. Raises if a folder has lost them all."""
        found = {place.path for place in self.places.values()}
        missing = [place for place in loaded if place.path not in found]
        gone = []
        for given in self._given:
            ways = ((place, way) for place in missing if (way := given.below(place)) is not None)
            lost = {place: given.path / way for place, way in ways if not any(map(_is_hidden, way.parts))}
            there = {given.below(each) for each in self.places.values()} - {None}
            # A bare mount point may hold a note of its own.
            is_bare = len(lost) > 2 * len(there) and there.isdisjoint(map(given.below, loaded))
            if is_bare and given.path not in self.failed:
                raise InvalidInputError(
                    f"{key_of(given.path)!r} has none of the documents that were loaded from it; {_HOW_TO_UNLOAD}"
                )
            for folder in self._empty:
                if sum(file.is_relative_to(key_of(folder)) for file in lost.values()) > 1:
                    self.failed[folder] = f"it is empty, and its documents are kept; {_HOW_TO_UNLOAD}"
            kept = [*map(key_of, self.failed)]
            gone += [place for place, file in lost.items() if not any(map(file.is_relative_to, kept))]
        return gone

    def _walk(self, top: Path) -> list[Path]:
        """`os.walk` calls itself for each level before Python 3.12."""
        files, folders = [], [top]
        while folders:
            folder = folders.pop()
            try:
                with os.scandir(folder) as listed:
                    entries = [each for each in listed if not _is_hidden(each.name)]
                folders += [Path(each) for each in entries if each.is_dir(follow_symlinks=False)]
            except OSError as error:
                self.failed[folder] = cause_of(error)
                continue
            files += [Path(each) for each in entries if not os.path.isdir(each)]  # noqa: PTH112
            if not entries:
                self._empty.append(folder)
        documents = sorted(each for each in files if each.suffix.lower() in SUFFIXES)
        self.skipped += len(files) - len(documents)
        return documents


def key_of(path: Path) -> str:
    """A path as it is stored. Bytes of a name that are not UTF-8 are escaped, so no two paths share a key."""
    return os.fsencode(path).decode("utf-8", "backslashreplace")


def cause_of(error: OSError) -> str:
    return f"it cannot be read: {error.strerror or type(error).__name__}"


def checked_paths(paths: Paths, *, must_exist: bool) -> list[Given]:
    """A folder comes before what is inside it."""
    given = list(paths) if isinstance(paths, Iterable) and not isinstance(paths, str) else [paths]
    if not given or not all(isinstance(each, str | os.PathLike) and os.fspath(each) for each in given):
        raise InvalidInputError("paths is empty or holds something that is no path; pass files or folders")
    checked = set()
    for path in map(Path, given):
        try:
            whole = path.expanduser()
            if must_exist:
                whole.stat()
            # A link to a file keeps its own name, as it does inside a folder.
            resolved = whole.resolve() if whole.is_dir() else whole.parent.resolve() / whole.name
            checked.add(Given(resolved, Path(os.path.normpath(whole.absolute()))))
        except (OSError, ValueError, RuntimeError) as error:
            cause = getattr(error, "strerror", None) or "it is not a valid path"
            raise InvalidInputError(f"{key_of(path)!r} cannot be loaded: {cause}; check the path") from None
    return sorted(checked)


def _is_hidden(name: str) -> bool:
    """Dot files, Office's lock files, and what package managers and macOS archives leave."""
    return name.startswith((".", "~$")) or name in ("node_modules", "__pycache__", "__MACOSX")
