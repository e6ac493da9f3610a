"""What holds for any embedder: commit first, fall back to keywords, catch up, never mix models."""

import asyncio
import gc
from datetime import timedelta

import numpy as np
import pytest

from adk_memory_ext import BackendError, ConfigurationError, InMemoryMemoryService
from adk_memory_ext.backends import CachedEmbedder, Embedder, Reranker, Selection, State
from adk_memory_ext.backends.embedders.resolve import FunctionEmbedder
from adk_memory_ext.testing import HashEmbedder
from adk_memory_ext.testing.actors import User, entry, turn

TOPICS = [("vegetarian", "dinner"), ("bicycle", "commute"), ("violin", "music")]


def by_topic(text):
    topics = [float(any(word in text for word in words)) for words in TOPICS]
    return [*topics, float(not any(topics))]


async def by_topic_async(text):
    return by_topic(text)


class Topics(Embedder):
    name = "topics"
    batch_size = 4

    def __init__(self):
        self.down = False
        self.refused = "poison"
        self.batches = []
        self.queries = []

    async def embed_documents(self, texts):
        if self.down or any(self.refused in text for text in texts):
            raise OSError(f"cannot embed {texts}")
        self.batches.append(list(texts))
        return [by_topic(text) for text in texts]

    async def embed_query(self, text):
        if self.down:
            raise OSError(f"cannot embed {text}")
        self.queries.append(text)
        return by_topic(text)


async def embedded(user):
    return sum(each.embedded for each in await user.service.stats())


@pytest.mark.parametrize("embedder", [by_topic, by_topic_async, lambda text: by_topic_async(text), Topics()])
async def test_meaning_is_found_and_the_unrelated_is_not(embedder):
    ann = User(InMemoryMemoryService(embedder=embedder))
    await ann.add_memory(memories=[entry("I'm vegetarian"), entry("I ride a bicycle")])
    assert await ann.found("suggest somewhere for dinner") == ["I'm vegetarian"]
    assert await ann.found("any music tonight?") == []


async def test_documents_are_batched_and_embedded_once(make_service):
    topics = Topics()
    notes = [entry(f"note {n}", str(n)) for n in range(10)]
    for _ in range(2):
        ann = User(make_service(embedder=topics))
        await ann.add_memory(memories=notes)
        await ann.found("dinner")
    assert [len(batch) for batch in topics.batches] == [4, 4, 2]
    assert topics.queries == ["dinner", "dinner"]


async def test_outage_costs_no_write_and_vectors_catch_up(make_service, caplog):
    topics = Topics()
    topics.down = True
    ann = User(make_service(embedder=topics))
    await ann.add("I'm vegetarian")
    assert await ann.found("vegetarian") == ["I'm vegetarian"]
    assert "keyword alone" in caplog.text
    assert "vegetarian" not in caplog.text
    topics.down = False
    assert await ann.found("dinner") == ["I'm vegetarian"]


async def test_refused_text_holds_up_no_other_and_is_tried_again(make_service):
    topics = Topics()
    ann = User(make_service(embedder=topics))
    await ann.add_memory(memories=[entry("poison violin"), entry("I'm vegetarian")])
    await ann.add("I ride a bicycle")
    assert await embedded(ann) == 2
    topics.refused = "nothing"
    assert await ann.found("music") == ["poison violin"]


@pytest.mark.parametrize("reply", [[], [float("nan")], "words", [[1.0], [2.0]], None])
async def test_malformed_vector_is_an_outage(reply):
    ann = User(InMemoryMemoryService(embedder=lambda _: reply))
    await ann.add("I'm vegetarian")
    assert (await ann.found("vegetarian"), await embedded(ann)) == (["I'm vegetarian"], 0)


async def test_adding_an_embedder_fills_in_old_rows(make_service):
    await User(make_service()).add_memory(
        memories=[*(entry(f"note {n}") for n in range(300)), entry("I'm vegetarian")]
    )
    ann = User(make_service(embedder=by_topic))
    assert await ann.found("dinner") == ["I'm vegetarian"]
    assert await embedded(ann) == 301


async def test_write_of_a_replica_with_no_embedder_is_embedded_by_the_next_search(make_service):
    ann = User(make_service(embedder=by_topic))
    await ann.add("I ride a bicycle")
    await ann.found("dinner")
    await User(make_service()).add("I'm vegetarian")
    assert await ann.found("dinner") == ["I'm vegetarian"]


async def test_new_version_gets_a_new_vector(make_service):
    ann = User(make_service(embedder=by_topic))
    await ann.add("I'm vegetarian", "m")
    await ann.supersede(memory_id="m", text="I play the violin")
    assert (await ann.found("dinner"), await ann.found("music")) == ([], ["I play the violin"])


@pytest.mark.parametrize("first", [by_topic, HashEmbedder(dimension=8)], ids=["name", "dimension"])
async def test_other_model_is_refused_until_reindexed(make_service, first):
    old = User(make_service(embedder=first))
    await old.add("I'm vegetarian")
    ann = User(make_service(embedder=HashEmbedder()))
    with pytest.raises(ConfigurationError, match="reindex"):
        await ann.found("vegetarian")
    assert await ann.service.reindex() == 1
    assert (await ann.found("vegetarian"), await embedded(ann)) == (["I'm vegetarian"], 1)
    with pytest.raises(ConfigurationError, match="reindex"):
        await old.add("I ride a bicycle")


def function_of(seed, noise=0.0):
    def embed(text):
        vector = np.random.default_rng([seed, by_topic(text).index(1)]).normal(size=96)
        return vector + noise * np.random.default_rng(len(text)).normal(size=96)

    return embed


