"""Ranking with vectors: toy embedders of several shapes, the real local model, and the reranker."""

import copy
import pickle
from zlib import crc32

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from adk_memory_ext import BackendError, ConfigurationError, InMemoryMemoryService
from adk_memory_ext.backends import CrossEncoderReranker, LocalEmbedder
from adk_memory_ext.backends.vector_stores.base import Match
from adk_memory_ext.model.digests import key_of
from adk_memory_ext.search.rerank import blend
from adk_memory_ext.testing import HashEmbedder
from adk_memory_ext.testing.actors import User, turn
from tests.search.chats import Chats
from tests.search.scopes import Scope, unit

TOPICS = (("vegetarian", "dinner", "pizza"), ("Peru",), ("roof",), ("train",), ("piano",), ("tax",))
OTHERS = ("My roof leaks", "The train was late", "I play the piano", "The tax is due")


def by_topic(text):
    return [float(any(word in text for word in words)) + 0.01 for words in TOPICS]


def crowded(text):
    """Like e5 or Gemini, where unrelated texts have a cosine of about 0.75."""
    noise = unit(np.random.default_rng(crc32(text.encode())).normal(size=200))
    return [*by_topic(text), 2.0, *0.5 * noise]


@pytest.mark.parametrize(("embed", "others"), [(by_topic, 0), (by_topic, 1), (by_topic, 4), (crowded, 4)])
def test_meaning_finds_what_is_related_and_nothing_else(embed, others):
    scope = Scope("I'm vegetarian", *OTHERS[:others], embed=embed)
    assert scope.ask("suggest somewhere for dinner") == ["I'm vegetarian"]
    assert scope.ask("what is the capital of Peru?") == []


@pytest.mark.parametrize("embed", [by_topic, crowded])
def test_a_scope_about_one_subject_is_still_found(embed):
    scope = Scope(*(f"pizza number {number}" for number in range(40)), embed=embed)
    assert len(scope.ask("dinner")) == 10


def test_a_memory_with_no_vector_yet_is_found_by_keyword():
    scope = Scope(*OTHERS, embed=by_topic)
    scope.embed = None
    scope.say("I keep bees")
    scope.embed = by_topic
    assert scope.ask("dinner for bees") == ["I keep bees"]


def test_suggestions_stand_in_for_vectors_and_stale_ones_are_ignored():
    scope = Scope("I'm vegetarian", *OTHERS)
    suggestions = [Match(7, 0, 0.9), Match(key_of("m1"), 50, 0.9), Match(key_of("m0"), 0, 0.4)]
    assert scope.ask("dinner", suggestions=[*suggestions, Match(key_of("m2"), 0, 0.02)]) == ["I'm vegetarian"]


async def test_a_question_with_no_subject_is_not_embedded():
    seen = []
    ann = User(InMemoryMemoryService(embedder=lambda text: seen.append(text) or by_topic(text)))
    await ann.save("I'm vegetarian")
    seen.clear()
    assert await ann.found("What did we talk about?") == ["I'm vegetarian"]
    assert seen == []


async def test_an_authors_name_is_left_out_of_what_is_embedded():
    seen = []
    ann = User(InMemoryMemoryService(embedder=lambda text: seen.append(text) or by_topic(text)))
    await ann.save(turn("I'm vegetarian", "Maya"))
    assert await ann.found("What is Maya's dinner in Oslo?") == ["I'm vegetarian"]
    assert seen[-1].split() == ["What", "is", "dinner", "in", "Oslo?"]


@pytest.mark.downloads
async def test_the_local_model_recalls_by_meaning():
    pytest.importorskip("fastembed")
    ann = User(InMemoryMemoryService(embedder="local"))
    for text in (
        "I'm vegetarian",
        "the cat is on the mat",
        "My roof leaks",
        "I live in Oslo",
        "I live in Lima",
    ):
        await ann.save(text, session=text)
    assert (await ann.found("suggest somewhere for dinner")).count("I'm vegetarian") == 1
    assert await ann.found("explain quantum entanglement") == []
    assert (await ann.found("where do I live?"))[:2] == ["I live in Lima", "I live in Oslo"]


@pytest.mark.downloads
async def test_a_local_vector_depends_on_its_text_alone():
    pytest.importorskip("fastembed")
    embedder = LocalEmbedder()
    together = await embedder.embed_documents(["I keep bees", "A much longer text, about something else"])
    for each in (copy.deepcopy(embedder), pickle.loads(pickle.dumps(embedder))):
        assert np.array_equal(await each.embed_query("I keep bees"), together[0])


async def test_an_unknown_local_model_is_refused_by_name():
    pytest.importorskip("fastembed")
    with pytest.raises(ConfigurationError, match="no-such-model"):
        await LocalEmbedder("no-such-model").embed_query("bees")


@pytest.mark.downloads
async def test_the_cross_encoder_prefers_the_text_that_answers(tmp_path):
    pytest.importorskip("sentence_transformers")
    texts = ["Berlin has many people who like museums", "Berlin has a population of 3.7 million"]
    ann = User(InMemoryMemoryService(reranker=CrossEncoderReranker()))
    for text in texts:
        await ann.save(text, session=text)
    hits = await ann.search(query="How many people live in Berlin?", why=True)
    lifts = {hit.memory.content.parts[0].text: hit.signals["reranker"] for hit in hits}
    assert lifts[texts[1]] > 0 > lifts[texts[0]]
    with pytest.raises(BackendError, match="could not be loaded"):
        await CrossEncoderReranker(str(tmp_path)).score("bees", texts)


@settings(derandomize=True)
@given(st.lists(st.tuples(st.floats(0, 1), st.floats(width=32))))
def test_blended_scores_stay_in_range(pairs):
    blended = blend([first for first, _ in pairs], [second for _, second in pairs])
    assert len(blended) == len(pairs) and all(0 <= score <= 1 for score in blended)


def test_the_reranker_settles_close_calls_but_not_clear_ones():
    assert np.argsort(blend([0.9, 0.85, 0.1], [-3, 5, 9])).tolist() == [2, 0, 1]


@pytest.mark.parametrize(
    ("query", "is_embedded"),
    [
        ("where do I live?", True),
        ("boiler warranty", True),
        ("Which café did José like?", True),
        ("我的猫叫什么名字", False),
        ("Где я живу?", False),
        ("Wie heißt mein Hund?", False),
        ("¿Dónde vivo?", False),
        ("quel est mon travail", False),
    ],
)
async def test_an_english_model_is_left_out_for_other_languages(query, is_embedded):
    class English(HashEmbedder):
        english_only = True
        asked = ()

        async def embed_query(self, text):
            self.asked += (text,)
            return await super().embed_query(text)

    embedder = English()
    ann = User(InMemoryMemoryService(embedder=embedder))
    await ann.save("I keep bees")
    await ann.found(query)
    assert bool(embedder.asked) == is_embedded


async def test_statements_have_vectors_of_their_own_and_the_agents_long_answer_one():
    seen = []
    chats = Chats(embedder=lambda text: seen.append(text) or by_topic(text))
    asked = "Can you explain how the tax is worked out? I'm vegetarian by the way."
    await chats.say(asked, "It depends on your income. " * 100, "thanks!")
    assert sorted(map(len, seen))[-1] == 400
    seen.remove("hello")  # By which a function is known.
    assert len(seen) == 3 and {asked, "I'm vegetarian by the way."} < set(seen)
    assert (await chats.ask("dinner"))[0] == asked
