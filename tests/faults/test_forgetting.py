"""What SQLite's files hold, and how large they are, after much has been written and destroyed."""

import random
import re
import sqlite3
import subprocess
import zlib
from contextlib import closing
from datetime import timedelta

import numpy as np
import pytest

from adk_memory_ext import MemoryService, SqliteMemoryService
from adk_memory_ext.backends import Embedder, SqliteStore
from adk_memory_ext.index.layout import LABEL, parse
from adk_memory_ext.model.scope import Scope
from adk_memory_ext.testing.actors import User, entry, rewind, turn
from tests.faults.strain import SOAK, is_sound, times


def all_bytes(path):
    # Reading the files in this process would drop SQLite's locks when they are closed.
    return subprocess.run(["cat", *path.parent.iterdir()], capture_output=True, check=True).stdout


def on_disk(path):
    """Every secret in the database's files. A secret is repeated in its text, so any scrap of that gives it away."""
    return {found.decode() for found in re.findall(rb"secret\d+x", all_bytes(path))}


class Churn:
    """Writes and destroys at random through three services, and knows which secrets must be gone."""

    def __init__(self, path, clock, seed):
        self.services = [SqliteMemoryService(path, clock=clock) for _ in range(3)]
        self.clock, self.chance = clock, random.Random(seed)
        self.count = 0
        self.names = [self.secret() for _ in range(3)]
        self.held = {}  # From each secret to its user, session, id, and event or None.
        self.expiring = set()

    def secret(self):
        self.count += 1
        return f"secret{self.count}x"

    def text(self, secret):
        return f"{secret} " * self.chance.choice([1, 2, 5, 9, 30, 150, 330, 900])

    def user(self, name):
        return User(self.chance.choice(self.services), name)

    def lose(self, is_lost):
        lost = {secret for secret, place in self.held.items() if is_lost(secret, *place)}
        self.held = {secret: place for secret, place in self.held.items() if secret not in lost}
        return lost

    async def write(self):
        self.clock.advance(timedelta(seconds=1))
        name, session = self.chance.choice(self.names), f"s{self.chance.randrange(6)}"
        secrets = [self.secret() for _ in range(self.chance.randrange(1, 12))]
        now = self.clock().timestamp()
        if self.chance.random() < 0.5:
            events = [turn(self.text(secret), id=f"e{secret[6:]}", timestamp=now) for secret in secrets]
            await self.user(name).save(*events, session=session)
            self.held |= {each: (name, session, e.id, e) for each, e in zip(secrets, events, strict=True)}
            return
        ttl = self.chance.choice([None, "1h"])
        notes = [
            entry(self.text(each), f"n{each[6:]}", note=each, session_id=session, ttl=ttl) for each in secrets
        ]
        await self.user(name).add_memory(memories=notes)
        self.held |= {each: (name, session, note.id, None) for each, note in zip(secrets, notes, strict=True)}
        self.expiring |= {note.id for note in notes if ttl}

    async def delete(self, name, session, memory_id, event):
        secret = self.secret()
        await self.user(name).supersede(memory_id=memory_id, text=self.text(secret), reason=secret)
        await self.user(name).delete_memory(memory_id=memory_id)
        return {secret} | self.lose(lambda secret, *place: place[2] == memory_id)

    async def rewind(self, name, session, memory_id, event):
        if event is None:
            return set()
        undo = rewind(event).model_copy(update={"timestamp": self.clock().timestamp()})
        await self.user(name).save(undo, session=session)
        first = int(memory_id[1:-1])
        return self.lose(
            lambda each, *place: place[:2] == (name, session) and place[3] and int(each[6:-1]) >= first
        )

    async def sweep(self, *_):
        self.clock.advance(timedelta(hours=2))
        await self.chance.choice(self.services).sweep()
        return self.lose(lambda secret, *place: place[2] in self.expiring)

    async def erase_session(self, name, session, *_):
        await self.user(name).erase(session_id=session)
        return self.lose(lambda secret, *place: place[:2] == (name, session))

    async def erase_user(self, name, *_):
        await self.user(name).erase()
        self.names[self.names.index(name)] = self.secret()
        return {name} | self.lose(lambda secret, *place: place[0] == name)


@pytest.mark.parametrize("seed", range(10 if SOAK else 1))
async def test_destroyed_text_and_erased_names_are_in_none_of_the_files(path, clock, seed):
    churn, gone = Churn(path, clock, seed), set()
    ends = [churn.delete, churn.rewind] * 4 + [churn.erase_session, churn.sweep] * 2 + [churn.erase_user]
    await churn.write()
    with closing(sqlite3.connect(path)) as idle:
        idle.execute("SELECT count(*) FROM amx_rows").fetchall()
        for step in range(65 if SOAK else 20):
            for _ in range(3):
                await churn.write()
            gone |= await ends[step % len(ends)](*churn.chance.choice(list(churn.held.values())))
            found = on_disk(path)
            assert found & gone == set()
            assert found >= churn.held.keys()
    for service in churn.services:
        await service.close()
    assert len(gone) > 100
    assert is_sound(path)


