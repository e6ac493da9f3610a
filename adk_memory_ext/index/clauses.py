"""Splits what a user wrote into clauses, and tells statements from questions and from words that are not theirs."""

import re
from enum import Enum
from typing import NamedTuple


class Mood(Enum):
    STATED = "stated"
    ASKED = "asked"
    """A question or a request."""
    QUOTED = "quoted"
    """Code, pasted text, fiction or role-play."""


class Clause(NamedTuple):
    """`body` is where it begins once "and", "by the way" and the like are passed. `implied` if "I" is left out."""

    start: int
    body: int
    end: int
    mood: Mood
    implied: bool = False


_I = r"(?:i|im|ive|we|my|our)\b"
_AUXILIARY = r"(?:do|does|did|can|could|would|will|should|shall|is|are|was|were|am|have|has)"
_ASKING = (
    rf"(?:(?:what|whats|which|who|whose|why|how)\b(?! an? )"
    rf"|(?:when|where)\b(?! (?:{_I}|s?he\b|they\b|it\b|you\b|the\b))"
    rf"|{_AUXILIARY} (?:you|u|i|we|there|it|that|this|my|s?he|they)\b|any (?:idea|tip|advice|suggestion|recommend)"
    r"|(?:please |pls )?(?:(?:tell|show|give|help|find) me|remind me(?! to| that)|explain|describe|suggest|recommend)\b"
    r"|i(?: was|'m| am)? wonder|i(?:'d| would) (?:like|love) to (?:know|hear)|i forg[eo]t (?:what|my|where|when))"
)
_DID = "got|bought|moved|started|joined|left|quit|switched|adopted|ran|sold|turned|grew|graduated|booked|broke|tore"
_DO = "live|work|have|drive|use|speak|play|take|own|study|teach|am|love|hate|prefer"
_SENTENCE_END = r"[.!?…]+[\"”')*]*(?:\s+|$)|[。！？؟]+\s*|\n\s*"
_BOUNDARY = re.compile(
    rf"(?=[\s.!?…,;—。！？؟])(?:(?P<end>{_SENTENCE_END})"
    rf"|(?:[,;] |—| [-–—] )(?=(?:(?:and|but|so|also) )?(?:{_I}|{_ASKING}))"
    rf"| (?=(?:and|but|so|because|since|given that|considering|now that) (?:{_I}|{_ASKING})"
    r"|(?:since|because|given|considering) (?:the|that|it|he|she|they)\b"
    r"|(?:can|could) (?:you|u) |(?:what|how|where) (?:should|do|can) i )"
    rf"|,? (?P<implied>)(?=(?:and|but) (?:now |just |then )?(?:{_DID}|{_DO}) )|, (?P<listed>)(?=(?:live|work) ))",
    re.IGNORECASE,
)
_OPENING = re.compile(
    r"(?:(?:and|but|so|also|oh|well|ok|okay|hi|hey|hello|yes|yeah|no|btw|fyi|actually|anyway|because|since|considering"
    r"|given that|now that|by the way|(?:please )?(?:remember|note)(?: that)?|update"
    r"|just|finally|then|now)\b[,:!]? +)*+"
    rf"(?:(?P<asking>{_ASKING})|(?P<self>{_I})|(?P<did>(?:{_DID}) ))?",
    re.IGNORECASE,
)
_ASKS = re.compile(_ASKING, re.IGNORECASE)
_FENCED = re.compile(r"\s*```.*?```", re.DOTALL)
_ABBREVIATION = re.compile(r"\b(?:Dr|Mr|Mrs|Ms|St|Prof|vs|approx|e\.g|i\.e|dr)$")
_PLAY = (
    r"role-? ?play|pretend\b|let'?s play a game|(?:stay|be|remain) in character|\bact (?:as|like) (?:an?|my|if)\b"
    r"|\byou(?:'re| are| will be|'ll be| play) (?:now )?(?:an?|the|my) [^.!?\n]{1,60}"
    r"(?:,|\band|\.) i(?:'m| am|'ll be| play)"
)
_NOT_THEIRS = re.compile(
    rf"(?P<fence>```)|(?P<line>^>.*$)|(?P<quote>[\"“][^\"“”\n]*\b{_I}[^\"“”\n]*[\"”])|(?P<play>{_PLAY})"
    r"|\b(?:imagine|suppose|hypothetically|let'?s say)\b"
    r"|\b(?:write|tell me|continue|compose)\b[^.!?\n]{0,40}\b(?:story|poem|song|scene|monologue|fiction|dialogue)\b"
    r"|\b(?:translate|proofread|summari[sz]e|rewrite|rephrase|paraphrase|edit|fix|check|improve|review|reply|respond"
    r"|e-?mail|message|letter|text|paragraph|essay|article|post|bio|story|chapter|draft|transcript|wrote|writes|says"
    r"|said|sent|forwarded|pasted?|following)\b[^.!:\n]{0,80}(?::\s|\n\n)"
    r"|^(?:dear \w|from: |subject: |-+ ?forwarded)",
    re.IGNORECASE | re.MULTILINE,
)
# Nothing above can match without one of these, and most turns have none.
_MAY_QUOTE = re.compile(
    r"[`>\"“:\n]|play|retend|haracter|ct as|ct like|magine|uppose|ypothet|s say|ou are|ou're|"
    r"ll be|story|poem|song|scene|logue|fiction|ear \w"
)
_STARTS_PLAY = re.compile(_PLAY, re.IGNORECASE)
_ENDS_PLAY = re.compile(
    r"(?:stop|end|quit|enough|done with|no more) (?:of )?(?:the |this |that )?(?:role-? ?play|pretend|game|story)"
    r"|(?:out of|break(?:ing)?) character|\booc\b|in real life|\birl\b"
    r"|back to (?:reality|normal|real)|seriously,|for real",
    re.IGNORECASE,
)


