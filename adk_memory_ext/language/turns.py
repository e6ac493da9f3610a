"""Reads a turn sentence by sentence. All that it says is a guess, which may select and rank and nothing more."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Literal, NamedTuple

from more_itertools import sliced

from .classifier import Kinds, Labels, classify
from .ngrams import plain_words
from .privacy import clause_privacy
from .sentences import clauses_in, is_question, prose_in

Voice = Literal["user", "agent", "fact"]
"""Who speaks: the user, an agent, or whoever stored a fact about the user."""

LASTING = 0.5
"""From here up, a sentence belongs in the profile."""

# People put what is theirs before or after what they paste, so the middle of a long text is not read.
_HEAD_CHARS, _TAIL_CHARS, _HEAD_SENTENCES, _TAIL_SENTENCES = 20_000, 4_000, 60, 10
_SHORT_TURN = 300
_MOST_CLAUSES = 8
_RECENT_TURNS, _RECENT_CHARS = 64, 2_000
_LONGEST_SMALL_TALK = 200
_FRAMES = 0.7
_UNSURE, _HEALTH = 0.25, 0.8
_SURE = 0.9
_PRIVATE = 0.75  # A wrong guess loses a turn, so it must be more than likely.


class Sentence(NamedTuple):
    """Chances are from 0 to 1.

    Attributes:
        lasting: That it tells a lasting fact about the speaker or their people, or makes a standing request.
        health: That it bears on their health or safety, if it is such a fact.
        standing: That it says how to behave from now on.
        change: That it changes or corrects something.
        gist: The clause that tells most about the speaker, which is all of a short sentence.
        frames: It brings in words that are pasted or imagined.
    """

    start: int
    end: int
    lasting: float
    health: float
    standing: float
    change: float
    frames: bool
    is_question: bool
    is_small_talk: bool
    topics: frozenset[str]
    gist: str


class Reading(NamedTuple):
    """
    Attributes:
        sentences: Of an agent's long turn, only the last.
        is_small_talk: It is only greetings, thanks, farewells, yes or no, laughter or emoji.
        answer: Whether that small talk accepts or declines.
        is_private: The user asks that it not be remembered.
        is_request: It asks for something, and no sentence of it does anything else.
        recalls: The user only asks what they once said, or the agent says that it does not know.
        inquiry: The agent's closing question, if it asks about the user's life.
    """

    sentences: tuple[Sentence, ...] = ()
    is_small_talk: bool = False
    answer: Literal["yes", "no"] | None = None
    is_private: bool = False
    is_request: bool = False
    recalls: bool = False
    inquiry: Sentence | None = None


_recent: dict[tuple[str, Voice], Reading] = {}


def read_turn(text: str, voice: Voice = "user") -> Reading:
    return _recalled([(text, voice)])[0]


def read_turns(turns: Sequence[tuple[str, Voice]]) -> Iterator[Reading]:
    """Reads a few dozen in each pass, as holding all their readings would set off full collections of garbage."""
    return chain.from_iterable(map(_recalled, sliced(turns, _RECENT_TURNS)))


def _recalled(turns: Sequence[tuple[str, Voice]]) -> list[Reading]:
    """A turn is read at several steps of a run, so the latest short ones are remembered."""
    known = {turn: _recent.get(turn) for turn in turns}
    new = [turn for turn, reading in known.items() if reading is None]
    read = dict(zip(new, _read(new), strict=True))
    if len(_recent) > _RECENT_TURNS:
        _recent.clear()
    _recent.update({turn: read[turn] for turn in new if len(turn[0]) <= _RECENT_CHARS})
    return [known[turn] or read[turn] for turn in turns]


def _read(turns: Sequence[tuple[str, Voice]]) -> list[Reading]:
    spans = [_spans_to_read(text, voice) for text, voice in turns]
    # A fact inside a long request is lost among its other words, so the user's clauses are read by themselves too.
    pieces = [
        [[text[a:b], *(clauses_in(text[a:b])[:_MOST_CLAUSES] if voice == "user" else ())] for a, b in own]
        for (text, voice), own in zip(turns, spans, strict=True)
    ]
    labels = iter(classify([plain_words(piece) for turn in pieces for some in turn for piece in some]))
    return [
        _reading(text, voice, own, [_merged(some, [*islice(labels, len(some))]) for some in turn])
        for (text, voice), own, turn in zip(turns, spans, pieces, strict=True)
    ]


def _spans_to_read(text: str, voice: Voice) -> list[tuple[int, int]]:
    if voice == "agent" and len(text) > _SHORT_TURN:
        start = len(text) - _SHORT_TURN
        spans = [(a + start, b + start) for a, b in prose_in(text[start:])[1:]]
        return [(a, b) for a, b in spans if is_question(text[a:b])][-1:]
    if len(text) <= _HEAD_CHARS + _TAIL_CHARS:
        spans = prose_in(text)
    else:
        start = len(text) - _TAIL_CHARS
        spans = prose_in(text[:_HEAD_CHARS])[:-1] + [
            (a + start, b + start) for a, b in prose_in(text[start:])[1:]
        ]
    del spans[_HEAD_SENTENCES:-_TAIL_SENTENCES]
    return spans


def _merged(pieces: Sequence[str], labels: Sequence[Labels]) -> tuple[Labels, str]:
    """Takes a sentence and then its clauses. It tells what the most telling of those does, which is its gist."""
    whole = labels[0]
    if len(labels) == 1:
        return whole, pieces[0]
    gist, best = max(zip(pieces[1:], labels[1:], strict=True), key=lambda pair: pair[1].kinds.fact)
    kinds, fact = whole.kinds, _discounted(best.kinds.fact, 2 * (len(labels) - 1))
    if fact > kinds.fact:
        health, change = max(kinds.health, best.kinds.health), max(kinds.change, best.kinds.change)
        kinds = kinds._replace(fact=fact, health=health, change=change)
    # A request after a frame is someone else's.
    own = labels[1:2] if kinds.pasted >= _FRAMES else labels[1:]
    private = _discounted(max(each.kinds.private for each in own), 2 * (len(labels) - 1))
    if private > kinds.private or kinds.pasted >= _FRAMES:
        kinds = kinds._replace(private=private)
    return whole._replace(kinds=kinds, topics=whole.topics + best.topics), gist.strip()


def _reading(
    text: str, voice: Voice, spans: Sequence[tuple[int, int]], read: Sequence[tuple[Labels, str]]
) -> Reading:
    if not spans:
        return Reading()
    sentences, is_framed, labels = [], False, [each for each, _ in read]
    for (start, end), ((kinds, guessed, listed, is_small_talk), gist) in zip(spans, read, strict=True):
        lasting = 1.0 if voice == "fact" else _lasting(kinds, len(spans))
        frames = (
            voice == "user" and kinds.pasted >= _FRAMES and (kinds.fact < LASTING or kinds.pasted >= _SURE)
        )
        is_framed |= frames
        is_small_talk = is_small_talk or not any(map(str.isalnum, text[start:end]))
        if voice == "agent" or (voice == "user" and (is_framed or is_small_talk)):
            lasting = 0
        sentences.append(
            Sentence(
                start,
                end,
                lasting,
                kinds.health,
                min(kinds.standing, lasting),
                max(kinds.change * (lasting >= _UNSURE), kinds.corrects * bool(lasting)),
                frames,
                is_question(text[start:end]),
                is_small_talk,
                frozenset([*guessed, *listed]),
                gist,
            )
        )
    if voice != "fact" and len(text) <= _LONGEST_SMALL_TALK and all(each.is_small_talk for each in sentences):
        return Reading(tuple(sentences), is_small_talk=True, answer=_answer(labels))
    told = [(a, b.kinds) for a, b in zip(sentences, labels, strict=True) if not a.is_small_talk]
    if voice == "agent":
        asked = [each for each, kinds in told if each.is_question and kinds.personal >= 0.5]
        knows_not = len(text) <= _SHORT_TURN and any(kinds.unknown >= 0.5 for _, kinds in told)
        return Reading(tuple(sentences), recalls=knows_not, inquiry=asked[-1] if asked else None)
    # What follows a frame is someone else's, and so is a request in it.
    own = next((at for at, (each, _) in enumerate(told) if each.frames), len(told) - 1) + 1
    private = [
        _privacy(said, kinds.private)
        for each, kinds in told[:own] + told[-1:]
        if _is_varied(said := text[each.start : each.end])
    ]
    is_request = bool(told) and all(each.is_question or kinds.request >= 0.5 for each, kinds in told)
    return Reading(
        tuple(sentences),
        is_private=voice == "user"
        and _discounted(max(private, default=0), len(told) ** 0.5 / 2 + 0.5) >= _PRIVATE,
        is_request=is_request,
        recalls=is_request and all(kinds.recall >= 0.5 > each.lasting for each, kinds in told),
    )


def _lasting(kinds: Kinds, sentences: int) -> float:
    """A turn of many sentences gives chance many tries, so each has to be surer. A miss on health costs most."""
    chance = max(kinds.fact * (1 - kinds.recall * (kinds.recall > kinds.fact)), kinds.standing, 0.001)
    return _discounted(chance, 0.5 if kinds.health >= _HEALTH else sentences**0.75)


def _privacy(sentence: str, chance: float) -> float:
    """Where the whole leaves it in doubt, a clause that is sure decides."""
    return max(chance, _discounted(clause_privacy(sentence), 8)) if _UNSURE <= chance < _PRIVATE else chance


def _discounted(chance: float, tries: float) -> float:
    return chance / (chance + (1 - chance) * tries)


def _is_varied(sentence: str) -> bool:
    """A word that is repeated many times, as in a log, makes the classifier sure of anything."""
    words = sentence.split()
    return 2 * len(set(words)) > len(words)


def _answer(labels: Sequence[Labels]) -> Literal["yes", "no"] | None:
    yes, no = max(each.kinds.yes for each in labels), max(each.kinds.no for each in labels)
    return None if max(yes, no) < 0.5 else "yes" if yes > no else "no"
