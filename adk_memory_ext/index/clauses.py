"""Splits what a user wrote into clauses, and tells statements from questions and from words that are not theirs.

The patterns are matched against the text in lower case, which is about twice as quick as ignoring case.
"""

import re
from collections.abc import Iterable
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
    r"|i(?: was|['’]m| am)? wonder|i(?:['’]d| would) (?:like|love) to (?:know|hear)"
    r"|i forg[eo]t (?:what|my|where|when)"
    r"|(?:\w{1,20} ){0,3}(?:ideas|tips|suggestions|thoughts|advice|recommendations|recs|options)\?"
    r"|¿|qu['’]est-ce|(?:peux-tu|pouvez-vous|que (?:puis|dois|posso)|was (?:kann|soll)|kannst du|o que|что мне)\b)"
)
# People leave out "I" before these.
_DID = (
    "got|bought|moved|started|joined|left|quit|switched|adopted|ran|sold|turned|grew|graduated|booked|broke|tore"
    "|been|went|had|took|did|spent|finished|relocated|shifted|settled|traded|swapped|upgraded|changed|cancell?ed"
    "|gave up|picked up|signed|landed|accepted|passed|retired|stopped|became|ported|ditched|sprained|lost|planted"
)
_DOING = (
    "(?:head|fly|train|turn|sav|try|typ|cramm|revis|study|recover|celebrat)ing|(?:have|can|do)n?['’]?t(?= (?:stand"
    "|touched|had|eaten|smoked))|gotta|loving"
)
_DO = "live|work|have|drive|use|speak|play|take|own|study|teach|am|love|hate|prefer"
_SENTENCE_END = r"(?<![.!?…])[.!?…]++[\"”')*]*+(?:\s+|$)|[。！？؟।]+\s*|\n\s*|，(?=[你请能可有])"
_JOINING = "and|but|so|because|cause|cuz|coz|bc|since|given that|considering|now that|seeing as|btw"
_BOUNDARY = re.compile(
    rf"(?=[\s.!?…,;:—。！？؟।，])(?:(?P<end>{_SENTENCE_END})"
    rf"|(?:[,;:] |—| [-–—] )(?=(?:(?:and|but|so|also|now|as|btw) )?(?:{_I}|{_ASKING}))"
    rf"| (?=(?:{_JOINING}) (?:now )?(?:{_I}|{_ASKING})|as i(?:['’]?m| am| have)\b"
    r"|(?:since|because|given|considering) (?:the|that|it|he|she|they)\b"
    r"|(?:can|could) (?:you|u) |(?:what|how|where) (?:should|do|can) i )"
    rf"|,? (?P<implied>)(?=(?:and|but) (?:now |just |then )?(?:{_DID}|{_DO}) )"
    rf"|, (?P<listed>)(?=(?:live|work|have|got|bought|moved|joined|started) (?!is |was |you )))"
)
_OPENING = re.compile(
    rf"(?:(?:{_JOINING}|also|oh|well|ok|okay|hi|hey|hello|yes|yeah|no(?=[,:!]| {_I})|fyi|actually|anyway|by the way"
    r"|(?:please )?(?:remember|note)(?: that)?|(?:quick |life |small )?update|(?:big |good )?news|edit|ps|ugh|lol"
    r"|just|finally|recently|then|now|as(?= i\b))\b[,:!]? +){0,8}+"
    rf"(?:(?P<asking>{_ASKING})|(?P<self>{_I})|(?P<did>(?:{_DID}|{_DOING}) (?!by |is |the following)))?"
)
# After one of these, "and moved to Paris" is not something that the speaker did.
_OTHER_SUBJECT = re.compile(
    r"^(?:my|our)\b(?! name)|\b(?:who|s?he|they|would|might|could|should|will|wish|if|wanna|gonna)\b|['’](?:d|ll) "
    r"|\b(?:want|like|love|plan|planning|going|hope|hoping|need|have|used|trying|about) to\b|\bmy \w+ \w+ed\b"
)
_NAMING = re.compile(r"(?:(?:his|her) name(?: is|['’]s)|(?:calling|(?:we|i) named) (?:him|her)) \w")
_SUPPOSES = re.compile(rf"(?:what )?if {_I}")
_ASKS = re.compile(_ASKING)
_FENCED = re.compile(r"\s*```.*?```", re.DOTALL)
_ABBREVIATION = re.compile(r"\b(?:Dr|Mr|Mrs|Ms|St|Prof|vs|approx|e\.g|i\.e|dr)$")
# An order to the agent begins a sentence, or follows one of these. "I can't imagine why" is none.
_ORDER = (
    r"(?:^|(?<=[.!?,:;] )|(?<=please )|(?<=let['’]s )|(?<=lets )|(?<=you )|(?<=you to )|(?<=now )|(?<=just )"
    r"|(?<=and )|(?<=ok )|(?<=so )|(?<=can we ))"
)
# Who asks the agent to act as one of these, or calls it one, goes on speaking as themselves.
_NO_ADVISER = (
    r"(?!(?:[\w-]{1,20} ){0,3}(?:expert|advis[eo]r|coach|assistant|consultant|tutor|teacher|trainer|planner|agent"
    r"|guide|dieti[tc]ian|nutritionist|doctor|pharmacist|therapist|chef|lawyer|accountant|editor|mentor|developer"
    r"|engineer|lifesaver|star|genius|legend|best)\b)"
)
_PLAY = (
    r"(?<!love )(?<!enjoy )(?<!into )(?<!tabletop )role-? ?play(?!(?:ing)? games|ers)"
    r"|let['’]?s play a game|(?:stay|be|remain) in character"
    rf"|(?=pretend|act ){_ORDER}(?:pretend\b|act (?:as|like) (?:if|though|(?:an?|my|the) {_NO_ADVISER}))"
    rf"|\byou(?:['’]re| are| will be|['’]ll be| play) (?:now )?(?:an?|the|my) {_NO_ADVISER}[^.!?\n]{{1,60}}"
    r"(?:,|\band|\.) i(?:['’]m| am|['’]ll be| will be| play)"
    r"|\bi(?:['’]ll| will) (?:be|play) (?:the|a) (?:role|part|patient|customer|candidate|character)\b"
)
_TEXT = (
    r"(?:e-?mail|message|letter|text|paragraph|sentence|essay|article|post|bio|story|chapter|draft|transcript|note"
    r"|passage|excerpt|review|comment|tweet|profile|script|example|template|problem|exercise)s?\b"
)
_INTRODUCING = (
    r"(?:translate|proofread|summari[sz]e|rewrite|rephrase|reword|paraphrase|grammar|spelling|typos"
    r"|wrote|writes|says|(?<!\bi )(?:said|asked)|sent|texted|posted|reads|forwarded|pasted?"
    r"|following(?! (?:about me|up))"
    r"|(?:reply|respond) to|(?:edit|fix|improve|polish|correct|shorten|classify) (?:this|these|it|my)"
    rf"|(?:this|these|the|his|her|their|here['’]s an?|here is an?|(?:is|['’]s|check|review) my)"
    rf" (?:\w{{1,20}} )?{_TEXT}"
    r"(?<!problem)|(?:e-?mail|message|letter|text|note) from|tradu[a-z]{1,6}|übersetze|переведи)\b"
)
_NOT_THEIRS = re.compile(
    r"(?P<fence>```)|(?P<line>^>.*$)"
    rf"|(?P<quote>(?<![\w.,!?])[\"“「](?=[^\"“”「」\n]*?\b(?:{_I}|ich\b|je\b|soy\b|[我私]))[^\"“”「」\n]*+[\"”」]"
    rf"|(?<!\S)['‘]{_I}(?:[^'‘’\n]|['’]\w){{1,200}}+['’])"
    rf"|\b(?=[a-züп])(?:(?P<play>{_PLAY})"
    rf"|(?=imagine|suppose|assume|say ){_ORDER}(?:imagine(?! my)|suppose|assume|say(?= {_I}))\b|hypothetically"
    rf"|in (?:the|this|my|our) (?:game|story|novel|dream|campaign|scenario|script|simulation),? {_I}"
    r"|(?:write|tell me|continue|compose)\b[^.!?\n]{0,40}\b(?:story|poem|song|scene|monologue|fiction|dialogue)\b"
    r"(?! (?:for|about) (?:my|our)\b)"
    rf"|{_INTRODUCING}[^.!:\n]{{0,80}}(?::\s|\n\n)|(?:check|review|{_TEXT})\b[^.!:\n]{{0,80}}: ?\n)"
    r"|^(?:dear \w|from: |subject: |-+ ?forwarded)",
    re.MULTILINE,
)
_STARTS_PLAY = re.compile(_PLAY)
_ENDS_PLAY = re.compile(
    r"(?:stop|end|quit|enough|done with|no more) (?:of )?(?:the |this |that )?(?:role-? ?play|pretend|game|story)"
    r"|(?:out of|break(?:ing)?) character|\booc\b|in real life|\birl\b"
    r"|back to (?:reality|normal|real)|seriously,|for real"
)
# Each pattern needs one of its hints in the text, and most turns have none.
_PLAY_HINTS = (
    *("role", "play a game", "in character", "pretend", "act as ", "act like "),
    *("you are ", "you're ", "you’re ", "you play ", "ll be ", "ll play "),
)
_NOT_THEIRS_HINTS = (
    *'`>"“「‘:\n',
    *("'i", "'my", "'we", "'our", "dear ", "forwarded", "imagine", "suppose", "assume", "say ", "hypothet"),
    *("story", "poem", "song", "scen", "logue", "fiction", "game", "novel", "dream", "campaign", "script"),
    "simulation",
    *_PLAY_HINTS,
)
_ENDS_PLAY_HINTS = (
    *("role", "pretend", "game", "story", "character", "ooc", "irl"),
    *("real life", "for real", "back to ", "seriously,"),
)


