"""Which files a load reads, and which of those that it loaded before are gone."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from ..ingest.text import clean
from ..model.errors import InvalidInputError
from .reading import is_document

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]


class Listing:
    """The documents in and under some paths. Making one blocks.

    A document is known by its absolute path, as `key_of` gives it.

    Attributes:
        names: The name to cite each by, which starts at the folder that was given.
        failed: The cause for each folder that could not be listed.
        skipped: How many files are of other types.
    """

    def __init__(self, paths: Paths) -> None:
        self.names: dict[Path, str] = {}
        self.failed: dict[Path, str] = {}
        self.skipped = 0
        self._folders: list[Path] = []
        for path in sorted(_checked(paths)):  # A folder comes before what is inside it.
            if path.is_dir():
                self._walk(path)
            else:
                self.names.setdefault(path, clean(path.name))

    def gone(self, loaded: Mapping[str, str]) -> list[str]:
        """Given the key and the name of each document loaded before, those that the folders have lost."""
        found = set(map(key_of, self.names))
        missing = {key: name for key, name in loaded.items() if key not in found}
        # A folder that no longer exists was moved here if it had the same name, and a file of the same name.
        names = set(self.names.values())
        earlier = {_folder_of(key, name) for key, name in missing.items() if name in names and "/" in name}
        folders = [*self._folders, *(each for each in earlier if not os.path.lexists(each))]
        return [key for key in missing if any(self._covers(folder, Path(key)) for folder in folders)]

    def _covers(self, folder: Path, file: Path) -> bool:
        """Whether a walk of `folder` would have come upon `file`."""
        if not file.is_relative_to(key_of(folder)):
            return False
        is_hidden = any(map(_is_hidden, file.relative_to(key_of(folder)).parts))
        return not is_hidden and not any(file.is_relative_to(key_of(each)) for each in self.failed)

    def _walk(self, folder: Path) -> None:
        def note(error: OSError) -> None:
            self.failed[Path(error.filename)] = cause_of(error)

        self._folders.append(folder)
        for parent, folders, files in os.walk(folder, onerror=note):
            folders[:] = sorted(name for name in folders if not _is_hidden(name))
            for file in sorted(Path(parent, name) for name in files if not _is_hidden(name)):
                if is_document(file):
                    self.names.setdefault(file, clean(file.relative_to(folder.parent).as_posix()))
                else:
                    self.skipped += 1


def key_of(path: Path) -> str:
    """A path as it is stored. Bytes of a name that are not UTF-8 are escaped, so no two paths share a key."""
    return os.fsencode(path).decode("utf-8", "backslashreplace")


def cause_of(error: OSError) -> str:
    return f"it cannot be read: {error.strerror or type(error).__name__}"


def _folder_of(key: str, name: str) -> Path:
    """The folder that was given when a document got its name."""
    return Path(key).parents[name.count("/") - 1]


def _is_hidden(name: str) -> bool:
    """Dot files, Office's lock files, and what package managers and macOS archives leave."""
    return name.startswith((".", "~$")) or name in ("node_modules", "__pycache__", "__MACOSX")


def _checked(paths: Paths) -> set[Path]:
    given = list(paths) if isinstance(paths, Iterable) and not isinstance(paths, str) else [paths]
    if not given or not all(isinstance(each, str | os.PathLike) and os.fspath(each) for each in given):
        raise InvalidInputError("paths is empty or holds something that is no path; pass files or folders")
    checked = set()
    for path in map(Path, given):
        try:
            whole = path.expanduser()
            whole.stat()
            # A link to a file keeps its own name, as it does inside a folder.
            checked.add(whole.resolve() if whole.is_dir() else whole.parent.resolve() / whole.name)
        except (OSError, ValueError, RuntimeError) as error:
            cause = getattr(error, "strerror", None) or "it is not a valid path"
            raise InvalidInputError(f"{key_of(path)!r} cannot be loaded: {cause}; check the path") from None
    return checked
