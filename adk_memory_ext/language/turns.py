"""Reads a turn sentence by sentence. All that it says is a guess, which may select and rank and nothing more."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Literal, NamedTuple

from more_itertools import sliced

from .classifier import Kinds, Labels, classify
from .lexicon import plain_words
from .sentences import clauses_in, is_question, prose_in, sentences_in

Voice = Literal["user", "agent", "fact"]
"""Who speaks: the user, an agent, or whoever stored a fact about the user."""

LASTING = 0.5
"""From here up, a sentence belongs in the profile."""

# People put what is theirs before or after what they paste, so the middle of a long text is not read.
_HEAD_CHARS, _TAIL_CHARS, _HEAD_SENTENCES, _TAIL_SENTENCES = 20_000, 4_000, 60, 10
_SHORT_TURN = 300
_MOST_CLAUSES = 8
_RECENT_TURNS, _RECENT_CHARS = 64, 2_000
_TURNS_A_PASS = 16
_LONGEST_SMALL_TALK = 200
_FRAMES = 0.7
_UNSURE, _HEALTH = 0.25, 0.8
_SURE = 0.9
_PRIVATE = 0.75  # A wrong guess loses a turn, so it must be more than likely.
_CLAUSE_ENDS = str.maketrans(dict.fromkeys(",:;—–，、：；", "\n"))
_LONGEST_REQUEST = 200
_FILLER_BYTES = 20  # So short a clause tells nothing, unless it names a topic. Bytes suit every script.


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
    """Reads a large batch a few at a time. More objects at once would set off full collections of garbage."""
    if len(turns) <= _RECENT_TURNS:
        return iter(_recalled(turns))
    return chain.from_iterable(map(_read, sliced(turns, _TURNS_A_PASS)))


def is_bare_request(text: str) -> bool:
    """Of a turn that `is_private`: whether each clause is the request or filler, so the secret is yet to come."""
    if len(text) > _LONGEST_REQUEST:
        return False
    text = text.translate(_CLAUSE_ENDS)
    clauses = [plain_words(text[start:end]) for start, end in sentences_in(text)]
    return not any(map(_tells_something, map(" ".join, clauses), classify(clauses)))


def _tells_something(said: str, labels: Labels) -> bool:
    if "0" in said or (labels.listed and labels.kinds.foreign < 0.5):
        return True
    if labels.kinds.private >= 0.5 or labels.is_small_talk:
        return False
    return len(said.encode(errors="replace")) > _FILLER_BYTES or labels.kinds.fact >= 0.5


def _recalled(turns: Sequence[tuple[str, Voice]]) -> list[Reading]:
    """A turn is read at several steps of a run, so the latest short ones are remembered."""
    known = {turn: _recent.get(turn) for turn in turns}
    new = [turn for turn, reading in known.items() if reading is None]
    read = dict(zip(new, _read(new) if new else (), strict=True))
    if new and len(_recent) > _RECENT_TURNS:
        _recent.clear()
    _recent.update({turn: read[turn] for turn in new if len(turn[0]) <= _RECENT_CHARS})
    return [known[turn] or read[turn] for turn in turns]


def _read(turns: Sequence[tuple[str, Voice]]) -> list[Reading]:
    # A fact inside a long request is lost among its other words, so the user's clauses are read by themselves too.
    pieces, layouts = [], []
    for text, voice in turns:
        layout = []
        for start, end in _spans_to_read(text, voice):
            clauses = clauses_in(text[start:end])[:_MOST_CLAUSES] if voice == "user" else ()
            layout.append((start, end, clauses))
            pieces += [text[start:end], *clauses]
        layouts.append(layout)
    labels = iter(classify([*map(plain_words, pieces)]))
    return [_reading(*turn, layout, labels) for turn, layout in zip(turns, layouts, strict=True)]


def _spans_to_read(text: str, voice: Voice) -> list[tuple[int, int]]:
    if voice == "agent" and len(text) > _SHORT_TURN:
        return [(a, b) for a, b in _ending(text, _SHORT_TURN) if is_question(text[a:b])][-1:]
    is_long = len(text) > _HEAD_CHARS + _TAIL_CHARS
    spans = prose_in(text[:_HEAD_CHARS])[:-1] + _ending(text, _TAIL_CHARS) if is_long else prose_in(text)
    del spans[_HEAD_SENTENCES:-_TAIL_SENTENCES]
    return spans


def _ending(text: str, characters: int) -> list[tuple[int, int]]:
    """The whole sentences among the last characters."""
    start = len(text) - characters
    return [(a + start, b + start) for a, b in prose_in(text[start:])[1:]]


def _merged(whole: Kinds, clauses: Sequence[Labels], best: Kinds) -> Kinds:
    """A sentence tells what the most telling of its clauses does."""
    if (fact := _discounted(best.fact, 2 * len(clauses))) > whole.fact:
        health, change = max(whole.health, best.health), max(whole.change, best.change)
        whole = whole._replace(fact=fact, health=health, change=change)
    frames = whole.pasted >= _FRAMES  # A request after a frame is someone else's.
    own = clauses[:1] if frames else clauses
    private = _discounted(max([each.kinds.private for each in own]), 2 * len(clauses))
    return whole._replace(private=private) if private > whole.private or frames else whole


def _reading(
    text: str, voice: Voice, layout: Sequence[tuple[int, int, Sequence[str]]], labels: Iterator[Labels]
) -> Reading:
    """Takes from `labels` those of each sentence, and then of its clauses."""
    sentences: list[Sentence] = []
    told: list[tuple[Sentence, Kinds]] = []  # All but small talk.
    is_framed, yes, no = False, 0.0, 0.0
    for start, end, clauses in layout:
        kinds, guessed, listed, is_small_talk = next(labels)
        gist = said = text[start:end]
        if clauses:
            parts = [*islice(labels, len(clauses))]
            best = max(parts, key=lambda part: part.kinds.fact)
            kinds, guessed = _merged(kinds, parts, best.kinds), guessed + best.topics
            gist = clauses[parts.index(best)].strip()
        frames = voice == "user" and kinds.pasted >= (_FRAMES if kinds.fact < LASTING else _SURE)
        is_framed |= frames
        is_small_talk = is_small_talk or not (said[0].isalnum() or any(map(str.isalnum, said)))
        if voice == "user" and not is_framed and not is_small_talk:
            lasting = _lasting(kinds, len(layout))
        else:
            lasting = float(voice == "fact")
        change = lasting and max(kinds.change * (lasting >= _UNSURE), kinds.corrects)
        chances = lasting, kinds.health, min(kinds.standing, lasting), change
        topics = listed.union(guessed) if guessed else listed
        sentences.append(
            Sentence(start, end, *chances, frames, is_question(said), is_small_talk, topics, gist)
        )
        if is_small_talk:
            yes, no = max(yes, kinds.yes), max(no, kinds.no)
        else:
            told.append((sentences[-1], kinds))
    if sentences and not told and voice != "fact" and len(text) <= _LONGEST_SMALL_TALK:
        return Reading(tuple(sentences), True, None if max(yes, no) < 0.5 else "yes" if yes > no else "no")
    if voice == "agent":
        asked = [each for each, kinds in told if each.is_question and kinds.personal >= 0.5]
        knows_not = len(text) <= _SHORT_TURN and any(kinds.unknown >= 0.5 for _, kinds in told)
        return Reading(tuple(sentences), recalls=knows_not, inquiry=asked[-1] if asked else None)
    is_request = bool(told) and all(each.is_question or kinds.request >= 0.5 for each, kinds in told)
    return Reading(
        tuple(sentences),
        is_private=voice == "user" and _is_private(text, told),
        is_request=is_request,
        recalls=is_request and all(kinds.recall >= 0.5 > each.lasting for each, kinds in told),
    )


def _lasting(kinds: Kinds, sentences: int) -> float:
    """A turn of many sentences gives chance many tries, so each has to be surer. A miss on health costs most."""
    chance = max(kinds.fact * (1 - kinds.recall * (kinds.recall > kinds.fact)), kinds.standing, 0.001)
    return _discounted(chance, 0.5 if kinds.health >= _HEALTH else sentences**0.75)


def _is_private(text: str, told: Sequence[tuple[Sentence, Kinds]]) -> bool:
    """What follows a frame is someone else's, and so is a request in it, unless that comes last."""
    is_framed = False
    for sentence, kinds in told:
        if kinds.private >= _UNSURE and (not is_framed or sentence is told[-1][0]):
            chance = _privacy(text[sentence.start : sentence.end], kinds.private)
            if _discounted(chance, len(told) ** 0.5 / 2 + 0.5) >= _PRIVATE:
                return True
        is_framed |= sentence.frames
    return False


def _privacy(sentence: str, chance: float) -> float:
    words = sentence.split()
    if 2 * len(set(words)) <= len(words):
        return 0  # A word that is repeated many times, as in a log, makes the classifier sure of anything.
    if chance >= _PRIVATE:
        return chance
    # The secret may outweigh the request, so a clause that is sure decides.
    clauses = sentence[:_LONGEST_REQUEST].translate(_CLAUSE_ENDS).splitlines()
    return max(
        chance, *(_discounted(each.kinds.private, 8) for each in classify([*map(plain_words, clauses)]))
    )


def _discounted(chance: float, tries: float) -> float:
    return chance / (chance + (1 - chance) * tries)