def starts_play(text: str) -> bool:
    """Whether the user's next turns will be in character."""
    lower = _lower(text)
    return has_any(lower, _PLAY_HINTS) and bool(_STARTS_PLAY.search(lower)) and not ends_play(text)


def ends_play(text: str) -> bool:
    lower = _lower(text)
    return has_any(lower, _ENDS_PLAY_HINTS) and bool(_ENDS_PLAY.search(lower))


def has_any(text: str, hints: Iterable[str]) -> bool:
    """It is several times as quick as a pattern of the same choices."""
    return any(map(text.__contains__, hints))


def clauses_of(written: str) -> list[Clause]:
    """They are in order, and cover all of the text but some spaces and punctuation."""
    clauses: list[Clause] = []
    text, at = _lower(written), 0
    may_quote = has_any(text, _NOT_THEIRS_HINTS)
    while may_quote and (found := _NOT_THEIRS.search(text, at)):
        if found["play"] and ends_play(text):
            break
        start, end = found.span()
        if found["fence"]:
            end = closing + 3 if (closing := text.find("```", end)) >= 0 else len(text)
        elif not found["line"] and not found["quote"]:
            # What is introduced goes on to the end of the message, or of the code block that follows.
            fenced = _FENCED.match(text, end)
            start, end = end if found[0][-1].isspace() else start, fenced.end() if fenced else len(text)
        clauses += _own_clauses(written, text, at, start)
        clauses.append(Clause(start, start, end, Mood.QUOTED))
        at = end
    return clauses + _own_clauses(written, text, at, len(text))


