"""What one statement says is so: the speaker's value for a topic, or for anything that they call "my ..."."""

import re
from enum import IntEnum
from typing import NamedTuple

from . import grammar
from .patterns import Pattern
from .tokens import tokenizer
from .topics import Topic


class Level(IntEnum):
    """How directly a passage speaks to a topic."""

    MENTIONED = 0
    OWN = 1
    """In a statement about the speaker."""
    HINTED = 2
    CLAIMED = 3


class Claim(NamedTuple):
    """
    Attributes:
        subject: What it is about. A later claim on the same subject may replace it.
        value: Empty if it says that the subject no longer holds.
        replaces: Whether earlier claims with another value are now out of date.
        phrase: If only a noun phrase makes the claim, as in "my husband Tom is ill", its last word.
    """

    topic: Topic | None
    subject: str
    value: str
    replaces: bool
    phrase: str | None = None


_SETTING = Pattern(
    "^ my|the =<word> <word>? <word>? for|of|at|on? the|my? <word>? <word>?"
    " be|have|got|was pushed|moved|changed|rescheduled|postponed|raised|lowered|increased|reduced|gone|set?"
    " back|up|down|forward? on|at|in|to|about|around|due? the? =<number>|<month>|<weekday>|<Capital>"
)
_FAVOURITE = Pattern("my new? favorite|favourite|fave =<word> <word>? be =<any>")
_PLAIN = re.compile(r"#\S*")
_NOT_IN_A_SUBJECT = (
    grammar.FUNCTION_WORDS | grammar.TRAITS[grammar.CHANGE] | {"got", "gone", "set", "due", "current"}
)


def claims_in(tokens: str, mask: int, levels: dict[str, Level]) -> list[Claim]:
    """Also raises the `levels` of the topics that the statement speaks to."""
    claims: list[Claim] = []
    decided = set()
    is_change = bool(mask & grammar.CHANGE)
    for topic, role, pattern in tokenizer().rules_for(mask):
        if role == "asks" or (topic in decided and (role != "says" or topic.holds != "many")):
            continue
        for match in pattern.regex.finditer(tokens):
            if not grammar.SUPPOSING.isdisjoint(_words(tokens[: match.start()])[-2:]):
                continue
            level = Level.HINTED if role == "hints" else Level.CLAIMED
            levels[topic.name] = max(level, levels.get(topic.name, level))
            if role != "hints":
                decided.add(topic)
                claims += _claims_of(topic, role, match, is_change=is_change)
    if not claims and (mask & grammar.OWNS or tokens.startswith("the#")):
        claims += _settings(tokens, is_change=is_change)
    return list({claim.subject: claim for claim in reversed(claims)}.values())[::-1]


def _claims_of(topic: Topic, role: str, match: re.Match[str], *, is_change: bool) -> list[Claim]:
    value = _words(match[1])[-1] if match.lastindex else ""
    words = _words(match[0])
    is_phrase = words[0] == "my" and not {"be", "to", "died", "passed", "left"} & set(words)
    phrase = words[-1] if is_phrase else None
    if topic.holds == "many":
        return [
            Claim(
                topic,
                f"{topic.name}:{value.removesuffix('s')}",
                "" if role == "ends" else "yes",
                True,
                phrase,
            )
        ]
    if role == "ends":
        return [Claim(topic, topic.name, "", True)]
    replaces = is_change or (role == "says" and topic.holds == "one")
    # "I live in Belgium" stands beside "I live in Ghent", and "my husband" beside "my husband Tom".
    if (role == "adds" and is_phrase) or ("#country#" in match[1] and not is_change):
        replaces = False
    return [Claim(topic, topic.name, value, replaces, phrase)]


def _settings(tokens: str, *, is_change: bool) -> list[Claim]:
    """ "My laptop budget is 900", "the wedding has been moved to June", "my favourite colour is teal"."""
    favourite = _FAVOURITE.regex.search(tokens) if "fav" in tokens else None
    if not (match := favourite or _SETTING.regex.search(tokens)):
        return []
    nouns = {
        word.replace("ou", "o") for word in _words(tokens[match.start() : match.start(2)])
    } - _NOT_IN_A_SUBJECT
    # "The wedding is in Rome" does not replace "The wedding is in June".
    sort = "name" if favourite or ("#Capital#" in match[2] and "#month#" not in match[2]) else "number"
    value = " ".join(_words(tokens[match.start(2) :])[: 1 if sort == "name" else 2])
    return [Claim(None, f"{sort}:{' '.join(sorted(nouns))}", value, is_change or match[0].startswith("my#"))]


def _words(tokens: str) -> list[str]:
    return _PLAIN.sub("", tokens).split()
