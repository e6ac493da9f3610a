"""The after-agent callback, and the saving that it shares with the plugin."""

import asyncio
from collections.abc import Mapping, Sequence
from datetime import timedelta

from google.adk.agents.context import Context
from google.adk.agents.invocation_context import InvocationContext
from google.adk.events.event import Event

from ...distill.extractor import Extractor, TimeLimited
from ...ingest.metadata import read_metadata
from ...model.errors import ConfigurationError
from ...model.times import parse_duration
from ...runtime import backlog
from ...runtime.process import PerProcess
from ...service.core import MemoryService
from ..compat import caller_of, events_of, invocation_of
from ..conversation import Conversation
from ..failures import reported
from . import outbox
from .companion import Companion, Saver
from .outgoing import EventFilter, Redact
from .sender import RecentSets, Sender


class SaveToMemory(Saver):
    """An `after_agent_callback` that saves the session's new turns, and any records that wait.

    It covers the agents to which its agent transfers. What a failed save missed goes with this process's next
    save of any session, or on closing. The throwaway session of an `AgentTool` is not saved.

    Args:
        ttl: How long saved turns live. By default, for good.
        event_filter: Returns whether to save an event. Rewinds reach the service whatever it says.
        redact: Returns the text to save in place of a turn's own. This and `event_filter` may be
            async. If either raises, that event is held back until the next save.
        custom_metadata: Sent with the turns, such as a `namespace`, or Memory Bank's `force_flush`.
        extractor: Distils the new turns into facts after each run. It needs a `MemoryService`.
        raise_errors: Raise when saving fails, instead of logging it.
        mask_credentials: Whether what another package's service is sent is masked. Ours have the option themselves.
    """

    def __init__(
        self,
        *,
        ttl: timedelta | str | None = None,
        event_filter: EventFilter | None = None,
        redact: Redact | None = None,
        custom_metadata: Mapping[str, object] | None = None,
        extractor: Extractor | None = None,
        raise_errors: bool = False,
        mask_credentials: bool = True,
    ) -> None:
        for name, function in (("event_filter", event_filter), ("redact", redact)):
            if function is not None and not callable(function):
                raise ConfigurationError(f"{name} is not a function; pass one")
        if extractor is not None and not isinstance(extractor, Extractor):
            raise ConfigurationError("extractor is not an Extractor; pass one, such as LlmExtractor(model)")
        read_metadata(custom_metadata, now=0)  # Bad metadata fails here, not at every save.
        metadata = dict(custom_metadata or {})
        if ttl is not None:
            metadata["ttl"] = outbox.ttl_text(parse_duration("ttl", ttl))
        self._sender = Sender(event_filter, redact, metadata, raise_errors, mask_credentials)
        self._extractor = None if extractor is None else TimeLimited(extractor)
        self._raise_errors = raise_errors
        self._undistilled = PerProcess(RecentSets)

    async def __call__(self, callback_context: Context) -> None:
        await self.save(invocation_of(callback_context), distill=not is_cancelled(), context=callback_context)

    async def save(
        self,
        invocation: InvocationContext,
        *,
        distill: bool,
        context: Context | None = None,
        coming: Sequence[Event] = (),
    ) -> None:
        """For the plugin. `coming` are events that the runner is about to add to the session."""
        if caller_of(invocation):
            return
        conversation = Conversation(invocation)
        if context:
            Companion.join(invocation)
        if not is_cancelled():
            await backlog.deliver(invocation.memory_service, but_for=conversation.key)
        try:
            with reported("deliver the records that wait", raise_errors=self._raise_errors):
                await outbox.deliver(conversation, context)
        finally:
            with reported("save the conversation", raise_errors=self._raise_errors):
                await self._sender.send_run(conversation, [*events_of(invocation), *coming], context)
        if self._extractor and conversation.controls.saves:
            with reported("distil the conversation", raise_errors=self._raise_errors):
                await self._distill(conversation, self._extractor, now=distill)

    async def _distill(self, conversation: Conversation, extractor: Extractor, *, now: bool) -> None:
        """Reads this session, and then those of the user's others that failed or were cut short."""
        service, session = conversation.service, conversation.session
        if not isinstance(service, MemoryService):
            raise ConfigurationError(
                f"{type(service).__name__} cannot distil; drop extractor=, or use a MemoryService"
            )
        due = self._undistilled.get().of(service, session.app_name, session.user_id)
        due.add(session.id)
        for session_id in [session.id, *due - {session.id}] if now else []:
            await service.distill(
                app_name=session.app_name, user_id=session.user_id, session_id=session_id, extractor=extractor
            )
            due.discard(session_id)


def is_cancelled() -> bool:
    task = asyncio.current_task()
    return bool(task and task.cancelling())


save_to_memory = SaveToMemory()
