"""The after-agent callback, and the saving that it shares with the plugin."""

import asyncio
from collections.abc import Mapping, Sequence
from datetime import timedelta

from google.adk.agents.context import Context
from google.adk.agents.invocation_context import InvocationContext
from google.adk.events.event import Event

from ...distill.extractor import Extractor
from ...ingest.metadata import read_metadata
from ...ingest.secrets import Masker
from ...model.errors import ConfigurationError
from ...model.scope import scope_of
from ...model.times import parse_duration
from ...runtime import backlog
from ...service.core import MemoryService
from ..compat import caller_of, events_of, invocation_of, is_blocking_run
from ..conversation import Conversation
from ..failures import reported
from . import outbox
from .companion import Companion, Saver
from .outgoing import Redact
from .sender import EventFilter, Sender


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
        extractor: Distils the new turns into facts behind each run. It needs a `MemoryService`.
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
        masker = Masker() if mask_credentials else None
        self._sender = Sender(event_filter, redact, metadata, raise_errors, masker)
        self._extractor = extractor
        self._raise_errors = raise_errors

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
        if self._extractor and distill and conversation.controls.saves:
            with reported("distil the conversation", raise_errors=self._raise_errors):
                _start_distilling(conversation, self._extractor)


def _start_distilling(conversation: Conversation, extractor: Extractor) -> None:
    """The store knows which turns are unread, so nothing is lost if the job never ends."""
    service, scope = conversation.service, conversation.scope
    if not isinstance(service, MemoryService):
        raise ConfigurationError(
            f"{type(service).__name__} cannot distil; drop extractor=, or use a MemoryService"
        )

    async def distill() -> None:
        with reported("distil the conversation", raise_errors=False):
            await service.distill(**scope, extractor=extractor, recent=True)

    Companion.join(conversation.invocation)
    # A model's client may be bound to the app's loop, so the job runs there if it can.
    loop = None if is_blocking_run() else asyncio.get_running_loop()
    backlog.start(service, scope_of(**scope).key, distill, loop)


def is_cancelled() -> bool:
    task = asyncio.current_task()
    return bool(task and task.cancelling())


save_to_memory = SaveToMemory()
