"""Keeps a request to forget, and the replies to it, out of memory. They repeat what is to be forgotten."""

import uuid
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import partial

from google.adk.agents.context import Context
from google.adk.events.event import Event
from google.adk.events.event_actions import EventActions
from google.genai import types
from more_itertools import split_before

from ...forgetting.request import Span, request_in, sentences_on
from ...ingest.events import Turn, read_event
from ...ingest.withheld import MARK, Spans, remainder, replies_in, withheld_in
from ...language import asks_to_forget, is_question, sentences_in
from ...runtime.workers import in_thread
from ...service.base import is_extended
from ..compat import events_of, node_path_of
from ..conversation import Conversation, outermost

_EXCHANGES_BACK = 3  # "Forget it", "which one?", "the first", "are you sure?", "yes" is as long as it gets.


class Request:
    """The exchange in which the model calls `forget`. An exchange is a turn of the user's and the replies to it."""

    def __init__(self, context: Context) -> None:
        self._context = outermost(context)
        self._conversation = Conversation.of(context)
        events = events_of(self._conversation.invocation)
        self._turns = [turn for event in events if not event.partial and (turn := read_event(event))]
        *self._earlier, self._current = list(split_before(self._turns, _is_users)) or [[]]
        self._before = withheld_in(events)
        self._spans: Spans = {}
        self._key = MARK + uuid.uuid4().hex[:8]  # Parallel calls must not overwrite each other's.

    def earlier_turns(self, turns: Sequence[Turn]) -> list[Turn]:
        """Those of `turns` that were said before this exchange."""
        own = {name for turn in self._current for name in (turn.id, self._stored_id(turn))}
        return [turn for turn in turns if turn.id not in own]

    async def withhold(self, topic: str, *, is_answer: bool = False) -> None:
        """Keeps the user's sentences on the topic, and the replies, from being stored. Nothing is destroyed."""
        language = self._conversation.language
        for turn in filter(_is_users, self._current):
            find = partial(request_in, turn.text, topic, language, is_answer=is_answer)
            self._spans[turn.id] = await in_thread(find)
        self._mark()
        if self._current and _is_one_exchange(self._context):
            # A caller may send the reply alone, without the event that has the mark.
            bar = _rewind(replies_in(self._conversation.invocation.invocation_id), self._current[0].time - 1)
            await self._send([bar])

    def spare(self, is_kept: Callable[[str], bool]) -> None:
        """Lets the withheld sentences that pass be stored after all."""
        for turn in filter(_is_users, self._current):
            self._spans[turn.id] = _only(lambda text: not is_kept(text), turn, self._spans[turn.id])
        self._mark()

    def earlier_request(self, text: str) -> Iterator[tuple[Turn, list[Span]]]:
        """The sentences of a request to forget `text` that was answered with a question, or the agent's own offer.

        Each turn has the id under which it is stored, if it is.
        """
        found: list[tuple[Turn, list[Span]]] = []
        for exchange in reversed(self._earlier[-_EXCHANGES_BACK:]):
            if len(exchange) < 2 or not _asks(exchange[-1].text):
                break
            found[:0] = [
                (turn, sentences_on(turn.text, text, self._conversation.language)) for turn in exchange
            ]
            if asked := _only(asks_to_forget, *found[0]):
                return self._unless_withheld([(exchange[0], asked), *found[1:]])
            del found[0]
        return self._unless_withheld((turn, _only(is_question, turn, spans)) for turn, spans in found[-1:])

    async def destroy(self, doomed: Collection[str], kept: Collection[str], sentences: Spans) -> None:
        """Destroys what is stored of this exchange's request, and bars it and the `doomed` turns from arriving.

        Of a turn that is among `sentences`, only those go. The others come back with the session's next save.
        """
        ended = []
        for turn in self._turns:
            name = self._stored_id(turn)
            if name in doomed:
                self._spans[turn.id] = sentences.get(name, [(0, len(turn.text))])
            if name not in kept and name != self._stored_id(turn, self._spans.get(turn.id, ())):
                ended.append(turn._replace(id=name))
        self._mark()
        if ended:
            # They are sent without their words, as one made-up invocation that is then rewound. The rewind is
            # dated before them all, so that it covers no stretch of time in which there may be others.
            name, blank = uuid.uuid4().hex, types.Content(parts=[types.Part(text="forgotten")])
            events = [
                Event(id=turn.id, invocation_id=name, author=turn.author, timestamp=turn.time, content=blank)
                for turn in {turn.id: turn for turn in ended}.values()
            ]
            await self._send([*events, _rewind(name, min(turn.time for turn in ended) - 1)])

    def _unless_withheld(self, found: Iterable[tuple[Turn, list[Span]]]) -> Iterator[tuple[Turn, list[Span]]]:
        for turn, spans in found:
            if (name := self._stored_id(turn)) != self._stored_id(turn, spans):
                yield turn._replace(id=name), spans

    def _stored_id(self, turn: Turn, more: Sequence[Span] = ()) -> str:
        return remainder(turn.id, turn.text, [*self._before.get(turn.id, ()), *more])[0]

    def _mark(self) -> None:
        self._context.state[self._key] = {name: list(map(list, spans)) for name, spans in self._spans.items()}

    async def _send(self, events: list[Event]) -> None:
        if is_extended(self._conversation.service):
            await self._conversation.add_events(events, self._conversation.session.id)


def _is_one_exchange(context: Context) -> bool:
    """A live call is one invocation, and a workflow or a resumable app may take one up again with a new turn."""
    invocation = Conversation.of(context).invocation
    is_nested = "/" in node_path_of(outermost(context))
    return not (invocation.live_request_queue or invocation.is_resumable or is_nested)


def _only(test: Callable[[str], bool], turn: Turn, spans: Iterable[Span]) -> list[Span]:
    return [span for span in spans if test(turn.text[slice(*span)])]


def _asks(text: str) -> bool:
    return any(is_question(text[start:end]) for start, end in sentences_in(text))


def _is_users(turn: Turn) -> bool:
    return turn.author == "user"


def _rewind(invocation_id: str, time: float) -> Event:
    actions = EventActions(rewind_before_invocation_id=invocation_id)
    return Event(
        id=uuid.uuid4().hex, invocation_id=uuid.uuid4().hex, author="user", timestamp=time, actions=actions
    )
