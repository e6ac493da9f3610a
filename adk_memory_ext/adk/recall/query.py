"""What to search for at this point of a run: a new topic by itself, and a follow-up with what it follows."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

from google.genai import types

from ...index.analysis import analyzer_for, fold
from ...index.blobs import without_blobs
from ...index.lexicon import words
from ...index.small_talk import is_assent, is_small_talk
from ...ingest.events import Turn
from ...ingest.text import tool_results
from ...model.query import WeightedQuery
from ...search.wording import open_subject

QUERY_CHARS = 2_000
LAST_SESSION = WeightedQuery("Where did we leave off?")
"""Our services answer this with the subject and the last turns of the latest other session."""

_SNIPPET_CHARS = 200  # About two sentences: more would outnumber the message's own words.
_SNIPPETS = 3

# What a context weighs in all, where the message weighs 1.
_POINTED_AT = 1.0
_IMPLIED = 0.5
_REPLY = 0.5  # Of the above, for the agent's reply, which has many words that the user never meant.

# The most that a message can have and still be too short to stand alone.
_FEW_TERMS = 2
_FEW_WORDS = 5
_FEW_UNSPACED_CHARS = 12
_ANSWER_CHARS = 80
_POINTING_TERMS = 4  # In a longer message, a pronoun most likely points at something in the message.

# These ask for something, and name no subject.
_GENERIC = words("""
    recommend suggest advise think prefer choose pick get go take try use make give show tell say explain find
    help need want like mean know sure really actually maybe ok okay well yes yeah thanks thank one ones thing
    things option options idea ideas best better good first second third another others instead anyway many
    detail details continue ahead lets sounds compare summarize summarise list top two three table example examples
    cheaper cheapest shorter longer pros cons difference
""")
# Words of other languages are written as `fold` leaves them.
_POINTING = words("""
    he she him her his hers it its they them their theirs that those these one ones same other another else
    instead too also more ihn ihm ihr ihre davon dafur dazu damit elle lui eux celui celle cela ella ellos ellas
    eso esa ese ele ela isso dele dela lei loro quello quella он она они его ее их это
""")
_CONTINUING = re.compile(
    r"\W*(?:(?:and|but|or|so|then|(?:what|how) about|und|aber|oder|et|mais|y|pero|e|mas|ma|а|и|но)\b"
    r"|那|还有|じゃあ|그럼)"
)
_OWN = re.compile(
    r"\b(?:my|our|mein\w{0,2}|mon|mes|mi|mis|meu|minha|mio|mia|mijn|мо[ийяею]\w{0,2}|मेर[ाीे])(?!\w)|我的|私の"
)
_ABOUT_USER = re.compile(r"\b(?:do|did|am|are|was|were|have) (?:i|we)\b")
_NAME = re.compile(r"(?<=[a-z] )[A-Z][a-z]")
_REQUESTING = re.compile(
    r"\W*(?:wh\w+|how|can|could|please|now|actually|anyway|btw|by the way|book|find|tell|show|give|write|help|remind)\b"
)
_DECLINING = re.compile(r"\W*(?:no|nope|nah|not|nein|non|nao|нет)\b")
_OFFERING = re.compile(
    r"\b(?:I can|I could|want me|like me|happy to|if you(?:'d)? (?:like|want|wish))\b", re.I
)
_ENGLISH = words("the a an is are was what who when where how do does i you to of for")
_WORD = re.compile(r"\w+")
_QUESTION = re.compile(r"[^.!?。！？؟\n]*[?？؟]")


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
    own = max(len(_terms(main, language)), 1)
    parts = [*context, *((text, _IMPLIED) for text in found)]
    sized = [(text, share, len(_terms(text, language))) for text, share in parts if text]
    return WeightedQuery(main, [(text, share * min(own / size, 1)) for text, share, size in sized if size])


def is_failure(response: object) -> bool:
    """Whether a tool's result reports an error, in ADK's form, MCP's or the `status` convention."""
    return isinstance(response, dict) and (
        any(response.get(key) for key in ("error", "isError", "is_error"))
        or str(response.get("status")).lower() in ("error", "failed", "failure")
    )