def starts_play(text: str) -> bool:
    """Whether the user's next turns will be in character."""
    return bool(_MAY_QUOTE.search(text) and _STARTS_PLAY.search(text)) and not ends_play(text)


def ends_play(text: str) -> bool:
    return bool(_ENDS_PLAY.search(text))


def clauses_of(text: str) -> list[Clause]:
    """They are in order, and cover all of the text but some spaces and punctuation."""
    clauses: list[Clause] = []
    at = 0
    while (found := _NOT_THEIRS.search(text, at) if _MAY_QUOTE.search(text, at) else None) is not None:
        if found["play"] and ends_play(text):
            break
        start, end = found.span()
        if found["fence"]:
            end = closing + 3 if (closing := text.find("```", end)) >= 0 else len(text)
        elif not found["line"] and not found["quote"]:
            # What is introduced goes on to the end of the message, or of the code block that follows.
            fenced = _FENCED.match(text, end)
            start, end = end if found[0][-1].isspace() else start, fenced.end() if fenced else len(text)
        clauses += _own_clauses(text, at, start)
        clauses.append(Clause(start, start, end, Mood.QUOTED))
        at = end
    return clauses + _own_clauses(text, at, len(text))


def _own_clauses(text: str, start: int, stop: int) -> list[Clause]:
    clauses: list[Clause] = []
    implied = False
    for boundary in (*_BOUNDARY.finditer(text, start, stop), None):
        end, after = boundary.span() if boundary else (stop, stop)
        kind = boundary.lastgroup if boundary else "end"
        if end <= start:
            start = after
            continue
        opening = _OPENING.match(text, start, end)
        assert opening
        first = opening.lastgroup
        body = opening.start(first) if first else opening.end()
        if kind == "end":
            if text[end:after] == ". " and _ABBREVIATION.search(text, max(end - 7, 0), end):
                continue
            ending = text[end:after].rstrip()
            is_question = first == "asking" or (first != "self" and not _QUESTION_MARKS.isdisjoint(ending))
            end += len(ending)
        else:
            is_question = first == "asking"
            if kind and not (first in ("self", "did") or implied):
                continue  # Someone else "lives here and works there".
            is_opening = text.count(" ", body, end) < 2 or text[body : body + 4].lower() == "as a"
            if not first and is_opening and not _ASKS.match(text, after, stop):
                continue  # "Noor and I", "As a nurse, I".
        clauses.append(
            Clause(start, body, end, Mood.ASKED if is_question else Mood.STATED, implied or first == "did")
        )
        start, implied = after, kind in ("implied", "listed")
    return clauses


_QUESTION_MARKS = frozenset("?？؟")
