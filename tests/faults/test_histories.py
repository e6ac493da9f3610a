"""Random histories of calls, on two services at once, against a model made of lists."""

import asyncio
import io
import itertools
import math
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from adk_memory_ext import MemoryNotFoundError, MemoryService
from adk_memory_ext.backends import InMemoryStore, PostgresStore, SqliteStore
from adk_memory_ext.testing import FakeClock
from adk_memory_ext.testing.actors import User, entry, rewind, texts, turn
from tests.faults.strain import times

WORDS = ["bees", "honey", "roof", "slate", "tea"]
KEYS = {None: None, "a": None, "b": "city", "c": "city", "": "city"}
"""The key of each id. With None or "", the service chooses the id."""


@dataclass
class Version:
    id: str | None
    text: str
    session: str | None
    expires: float
    hidden: bool = False


@dataclass
class Person:
    """What one scope must hold. Each history is a list of versions, of which the last is current."""

    app_name: str
    user_id: str
    histories: dict = field(default_factory=dict)
    logs: dict = field(default_factory=lambda: {"s1": [], "s2": []})
    settled: set = field(default_factory=set)  # Events that no later save may store.
    stored: set = field(default_factory=set)
    calls: dict = field(default_factory=dict)  # The last entry that was sent under each name.
    ids: list = field(default_factory=list)

    def keep(self, is_kept):
        for name, history in list(self.histories.items()):
            left = [version for version in history if is_kept(version)]
            if left:
                left[-1].hidden |= history[-1].hidden
                self.histories[name] = left
            else:
                del self.histories[name]

    def append(self, name, version):
        history = self.histories.setdefault(name, [])
        history.append(version)
        for each in history:
            each.expires = min(each.expires, version.expires)
        self.ids.append(version.id)

    def history_of(self, memory_id):
        return next((each for each in self.histories.values() if memory_id in [v.id for v in each]), None)

    def live(self):
        return {(each[-1].id, each[-1].text) for each in self.histories.values() if not each[-1].hidden}


people = st.sampled_from([0, 0, 0, 1, 2])
sides = st.integers(0, 1)
sessions = st.sampled_from(["s1", "s2"])
picks = st.integers(0, 11)
ttls = st.sampled_from([None, None, 10, 100])
phrases = st.lists(st.sampled_from(WORDS), min_size=1, max_size=3).map(" ".join)


