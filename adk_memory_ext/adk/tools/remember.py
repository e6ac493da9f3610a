"""The tool with which a model stores a fact."""

from typing import Any

from google.adk.agents.context import Context
from google.adk.memory.base_memory_service import BaseMemoryService
from google.adk.memory.memory_entry import MemoryEntry
from google.genai import types

from ...ingest.drafts import checked_text
from ...ingest.metadata import REMEMBERED_IN
from ...ingest.off_record import covered_events, log_kept_out
from ...ingest.text import spoken_text
from ...model.errors import InvalidInputError, MemoryNotFoundError
from ...model.memory import SPEAKER, speaker_in
from ...model.scope import SharedScope, check_name
from ...service.base import ExtendedMemoryService, is_extended
from ...service.core import MemoryService
from ..compat import events_of
from ..conversation import Conversation, origin_of
from ..recall.preload import drop_recalled
from .base import NO_SUCH_ID, MemoryTool, checked_writable, target_of

_QUOTED_CHARS = 1_000
_KINDS = {"fact": "semantic", "preference": "preference", "note": "episodic"}


class RememberTool(MemoryTool):
    """Lets the model store a fact or a standing preference for the current user.

    The model is told if the write failed, if a write policy rejected or changed it, and what its key replaced.

    Args:
        shared: Write to this scope, which must be `writable`. The tool is then named `remember_shared`.
        raise_errors: End the run on a failed write, instead of telling the model.
    """

    def __init__(self, *, shared: SharedScope | None = None, raise_errors: bool = False) -> None:
        self._shared = checked_writable(shared)
        place = f'"{shared.name}", which every user can read' if shared else "this user's long-term memory"
        super().__init__(
            "remember_shared" if shared else "remember",
            f"Stores one lasting fact or preference in {place}.",
            {
                "text": "One sentence that makes sense without this conversation.",
                "kind": '"fact" (the default), "preference" for a wish that holds in every conversation, or "note"'
                " for what you learnt about your own work, and not about the user.",
                "key": 'A short name for what may change, such as "home_city". A new text under the same key'
                " replaces the old one, so reuse the key of a memory that you are correcting.",
                "importance": "From 1 to 5, and 3 by default. Give 5 to what bears on health or safety.",
                "id": "To correct a stored fact, its id from load_memory. The text replaces it, under the same key.",
            },
            raise_errors,
            integers=["importance"],
        )

    async def _run(
        self,
        context: Context,
        text: str,
        kind: str | None = None,
        key: str | None = None,
        importance: int | None = None,
        id: str | None = None,
    ) -> dict[str, Any]:
        if kind and kind not in _KINDS:
            raise InvalidInputError('kind is unknown; pass "fact", "preference" or "note"')
        if importance is not None and not 1 <= importance <= 5:
            raise InvalidInputError("importance is out of range; pass a whole number from 1 to 5")
        conversation = Conversation.of(context)
        events = events_of(conversation.invocation)
        if events and covered_events(events, {events[-1].id}):
            log_kept_out(1)
            return {"error": "it was not stored: the user asked that this exchange not be remembered"}
        metadata: dict[str, Any] = origin_of(context)
        if self._shared:
            del metadata["session_id"]  # Other users will read this entry.
            metadata.pop(SPEAKER, None)
        elif is_extended(conversation.service):
            metadata[REMEMBERED_IN] = conversation.invocation.invocation_id
        if kind or not id:  # A correction keeps the fact's kind.
            metadata["kind"] = _KINDS[kind or "fact"]
        if importance:
            metadata["importance"] = importance
        # With no id, a fact that stands is not stored twice, and one that was forgotten can be stored again.
        entry = MemoryEntry(
            content=types.Content(role="model", parts=[types.Part(text=checked_text("text", text))]),
            custom_metadata=metadata | ({"key": check_name("key", key)} if key else {}),
        )
        service, scope = target_of(conversation, self._shared)
        reply = {"status": "remembered"}
        if id:
            where = scope | {"memory_id": check_name("id", id)}
            reply = await _replace(conversation, service, where, text, metadata)
        elif is_extended(service):
            reply = await _add(service, scope, entry)
        else:
            await conversation.add_entry(entry)
        drop_recalled(context)
        return reply


async def _add(service: ExtendedMemoryService, scope: dict[str, Any], entry: MemoryEntry) -> dict[str, str]:
    reply = {"status": "remembered"}
    verdict = await service.propose(**scope, memory=entry)
    if verdict.action == "reject":
        return {"error": f"it was not stored: {verdict.reason}"}
    if verdict.action == "rewrite":
        reply["note"] = f"it was changed before it was stored: {verdict.reason}"
    # An override may return nothing, as ADK's own method does.
    for added in await service.add_memory(**scope, memories=[entry]) or ():
        if added.id is None:
            return {"error": "it was not stored: the same text was hidden, corrected or taken back before"}
        if added.replaced:
            reply["replaced"] = added.replaced[:_QUOTED_CHARS]
            reply["to_keep_both"] = "if the replaced text is still true, remember it again under another key"
    return reply


async def _replace(
    conversation: Conversation,
    service: BaseMemoryService,
    where: dict[str, Any],
    text: str,
    metadata: dict[str, Any],
) -> dict[str, str]:
    if not isinstance(service, MemoryService):
        raise InvalidInputError(
            "this memory cannot replace by id; call again without id, under the fact's key if any"
        )
    found = await service.explain(**where)
    old = found.versions[-1].memory
    if not conversation.sees(old):
        raise MemoryNotFoundError(NO_SUCH_ID)
    if where["memory_id"] in found.source_ids or old.custom_metadata.keys() & {"type", "document"}:
        raise InvalidInputError("that is a turn, a record or a document, and no fact; call again without id")
    if speaker_in(old.custom_metadata) not in (None, metadata.get(SPEAKER)):
        raise InvalidInputError("that fact is another speaker's; call again without id, and both will stand")
    # It stays filed where it was, or its key would come to name another fact.
    for name in ("namespace", SPEAKER) if "key" in old.custom_metadata else ("namespace",):
        metadata.pop(name, None)
    new = await service.supersede(**where, text=text, custom_metadata=metadata)
    reply = {"status": "remembered", "replaced": spoken_text(old.content)[:_QUOTED_CHARS]}
    if spoken_text(new.content) != text:
        reply["note"] = "it was changed before it was stored"
    return reply


remember = RememberTool()
