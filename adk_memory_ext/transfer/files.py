"""The two ends of a transfer: a path or an open file, to read or to write."""

import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

from ..model.errors import BackendError, InvalidInputError

File = str | os.PathLike[str] | IO[str] | IO[bytes]


@contextmanager
def reading(file: File) -> Iterator[IO[Any]]:
    with _translated(file, "read", InvalidInputError), ExitStack() as stack:
        if isinstance(file, str | os.PathLike):
            # Closing a buffered file would wait for a thread that is blocked on a pipe.
            yield stack.enter_context(_checked(file).open("rb", buffering=0))
        else:
            yield _open_file(file, "read")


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
        raise InvalidInputError(
            f"The file is not {error.encoding.upper()} text; save it as UTF-8, or unpack it if it is an archive"
        ) from None
    except UnicodeEncodeError:
        raise InvalidInputError(
            "The file's encoding cannot hold the text; open it as UTF-8 or binary"
        ) from None
    except OSError as error:
        name = os.fspath(file) if isinstance(file, str | os.PathLike) else "The file"
        raise kind(f"{name} cannot be {done}: {error.strerror or 'it is not open for that'}") from error
