"""Brings a scope in step with files."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Protocol

from google.adk.memory.memory_entry import MemoryEntry
from google.genai import types
from more_itertools import chunked, map_reduce

from ..model import limits
from ..model.digests import digest_bytes
from ..model.errors import ConfigurationError, InvalidInputError
from ..model.filter import MemoryFilter
from ..model.results import LoadReport, Progress, Verdict
from ..model.scope import SharedScope, scope_of
from ..model.times import system_clock
from ..runtime.workers import in_thread
from .finding import Listing, Place, cause_of, checked_paths, key_of
from .finding import Paths as Paths
from .reading import Document, read_document

_ID_PREFIX = "doc-"
_BATCH = 500  # Sections to a write: few commits or uploads, and none that holds the write lock for long.

_User = str | SharedScope


class Target(Protocol):
    """What documents are loaded into."""

    async def list_memories(
        self, *, app_name: str, user_id: _User, filter: MemoryFilter
    ) -> list[MemoryEntry]: ...
    async def propose(self, *, app_name: str, user_id: _User, memory: MemoryEntry) -> Verdict: ...
    async def add_memory(
        self, *, app_name: str, user_id: _User, memories: Sequence[MemoryEntry]
    ) -> object: ...
    async def delete_memories(self, *, app_name: str, user_id: _User, memory_ids: Sequence[str]) -> int: ...


class Loader:
    """One run's changes to a scope.

    A section's id is a digest of its file's path and one of its content, so ids alone show what changed, even
    if the write policy has masked the path in the metadata.
    """

    def __init__(self, target: Target, app_name: str, user_id: _User) -> None:
        scope_of(app_name, user_id)
        self._target, self._counts = target, Counter[str]()
        self._scope: dict[str, Any] = {"app_name": app_name, "user_id": user_id}
        # The metadata of each section, by its file's id and its own.
        self._stored: dict[str, dict[str, dict[str, Any]]] = defaultdict(dict)
        self._files: dict[Place, set[str]] = defaultdict(set)  # The ids of files, by their stored place.
        self._read: dict[str, set[str]] = defaultdict(set)  # The contents of this run's files, by their name.
        self._new: list[MemoryEntry] = []
        self._stale: list[str] = []
        # A deleted entry stays gone if it is sent again unchanged. With this, a file that is put back is not.
        self._marks = {"document": True, "loaded_at": system_clock().isoformat()}

    async def load(self, paths: Paths, progress: Progress | None) -> LoadReport:
        listing, progress = await in_thread(Listing, paths), progress or (lambda done, total: None)
        gone, places = await in_thread(listing.gone, await self._loaded()), listing.places
        failed = {key_of(path): cause for path, cause in listing.failed.items()}
        for done, (path, place) in enumerate(places.items()):
            progress(done, len(places))
            try:
                document = await in_thread(read_document, path)
            except (OSError, InvalidInputError, ConfigurationError) as error:
                failed[place.path] = cause_of(error) if isinstance(error, OSError) else str(error)
                continue
            await self._update(place, document)
            if document.damaged:
                failed[place.path] = f"it is loaded without what is damaged: {', '.join(document.damaged)}"
        unread = {place.via for place in places.values() if place.path in failed}
        gone = [place for place in gone if place.via not in unread] + await in_thread(list, self._moved())
        removed = await self._finish(gone, places.values())
        progress(len(places), len(places))
        return LoadReport(**self._counts, removed=removed, skipped=listing.skipped, failed=failed)

    async def unload(self, paths: Paths) -> int:
        given = await in_thread(lambda: checked_paths(paths, must_exist=False))
        gone = [place for place in await self._loaded() if any(each.below(place) for each in given)]
        return await self._finish(gone, ())

    async def _loaded(self) -> list[Place]:
        """Notes the sections that earlier loads made, and returns where their files were."""
        marked = MemoryFilter(metadata={"document": True})
        for entry in await self._target.list_memories(**self._scope, filter=marked):
            metadata = entry.custom_metadata
            if entry.id and entry.id.startswith(_ID_PREFIX) and (path := metadata.get("path")):
                file, _, _ = entry.id.rpartition("-")
                self._stored[file][entry.id] = metadata
                self._files[Place(path, metadata.get("via", path), metadata.get("file", ""))].add(file)
        return list(self._files)

    async def _update(self, place: Place, document: Document) -> None:
        stored, wanted = self._stored[_file_id(place)], set()
        via = place.via if place.via != place.path else None
        shared = {"title": document.title, "url": document.url, "file": place.name, "path": place.path}
        for heading, text in document.sections:
            metadata = {
                key: each for key, each in (shared | {"via": via, "heading": heading}).items() if each
            }
            content = types.Content(parts=[types.Part(text=text)])
            entry = MemoryEntry(content=content, custom_metadata=metadata | self._marks)
            # The id comes from what the policy leaves, or a guess at a redacted secret could be tested on it.
            verdict = await self._target.propose(**self._scope, memory=entry)
            if verdict.action == "reject":
                self._counts["rejected"] += 1
                continue
            kept = metadata if verdict.metadata is None else verdict.metadata
            cited = [str(kept.get(key, "")) for key in ("heading", "title", "url")]
            entry.id = f"{_file_id(place)}-{digest_bytes(verdict.text or text, *cited, size=8).hex()}"
            wanted.add(entry.id)
            # A section that is reached through a new link is written again, to say so.
            if entry.id not in stored or (via and stored[entry.id].get("via") != kept.get("via")):
                self._new.append(entry)
        new, lost = wanted - stored.keys(), stored.keys() - wanted
        stale = [each for each in lost if stored[each].get("heading") not in document.damaged]
        self._stale += stale
        self._read[place.name] |= _contents(wanted)
        self._counts["sections"] += len(new)
        outcome = "unchanged" if not (new or stale) else "updated" if stored else "added"
        self._counts[outcome if document.sections else "empty"] += 1
        if len(self._new) >= _BATCH:
            await self._flush()

    def _moved(self) -> Iterator[Place]:
        """The documents of each folder that no longer exists, if most of it has just been read elsewhere."""
        in_folders = (place for place in self._files if "/" in place.name)
        for folder, places in map_reduce(in_folders, lambda place: place.folder).items():
            held = {
                place: _contents(each for file in self._files[place] for each in self._stored[file])
                for place in places
            }
            same = [len(contents & self._read[place.name]) for place, contents in held.items()]
            is_most = 2 * sum(same) > sum(map(len, held.values())) and 2 * same.count(0) <= len(same)
            if is_most and not os.path.lexists(folder):
                yield from places

    async def _finish(self, gone: Iterable[Place], found: Iterable[Place]) -> int:
        """Returns how many files it has removed."""
        files = {file for place in gone for file in self._files[place]} - set(map(_file_id, found))
        self._stale += [memory_id for file in files for memory_id in self._stored[file]]
        await self._flush()
        return len(files)

    async def _flush(self) -> None:
        """Adds before it deletes, so that a run which is cut short leaves no file without its sections."""
        for entries in chunked(self._new, _BATCH):
            await self._target.add_memory(**self._scope, memories=entries)
        for memory_ids in chunked(self._stale, limits.BATCH_ENTRIES):
            await self._target.delete_memories(**self._scope, memory_ids=memory_ids)
        self._new, self._stale = [], []


def _file_id(place: Place) -> str:
    return _ID_PREFIX + digest_bytes(place.path, size=8).hex()


def _contents(memory_ids: Iterable[str]) -> set[str]:
    return {memory_id.rpartition("-")[2] for memory_id in memory_ids}