@pytest.mark.parametrize("wrap", [lambda function: function, CachedEmbedder], ids=["plain", "cached"])
async def test_other_function_of_the_same_name_and_size_is_refused_until_reindexed(make_service, wrap):
    old = User(make_service(embedder=wrap(function_of(1))))
    await old.add("I'm vegetarian")
    assert await User(make_service(embedder=function_of(1, noise=0.1))).found("dinner") == ["I'm vegetarian"]
    with pytest.raises(ConfigurationError, match=r"another function:embed.*reindex"):
        await User(make_service(embedder=wrap(function_of(2)))).found("dinner")
    ann = User(make_service(embedder=wrap(function_of(2))))
    with pytest.raises(ConfigurationError, match="reindex"):
        await ann.add("I ride a bicycle")
    assert await embedded(ann) == 1
    await ann.service.reindex()
    assert (await ann.found("dinner"), await ann.found("commute")) == (
        ["I'm vegetarian"],
        ["I ride a bicycle"],
    )
    with pytest.raises(ConfigurationError, match="reindex"):
        await old.add("I play the violin")


async def test_function_that_knows_only_some_texts_is_used():
    def embed(text):
        return by_topic(text) if "vegetarian" in text or "dinner" in text else {}[text]

    ann = User(InMemoryMemoryService(embedder=embed))
    await ann.add("I'm vegetarian")
    assert await ann.found("dinner") == ["I'm vegetarian"]


async def test_erasure_needs_no_working_embedder(make_service):
    await User(make_service(embedder=by_topic)).add("I'm vegetarian")
    assert await User(make_service(embedder=HashEmbedder())).erase() == 1


async def test_reindex_with_a_dead_embedder_keeps_the_old_vectors(make_service):
    ann = User(make_service(embedder=by_topic))
    await ann.add("I'm vegetarian")
    topics = Topics()
    topics.down = True
    with pytest.raises(BackendError):
        await make_service(embedder=topics).reindex()
    assert await embedded(ann) == 1


async def test_language_is_the_databases_own_until_reindexed(make_service):
    await User(make_service()).add("Die Häuser brennen")
    ann = User(make_service(language="german"))
    with pytest.raises(ConfigurationError, match="reindex"):
        await ann.found("Haus")
    await ann.service.reindex()
    assert await User(make_service()).found("Haus") == ["Die Häuser brennen"]


async def test_rows_of_an_older_analyser_are_analysed_again(make_store, make_service):
    await User(make_service()).add("I keep bees")
    store = make_store()
    [scope] = store.scopes()
    with store.transaction(scope) as transaction:
        transaction.put(
            [row._replace(features=b"old") for row in transaction.select(Selection(state=State.CURRENT))]
        )
    store.set_setting("analyzer", "0:english", replace=True)
    assert await User(make_service()).found("bees") == ["I keep bees"]


async def test_cache_is_bounded_and_keeps_queries_apart_from_documents():
    topics = Topics()
    cached = CachedEmbedder(topics, max_entries=2)
    await cached.embed_documents(["violin", "violin", "bicycle"])
    assert [list(vector) for vector in await cached.embed_documents(["bicycle"])] == [by_topic("bicycle")]
    await cached.embed_query("violin")
    await cached.embed_query("violin")
    await cached.embed_documents(["violin", "bicycle"])
    assert (topics.batches, topics.queries) == ([["violin", "bicycle"], ["violin"]], ["violin"])


class Prefers(Reranker):
    def __init__(self, word):
        self.word, self.queries, self.texts = word, [], []

    async def score(self, query, texts):
        self.queries.append(query)
        self.texts += texts
        return [10.0 * (self.word in text) for text in texts]


async def test_reranker_is_told_who_spoke():
    reranker = Prefers("black")
    ann = User(InMemoryMemoryService(reranker=reranker))
    await ann.save(turn("black tea", "Maya"), session="s1")
    await ann.save(turn("green tea", "Omar"), session="s2")
    await ann.found("tea")
    assert sorted(reranker.texts) == ["Maya: black tea", "Omar: green tea"]


async def test_question_with_no_subject_is_not_reranked():
    reranker = Prefers("black")
    ann = User(InMemoryMemoryService(reranker=reranker))
    await ann.add_memory(memories=[entry("black tea"), entry("green tea")])
    for query in ("what did we talk about?", " ", "tea"):
        assert len(await ann.found(query)) == 2
    assert reranker.queries == ["tea"]


async def test_reranker_reorders_and_its_failure_costs_only_itself(caplog):
    for word, best in (("black", "black tea"), (None, "green tea")):
        ann = User(InMemoryMemoryService(reranker=Prefers(word), max_results=1))
        await ann.add_memory(memories=[entry("black tea"), entry("green tea")])
        assert await ann.found("tea") == [best]
    assert "without the reranker" in caplog.text


@pytest.mark.parametrize(
    "options",
    [
        {"embedder": "lokal"},
        {"embedder": 3},
        {"vector_store": "qdrant:folder"},
        {"max_results": 0},
        {"embed_timeout": 3},
        {"embed_timeout": timedelta(0)},
        {"timezone": "Mars/Olympus"},
        {"language": "klingon"},
        {"shared": ["handbook"]},
    ],
    ids=str,
)
def test_bad_option_is_refused_by_name(options):
    with pytest.raises(ConfigurationError, match=next(iter(options))):
        InMemoryMemoryService(**options)


async def test_async_function_cut_short_leaves_no_coroutine_unawaited(recwarn):
    async def embed(text):
        await asyncio.Event().wait()

    for steps in range(1, 6):
        call = asyncio.create_task(FunctionEmbedder(embed).embed_documents(["a", "b"]))
        for _ in range(steps):
            await asyncio.sleep(0)
        call.cancel()
        await asyncio.wait([call])
    del call
    gc.collect()
    assert [each.message for each in recwarn if "never awaited" in str(each.message)] == []
