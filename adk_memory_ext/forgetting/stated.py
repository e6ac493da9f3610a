"""Serves a topic from search's vocabulary, by which "my job" finds "I'm a nurse at Mercy"."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from ..index.claims import Level
from ..index.clauses import Mood, clauses_of
from ..index.grammar import PLAIN_FORMS
from ..index.lexicon import words as word_set
from ..index.statements import is_personal_fact, is_users_turn, read_statement
from ..index.tokens import tokenizer
from ..index.topics import vocabulary
from ..model.memory import Memory
from . import words

_READ_CHARS = 20_000  # As far as the index reads a text for statements.

# A memory is on a topic if it gives the user's value for it. For these, less gives the subject away.
_LEVELS = {
    **dict.fromkeys(word_set("condition medicine therapy doctor religion politics debt dog cat"), Level.OWN),
    **dict.fromkeys(word_set("injury investment pet car school occupation employer"), Level.HINTED),
}
_HEALTH = word_set("condition medicine allergy injury doctor therapy")
_MONEY = word_set("income debt investment bank")
_BROAD = {
    **dict.fromkeys(("health", "medical"), _HEALTH),
    **dict.fromkeys(("finances", "financial", "money"), _MONEY),
    "personal": word_set("name age birthday address email phone_number"),
}
# A question with one of these words is helped by the whole topic, but "wine" is not all that one drinks.
_NARROWER = word_set("wine beer cocktails married engaged dating divorced truck suv card cards")

_THE_USER = re.compile(r"(?i)\b(?:the )?user(['’]s)?\b")
_ORIGIN = re.compile(r"(?i)\bwhere (?:i|(?:the )?user)\b.{0,12}\b(?:from|grew up|born)\b")
_PLAIN_WORD = re.compile(r"([^\s#]+)#\S*")
_AS_THE_USER = {"you": "i", "your": "my", "you're": "i'm", "you've": "i've", "i": "it", "my": "its"}
_AS_THE_USER |= dict.fromkeys(("i'm", "i've", "me", "we", "we're", "us", "our"), "it")
_WORD = re.compile(r"[\w'’]+")
_NAMED_TOPICS = word_set("name home origin employer bank")


def topics_named(item: str, keywords: Sequence[str]) -> dict[str, Level]:
    """The topics that all of `keywords` ask for, each with how directly a memory must speak to it.

    So "my allergies" names one, and "my peanut allergy", which is only part of it, none.
    """
    if _ORIGIN.search(item):
        return {"origin": Level.CLAIMED}
    if not keywords or not _NARROWER.isdisjoint(keywords):
        return {}
    reader, asking = tokenizer(), defaultdict(set)
    for word in keywords:
        for name in (*reader.asked_by(word), *_BROAD.get(word, ())):
            asking[name].add(word)
    as_asked = _THE_USER.sub(lambda match: "my" if match[1] else "i", item)
    for said in (as_asked.split(), ["my", *keywords]):
        mask = reader.mask_of(said)
        for topic, role, pattern in reader.rules_for(mask):
            if role == "asks" and (match := pattern.regex.search(reader.tokens_of(said, mask))):
                matched = {word for word in _PLAIN_WORD.findall(match[0]) if word in pattern.source}
                asking[topic.name] |= {word for word in keywords if PLAIN_FORMS.get(word, word) in matched}
    levels = {}
    for name, asked in asking.items():
        if asked == set(keywords):
            # "My mortgage" is one of the words for debts, and does not stand for the others.
            is_member = any(name in _topics_of(word) and not word.startswith(name) for word in keywords)
            levels[name] = Level.CLAIMED if is_member else _LEVELS.get(name, Level.CLAIMED)
    return levels | ({"address": Level.CLAIMED} if "home" in levels else {})


def words_of_treatment(keywords: Sequence[str], topics: Mapping[str, Level]) -> list[str]:
    """If a topic is an illness, the words in which talk of it goes on."""
    named = [*topics, *(name for word in keywords for name in _topics_of(word.lower()))]
    if {"condition", "injury", "therapy"}.isdisjoint(named):
        return []
    return [
        word
        for word, names in vocabulary().members.items()
        if ("medicine" in names or "doctor" in names) and "_" not in word and word not in words.AMBIGUOUS
    ]


def _topics_of(word: str) -> Sequence[str]:
    members = vocabulary().members
    return members.get(word) or members.get(word.removesuffix("s"), ())


def statements_on(memory: Memory, topics: Mapping[str, Level]) -> Iterator[tuple[str, list[str]]]:
    """Each clause that tells of the user on one of the topics, with the names that it gives as their value."""
    is_fact, text = is_personal_fact(memory), memory.text[:_READ_CHARS]
    is_agents = not is_fact and not is_users_turn(memory)
    if is_agents:
        text = _WORD.sub(lambda word: _AS_THE_USER.get(word[0].lower().replace("’", "'"), word[0]), text)
    for clause in clauses_of(text):
        if clause.mood is Mood.QUOTED:
            continue
        levels: dict[str, Level] = {}
        statement = read_statement(text, clause, levels, is_fact=is_fact)
        said = text[clause.body : clause.end]
        # An agent gives general advice to "you", so its words must be one level more direct.
        met = [
            name
            for name, level in levels.items()
            if name in topics and level >= min(topics[name] + is_agents, Level.CLAIMED)
        ]
        if any(levels[name] > Level.OWN or name in _plainly_in(said) for name in met):
            values = [
                claim.value
                for claim in statement.claims
                if claim.topic and claim.topic.name in _NAMED_TOPICS.intersection(met) and not is_agents
            ]
            yield said, [name for value in filter(None, values) for name in _as_written(value, said)]


def _plainly_in(clause: str) -> list[str]:
    """The topics that a clause has a word of, but for words that as often mean something else."""
    reader = tokenizer()
    plain = [word for word in _WORD.findall(clause) if word.lower() not in words.AMBIGUOUS]
    return reader.topics_in(reader.mask_of(plain))


def _as_written(value: str, clause: str) -> list[str]:
    """A claim's value is one folded word, and the name may go on: "Fernwood Labs"."""
    if clause.islower() and value not in words.NAME_PREFIXES | {"up", "born", "raised"}:
        return [value.title()]
    return re.findall(rf"\b(?=[A-Z])(?i:{re.escape(value)})\b(?: [A-Z][a-z]+)*", clause)[:1]
