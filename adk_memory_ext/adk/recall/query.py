"""What to search for at this point of a run: a new topic by itself, and a follow-up with what it follows."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import islice

from google.genai import types

from ...ingest.calls import is_adks, is_failure
from ...ingest.events import Turn
from ...ingest.text import tool_results
from ...language import Asks, read_query, read_turn, without_blobs
from ...model.query import WeightedQuery

QUERY_CHARS = 2_000

_SNIPPET_CHARS = 200  # About two sentences: more would outnumber the message's own words.
_SNIPPETS = 3
_ANSWER_CHARS = 80

# What a context weighs in all, where the message weighs 1.
_IMPLIED = 0.5
# Of the message's dependence, for the agent's reply, which has many words that the user never meant.
_REPLY = 0.5

_read_query = lru_cache(32)(read_query)  # A message is read again as the subject of the next ones.


def build_query(
    message: str, earlier: Sequence[Turn], results: Sequence[types.Content | None], language: str
) -> WeightedQuery | None:
    """The query for a user's message, or None if nothing is worth a search.

    Args:
        earlier: The turns before the message, newest first.
        results: Contents that may hold tool results which came after the message, oldest first.
    """
    found = list(islice(_result_texts(results), _SNIPPETS))
    # A message that is long enough to be cut stands alone, so only the results share its room.
    room = QUERY_CHARS - sum(len(text) + 1 for text in found)
    main, context = _with_exchange(_cut(message, room), earlier, language)
    if not main:
        main, found = "\n".join(found), []
    if not main:
        return None
    parts = [(text, share) for text, share in (*context, *((text, _IMPLIED) for text in found)) if text]
    sized = [(text, share, _read_query(text, language).subject_terms) for text, share in parts]
    own = max(_read_query(main, language).subject_terms, 1) if sized else 0
    return WeightedQuery(main, [(text, share * min(own / size, 1)) for text, share, size in sized if size])


def _with_exchange(
    message: str, earlier: Sequence[Turn], language: str
) -> tuple[str, list[tuple[str, float]]]:
    """What is asked, and the texts that it leans on, each with what it weighs in all."""
    reply = earlier[0].text if earlier and earlier[0].author != "user" else ""
    turn = read_turn(message)
    if not message.strip() or turn.is_small_talk:
        offer = _offer(reply) if turn.answer == "yes" else ""
        return offer, [(_subject(earlier, language), _IMPLIED)] if offer else []
    if not earlier:
        return message, []
    query = _read_query(message, language)
    may_answer = len(message) <= _ANSWER_CHARS and not (turn.is_request or query.asks & Asks.RECALL)
    if not query.dependence and not may_answer:
        return message, []
    ending = read_turn(reply, "agent")
    is_asked = bool(ending.sentences) and ending.sentences[-1].is_question and not ending.is_small_talk
    if not (share := query.dependence or _IMPLIED * is_asked):
        return message, []
    subject = _subject(earlier, language)
    reply = "" if ending.is_small_talk else _cut(reply, 2 * _SNIPPET_CHARS)
    if not query.subject_terms:
        # The subject is what is asked, so that it is embedded too.
        return f"{subject or reply}\n{message}".lstrip(), [(reply if subject else "", _REPLY)]
    return message, [(subject, share), (reply, share * _REPLY)]


def _subject(earlier: Sequence[Turn], language: str) -> str:
    """The user's last messages, back to the one that raised the topic."""
    said: list[str] = []
    for text in (_cut(turn.text, _SNIPPET_CHARS) for turn in earlier if turn.author == "user"):
        query = _read_query(text, language)
        if query.subject_terms and not query.is_small_talk:
            said.insert(0, text)
            if len(said) == 2 or not query.dependence:
                break
    return "\n".join(said)


def _offer(reply: str) -> str:
    """What a "yes" agrees to: the reply's last question with what leads up to it, or else how it ends."""
    ending = without_blobs(reply[-_SNIPPET_CHARS:])
    sentences = read_turn(ending, "agent").sentences
    offers = [
        each for each in sentences if not each.is_small_talk and (each.is_question or each is sentences[-1])
    ]
    return ending[: offers[-1].end].strip() if offers else ""


def _cut(text: str, room: int) -> str:
    """People put the question before or after what they paste, so the middle goes."""
    if len(text) > room:
        text = f"{text[: room // 2]} {text[1 - room // 2 :]}"
    return without_blobs(text)[:room]


def _result_texts(contents: Sequence[types.Content | None]) -> Iterator[str]:
    """The words of each successful tool result, newest first."""
    for content in reversed(contents):
        for result in reversed(tool_results(content)):
            own = is_adks(result.name or "")
            if not own and not is_failure(result.response) and (text := _words(result.response)):
                yield without_blobs(text[:_SNIPPET_CHARS])


def _words(value: object) -> str:
    """The first strings in a result. Its keys, numbers and status would match memories only by accident."""
    words: list[str] = []
    pending = [value]
    for _ in range(_SNIPPET_CHARS):
        if not pending:
            break
        item = pending.pop()
        if isinstance(item, str):
            words += item[:_SNIPPET_CHARS].split()
        elif isinstance(item, dict):
            pending += [item[key] for key in islice(item, _SNIPPET_CHARS) if key != "status"][::-1]
        elif isinstance(item, list | tuple):
            pending += item[:_SNIPPET_CHARS][::-1]
    return " ".join(words)