class Noise(Embedder):
    name, batch_size = "noise", 256

    async def embed_documents(self, texts):
        return np.random.default_rng(zlib.crc32(texts[0].encode())).normal(size=(len(texts), 16))


def scraps(store, names):
    """Eight bytes from the search terms, and eight from the vectors, of each memory of these users."""
    found = []
    for name in names:
        for _, _, features, vector in store.changes(Scope("app", name).key, 0, vectors=True):
            if features:
                _, entries = parse([features])
                terms = entries[entries < LABEL]
                middle = len(terms) // 3
                found += [terms[middle : middle + 2].tobytes(), vector[-8:]]
    return np.frombuffer(b"".join(found), "<u8")


def is_on_disk(path, wanted):
    data = all_bytes(path)
    views = (np.frombuffer(data, "<u8", (len(data) - start) // 8, start) for start in range(8))
    return np.any([np.isin(wanted, view) for view in views], axis=0)


async def test_search_terms_and_vectors_of_erased_turns_are_in_none_of_the_files(path):
    chance, names = random.Random(1), [f"user{n}" for n in range(10)]
    # Half of the ten users are erased: 50,000 turns in a soak.
    rounds, batch = (200, 50) if SOAK else (6, 8)
    async with MemoryService(store := SqliteStore(path), embedder=Noise()) as service:
        for number in range(rounds):
            for name in names:
                said = [
                    " ".join(f"w{chance.getrandbits(40):x}" for _ in range(chance.randrange(12, 40)))
                    for _ in range(batch)
                ]
                await User(service, name).save(*said, session=f"s{number}")
        await service.sweep()
        erased, kept = scraps(store, names[::2]), scraps(store, names[1::2])
        assert len(erased) == 2 * 5 * rounds * batch
        for name in names[::2]:
            await User(service, name).erase()
        found = is_on_disk(path, np.concatenate([np.setdiff1d(erased, kept), kept]))
    assert not found[: -len(kept)].any()
    assert found[-len(kept) :].mean() > 0.95  # A few are split between two pages.


async def test_cold_load_reads_no_more_for_the_markers_of_expired_memories(path, clock):
    """Work is counted in the steps of SQLite's virtual machine."""

    class Counting(SqliteStore):
        steps = 0

        def _open(self, path):
            connection = super()._open(path)
            connection.driver.set_progress_handler(self._count, 100)
            return connection

        def _count(self):
            self.steps += 1

    async def cold_steps():
        async with MemoryService(store := Counting(path), clock=clock) as service:
            assert len(await User(service).listed()) == 200
        return store.steps

    async with SqliteMemoryService(path, clock=clock) as service:
        ann = User(service)
        await ann.add_memory(memories=[entry(f"kept {n}") for n in range(200)])
        before = await cold_steps()
        await ann.add_memory(
            memories=[entry(f"brief {n}") for n in range(1_000)], custom_metadata={"ttl": "1h"}
        )
        clock.advance(timedelta(days=1))
        assert await service.sweep() == 1_000
    assert await cold_steps() < 1.3 * before


async def test_file_grows_by_markers_alone_under_steady_expiry(path, clock):
    chance, rounds, batch, sizes = random.Random(1), times(15), 40, []
    async with SqliteMemoryService(path, clock=clock) as service:
        for half in range(2):
            for _ in range(rounds):
                # Ids as long as the service's own, which are random and would fill the pages differently each time.
                ids = (f"{chance.random()}".ljust(32, "0") for _ in range(batch))
                notes = [entry(id, id, pad="word " * chance.randrange(2_000)) for id in ids]
                await User(service).add_memory(memories=notes, custom_metadata={"ttl": "3m"})
                clock.advance(timedelta(minutes=1))
            assert len(await User(service).listed()) == 2 * batch, half
            await service.close()
            sizes.append(path.stat().st_size)
    # The mean memory is 5,000 bytes.
    assert (sizes[1] - sizes[0]) / (rounds * batch) < 400


async def test_log_shrinks_back_after_a_large_write(path):
    async with SqliteMemoryService(path) as service:
        log = path.with_name("memory.db-wal")
        await User(service).add_memory(memories=[entry(f"note {n}", pad="x" * 60_000) for n in range(200)])
        large = log.stat().st_size
        await User(service).add("small")
        assert log.stat().st_size < large
