"""Brings a scope in step with files, through the public methods of any extended service."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from google.adk.memory.memory_entry import MemoryEntry
from google.genai import types
from more_itertools import chunked

from ..model import limits
from ..model.digests import digest_bytes
from ..model.errors import ConfigurationError, InvalidInputError
from ..model.filter import MemoryFilter
from ..model.reports import LoadReport
from ..model.results import Progress
from ..model.scope import SharedScope, scope_of
from ..model.times import system_clock
from ..runtime.process import in_thread
from .finding import Listing, cause_of, key_of
from .finding import Paths as Paths
from .reading import Document, read_document

if TYPE_CHECKING:
    from ..service.base import ExtendedMemoryService

_ID_PREFIX = "doc-"
_BATCH = 500  # Sections to a write: few commits or uploads, and none that holds the write lock for long.


async def load_documents(
    service: "ExtendedMemoryService",
    app_name: str,
    user_id: str | SharedScope,
    paths: Paths,
    progress: Progress | None = None,
) -> LoadReport:
    """See `ExtendedMemoryService.load_documents`."""
    scope_of(app_name, user_id)
    listing = await in_thread(Listing, paths)
    failed = {key_of(path): cause for path, cause in listing.failed.items()}
    load = _Load(service, {"app_name": app_name, "user_id": user_id})
    gone = await in_thread(listing.gone, await load.list_loaded())
    for done, (path, name) in enumerate(listing.names.items()):
        if progress:
            progress(done, len(listing.names))
        try:
            document = await in_thread(read_document, path)
        except OSError as error:
            failed[key_of(path)] = cause_of(error)
        except (InvalidInputError, ConfigurationError) as error:
            failed[key_of(path)] = str(error)
        else:
            await load.update(path, name, document)
    load.remove(gone, listing.names)
    await load.flush()
    if progress:
        progress(len(listing.names), len(listing.names))
    return LoadReport(**load.counts, skipped=listing.skipped, failed=failed)


def _file_id(path: Path) -> str:
    return _ID_PREFIX + digest_bytes(key_of(path), size=8).hex()


class _Load:
    """One run's changes.

    A section's id is a digest of its file's path and one of its content, so ids alone show what changed, even
    if the write policy has masked the path in the metadata.
    """

    def __init__(self, service: "ExtendedMemoryService", scope: dict[str, Any]) -> None:
        self.counts: Counter[str] = Counter()
        self._service, self._scope = service, scope
        self._stored: dict[str, set[str]] = defaultdict(set)  # The ids of sections, by their file's id.
        self._files: dict[str, set[str]] = defaultdict(set)  # The ids of files, by their stored path.
        self._new: list[MemoryEntry] = []
        self._stale: list[str] = []
        # A deleted entry stays gone if it is sent again unchanged. With this, a file that is put back is not.
        self._loaded_at = system_clock().isoformat()

    async def list_loaded(self) -> dict[str, str]:
        """Notes the sections that earlier loads made, and returns the name of each file by its key."""
        names = {}
        marked = MemoryFilter(metadata={"document": True})
        for entry in await self._service.list_memories(**self._scope, filter=marked):
            if entry.id and entry.id.startswith(_ID_PREFIX) and (key := entry.custom_metadata.get("path")):
                file, _, _ = entry.id.rpartition("-")
                self._stored[file].add(entry.id)
                self._files[key].add(file)
                names[key] = entry.custom_metadata.get("file", "")
        return names

    async def update(self, path: Path, name: str, document: Document) -> None:
        stored, wanted = self._stored[_file_id(path)], {}
        shared = {"title": document.title, "url": document.url, "file": name, "path": key_of(path)}
        for heading, text in document.sections:
            metadata = {key: value for key, value in {**shared, "heading": heading}.items() if value}
            entry = MemoryEntry(
                content=types.Content(parts=[types.Part(text=text)]),
                custom_metadata={**metadata, "document": True, "loaded_at": self._loaded_at},
            )
            # The id comes from what the policy leaves, or a guess at a redacted secret could be tested on it.
            verdict = await self._service.propose(**self._scope, memory=entry)
            if verdict.action == "reject":
                self.counts["rejected"] += 1
                continue
            kept = metadata if verdict.metadata is None else verdict.metadata
            cited = [str(kept.get(key, "")) for key in ("heading", "title", "url")]
            entry.id = f"{_file_id(path)}-{digest_bytes(verdict.text or text, *cited, size=8).hex()}"
            wanted[entry.id] = entry
        new = [entry for memory_id, entry in wanted.items() if memory_id not in stored]
        self._new += new
        self._stale += stored - wanted.keys()
        self.counts["sections"] += len(new)
        self.counts["unchanged" if stored == wanted.keys() else "updated" if stored else "added"] += 1
        if len(self._new) >= _BATCH:
            await self.flush()

    def remove(self, keys: Iterable[str], found: Iterable[Path]) -> None:
        files = {file for key in keys for file in self._files[key]} - set(map(_file_id, found))
        self.counts["removed"] += len(files)
        self._stale += [memory_id for file in files for memory_id in self._stored[file]]

    async def flush(self) -> None:
        """Adds before it deletes, so that a run which is cut short leaves no file without its sections."""
        for entries in chunked(self._new, _BATCH):
            await self._service.add_memory(**self._scope, memories=entries)
        for memory_ids in chunked(self._stale, limits.BATCH_ENTRIES):
            try:
                await self._service.delete_memories(**self._scope, memory_ids=memory_ids)
            except ConfigurationError:  # The service deletes only one at a time.
                for memory_id in memory_ids:
                    await self._service.delete_memory(**self._scope, memory_id=memory_id)
        self._new, self._stale = [], []
