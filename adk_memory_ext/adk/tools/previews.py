"""A preview that waits in session state for the user's answer. It holds ids, and no text."""

from itertools import dropwhile

from google.adk.agents.context import Context
from google.adk.events.event import Event
from pydantic import BaseModel

from ...ingest.events import is_users_turn, read_event
from ...ingest.withheld import Spans
from ...model.digests import digest_bytes
from ...model.errors import InvalidInputError
from ..compat import events_of
from ..conversation import Conversation, outermost

_KEY = "_adk_memory_ext:listed:"
_THIS_RUN = "temp:_adk_memory_ext:listed_now:"  # ADK drops such a key when the run ends.
_ASKING_TOOLS = ("adk_request_input", "get_user_choice")  # Their results are typed or picked by the user.


class Preview(BaseModel):
    """What a preview listed, and when.

    Attributes:
        unsaved: Those of the `ids` that were only in the session.
        own: In a list for a shared scope, those that are stored in the user's own memory.
        sentences: For those of which only some sentences go, where these are.
        is_agreed: It adds only the user's own request to the memory that they asked to have deleted.
        run: The id of the invocation that made it.
        after: The id of the user's last message before it.
    """

    tool: str
    ids: list[str]
    unsaved: list[str] = []
    own: list[str] = []
    sentences: Spans = {}
    is_agreed: bool = False
    code: str = ""
    run: str = ""
    after: str = ""

    def save(self, context: Context) -> None:
        """The same list has the same code. An agent inside an `AgentTool` must list again to learn it."""
        invocation, state = Conversation.of(context).invocation, outermost(context).state
        self.code = digest_bytes(self.tool, invocation.session.id, *sorted(self.ids), size=4).hex()
        messages = ["", *(event.id for event in events_of(invocation) if _is_message(event))]
        if (earlier := state.get(_KEY + self.code)) and earlier["after"] in messages[-2:]:
            self.run, self.after = earlier["run"], earlier["after"]
        else:
            self.run, self.after = invocation.invocation_id, messages[-1]
            state[_THIS_RUN + self.code] = True
        state[_KEY + self.code] = self.model_dump(mode="json")

    @classmethod
    def load(cls, context: Context, tool: str, code: str) -> "Preview":
        for preview in cls.all(context):
            if (preview.tool, preview.code) == (tool, code):
                return preview
        raise InvalidInputError("confirm is not the code of a preview; call with topic first, to get one")

    @classmethod
    def all(cls, context: Context) -> list["Preview"]:
        state = outermost(context).state.to_dict()
        return [cls(**fields) for key, fields in state.items() if key.startswith(_KEY) and fields]

    def without(self, keep: str) -> list[str]:
        """The listed ids that are to go. `keep` has the others, separated by commas."""
        kept = {name.strip() for name in keep.split(",")} - {""}
        if not kept <= set(self.ids):
            raise InvalidInputError(
                "keep has an id that was not listed; pass listed ids, separated by commas"
            )
        return [name for name in self.ids if name not in kept]

    def drop(self, context: Context) -> None:
        outermost(context).state[_KEY + self.code] = None

    def is_answered(self, context: Context) -> bool:
        """Whether the user has spoken since, or need not.

        Only the user's own session counts: inside an `AgentTool`, the calling model writes as the user.
        """
        if self.is_agreed:
            return True
        invocation = Conversation.of(context).invocation
        events = events_of(invocation)
        if invocation.invocation_id != self.run:
            own = (event for event in events if event.invocation_id == invocation.invocation_id)
            return any(_is_message(event) and event.id != self.after for event in own)
        # One invocation may be taken up again by a later run, but only a live run takes input as it goes.
        if not invocation.live_request_queue and outermost(context).state.get(_THIS_RUN + self.code):
            return False
        # In a live call the transcript of the request itself may come after the preview, but not after the question.
        since = dropwhile(lambda event: _KEY + self.code not in event.actions.state_delta, events)
        return any(map(_is_message, dropwhile(lambda event: not _asks(event), since)))


def topic_of(context: Context, code: str) -> str:
    """The topic that a code was given for, if the session at hand or the user's own still shows it."""
    for event in (*context.session.events, *outermost(context).session.events):
        for reply in (each.response or {} for each in event.get_function_responses()):
            if reply.get("confirm") == code and isinstance(reply.get("topic"), str):
                return str(reply["topic"])
    return ""


def _is_message(event: Event) -> bool:
    picks = event.get_function_responses() if event.author == "user" else []
    return is_users_turn(event) or any(each.name in _ASKING_TOOLS for each in picks)


def _asks(event: Event) -> bool:
    if event.turn_complete or any(each.name in _ASKING_TOOLS for each in event.get_function_calls()):
        return True
    return (turn := read_event(event)) is not None and turn.author != "user"