def _lower(text: str) -> str:
    """Each character keeps its place. "İ" is the only one that would become two."""
    return text.replace("İ", "i").lower()


def _own_clauses(written: str, text: str, start: int, stop: int) -> list[Clause]:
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
            if text[end:after] == ". " and _ABBREVIATION.search(written, max(end - 7, 0), end):
                continue
            ending = text[end:after].rstrip()
            if (
                first in ("self", "did")
                and end - start < _LONGEST_SUBJECT
                and _NAMING.match(text, after, stop)
            ):
                continue  # "We adopted a greyhound! Her name is Biscuit."
            is_question = first == "asking" or (first != "self" and not _QUESTION_MARKS.isdisjoint(ending))
            end += len(ending)
        else:
            is_question = first == "asking"
            said = text[body : min(end, body + _LONGEST_SUBJECT)]
            if kind and (not (first in ("self", "did") or implied) or _OTHER_SUBJECT.search(said)):
                continue  # Someone else "lives here and works there".
            if text.startswith("and ", after) and _SUPPOSES.match(said):
                continue  # "If I'm 65 and I live in Ohio".
            is_opening = text.count(" ", body, end) < 2 or text.startswith("as a", body)
            if not first and is_opening and not _ASKS.match(text, after, stop):
                continue  # "Noor and I", "As a nurse, I".
        clauses.append(
            Clause(start, body, end, Mood.ASKED if is_question else Mood.STATED, implied or first == "did")
        )
        start, implied = after, kind in ("implied", "listed")
    return clauses


_QUESTION_MARKS = frozenset("?？؟")
# Only this much of a clause is read again at each "and", which keeps the time linear.
_LONGEST_SUBJECT = 200
