"""What one statement says is so: the speaker's value for a topic, or for anything that they call "my ..."."""

import re
from collections.abc import Sequence
from enum import IntEnum
from itertools import islice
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
    "^ my|the? =<word> <word>? <word>? for|of|at|on? the|my? <word>? <word>? be|have|got|was|went"
    " pushed|moved|changed|rescheduled|rebooked|postponed|raised|lowered|increased|reduced|gone|set?"
    " back|up|down|forward? on|at|in|to|about|around|like|roughly|due? the? =<number>|<month>|<weekday>|<Capital>"
)
_RESETTING = Pattern(
    "i have? pushed|moved|changed|rescheduled|rebooked|postponed|raised|lowered|increased|reduced|upped|bumped"
    " my|the =<word> <word>? back|up|down|forward? to the? =<number>|<month>|<weekday>"
)
_FAVOURITE = Pattern("my new? favorite =<word> <word>? be =<any>")
# "I moved to Leeds in 2004" may be said long after the next move.
_LONG_AGO = re.compile(r"\b(?:in# \d+#\S*#year#|years#\S* ago#|when# i# was# |as# a# (?:kid|child|teen))")
_FOR_A_WHILE = re.compile(
    r"\b(?:for# (?:the|a|this)# (?:day|night|week|weekend|halloween)#|(?:until|till)#\S* \S*#weekday#)"
)
_UNDER_WAY = re.compile(r"\bbe# (?:working|living|driving|using|teaching)#")
_TODAY = re.compile(r"\b(?:today|tonight|tomorrow|this# (?:morning|afternoon|evening|week|weekend))#")
# A pattern that matches one clause more often than this is matching a pasted list.
_MOST_MATCHES = 8
# Enough for the dozen tokens before a match.
_LOOK_BACK = 400
_PLAIN = re.compile(r"#\S*")
_NOT_IN_A_SUBJECT = (
    grammar.FUNCTION_WORDS
    | grammar.TRAITS[grammar.CHANGE]
    | {"got", "gone", "set", "due", "current", "went", "new"}
)


def claims_in(tokens: str, mask: int, levels: dict[str, Level]) -> list[Claim]:
    """Also raises the `levels` of the topics that the statement speaks to."""
    claims: list[Claim] = []
    decided = set()
    is_change = bool(mask & grammar.CHANGE)
    for topic, role, pattern in tokenizer().rules_for(mask):
        if role == "asks" or (topic in decided and (role != "says" or topic.holds != "many")):
            continue
        if role == "hints" and levels.get(topic.name, Level.OWN) >= Level.HINTED:
            continue
        for match in islice(pattern.regex.finditer(tokens), _MOST_MATCHES):
            before = _words(tokens[max(match.start() - _LOOK_BACK, 0) : match.start()].rpartition(",# ")[2])
            if _is_supposed(before):
                continue
            is_claim = (
                role != "hints" and grammar.DISTANCING.isdisjoint(before[-1:]) and not _is_passing(match)
            )
            level = Level.CLAIMED if is_claim else Level.HINTED
            levels[topic.name] = max(level, levels.get(topic.name, level))
            if is_claim:
                decided.add(topic)
                claims += _claims_of(
                    topic, role, match, is_change=is_change, is_added=bool(mask & grammar.ALSO)
                )
    if not claims and (mask & (grammar.CHANGE | grammar.OWNS | grammar.NUMBER) or tokens.startswith("the#")):
        claims += _settings(tokens, is_change=is_change)
    return list({claim.subject: claim for claim in reversed(claims)}.values())[::-1]


def told_by_question(words: Sequence[str], mask: int) -> set[str]:
    """The topics that a question tells of in passing. "Can I brush my husky?" does, and "What's my dog?" does not."""
    reader = tokenizer()
    rules = reader.rules_for(mask)
    tokens = reader.tokens_of(words, mask) if rules else ""
    told, asked = set(), set()
    for topic, role, pattern in rules:
        if role in ("hints", "asks") and (match := pattern.regex.search(tokens)):
            if role == "asks":
                asked.add(topic.name)
            elif not any(map(reader.asked_by, _words(match[0]))):
                told.add(topic.name)
    return told.difference(asked, *map(reader.asked_by, words)) if told else told


def _is_supposed(before: list[str]) -> bool:
    """ "If it helps I'm vegan" supposes nothing."""
    return not grammar.SUPPOSING.isdisjoint(before) and {"helps", "matters"}.isdisjoint(before)


def _is_passing(match: re.Match[str]) -> bool:
    """ "I'm vegan for the week", "I'm working at Starbucks today"."""
    return bool(
        _FOR_A_WHILE.search(match.string) or (_UNDER_WAY.search(match[0]) and _TODAY.search(match.string))
    )


def _claims_of(
    topic: Topic, role: str, match: re.Match[str], *, is_change: bool, is_added: bool
) -> list[Claim]:
    value = _words(match[1])[-1] if match.lastindex else ""
    words = _words(match[0])
    is_phrase = words[0] == "my" and not {"be", "to", "died", "passed", "left", "have", "turned"} & set(words)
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
    is_broad = "#broad#" in match[1] and not is_change
    if is_broad or is_added or (role == "adds" and is_phrase) or _LONG_AGO.search(match.string):
        replaces = False
    return [Claim(topic, topic.name, value, replaces, phrase)]


def _settings(tokens: str, *, is_change: bool) -> list[Claim]:
    """ "My laptop budget is 900", "the wedding has been moved to June", "my favourite colour is teal"."""
    favourite = _FAVOURITE.regex.search(tokens) if "fav" in tokens else None
    match = (
        favourite or (_RESETTING.regex.search(tokens) if is_change else None) or _SETTING.regex.search(tokens)
    )
    if not match or not (is_change or "#number#" in match[2] or match[0].startswith(("my#", "the#"))):
        return []
    said = _words(tokens[match.start() : match.start(2)])
    nouns = {word.replace("ou", "o") for word in said if word not in _NOT_IN_A_SUBJECT}
    if not nouns:
        return []
    # "The wedding is in Rome" does not replace "The wedding is in June".
    sort = "name" if favourite or ("#Capital#" in match[2] and "#month#" not in match[2]) else "number"
    value = " ".join(_words(tokens[match.start(2) :])[: 1 if sort == "name" else 2])
    return [Claim(None, f"{sort}:{' '.join(sorted(nouns))}", value, is_change or match[0].startswith("my#"))]


def _words(tokens: str) -> list[str]:
    return _PLAIN.sub("", tokens).split()
