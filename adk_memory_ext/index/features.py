"""Makes a memory's search features, in the bytes that `layout.py` describes."""

import math
import re
import struct
from collections.abc import Sequence
from functools import lru_cache

from ..model.digests import key_of
from ..model.filter import labels_of
from ..model.memory import Memory
from . import grammar, layout
from .analysis import ANALYZER_VERSION, Analyzer, analyzer_for
from .claims import Claim, Level, told_by_question
from .clauses import Clause, Mood, ends_play, has_any, starts_play
from .day_mentions import day_mentions
from .layout import ASKED, is_outdated, label_of, number_label
from .passages import passages_of
from .small_talk import is_assent, is_small_talk
from .statements import (
    MOST_STATEMENTS,
    clauses_by_passage,
    is_personal_fact,
    is_users_turn,
    read_statement,
    stands_out,
)
from .tokens import NAMES_DAY, tokenizer
from .topics import vocabulary

__all__ = ["features_of", "is_outdated"]

_TRAIT_FLAGS = {
    grammar.SELF: layout.SAYS_I,
    grammar.TIME: layout.SAYS_WHEN,
    grammar.STANCE: layout.TAKES_STANCE,
    grammar.NUMBER: layout.HAS_NUMBER,
    grammar.CHANGE: layout.SAYS_CHANGE,
    grammar.PAST: layout.TELLS_PAST,
}
_FLAGS_OF_TRAITS = [
    sum(flag for trait, flag in _TRAIT_FLAGS.items() if traits & trait) for traits in range(1 << grammar.BITS)
]
_ROLES = {"user": layout.FROM_USER, "model": layout.FROM_AGENT}
_IDENTITIES = {"event": 0, "id": layout.IS_FACT | layout.HAS_ID, "content": layout.IS_FACT}

# A capital inside a sentence, or a quoted title. After a comma it is mostly someone being addressed.
_NAME = re.compile(r' [A-Z](?<![.!?,] [A-Z])[a-z]| "')
_SENTENCE = re.compile(r"(?=\S)(?:[^.!?\n。！？؟]+|[.!?](?=\S))*+[.!?。！？؟]?")
_QUESTION_MARKS = ("?", "？", "؟")
_WORD_IN_NAME = re.compile(r"[_\-./]|(?<=[a-z])(?=[A-Z])")
_DIGIT = re.compile(r"\S*\d\S*")
_SEEKS_ADVICE = re.compile(
    r"\b(?:should|could|would|can i|how (?:do|to)|best|good|tips?|ideas?|recommend|suggest)\b"
)
# Asking for one's own details without "my" or without a question: "cat name?", "need my passport number".
_DETAIL = r"(?:[a-z']+ ){1,3}(?:name|number|code|address|password|date|reference|id)(?: please| pls| again)?"
_ASKS_BACK = re.compile(
    rf"(?i)(?:{_DETAIL}\?|(?:i )?(?:need|want|forgot|look up|get|find|check) (?:my|the) {_DETAIL}"
    r"|wh\w+ [a-z' ]{1,60} again)\W*$"
)
_DOES_NOT_KNOW = re.compile(
    r"(?:\bI(?:'m| am)? (?:\w+ )?(?:do not|don['’]t|cannot|can['’]t|couldn['’]t|not|unable to|have no) "
    r"(?:\w+ ){0,2}?(?:know|recall|remember|have|see|find|sure|aware|record|idea|access|information|memory)"
    r"|[yY]ou (?:haven['’]t|have not|never|didn['’]t) (?:told|tell|mention|share|give|said)|^No idea)"
)
_DENIALS = ("not", "n't", "n’t", "unable", "have no", "never", "No idea")  # That pattern needs one.
_RULE = re.compile(
    r"(?i)(?:^|[.!,:] |please |on )(?:always|never|whenever) \w+(?<!ed) |\bi(?: \w+|['’]d)? (?:prefer|rather)"
)
_CORRECTION = re.compile(
    r"(?i)\W*(?:(?:oh|no|sorry|wait|hmm|um|actually)\W+)*(?:(?:scratch|scrap|forget|ignore|make|change) (?:that|it)\b"
    r"|correction\b|i meant\b|my (?:mistake|bad)\b|oops\b|typo\b|on second thought"
    r"|(?:actually|sorry|wait|no)\W+(?:it|that)['’]?s? )"
)
# A longer turn is pasted text, in which "pretend" or "scratch that" is not said to the agent.
_LONGEST_ASIDE = 2_000
# A longer reply that says so mostly goes on to be of use.
_LONGEST_NON_ANSWER = 300


class _Passage:
    """What is gathered from one passage."""

    __slots__ = ("asked", "claims", "flags", "levels", "names_day", "stated")

    def __init__(self) -> None:
        self.stated = self.asked = ""
        self.flags = 0
        self.names_day = False
        self.levels: dict[str, Level] = {}
        self.claims: list[Claim] = []


