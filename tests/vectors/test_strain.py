"""Embedding progresses whatever the model does, and nobody waits long for it."""

import asyncio
import threading
from collections import Counter
from datetime import timedelta
from types import SimpleNamespace

import pytest

from adk_memory_ext import InMemoryMemoryService, MemoryService, SharedScope
from adk_memory_ext.backends import InMemoryStore
from adk_memory_ext.testing import HashEmbedder
from adk_memory_ext.testing.actors import User, entry
from adk_memory_ext.vectors import quota, sync
from tests.vectors.test_embedding import by_topic
from tests.vectors.test_layout import Held


def document(name, passages):
    return entry("\n\n".join(f"Part {n} of {name}. " + "lorem ipsum " * 70 for n in range(passages)), name)


async def until(holds):
    async with asyncio.timeout(30):
        while not await holds():
            await asyncio.sleep(0.005)


async def embedded(service):
    return sum(each.embedded for each in await service.stats())


async def has_embedded(service, count):
    async def holds():
        return await embedded(service) >= count

    await until(holds)


@pytest.fixture
def short_wait(monkeypatch):
    monkeypatch.setattr(sync, "WAIT_SECONDS", 0.02)


class TooManyRequests(Exception):
    status_code = 429


class Metered(HashEmbedder):
    """Answers `window` texts, and each batch only when `gate` lets it through."""

    batch_size = 8

    def __init__(self, window=10**9, error=TooManyRequests):
        super().__init__(dimension=8)
        self.window, self.error, self.paid, self.calls, self.gate = window, error, Counter(), 0, None

    async def embed_documents(self, texts):
        self.calls += 1
        if self.gate:
            await self.gate.acquire()
        if len(texts) > self.window:
            raise self.error()
        self.window -= len(texts)
        self.paid.update(texts)
        return await super().embed_documents(texts)

    async def embed_query(self, text):
        return (await super().embed_documents([text]))[0]


async def test_a_slow_function_embeds_a_long_paste_while_others_search_by_meaning(short_wait):
    gate, pasted = threading.Semaphore(0), []

    def embed(text):
        if "lorem" in text:
            gate.acquire()
            pasted.append(text)
        return by_topic(text)

    async with InMemoryMemoryService(embedder=embed) as service:
        await User(service).add_memory(memories=[document("paste", 20)])
        bob = User(service, "bob")
        await bob.add("I'm vegetarian")
        await has_embedded(service, 1)
        assert await bob.found("dinner") == ["I'm vegetarian"]
        gate.release(100)
        await has_embedded(service, 2)
    assert len(pasted) == len(set(pasted)) >= 20


async def test_a_batch_that_is_too_slow_is_split_and_costs_no_search():
    class Slow(Metered):
        async def embed_documents(self, texts):
            if len(texts) > 2:
                raise TimeoutError
            return await super().embed_documents(texts)

    async with InMemoryMemoryService(embedder=Slow()) as service:
        await User(service).add_memory(memories=[document("paste", 20)])
        await has_embedded(service, 1)
        assert await service._vectors.embedding.try_query("lorem") is not None


async def test_a_search_leaves_a_backlog_to_the_background_and_each_batch_is_committed(short_wait):
    store, model, held = InMemoryStore(), Metered(), Held()
    await User(MemoryService(store)).add_memory(memories=[entry(f"note {n}") for n in range(40)])
    model.gate = asyncio.Semaphore(0)
    async with MemoryService(store, embedder=model, vector_store=held) as service:
        assert await User(service).found("note")
        [scope] = store.scopes()
        assert service._vectors.waiting(scope) == 40
        model.gate.release()
        await has_embedded(service, 8)
        assert await embedded(service) == 8
        for _ in range(4):
            model.gate.release()
        await service.sweep()
        assert (service._vectors.waiting(scope), len(held.sent)) == (0, 40)


async def test_a_caller_with_no_time_to_wait_still_starts_the_work():
    store = InMemoryStore()
    for user in range(10):
        await User(MemoryService(store), f"user{user}").add("note")
    async with MemoryService(store, embedder=Metered()) as service:
        for scope in store.scopes():
            await service._vectors.try_catch_up(scope, seconds=0)
        await has_embedded(service, 10)


async def test_many_users_waiting_for_a_shared_scope_send_each_text_once():
    store, model, handbook = InMemoryStore(), Metered(), SharedScope("handbook")
    await User(MemoryService(store), handbook).add_memory(memories=[entry(f"rule {n}") for n in range(300)])
    async with MemoryService(store, embedder=model, shared=[handbook]) as service:
        assert all(await asyncio.gather(*(User(service, f"user{n}").found("rule") for n in range(50))))
        await service.sweep()
    assert (len(model.paid), set(model.paid.values())) == (300, {1})


