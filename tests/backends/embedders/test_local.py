import asyncio
import re
import runpy
import subprocess
import sys
import threading

import numpy as np
import pytest

from adk_memory_ext import BackendError, InMemoryMemoryService, MemoryService
from adk_memory_ext.backends import CachedEmbedder, InMemoryStore, LocalEmbedder
from adk_memory_ext.backends.embedders import local, local_models
from adk_memory_ext.backends.embedders.resolve import resolve_embedder
from adk_memory_ext.testing.actors import User
from adk_memory_ext.vectors import embedding, sync
from tests.vectors.test_embedding import by_topic

E5 = "intfloat/multilingual-e5-large"


@pytest.fixture
def fastembed():
    return pytest.importorskip("fastembed")


@pytest.fixture
def seen(monkeypatch):
    """The texts that reach a stand-in for the models that are too large to run in a test."""
    texts = []

    def model(text, is_query):
        texts.append(text)
        return by_topic(text)

    monkeypatch.setattr(local, "load", lambda name, threads: model)
    return texts


@pytest.mark.downloads
async def test_a_texts_vector_is_the_same_whatever_it_is_batched_with(fastembed):
    embedder, texts = (
        LocalEmbedder(),
        ["I keep bees", "My sister lives in Lima. " * 30, "ok", "I am a nurse", "x"],
    )
    alone = [await embedder.embed_query(text) for text in texts]
    np.testing.assert_array_equal(await embedder.embed_documents(texts), alone)


@pytest.mark.downloads
def test_a_process_exits_cleanly_while_the_model_is_running(fastembed):
    program = """
import asyncio
from adk_memory_ext.backends import LocalEmbedder

async def main():
    embedder = LocalEmbedder()
    await embedder.embed_query("load")
    texts = ["many words " * 100] * 2_000
    await asyncio.wait([asyncio.create_task(embedder.embed_documents(texts))], timeout=0.1)

asyncio.run(main())
"""
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0


async def test_with_no_network_search_goes_by_keyword_and_says_so_once(
    fastembed, monkeypatch, tmp_path, caplog
):
    attempts = []

    def unreachable(*_, **__):
        attempts.append(None)
        raise ConnectionError

    monkeypatch.setenv("FASTEMBED_CACHE_PATH", str(tmp_path))
    monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
    monkeypatch.setattr("fastembed.common.model_management.model_info", unreachable)
    async with InMemoryMemoryService(embedder="local") as service:
        ann = User(service)
        await service.sweep()
        for n in range(3):
            await ann.add(f"Hive {n} has bees")
            await service.sweep()
            assert await ann.found("bees")
    [warning] = [each.message for each in caplog.records if each.name.startswith("adk_memory_ext")]
    assert ("keyword alone" in warning, "could not be downloaded" in warning, len(attempts)) == (
        True,
        True,
        1,
    )


async def test_a_slow_download_holds_up_no_search_and_is_used_when_it_ends(monkeypatch):
    downloaded = threading.Event()

    def load(name, threads):
        downloaded.wait()
        return lambda text, _: by_topic(text)

    monkeypatch.setattr(local, "load", load)
    monkeypatch.setattr(embedding, "_LOAD_SECONDS", 0.01)
    monkeypatch.setattr(sync, "WAIT_SECONDS", 0.01)
    async with InMemoryMemoryService(embedder="local") as service:
        ann = User(service)
        await ann.add("I'm vegetarian")
        assert await ann.found("vegetarian") == ["I'm vegetarian"]
        downloaded.set()
        await service.sweep()
        assert await service._vectors.embedding.try_query("dinner") is not None


async def test_a_failed_download_is_tried_again(monkeypatch):
    outcomes = [lambda text, _: [1.0], BackendError("offline")]

    def load(name, threads):
        if isinstance(outcome := outcomes.pop(), Exception):
            raise outcome
        return outcome

    monkeypatch.setattr(local, "load", load)
    monkeypatch.setattr(local, "_RETRY_SECONDS", 0)
    embedder = LocalEmbedder()
    async with asyncio.timeout(30):
        while isinstance(
            *await asyncio.gather(embedder.embed_query("tea"), return_exceptions=True), Exception
        ):
            await asyncio.sleep(0.001)
    assert outcomes == []


def test_the_multilingual_name_is_a_model_that_fastembed_has(fastembed):
    embedder = resolve_embedder("local:multilingual")
    [model] = [
        each
        for each in fastembed.TextEmbedding.list_supported_models()
        if f"local:{each['model']}" == embedder.name
    ]
    assert "Multilingual" in model["description"]
    assert (embedder.english_only, CachedEmbedder("local").english_only) == (False, True)


def test_each_model_that_fastembed_says_needs_a_prefix_has_one(fastembed):
    models = fastembed.TextEmbedding.list_supported_models()
    needy = [each["model"] for each in models if "documents: necessary" in each["description"]]
    assert len(needy) > 10
    # Stella's export is the document side alone.
    assert [name for name in needy if not any(local_models.prefixes_of(name)) and "stella" not in name] == []


async def test_a_new_database_gets_prefixes(seen):
    ann = User(InMemoryMemoryService(embedder=f"local:{E5}"))
    await ann.add("violin")
    await ann.found("music")
    assert set(seen) == {"passage: violin", "query: music"}
    assert resolve_embedder(LocalEmbedder(E5).name).name == f"local:{E5}:prefixed"


