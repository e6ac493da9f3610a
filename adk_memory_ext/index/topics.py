"""The subjects of everyday life, by which "What's my job?" meets "I'm a paramedic" with no model.

The vocabulary is data, in `vocabulary/*.toml`. A change to it needs a new `ANALYZER_VERSION`. Each table is a topic:

    asks      Words and patterns by which a query asks for the topic.
    words     Words that belong to it, in the singular. `_` joins a pair. `includes` adds other topics' words.
    hints     Patterns of a speaker who tells something of their own about it.
    says      Patterns that give the speaker's value for it, which `=` marks.
    adds      Likewise, but the value stands beside earlier ones. These are tried if none of `says` fits.
    ends      Patterns by which a value stops being true.
    holds     "one": a new value replaces the old. "usually one": only if it is said to be a change. "many": never.
    profile   Its values belong in the user's profile, and with `safety` at the head of it.
    bears_on  Topics that advice on this one must respect.
"""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Literal, NamedTuple

from .patterns import Pattern

Role = Literal["ends", "says", "adds", "hints", "asks"]
ROLES: tuple[Role, ...] = ("ends", "says", "adds", "hints", "asks")


@dataclass(frozen=True, eq=False)
class Topic:
    name: str
    holds: Literal["one", "usually one", "many"] = "many"
    profile: bool = False
    safety: bool = False
    bears_on: Sequence[str] = ()


class Rule(NamedTuple):
    topic: Topic
    role: Role
    pattern: Pattern


class Vocabulary(NamedTuple):
    """
    Attributes:
        members: The names of the topics that a word, or a pair of words, belongs to.
        askers: Likewise, the topics that one word asks for.
        rules: Each topic's patterns, in the order of `ROLES`.
    """

    topics: Mapping[str, Topic]
    members: Mapping[str, Sequence[str]]
    askers: Mapping[str, Sequence[str]]
    rules: Sequence[Rule]


@cache
def vocabulary() -> Vocabulary:
    tables = {}
    for file in sorted(files(__package__).joinpath("vocabulary").iterdir(), key=lambda each: each.name):
        tables |= tomllib.loads(file.read_text("utf-8"))
    topics: dict[str, Topic] = {}
    members: dict[str, list[str]] = {}
    askers: dict[str, list[str]] = {}
    rules = []
    for name, table in tables.items():
        options = {key: table[key] for key in ("holds", "profile", "safety", "bears_on") if key in table}
        topic = topics[name] = Topic(name, **options)
        for source in (name, *table.get("includes", ())):
            for word in tables[source].get("words", "").split():
                members.setdefault(word, []).append(name)
        for role in ROLES:
            for source in table.get(role, ()):
                if role == "asks" and " " not in source:
                    for word in source.split("|"):
                        askers.setdefault(word, []).append(name)
                else:
                    rules.append(Rule(topic, role, Pattern(source)))
    return Vocabulary(topics, members, askers, rules)