@pytest.mark.parametrize(
    ("error", "passages"),
    [(lambda: RuntimeError("Quota exceeded"), 2), (TooManyRequests, 20), (OSError, 20)],
    ids=["short", "longer than a window", "no quota but a failure"],
)
async def test_nothing_that_was_paid_for_is_lost_to_a_quota_or_a_restart(make_service, error, passages):
    count, paid = 40 // passages, Counter()
    await User(make_service()).add_memory(memories=[document(f"d{n}", passages) for n in range(count)])
    for _ in range(5):
        model = Metered(17, error)
        async with make_service(embedder=model) as service:
            await service.sweep()
        paid += model.paid
    del paid["hello"]
    assert (await embedded(service), model.calls, set(paid.values())) == (count, 0, {1})


async def test_a_429_starts_a_rest_after_which_the_work_resumes_unasked():
    error = TooManyRequests()
    error.response = SimpleNamespace(headers={"retry-after": "0.7"})
    model = Metered(window=0, error=lambda: error)
    async with InMemoryMemoryService(embedder=model) as service:
        ann = User(service)
        for n in range(5):
            await ann.add_memory(memories=[entry(f"note {n} {m}") for m in range(2)])
            await ann.found("note")
        assert model.calls == 1
        model.window = 100
        await has_embedded(service, 10)


@pytest.mark.parametrize(
    ("error", "texts", "expected"),
    [
        (TooManyRequests(), [], True),
        (type("RateLimitError", (Exception,), {})(), [], True),
        (OSError("HTTP Error 429: Too Many Requests"), ["tea"], True),
        (ValueError("cannot embed 'my sales quota is 429'"), ["my sales quota is 429"], False),
        (OSError("connection refused"), [], False),
    ],
)
def test_a_quota_is_told_from_a_text_that_speaks_of_one(error, texts, expected):
    assert quota.is_over_quota(error, texts) is expected


def test_the_providers_own_delay_is_read():
    error = TooManyRequests()
    error.response = SimpleNamespace(headers={"retry-after": "7"})
    assert quota.retry_after(error) == 7
    assert quota.retry_after(Exception("429 {'@type': 'google.rpc.RetryInfo', 'retryDelay': '23s'}")) == 23
    assert quota.retry_after(TooManyRequests()) is None


async def test_a_function_that_hangs_takes_few_threads_and_one_call_probes_it(skip_time, short_wait, caplog):
    healed, calls = threading.Event(), []

    def embed(text):
        calls.append(threading.current_thread())
        healed.wait()
        return by_topic(text)

    store = InMemoryStore()
    await User(MemoryService(store)).add("I'm vegetarian")
    async with MemoryService(store, embedder=embed, embed_timeout=timedelta(seconds=0.2)) as service:
        ann, inner = User(service), service._vectors.embedding
        try:
            found = await asyncio.gather(*(ann.found("vegetarian") for _ in range(100)))
            assert (found, len(calls) <= 16) == ([["I'm vegetarian"]] * 100, True)
            calls.clear()
            inner._timeout = 60
            skip_time(1)
            await asyncio.gather(*(ann.found("vegetarian") for _ in range(100)))
            await until(lambda: asyncio.to_thread(len, calls))
            assert (len(calls), caplog.text.count("keyword alone")) == (1, 1)
        finally:
            healed.set()
        await until(lambda: ann.found("dinner"))


def test_the_work_outlives_the_event_loop_that_asked_for_it(short_wait):
    loops = []

    async def embed(text):
        loops.append(asyncio.get_running_loop())
        if len(loops) == 1:
            await asyncio.Event().wait()
        return by_topic(text)

    async def add_and_leave():
        await User(service).add("I'm vegetarian")
        await until(lambda: asyncio.to_thread(len, loops))
        return asyncio.get_running_loop()

    service = InMemoryMemoryService(embedder=embed)
    assert asyncio.run(add_and_leave()) is loops[0], (
        "An async function may hold a client of its caller's loop"
    )
    asyncio.run(has_embedded(service, 1))


async def test_close_stops_the_work_and_keeps_what_was_answered(short_wait):
    store, model = InMemoryStore(), Metered()
    model.gate = asyncio.Semaphore(1)
    async with MemoryService(store, embedder=model) as service:
        await User(service).add_memory(memories=[document("long", 20)])
        await until(lambda: asyncio.to_thread(lambda: model.calls == 2))
    model.gate = None
    await MemoryService(store, embedder=model).sweep()
    assert (await embedded(service), set(model.paid.values())) == (1, {1})


async def test_a_memory_that_changes_while_it_is_embedded_gets_the_new_texts_vector(short_wait):
    gate = threading.Event()

    def embed(text):
        gate.wait()
        return by_topic(text)

    async with InMemoryMemoryService(embedder=embed) as service:
        ann = User(service)
        await ann.add("I'm vegetarian", "m")
        await ann.supersede(memory_id="m", text="I play the violin")
        gate.set()
        await service.sweep()
        assert (await ann.found("dinner"), await ann.found("music")) == ([], ["I play the violin"])