def _with_exchange(
    message: str, earlier: Sequence[Turn], language: str
) -> tuple[str, list[tuple[str, float]]]:
    """What is asked, and the texts that it leans on, each with what it weighs in all."""
    reply = earlier[0].text if earlier and earlier[0].author != "user" else ""
    if not message.strip() or is_small_talk(message):
        offer = _offer(reply) if is_assent(message) and not _DECLINING.match(fold(message)) else ""
        if not offer:
            return "", []
        return offer, [(_subject(earlier, language), _IMPLIED)]
    share = _dependence(message, language) or _IMPLIED * _is_answer(message, reply)
    if not share:
        return message, []
    subject = _subject(earlier, language)
    reply = "" if is_small_talk(reply) else _cut(reply, 2 * _SNIPPET_CHARS)
    if not _terms(message, language):
        # The subject is what is asked, so that it is embedded too.
        return f"{subject or reply}\n{message}".lstrip(), [(reply if subject else "", _REPLY)]
    return message, [(subject, share), (reply, share * _REPLY)]


def _dependence(message: str, language: str) -> float:
    """How much a message leans on the exchange before it. A change of topic gives 0."""
    if len(message) > _SNIPPET_CHARS or open_subject(message):
        return 0
    count, folded = len(_terms(message, language)), fold(message)
    if not count:
        return _POINTED_AT
    said = _WORD.findall(folded)
    is_english = not _ENGLISH.isdisjoint(said)
    has_name = is_english and _NAME.search(message)
    points = _CONTINUING.match(folded) or not (has_name or _POINTING.isdisjoint(said))
    if points and count <= _POINTING_TERMS:
        return _IMPLIED if _OWN.search(folded) else _POINTED_AT
    if has_name or _OWN.search(folded) or _ABOUT_USER.search(folded):
        return 0
    # In a language whose stop words are not known, every word counts as a term, so length has to tell.
    is_unspaced = len(said) <= 2 and not folded.isascii()
    is_brief = len(folded) <= _FEW_UNSPACED_CHARS if is_unspaced else len(said) <= _FEW_WORDS
    return _IMPLIED if count <= _FEW_TERMS or (is_brief and not is_english) else 0


def _is_answer(message: str, reply: str) -> bool:
    """Whether the agent asked something, and the message, which asks nothing itself, may answer it."""
    if len(message) > _ANSWER_CHARS or not reply.rstrip().endswith(tuple("?？؟")) or is_small_talk(reply):
        return False
    folded = fold(message)
    return not (_QUESTION.search(folded) or _REQUESTING.match(folded) or _OWN.search(folded))


def _subject(earlier: Sequence[Turn], language: str) -> str:
    """The user's last messages, back to the one that raised the topic."""
    said: list[str] = []
    for turn in earlier:
        text = _cut(turn.text, _SNIPPET_CHARS) if turn.author == "user" else ""
        if _terms(text, language) and not is_small_talk(text):
            said.insert(0, text)
            if len(said) == 2 or not _dependence(text, language):
                break
    return "\n".join(said)


def _offer(reply: str) -> str:
    """What a "yes" agrees to: the reply's last question with what leads up to it, or a short offer."""
    ending = without_blobs(reply[-2 * _SNIPPET_CHARS :])
    if questions := [each for each in _QUESTION.finditer(ending) if not is_small_talk(each[0])]:
        return ending[: questions[-1].end()][-_SNIPPET_CHARS:].strip()
    offers = [
        each for each in re.split(r"[.!?]", ending) if _OFFERING.search(each) and not is_small_talk(each)
    ]
    return ending[-_SNIPPET_CHARS:].strip() if offers else ""


def _terms(text: str, language: str) -> set[int]:
    said = [word for word in text.split() if word.lower().strip(".,;:?!").replace("'", "") not in _GENERIC]
    return set(analyzer_for(language).terms(said))


def _cut(text: str, room: int) -> str:
    """People put the question before or after what they paste, so the middle goes."""
    if len(text) > room:
        text = f"{text[: room // 2]} {text[1 - room // 2 :]}"
    return without_blobs(text)[:room]


def _result_texts(contents: Sequence[types.Content | None]) -> Iterator[str]:
    """The words of each successful tool result, newest first."""
    for content in reversed(contents):
        for result in reversed(tool_results(content)):
            own = (result.name or "").startswith("adk_") or result.name == "transfer_to_agent"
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