def features_of(memory: Memory, language: str) -> bytes:
    analyzer = analyzer_for(language)
    text = memory.text
    digest = key_of(text)
    labels = [*map(label_of, labels_of(memory)), number_label(digest)]
    type_terms = _name_terms(memory.type, language) if memory.type else ()
    if type_terms:
        labels.append(number_label(type_terms[-1]))
    named = [term for name in _names_of(memory) for term in _name_terms(name, language)]
    flags = _flags_of(memory)
    spans = passages_of(text)
    headers, entries = [], []
    for span, passage in enumerate(_passages(memory, spans)):
        terms, asked = _terms(passage.stated.split(), passage.asked.split(), analyzer)
        if named:
            terms = terms.difference([term | ASKED for term in named]).union(named)
        claims = passage.claims[: layout.COUNT_MASK]
        own = [_shape(passage, terms, analyzer) ^ flags & 3]
        for claim in claims:
            own += _labels_of(claim)
        own += [_topic_label(topic) | level for topic, level in passage.levels.items()]
        if passage.names_day and (not flags & layout.FROM_AGENT or len(spans) == 1):
            own += map(layout.day_label, day_mentions(passage.stated))
        if not span:
            own += labels
        entries += [*terms, *own]
        headers.append(
            layout.pack_header(
                len(spans),
                span,
                len(terms),
                len(own),
                memory.time,
                memory.order,
                math.inf if memory.expires_at is None else memory.expires_at,
                _session_key(memory.session_id),
                digest,
                _author_term(memory.author, language),
                type_terms[-1] if type_terms else 0,
                flags | passage.flags | len(claims) << layout.CLAIMS_SHIFT,
                memory.importance,
                asked,
            )
        )
    return b"".join(headers) + struct.pack(f"<{len(entries)}I", *entries)


def _flags_of(memory: Memory) -> int:
    flags = _ROLES.get(memory.role or "", 0) | _IDENTITIES[memory.identity]
    flags |= ANALYZER_VERSION - 1 << layout.VERSION_SHIFT
    if memory.kind == "preference":
        flags |= layout.IS_PREFERENCE | layout.LASTING
    if memory.identity == "event":
        if is_small_talk(memory.text):
            flags |= layout.SMALL_TALK | layout.IS_ASSENT * is_assent(memory.text)
    elif memory.kind == "semantic" and is_personal_fact(memory):
        flags |= layout.LASTING
    if memory.key:
        flags |= layout.SAYS_CHANGE
    return flags


def _names_of(memory: Memory) -> list[str]:
    """What a memory is filed under is searched as its words are."""
    if not memory.metadata and not memory.type and not memory.key and not memory.categories:
        return []
    filed = [memory.metadata.get(key) for key in ("heading", "title") if "document" in memory.metadata]
    return [name for name in (memory.type, memory.key, *memory.categories, *filed) if isinstance(name, str)]


def _passages(memory: Memory, spans: Sequence[tuple[int, int]]) -> list[_Passage]:
    text = memory.text
    if is_users_turn(memory) or is_personal_fact(memory):
        return [_personal(memory, clauses) for clauses in clauses_by_passage(text, spans)]
    passages = [_impersonal(text[start:end], with_topics=len(spans) == 1) for start, end in spans]
    is_short_turn = memory.identity == "event" and len(text) <= _LONGEST_NON_ANSWER
    if is_short_turn and has_any(text, _DENIALS) and _DOES_NOT_KNOW.search(text):
        passages[0].flags |= layout.RECALLS
    return passages