@pytest.mark.parametrize("wrap", [lambda embedder: embedder, CachedEmbedder])
async def test_a_database_embedded_without_prefixes_stays_so_until_reindexed(seen, wrap):
    store = InMemoryStore()
    await User(MemoryService(store, embedder=LocalEmbedder(E5).earlier_form())).add("violin")
    ann = User(MemoryService(store, embedder=wrap(LocalEmbedder(E5))))
    await ann.add("bicycle")
    assert await ann.found("music") == ["violin"]
    assert set(seen) == {"violin", "bicycle", "music"}
    seen.clear()
    await ann.service.reindex()
    assert await ann.found("music") == ["violin"]
    assert set(seen) - {"hello"} == {"passage: violin", "passage: bicycle", "query: music"}


@pytest.mark.parametrize(
    ("variables", "folder"),
    [
        ([], "HOME/.cache/huggingface/hub"),
        (["XDG_CACHE_HOME"], "XDG_CACHE_HOME/huggingface/hub"),
        (["XDG_CACHE_HOME", "HF_HOME"], "HF_HOME/hub"),
        (["HF_HOME", "HF_HUB_CACHE"], "HF_HUB_CACHE"),
        (["HF_HUB_CACHE", "FASTEMBED_CACHE_PATH"], "FASTEMBED_CACHE_PATH"),
    ],
)
def test_model_is_looked_for_in_the_users_cache_and_offline_is_honoured(
    fastembed, monkeypatch, tmp_path, variables, folder
):
    for name in (
        "XDG_CACHE_HOME",
        "HF_HOME",
        "HF_HUB_CACHE",
        "HUGGINGFACE_HUB_CACHE",
        "FASTEMBED_CACHE_PATH",
    ):
        monkeypatch.delenv(name, raising=False)
    for name in ("HOME", *variables):
        monkeypatch.setenv(name, str(tmp_path / name))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    # The hub's client reads its variables once, as it is imported.
    constants = sys.modules["huggingface_hub.constants"]
    monkeypatch.setattr(constants, "HF_HUB_CACHE", runpy.run_path(constants.__file__)["HF_HUB_CACHE"])
    with pytest.raises(BackendError, match=re.escape(f"is not in {tmp_path / folder} and")):
        local_models.load(local_models.DEFAULT_MODEL, threads=1)


def test_damaged_model_is_not_reported_as_a_failed_download(fastembed, monkeypatch, tmp_path):
    (tmp_path / "onnx").mkdir()
    (tmp_path / "onnx" / "model_quantized.onnx").write_bytes(bytes(100))
    monkeypatch.setenv("FASTEMBED_CACHE_PATH", str(tmp_path))
    monkeypatch.setattr(fastembed.TextEmbedding, "download_model", lambda *_, **__: tmp_path)
    with pytest.raises(BackendError, match=re.escape(f"damaged, remove its folder from {tmp_path}")):
        local_models.load(local_models.DEFAULT_MODEL, threads=1)


def test_home_that_cannot_be_written_falls_back_to_the_temporary_folder(fastembed, monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.delenv("FASTEMBED_CACHE_PATH", raising=False)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "file" / "hub"))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    assert local_models._cache_folder() == str(tmp_path / "fastembed_cache")


@pytest.mark.downloads
def test_multilingual_model_is_given_all_of_a_passage_in_pieces_that_it_reads_whole(fastembed):
    tokenizer = pytest.importorskip("tokenizers").Tokenizer.from_pretrained(local_models.MULTILINGUAL_MODEL)
    tokenizer.no_truncation()
    tokenizer.no_padding()
    pieces = []
    model = local_models._in_windows(lambda text, _: pieces.append(text) or [1.0], tokenizer)
    for sentence in ("Die Häuser am Fluss wurden 1887 gebaut. ", "京都の桜は四月に咲きます。", "🐝x", ""):
        pieces.clear()
        assert model(passage := (sentence * 1_000)[:1_000], False) == [1.0]
        assert "".join(pieces) == passage
        assert max(len(tokenizer.encode(piece)) for piece in pieces) <= 128


@pytest.mark.downloads
def test_end_of_a_text_past_the_models_limit_counts(fastembed, monkeypatch):
    """The small English model stands in for the multilingual one."""
    monkeypatch.setattr(local_models, "MULTILINGUAL_MODEL", local_models.DEFAULT_MODEL)
    model, start = local_models.load(local_models.DEFAULT_MODEL, threads=1), "The meeting was dull. " * 110
    texts = start + "I keep bees. " * 25, start + "I pay tax. " * 25, "honey"
    bees, tax, query = (model(text, False) for text in texts)
    assert bees @ query > tax @ query + 0.03


async def test_multilingual_vectors_of_a_texts_start_serve_until_they_are_made_anew(seen):
    store, earlier = InMemoryStore(), LocalEmbedder("multilingual")
    earlier.vector_revision = ""
    await User(MemoryService(store, embedder=earlier)).add("violin")
    seen.clear()
    ann = User(MemoryService(store, embedder="local:multilingual"))
    assert (await ann.found("music"), seen) == (["violin"], ["music"])
    await ann.service.reindex()
    assert "violin" in seen
    assert await ann.found("music") == ["violin"]


async def test_one_turns_text_does_not_wait_for_the_whole_of_a_bulk_batch(monkeypatch):
    both_are_queued, order = threading.Event(), []

    def model(text, is_query):
        both_are_queued.wait()
        order.append(text)
        return [1.0]

    monkeypatch.setattr(local, "load", lambda name, threads: model)
    embedder = LocalEmbedder("multilingual")
    await embedder.wait_until_loaded()
    calls = asyncio.gather(embedder.embed_documents(["bulk"] * 30), embedder.embed_documents(["turn"]))
    await asyncio.sleep(0)
    both_are_queued.set()
    await calls
    assert order.index("turn") == 1
