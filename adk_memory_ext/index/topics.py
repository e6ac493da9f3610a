"""The subjects of everyday life, by which "What's my job?" meets "I'm a paramedic" with no model.

The vocabulary is data, in `vocabulary/*.toml`. A change to it needs a new `ANALYZER_VERSION`. Each table is a topic:

    asks      Words and patterns by which a query asks for the topic. A table without any is not searched for.
    words     The things of this kind, in the singular, which patterns call `<topic>`. `_` joins a pair.
    endings   Those of longer words of the kind, which need not be listed: "-ologist", "-cillin".
    includes  Topics whose `words` and `endings` are this one's too.
    cues      Words that suggest the topic, and are not things of its kind: "vet" and "leash" for a pet.
    hints     Patterns of a speaker who tells something of their own about it.
    says      Patterns that give the speaker's value for it, which `=` marks.
    adds      Likewise, but the value stands beside earlier ones. These are tried if none of `says` fits.
    ends      Patterns by which a value stops being true.
    holds     "one": a new value replaces the old. "usually one": only if it is said to be a change. "many": never.
    profile   Its values belong in the user's profile, and with `safety` at the head of it.
    bears_on  Topics that advice on this one must respect, or that may tell of it indirectly.

Patterns go one to a line. A table in a second file adds to the first. Strings are literal (in single quotes), which
`tomllib` reads several times as fast.
"""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any, Literal, NamedTuple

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
        endings: Likewise for a word's last letters.
        cues: Likewise, the topics that it suggests.
        askers: Likewise, the topics that one word asks for.
        searched: The names of the topics that a query can ask for.
        rules: Each topic's patterns, in the order of `ROLES`.
    """

    topics: Mapping[str, Topic]
    members: Mapping[str, Sequence[str]]
    endings: Mapping[str, Sequence[str]]
    cues: Mapping[str, Sequence[str]]
    askers: Mapping[str, Sequence[str]]
    searched: Sequence[str]
    rules: Sequence[Rule]


@cache
def vocabulary() -> Vocabulary:
    tables = _tables()
    topics: dict[str, Topic] = {}
    lists: dict[str, dict[str, tuple[str, ...]]] = {"words": {}, "endings": {}, "cues": {}, "asks": {}}
    rules = []
    for name, table in tables.items():
        options = {key: table[key] for key in ("holds", "profile", "safety", "bears_on") if key in table}
        topic = topics[name] = Topic(name, **options)
        listed: dict[str, list[str]] = {
            key: table.get(key, "").split() for key in ("words", "endings", "cues")
        }
        listed["asks"] = []
        for source in table.get("includes", ()):
            listed["words"] += tables[source]["words"].split()
            listed["endings"] += tables[source].get("endings", "").split()
        for role in ROLES:
            for source in filter(None, table.get(role, "").splitlines()):
                if role == "asks" and " " not in source:
                    listed["asks"] += source.split("|")
                else:
                    rules.append(Rule(topic, role, Pattern(source)))
        for key, words in listed.items():
            known, added = lists[key], dict.fromkeys(words, (name,))
            known |= added | {word: (*known[word], name) for word in added.keys() & known.keys()}
    searched = [name for name, table in tables.items() if "asks" in table]
    return Vocabulary(topics, lists["words"], lists["endings"], lists["cues"], lists["asks"], searched, rules)


def _tables() -> dict[str, dict[str, Any]]:
    tables: dict[str, dict[str, Any]] = {}
    for file in sorted(files(__package__).joinpath("vocabulary").iterdir(), key=lambda each: each.name):
        for name, table in tomllib.loads(file.read_text("utf-8")).items():
            known = tables.setdefault(name, {})
            known |= {
                key: f"{known[key]}\n{value}" if key in known else value for key, value in table.items()
            }
    return tables