def _personal(memory: Memory, clauses: Sequence[Clause]) -> _Passage:
    """A passage by the user, or of a fact about them."""
    text, is_fact = memory.text, memory.identity != "event"
    reader, passage = tokenizer(), _Passage()
    traits = own = others = singled_out = 0
    for clause in clauses:
        said = text[clause.start : clause.end] + " "
        if clause.mood is Mood.ASKED:
            passage.asked += said
            continue
        passage.stated += said
        if clause.mood is Mood.QUOTED:
            others += len(said)
            traits |= reader.mask_of(said.split()) & NAMES_DAY
            continue
        statement = read_statement(text, clause, passage.levels, is_fact=is_fact)
        passage.claims += statement.claims
        singled_out += len(clauses) > 1 and stands_out(text, clause, statement.traits)
        traits |= statement.traits if statement.is_own else statement.traits & ~grammar.SELF
        if statement.is_own:
            own += len(said)
        elif statement.traits & (grammar.SELF | grammar.THIRD_PERSON):
            others += len(said)
    passage.names_day = bool(traits & NAMES_DAY)
    flags = _FLAGS_OF_TRAITS[traits & ~NAMES_DAY] | layout.HAS_NAME * bool(_NAME.search(passage.stated))
    if traits & grammar.RULE and _RULE.search(passage.stated):
        flags |= layout.SETS_RULE
    if others and not own:
        flags |= layout.OF_OTHERS
    if passage.asked:
        mask = reader.mask_of(asked := passage.asked.split())
        if mask & grammar.CHANGE:  # "What do I do, now that it has moved to 4:30?" tells of the change.
            flags |= _FLAGS_OF_TRAITS[mask & (grammar.CHANGE | grammar.NUMBER)]
        told = told_by_question(asked, mask) if mask & (grammar.OWNS | grammar.NUMBER) else ()
        for name in told:
            passage.levels[name] = max(Level.HINTED, passage.levels.get(name, Level.HINTED))
        if mask & grammar.SELF and not own and not told and not _SEEKS_ADVICE.search(passage.asked.lower()):
            flags |= layout.RECALLS * (len(passage.stated.split()) < 5)
        else:
            passage.levels = dict.fromkeys(reader.topics_in(mask), Level.MENTIONED) | passage.levels
    if passage.claims:
        # Of two claims on one subject, as in "I left A and joined B", the later stands. A key names one value.
        ended = {claim.subject for claim in passage.claims if not claim.value}
        latest = {claim.subject: claim for claim in passage.claims}
        passage.claims = [
            each._replace(replaces=each.replaces or each.subject in ended or bool(memory.key))
            for each in latest.values()
        ]
        for topic in [claim.topic for claim in passage.claims if claim.topic and claim.topic.profile]:
            flags |= layout.LASTING | layout.SAFETY * topic.safety
    if is_fact:
        for word in _WORD_IN_NAME.sub(" ", " ".join(_names_of(memory))).split():
            passage.levels = dict.fromkeys(reader.asked_by(word), Level.HINTED) | passage.levels
        topics = vocabulary().topics
        flags |= layout.SAFETY * any(topics[name].safety for name in passage.levels)
    else:
        flags |= min(singled_out, MOST_STATEMENTS) << layout.STATEMENTS_SHIFT
        if len(text) < _LONGEST_ASIDE:
            flags |= layout.RECALLS * bool(not passage.claims and _ASKS_BACK.match(text))
            flags |= layout.CORRECTS * bool(_CORRECTION.match(text))
            flags |= layout.ENDS_PLAY if ends_play(text) else layout.STARTS_PLAY * starts_play(text)
    passage.flags = flags
    return passage


def _impersonal(text: str, *, with_topics: bool) -> _Passage:
    """A passage by the agent, or of a record or a document. Most of all text is such, so this does less."""
    passage = _Passage()
    passage.stated = text
    if "?" in text or (not text.isascii() and any(mark in text for mark in _QUESTION_MARKS)):
        sentences = _SENTENCE.findall(text)
        passage.stated = " ".join([each for each in sentences if not each.endswith(_QUESTION_MARKS)])
        passage.asked = " ".join([each for each in sentences if each.endswith(_QUESTION_MARKS)])
    reader = tokenizer()
    mask = reader.mask_of(passage.stated.split())
    passage.names_day = bool(mask & NAMES_DAY)
    passage.flags = _FLAGS_OF_TRAITS[mask & (1 << grammar.BITS) - 1]
    passage.flags |= layout.HAS_NAME * bool(_NAME.search(passage.stated))
    if with_topics:
        passage.levels = dict.fromkeys(
            reader.topics_in(mask), Level.OWN if mask & grammar.SELF else Level.MENTIONED
        )
    return passage


def _terms(stated: list[str], asked: list[str], analyzer: Analyzer) -> tuple[set[int], int]:
    """A passage's terms, and how much of it is questions."""
    terms = set(analyzer.read(stated))
    share = 0
    if asked:
        terms.update([term | ASKED for term in analyzer.terms(asked) if term not in terms])
        share = layout.ALL_ASKED * len(asked) // (len(asked) + len(stated))
    return terms or set(analyzer.every_word(" ".join(stated + asked))), share


def _shape(passage: _Passage, terms: set[int], analyzer: Analyzer) -> int:
    """The same for passages that have the same terms apart from their numbers."""
    if passage.flags & layout.HAS_NUMBER:
        terms = terms.difference(analyzer.terms(_DIGIT.findall(passage.stated))) or terms
    return number_label(sum(terms))


def _labels_of(claim: Claim) -> tuple[int, int]:
    value = label_of(claim.value) & ~layout.REPLACES if claim.value else layout.LABEL
    return layout.subject_label(claim.subject), value | claim.replaces


_topic_label = lru_cache(None)(layout.topic_label)


@lru_cache(256)
def _session_key(session_id: str | None) -> int:
    return key_of(session_id) if session_id else 0


@lru_cache(256)
def _author_term(author: str | None, language: str) -> int:
    """The term that a query would name an author by: a person's first name, or an agent's whole name."""
    terms = analyzer_for(language).terms((author or "").split()[:1])
    return terms[-1] if terms else 0


def _name_terms(name: str, language: str) -> list[int]:
    """The words of a name. The last one names a type, as "ticket" does `support_ticket`."""
    return analyzer_for(language).terms(_WORD_IN_NAME.sub(" ", name).split())