class Histories(RuleBasedStateMachine):
    def __init__(self, new_database):
        super().__init__()
        self.new_database, self.open_store = new_database, new_database()
        self.runner, self.clock = asyncio.Runner(), FakeClock(datetime(2025, 5, 3, tzinfo=UTC))
        self.run = self.runner.run
        self.services = [self.open(), self.open()]
        self.people = [Person("a/b", "c"), Person("a", "b/c"), Person("a/b", "c.d")]
        self.serials = itertools.count()
        self.backups = []

    def open(self):
        return MemoryService(self.open_store(), clock=self.clock)

    def teardown(self):
        for service in self.services:
            self.run(service.close())
        self.runner.close()

    def act(self, who, side):
        """Moves the clock on, so that no two calls share a moment."""
        self.wait(1)
        person = self.people[who]
        return person, User(self.services[side], person.user_id, person.app_name)

    @property
    def now(self):
        return self.clock().timestamp()

    def send(self, person, user, session, events, ttl=None):
        self.run(user.add_events_to_memory(events=events, session_id=session, custom_metadata={"ttl": ttl}))
        for event in events:
            if event.content and event.id not in person.settled:
                person.append(
                    event.id, Version(event.id, *texts([event]), session, self.now + (ttl or math.inf))
                )
                person.settled.add(event.id)
                person.stored.add(event.id)

    @initialize()
    def start_with_some_of_everything(self):
        for memory_id, session in zip("abbc", [None, "s1", "s2", None], strict=True):
            self.add(0, 0, memory_id, "bees", session, None, True)
            self.say(0, 1, session or "s1", ["honey bees", "tea"], None, 9)

    @rule(
        who=people,
        side=sides,
        session=sessions,
        said=st.lists(phrases, min_size=1, max_size=2),
        ttl=ttls,
        window=picks,
    )
    def say(self, who, side, session, said, ttl, window):
        """One invocation, of whose session the last `window` events are then saved."""
        person, user = self.act(who, side)
        log, invocation = person.logs[session], f"i{next(self.serials)}"
        for phrase, author in zip(said, ["user", "helper"], strict=False):
            name = f"e{next(self.serials)}"
            self.wait(0.25)
            log.append(
                turn(f"{phrase} {name}", author, id=name, invocation_id=invocation, timestamp=self.now)
            )
        self.send(person, user, session, log[max(len(log) - window, 0) :], ttl)

    @rule(who=people, side=sides, session=sessions, start=picks, length=picks)
    def resend_part_of_a_session(self, who, side, session, start, length):
        person, user = self.act(who, side)
        self.send(person, user, session, person.logs[session][start : start + length + 1])

    @rule(who=people, side=sides, session=sessions, pick=picks, alone=st.booleans())
    def rewind(self, who, side, session, pick, alone):
        person, user = self.act(who, side)
        if not (log := person.logs[session]):
            return
        target = log[pick % len(log)]
        start = [event.invocation_id for event in log].index(target.invocation_id)
        lost = {event.id for event in log[start:]}
        # A rewind that comes alone can only be placed among turns that have been stored.
        alone = alone and target.content and all(event.id in person.stored for event in log if event.content)
        log.append(rewind(target).model_copy(update={"timestamp": self.now}))
        person.settled |= lost
        person.keep(lambda version: version.id not in lost)
        self.send(person, user, session, log[-1:] if alone else log)

    @rule(
        who=people,
        side=sides,
        name=st.sampled_from(list(KEYS)),
        phrase=phrases,
        session=st.none() | sessions,
        ttl=ttls,
        dated=st.booleans(),
    )
    def add(self, who, side, name, phrase, session, ttl, dated):
        person, user = self.act(who, side)
        text, timestamp = f"{phrase} m{next(self.serials)}", self.clock().isoformat() if dated else None
        sent = entry(text, name or None, timestamp, key=KEYS[name], session_id=session, ttl=ttl)
        self.run(user.add_memory(memories=[sent]))
        memory_id = name or self.run(user.id_of(text))
        person.append(
            KEYS[name] or memory_id, Version(memory_id, text, session, self.now + (ttl or math.inf))
        )
        if name or dated:  # With neither, an entry that is sent again after its end is being said anew.
            person.calls[memory_id] = sent

    @rule(who=people, side=sides)
    def resend_entries(self, who, side):
        person, user = self.act(who, side)
        self.run(user.add_memory(memories=list(person.calls.values())))

    def by_id(self, person, pick, call, **arguments):
        """Makes a call on an id that this scope has had, and returns the history that it should have reached."""
        memory_id = person.ids[-pick % len(person.ids)] if person.ids else "a"
        history = person.history_of(memory_id)
        try:
            self.run(call(memory_id=memory_id, **arguments))
        except MemoryNotFoundError:
            assert history is None or history[-1].hidden
            return memory_id, None
        return memory_id, history

    @rule(who=people, side=sides, pick=picks, phrase=phrases)
    def supersede(self, who, side, pick, phrase):
        person, user = self.act(who, side)
        text = f"{phrase} m{next(self.serials)}"
        if history := self.by_id(person, pick, user.supersede, text=text)[1]:
            history.append(replace(history[-1], text=text))

    @rule(who=people, side=sides, pick=picks)
    def tombstone(self, who, side, pick):
        person, user = self.act(who, side)
        if history := self.by_id(person, pick, user.tombstone, reason="disputed")[1]:
            history[-1].hidden = True

    @rule(who=people, side=sides, pick=picks)
    def delete(self, who, side, pick):
        person, user = self.act(who, side)
        memory_id, history = self.by_id(person, pick, user.delete_memory)
        if history:
            last = max(n for n, version in enumerate(history) if version.id == memory_id)
            person.keep(lambda version: version not in history[: last + 1])

    @rule(who=people, side=sides, session=st.sampled_from(["s1", "s2", "s1", "s2", None]))
    def erase(self, who, side, session):
        person, user = self.act(who, side)
        expected = sum(session in (None, history[-1].session) for history in person.histories.values())
        assert self.run(user.erase(session_id=session)) == expected
        person.keep(lambda version: session not in (None, version.session))
        person.settled |= {
            event.id for name, log in person.logs.items() if session in (None, name) for event in log
        }
        # Nothing is left by which to know an erased entry that has no time of its own.
        person.calls = {name: sent for name, sent in person.calls.items() if sent.timestamp}

    @rule(seconds=st.sampled_from([8, 90]))
    def wait(self, seconds):
        self.clock.advance(timedelta(seconds=seconds))
        for person in self.people:
            person.keep(lambda version: version.expires > self.now)

    @rule(side=sides)
    def sweep(self, side):
        self.run(self.services[side].sweep())

    @rule(side=sides)
    def reopen(self, side):
        self.run(self.services[side].close())
        self.services[side] = self.open()

    @rule(side=sides, move=st.booleans())
    def export(self, side, move):
        self.run(self.services[side].export_memories(file := io.StringIO()))
        self.backups.append(file.getvalue())
        if move:
            self.open_store = self.new_database()
            self.reopen(0)
            self.reopen(1)
            self.run(self.services[side].import_memories(io.StringIO(self.backups[-1])))

    @rule(side=sides, pick=picks)
    def import_an_earlier_export(self, side, pick):
        if self.backups:
            self.run(self.services[side].import_memories(io.StringIO(self.backups[pick % len(self.backups)])))

    @rule(who=people, side=sides, query=phrases | st.just(""))
    def warm_index_ranks_as_a_cold_one(self, who, side, query):
        person, user = self.act(who, side)
        warm = self.run(user.search(query=query))
        cold = self.run(User(service := self.open(), person.user_id, person.app_name).search(query=query))
        self.run(service.close())
        assert [hit.memory for hit in warm] == [hit.memory for hit in cold]
        assert [hit.score for hit in warm] == pytest.approx([hit.score for hit in cold], abs=1e-5)
        assert {(hit.memory.id, *texts([hit.memory])) for hit in warm} <= person.live()
        assert warm or not any(set(query.split()) & set(text.split()) for _, text in person.live())

    @invariant()
    def each_user_has_what_the_model_has(self):
        """Only one service is asked, so that the other's index falls several changes behind."""

        async def check(person):
            user = User(self.services[0], person.user_id, person.app_name)
            listed = await user.list_memories()
            assert sorted((each.id, *texts([each])) for each in listed) == sorted(person.live())
            for name, history in person.histories.items():
                if len(history) > 1 or history[-1].hidden or name in KEYS.values():
                    versions = (await user.explain(memory_id=history[-1].id)).versions
                    assert texts(each.memory for each in versions) == [each.text for each in history]

        for person in self.people:
            self.run(check(person))


@pytest.mark.parametrize("kind", ["memory", "sqlite", "postgres"])
def test_no_history_of_calls_leaks_loses_or_restores_a_memory(kind, request, tmp_path):
    numbers = itertools.count()
    dsn = kind == "postgres" and request.getfixturevalue("postgres_dsn")

    def new_database():
        name, shared = f"n{next(numbers)}", InMemoryStore()
        return {
            "memory": lambda: shared,
            "sqlite": lambda: SqliteStore(tmp_path / name),
            "postgres": lambda: PostgresStore(dsn, schema=name),
        }[kind]

    examples = times({"memory": 8, "sqlite": 4, "postgres": 2}[kind])
    run_state_machine_as_test(
        lambda: Histories(new_database),
        settings=settings(
            max_examples=examples,
            stateful_step_count=40,
            suppress_health_check=list(HealthCheck),
            phases=[Phase.generate],  # Shrinking would take minutes.
            report_multiple_bugs=False,
        ),
    )
