"""The two ends of a transfer: a path or an open file, to read or to write."""

import io
import os
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from fnmatch import fnmatch
from pathlib import Path, PureWindowsPath
from typing import IO, Any

from ..ingest.decoding import open_text
from ..model import limits
from ..model.errors import BackendError, InvalidInputError

File = str | os.PathLike[str] | IO[str] | IO[bytes]

_BESIDE_CHATS = ("*users.json", "*user.json", "*projects*.json", "*memories*.json")


@contextmanager
def reading(file: File) -> Iterator[Iterator[tuple[str, IO[str]]]]:
    """The file's text or, for a zip, that of each part with its name. Nothing is read until one is asked for."""
    with _translated(file, "read", InvalidInputError), ExitStack() as stack:
        if isinstance(file, str | os.PathLike):
            # Closing a buffered file would wait for a thread that is blocked on a pipe.
            file = stack.enter_context(_checked(file).open("rb", buffering=0))
        yield _texts(_open_file(file, "read"))


def _texts(stream: IO[Any]) -> Iterator[tuple[str, IO[str]]]:
    if isinstance(stream.read(0), str):
        yield "", stream
    elif not (buffered := io.BufferedReader(_Borrowed(stream))).peek(2).startswith(b"PK"):
        yield "", open_text(buffered)
    else:
        with zipfile.ZipFile(stream) as archive:
            for name, part in _chat_parts(archive):
                yield f"{name}: ", open_text(io.BufferedReader(_Borrowed(archive.open(part))))


def _chat_parts(archive: zipfile.ZipFile) -> list[tuple[str, zipfile.ZipInfo]]:
    # Windows writes either kind of slash.
    named = [(PureWindowsPath(each.filename).name.lower(), each) for each in archive.infolist()]
    parts = [
        (name, each) for name, each in named if fnmatch(name, "conversations*.json") and name.isprintable()
    ]
    if sum(each.file_size for _, each in parts) > limits.UNPACKED_BYTES:
        raise InvalidInputError(
            f"The zip's chats unpack to over {limits.UNPACKED_BYTES // 10**9} GB; unpack it, and import its files"
        )
    # Other methods unpack without bound, whatever size is declared. The flag is for a password.
    if any(each.compress_type > zipfile.ZIP_DEFLATED or each.flag_bits & 1 for _, each in parts):
        raise zipfile.BadZipFile
    # An export in several zips has some with only the account's other data. A zip inside may have the chats.
    is_beside = any(fnmatch(each.filename, other) for _, each in named for other in _BESIDE_CHATS)
    if not parts and (not is_beside or any(name.endswith(".zip") for name, _ in named)):
        raise InvalidInputError(
            "The zip has no conversations.json; unpack it, and import the file that you mean"
        )
    return parts


class _Borrowed(io.RawIOBase):
    """The caller's stream, which a reader may not close."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._stream.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)


@contextmanager
def writing(file: File) -> Iterator[Callable[[str], object]]:
    """A path gets all that the block writes or none of it, and only its owner can read it."""
    with _translated(file, "written", BackendError), ExitStack() as stack:
        stream: IO[Any]
        if not isinstance(file, str | os.PathLike):
            stream = _open_file(file, "write")
        elif (path := _checked(file)).exists() and not path.is_file():
            stream = stack.enter_context(path.open("wb"))  # A pipe or a device cannot be replaced.
        else:
            stream = stack.enter_context(_replacing(path.resolve()))
        yield _text_writer(stream)
        stream.flush()


def _text_writer(stream: IO[Any]) -> Callable[[str], object]:
    try:
        stream.write("")
    except TypeError:
        return lambda text: stream.write(text.encode())
    return stream.write


@contextmanager
def _replacing(path: Path) -> Iterator[IO[bytes]]:
    descriptor, name = tempfile.mkstemp(".part", ".export-", path.parent)
    try:
        with os.fdopen(descriptor, "wb") as stream:
            yield stream
            os.fsync(descriptor)
        Path(name).replace(path)
    finally:
        Path(name).unlink(missing_ok=True)


def _checked(file: str | os.PathLike[str]) -> Path:
    if "\0" in os.fspath(file):
        raise InvalidInputError("file is not a path; pass a path or an open file")
    path = Path(file).expanduser()
    # A database in use is known by its log, since closing the file would drop this process's locks on it.
    is_database = Path(f"{path}-wal").exists() or path.name.endswith(("-wal", "-shm"))
    if not is_database and path.is_file():
        with path.open("rb") as stream:
            is_database = stream.read(16) == b"SQLite format 3\0"
    if is_database:
        raise InvalidInputError(f"{path} is a database, not an export; pass the path of a JSON Lines file")
    return path


def _open_file(file: IO[Any], method: str) -> IO[Any]:
    if not hasattr(file, method) or getattr(file, "closed", False):
        raise InvalidInputError("file is neither a path nor an open file; pass one")
    return file


@contextmanager
def _translated(file: File, done: str, kind: type[Exception]) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except UnicodeDecodeError as error:
        raise InvalidInputError(f"The file is not {error.encoding.upper()} text; save it as UTF-8") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError):
        raise InvalidInputError(
            "The zip is damaged, locked, packed in an unusual way or given through a pipe; pass the path of the"
            " download, or unpack it"
        ) from None
    except UnicodeEncodeError:
        raise InvalidInputError(
            "The file's encoding cannot hold the text; open it as UTF-8 or binary"
        ) from None
    except OSError as error:
        name = os.fspath(file) if isinstance(file, str | os.PathLike) else "The file"
        raise kind(f"{name} cannot be {done}: {error.strerror or 'it is not open for that'}") from error
