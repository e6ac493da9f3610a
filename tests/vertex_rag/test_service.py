"""What is particular to a RAG corpus, through the real SDK."""

import asyncio
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from unittest.mock import Mock

import pytest
from google.auth.exceptions import RefreshError
from google.oauth2.credentials import Credentials

from adk_memory_ext import BackendError, ConfigurationError, Verdict, VertexAiRagMemoryService
from adk_memory_ext.model.query import WeightedQuery
from adk_memory_ext.testing.actors import User, entry, rewind, texts, turn
from adk_memory_ext.vertex_rag.corpus import Corpus, RateLimiter
from tests.vertex_rag.fake_rag import CORPUS, LOCATION, crowd
from tests.vertex_rag.test_live import exercise

MINUTE = timedelta(seconds=61)


@pytest.mark.parametrize("ignore_ids", [False, True])
async def test_nothing_of_another_user_comes_back(rag, ann, ignore_ids):
    rag.ignore_ids = ignore_ids
    await ann.save("my locker is 41")
    [own] = rag.files.values()
    await User(ann.service, "bob").save("my locker is 99")
    await User(ann.service, "ann", "other app").save("my locker is 98")
    rag.put("handbook.pdf", own.name + own.body.replace("41", "97"))
    assert await ann.found("locker") == await ann.listed() == ["my locker is 41"]


async def test_a_user_among_5000_files_gets_their_own_and_a_warm_search_lists_nothing(
    rag, ann, elsewhere, clock
):
    rag.drop_description = True
    await ann.save("I bought a car last week, a red one")
    crowd(rag, 5_000, "car")
    reader = elsewhere(requests_per_minute=60)
    rag.calls.clear()
    for _ in range(2):
        assert await reader.found("automobile") == ["I bought a car last week, a red one"]
        clock.advance(MINUTE)
    assert rag.management_calls == rag.calls["list"] == 51


async def test_a_user_with_more_files_than_one_query_takes_is_searched_whole(rag, elsewhere):
    crowd(rag, 230, "note", user="ann")
    await elsewhere().save("I bought a car")
    crowd(rag, 120, "car")
    reader = elsewhere()
    assert await reader.found("automobile") == ["I bought a car"]
    assert len(await reader.listed()) == 231


@pytest.mark.parametrize("drop_description", [False, True])
async def test_a_resent_session_uploads_only_what_is_new(rag, ann, elsewhere, drop_description):
    rag.drop_description = drop_description
    events = [turn("I keep bees"), turn("How many hives?", "helper")]
    await asyncio.gather(ann.save(*events), ann.save(*events))
    await elsewhere().save(*events)
    assert rag.calls["upload"] == 1
    await elsewhere().save(*events, "Three")
    assert [("bees" in file.body, "Three" in file.body) for file in rag.files.values()] == [
        (True, False),
        (False, True),
    ]


async def test_a_resent_session_with_nothing_new_costs_no_request(rag, ann):
    events = [turn("I keep bees"), turn("How many hives?", "helper")]
    await ann.save(*events)
    rag.calls.clear()
    await ann.save(*events)
    assert not rag.calls


async def test_sweep_reports_each_user(ann):
    await ann.save("I keep bees")
    await User(ann.service, "bob").save("I keep goats")
    reports = []
    await ann.service.sweep(progress=lambda *report: reports.append(report))
    assert reports == [(1, 2), (2, 2)]


async def test_long_odd_text_and_long_ids_come_back_exactly(rag, make_service):
    rag.drop_description = True
    text = "".join(f'{n} 我住在台北  "[0,1,\\"]\n\t😀 ' for n in range(2_500))
    await User(make_service(), "u" * 1_000, "a" * 1_000).save(turn(text, id="e" * 1_000), session="s" * 1_000)
    [found] = await User(make_service(), "u" * 1_000, "a" * 1_000).list_memories()
    assert (texts([found]), found.id, found.custom_metadata["session_id"]) == (
        [text],
        "e" * 1_000,
        "s" * 1_000,
    )
    assert len(rag.files) > 1
    assert "我住在台北" in rag.text


async def test_a_record_is_returned_before_it_is_indexed(rag, ann, elsewhere):
    rag.delay_indexing = True
    await ann.add("Traded: BUY NVDA $1000", "t1", type="trade")
    for user in (ann, elsewhere()):
        assert await user.found("what did you recently trade?") == ["Traded: BUY NVDA $1000"]


async def test_a_writer_keeps_its_writes_while_the_corpus_shows_nothing_of_them(rag, ann, elsewhere, clock):
    rag.delay_indexing = rag.delay_listing = rag.drop_description = True
    await ann.save("I keep bees")
    other = elsewhere()
    clock.advance(MINUTE)
    assert (await ann.found("bees"), await other.found("bees")) == (["I keep bees"], [])
    rag.catch_up()
    assert await other.found("bees") == ["I keep bees"]


async def test_another_processs_deletion_shows_before_the_next_listing(rag, ann, elsewhere):
    await ann.save("my locker is 41", "I keep bees")
    other = elsewhere()
    await other.delete_memory(memory_id=await other.id_of("my locker is 41"))
    lists = rag.calls["list"]
    assert await ann.listed() == ["I keep bees"]
    await other.erase()
    assert await ann.listed() == []
    assert rag.calls["list"] == lists + 1  # The erasure's own.


async def test_a_file_deleted_from_outside_does_not_cost_the_search(rag, ann, clock):
    await ann.save("my locker is 41")
    await ann.save("I bought a car", session="s2")
    clock.advance(MINUTE)
    await ann.listed()
    del rag.files[min(rag.files)]
    crowd(rag, 20, "car")
    assert await ann.found("automobile") == await ann.listed() == ["I bought a car"]


@pytest.mark.parametrize("drop_description", [False, True])
@pytest.mark.parametrize("how", ["delete", "rewind", "erase session", "erase user", "expire"])
async def test_what_is_forgotten_leaves_the_corpus_and_stays_out(
    rag, ann, elsewhere, clock, how, drop_description
):
    rag.drop_description = drop_description
    events = [turn("I keep bees"), turn("my locker is quartz")]
    rag.faults = {"bytes": ["lose reply"]}
    await ann.add_events_to_memory(events=events, session_id="s1", custom_metadata={"ttl": "1h"})
    other = elsewhere()
    if how == "delete":
        await other.delete_memory(memory_id=events[1].id)
    elif how == "rewind":
        await other.save(rewind(events[1]))
    elif how == "expire":
        clock.advance(timedelta(hours=2))
        assert await other.service.sweep() == 2
    else:
        assert await other.erase(session_id="s1" if how == "erase session" else None) == 2
    await elsewhere().save(*events)
    assert "quartz" not in rag.text
    assert await elsewhere().listed() == (["I keep bees"] if how in ("delete", "rewind") else [])


async def test_a_deleted_turn_stays_hidden_while_its_mark_cannot_be_read(rag, ann, elsewhere):
    rag.delay_indexing = rag.drop_description = True
    event = turn("my locker is quartz")
    await ann.save(event)
    await ann.delete_memory(memory_id=event.id)
    other = elsewhere()
    await other.save(event)
    await other.save("I keep bees")
    assert await other.listed() == ["I keep bees"]
    rag.catch_up()
    await other.service.sweep()
    assert "quartz" not in rag.text


async def test_a_turn_deleted_before_it_can_be_read_is_destroyed_by_a_sweep(rag, ann, elsewhere, caplog):
    rag.delay_indexing = rag.drop_description = True
    event = turn("my locker is quartz")
    await ann.save(event, "I keep bees")
    await elsewhere().delete_memory(memory_id=event.id)
    assert "may remain" in caplog.text
    rag.delay_indexing = False
    rag.catch_up()
    await elsewhere().service.sweep()
    assert "quartz" not in rag.text
    assert await elsewhere().listed() == ["I keep bees"]


async def test_a_replaced_value_is_destroyed_and_never_comes_back(rag, ann, elsewhere):
    await ann.add("I live in Oslo", "a", key="home")
    await ann.add("I live in Lima", "b", key="home")
    assert "Oslo" not in rag.text
    await ann.delete_memory(memory_id="b")
    await elsewhere().add("I live in Oslo", "a", key="home")
    assert await elsewhere().listed() == []


async def test_a_deleted_entry_can_return_after_another_version(ann, elsewhere):
    await ann.add("I live in Oslo", "home")
    await ann.delete_memory(memory_id="home")
    await ann.add("I live in Lima", "home")
    await ann.add("I live in Oslo", "home")
    assert await elsewhere().listed() == ["I live in Oslo"]


async def test_two_processes_that_store_one_event_id_in_two_sessions_both_keep_their_turn(
    rag, ann, elsewhere
):
    rag.delay_listing = rag.delay_indexing = True
    await ann.save(turn("I keep bees", id="e1"), session="s1")
    await elsewhere().save(turn("I keep wasps", id="e1"), session="s2")
    rag.delay_listing = rag.delay_indexing = False
    rag.catch_up()
    await elsewhere().service.sweep()
    assert await elsewhere().listed() == ["I keep wasps", "I keep bees"]


async def test_a_deleted_turn_stays_out_after_an_entry_has_come_and_gone_under_its_id(ann, elsewhere):
    event = turn("my locker is quartz")
    await ann.save(event)
    await ann.delete_memory(memory_id=event.id)
    await ann.add("I keep bees", event.id)
    await ann.delete_memory(memory_id=event.id)
    await elsewhere().save(event)
    assert await elsewhere().listed() == []


async def test_deleting_reaches_a_file_that_is_not_listed_yet(rag, ann, elsewhere):
    rag.delay_listing = rag.delay_indexing = True
    await ann.add("my locker is 41", "locker")
    await elsewhere().delete_memory(memory_id="locker")
    rag.catch_up()
    assert await ann.listed() == await elsewhere().listed() == []


async def test_sweep_gathers_marks_and_clears_copies_and_failed_uploads(rag, ann, elsewhere):
    events = [turn(f"note {n}") for n in range(4)]
    await ann.save(*events)
    for event in events[:3]:
        await ann.delete_memory(memory_id=event.id)
    rag.faults = {"bytes": ["index error", "lose reply"]}
    with pytest.raises(BackendError, match="could not index"):
        await ann.save("a failed upload")
    await ann.save("I keep bees")
    assert await elsewhere().listed() == ["I keep bees", "note 3"]
    assert (len(rag.files), await ann.service.sweep(), len(rag.files)) == (7, 0, 3)
    await elsewhere().save(*events)
    assert await elsewhere().listed() == ["I keep bees", "note 3"]


async def test_a_long_write_that_fails_halfway_stores_nothing(rag, ann, elsewhere, clock):
    rag.faults = {"bytes": [None, "index error"]}
    with pytest.raises(BackendError):
        await ann.add_memory(memories=[entry("quartz"), entry("long " * 20_000)])
    assert await ann.listed() == await elsewhere().listed() == []
    clock.advance(timedelta(hours=1))
    await ann.service.sweep()
    assert not rag.files


@pytest.mark.parametrize(
    "failing", [{"upload": [None] + [500] * 6}, {"delete": [500] * 6}, {"list": [500] * 6}]
)
async def test_a_deletion_that_fails_halfway_loses_nothing_and_can_be_repeated(rag, ann, elsewhere, failing):
    event = turn("my locker is quartz")
    await ann.save(event, "I keep bees")
    rag.faults = {kind: list(faults) for kind, faults in failing.items()}
    with pytest.raises(BackendError, match="HTTP 500"):
        await ann.delete_memory(memory_id=event.id)
    assert (await elsewhere().listed()).count("I keep bees") == 1
    await elsewhere().delete_memory(memory_id=event.id)
    assert "quartz" not in rag.text
    assert await elsewhere().listed() == ["I keep bees"]


async def test_busy_and_broken_replies_are_retried(rag, ann, elsewhere):
    trouble = [429, 503, "hang up"]
    rag.faults = {kind: list(trouble) for kind in ("list", "retrieve", "delete")}
    rag.faults |= {"upload": [429], "bytes": [503, "lose reply", "new field"]}
    await ann.save("I keep bees")
    assert await ann.found("bees") == await elsewhere().listed() == ["I keep bees"]
    assert await ann.erase() == 1
    assert "bees" not in rag.text


async def test_retries_end_at_the_deadline(rag, make_service):
    rag.faults = {"retrieve": [429] * 9}
    slow = {"base_url": rag.url, "retry_options": {"initial_delay": 1e12, "max_delay": 1e12}}
    with pytest.raises(BackendError, match="quota"):
        await User(make_service(http_options=slow)).listed()
    assert rag.calls["retrieve"] == 1


async def test_a_failed_listing_is_an_error_at_first_and_a_warning_later(rag, ann, clock, caplog):
    rag.faults = {"list": [429] * 6}
    with pytest.raises(BackendError, match="quota"):
        await ann.found("bees")
    await ann.save("I keep bees")
    rag.faults = {"list": [429] * 6}
    clock.advance(MINUTE)
    assert await ann.found("bees") == ["I keep bees"]
    assert "last listing stays in use" in caplog.text


async def test_a_slow_listing_does_not_hold_up_a_search(ann, clock, monkeypatch):
    gate, files = threading.Event(), Corpus.files
    monkeypatch.setattr(Corpus, "files", lambda corpus: gate.wait() and files(corpus))
    monkeypatch.setattr("adk_memory_ext.vertex_rag.service._FIRST_LISTING_WAIT", 0)
    monkeypatch.setattr("adk_memory_ext.vertex_rag.listing._REFRESH_WAIT", 0)
    with pytest.raises(BackendError, match="still being listed"):
        await ann.found("bees")
    gate.set()
    await ann.save("I keep bees")
    gate.clear()
    clock.advance(MINUTE)
    assert await ann.found("bees") == ["I keep bees"]
    gate.set()
    assert await ann.erase() == 1


async def test_a_limit_on_descriptions_is_learned(rag, ann, elsewhere):
    rag.description_limit = 1_000
    for n in range(4):
        await ann.save(f"note {n} " * 200)
    assert rag.calls["upload"] == 6  # The first was refused twice.
    assert len(await elsewhere().listed()) == 4


@pytest.mark.parametrize("refusals", [1, 2])
async def test_a_passing_400_does_not_shorten_descriptions_for_good(rag, ann, monkeypatch, refusals):
    monkeypatch.setattr("adk_memory_ext.vertex_rag.corpus._RELEARN", 0 if refusals == 2 else 600)
    rag.faults = {
        kind: [400] * refusals if kind == "upload" else [400] for kind in ("upload", "list", "retrieve")
    }
    await ann.save("I keep bees")
    await ann.save("note " * 600)
    assert list(rag.files.values())[-1].description == list(rag.files.values())[-1].body


async def test_a_400_for_a_length_that_was_accepted_before_teaches_nothing(rag, ann):
    await ann.save("note " * 1_000)
    rag.faults = {"upload": [400, 400]}
    await ann.save("I keep bees")
    await ann.save("more " * 1_000)
    assert [len(file.description) for file in rag.files.values()] == [4_096, 0, 4_096]


async def test_large_files_are_read_whole(ann, elsewhere):
    for n in range(4):
        await ann.save(*(f"note {n}.{k} " + "word " * 150 for k in range(40)), session=f"s{n}")
    assert await elsewhere().listed() == await ann.listed()
    assert len(await ann.listed()) == 160


async def test_a_slow_deletion_is_polled_at_short_intervals(rag, ann, monkeypatch):
    await ann.save("I keep bees")
    pauses, rag.delete_polls = [], 4
    monkeypatch.setattr("adk_memory_ext.vertex_rag.corpus.time", Mock(wraps=time, sleep=pauses.append))
    await ann.erase()
    assert (pauses, "bees" in rag.text) == ([0, 0.25, 0.5, 1], False)


async def test_a_deletion_that_is_done_at_once_is_not_polled(rag, ann):
    rag.delete_polls = 0
    await ann.save("I keep bees")
    await ann.erase()
    assert (rag.calls["delete"], rag.calls["operation"]) == (1, 0)


async def test_a_deletion_whose_operation_fails_raises_and_can_be_repeated(rag, ann):
    await ann.save("I keep bees")
    rag.faults = {"operation": ["failed"]}
    with pytest.raises(BackendError, match="call again"):
        await ann.erase()
    assert await ann.listed() == []
    await ann.erase()
    assert "bees" not in rag.text


@pytest.mark.parametrize(("faults", "left"), [({"upload": [500] * 6}, 3), ({"delete": [500] * 6}, 1)])
async def test_deleting_several_hides_all_or_none(rag, ann, elsewhere, faults, left):
    events = [turn(f"note {n}") for n in range(3)]
    for n, event in enumerate(events):
        await ann.save(event, session=f"s{n}")
    rag.faults = {kind: list(each) for kind, each in faults.items()}
    with pytest.raises(BackendError):
        await ann.delete_memories(memory_ids=[events[0].id, events[2].id])
    assert len(await elsewhere().listed()) == left
    await ann.delete_memories(memory_ids=[events[0].id, events[2].id])
    assert ["note" in file.body for file in rag.files.values()] == [True, False]


@pytest.mark.parametrize(
    "query", ["hi", "thanks!", "what did we discuss?", WeightedQuery("ok", [("thx", 0.5)])]
)
async def test_a_query_with_no_subject_costs_no_request(rag, ann, query):
    await ann.save("I keep bees")
    rag.calls.clear()
    await ann.found(query)
    assert not rag.calls


async def test_a_follow_up_is_retrieved_with_as_much_of_its_context_as_that_weighs(rag, ann):
    await ann.save("I bought a car")
    query = WeightedQuery("yes", [("Shall we price the automobile?", 0.5), ("earlier " * 400, 0.1)])
    assert await ann.found(query) == ["I bought a car"]
    [text] = {each["query"]["text"] for each in rag.queries if each["query"]["text"].startswith("yes")}
    assert text.splitlines() == ["yes", "Shall we price the automobile?", ("earlier " * 7)[:50]]


async def test_the_profile_costs_one_retrieval_which_shows_another_processs_deletion(rag, ann, elsewhere):
    await ann.save("It rained")
    rag.calls.clear()
    assert (await ann.profile(), rag.calls) == ([], {})
    await ann.add("Severe peanut allergy", "allergy", kind="preference")
    rag.calls.clear()
    assert (texts(await ann.profile()), rag.calls) == (["Severe peanut allergy"], {"retrieve": 1})
    await elsewhere().delete_memory(memory_id="allergy")
    assert await ann.profile() == []


async def test_the_policy_sees_a_turn_once(make_service):
    seen = []
    ann = User(make_service(write_policy=lambda memory: seen.append(memory.text) or Verdict.accept()))
    first = turn("I keep bees")
    await ann.save(first)
    await ann.save(first, "My roof leaks")
    assert seen == ["I keep bees", "My roof leaks"]


def test_no_minute_holds_more_than_the_quota(monkeypatch):
    now, sent, limiter = [0.0], [], RateLimiter(60)
    time = Mock(monotonic=lambda: now[0], sleep=lambda seconds: now.__setitem__(0, now[0] + seconds))
    monkeypatch.setattr("adk_memory_ext.vertex_rag.corpus.time", time)
    for _ in range(200):
        limiter.wait()
        sent.append(now[0])
        now[0] += 0.125
    assert sent[59] < 8
    assert min(later - earlier for earlier, later in zip(sent, sent[60:], strict=False)) == 60


def test_a_queue_of_minutes_is_refused(monkeypatch):
    monkeypatch.setattr("adk_memory_ext.vertex_rag.corpus.time", Mock(monotonic=lambda: 0))
    limiter = RateLimiter(1)
    for _ in range(3):
        limiter.wait()
    with pytest.raises(BackendError, match="requests_per_minute"):
        limiter.wait()


async def test_every_management_request_is_paced(rag, ann, monkeypatch):
    waits = []
    monkeypatch.setattr(RateLimiter, "wait", lambda _: waits.append(1))
    rag.faults = {"list": [429], "upload": [429]}
    await ann.save("I keep bees")
    await ann.found("bees")
    await ann.erase()
    assert len(waits) == rag.management_calls


def test_threads_with_their_own_loops_share_one_listing(rag, ann):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: asyncio.run(ann.save(f"note {n}", session=f"s{n}")), range(4)))
    assert len(asyncio.run(ann.listed())) == 4
    assert rag.calls["list"] == 1


async def test_a_corpus_id_takes_its_place_from_the_environment_at_the_first_call(make_service, monkeypatch):
    monkeypatch.delenv("GOOGLE_CLOUD_PROJECT", raising=False)
    ann = User(make_service("42"))
    with pytest.raises(ConfigurationError, match="GOOGLE_CLOUD_PROJECT"):
        await ann.listed()
    monkeypatch.setenv("GOOGLE_CLOUD_PROJECT", "demo")
    monkeypatch.setenv("GOOGLE_CLOUD_LOCATION", "us-central1")
    await ann.save("I keep bees")
    monkeypatch.setenv("GOOGLE_CLOUD_LOCATION", "global")
    assert await User(make_service(CORPUS)).found("bees") == ["I keep bees"]


class ExpiredCredentials(Credentials):
    def refresh(self, request):
        raise RefreshError("expired")


@pytest.mark.parametrize(
    ("options", "faults", "advice"),
    [
        ({"rag_corpus": f"{LOCATION}/ragCorpora/7"}, [], "ragCorpora/7 was not found; create it"),
        ({}, [403], "roles/aiplatform.user"),
        ({"credentials": Credentials(token="stale")}, [], "application-default login"),
        ({"credentials": ExpiredCredentials(token=None)}, [], "application-default login"),
    ],
)
async def test_a_bad_setup_says_what_to_do(rag, make_service, options, faults, advice):
    rag.faults = {"list": list(faults)}
    with pytest.raises(ConfigurationError, match=advice):
        await User(make_service(**options)).found("bees")


@pytest.mark.parametrize("module", ["agentplatform", "google.cloud.storage"])
async def test_a_missing_sdk_names_its_extra(ann, monkeypatch, module):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ConfigurationError, match=r"adk-memory-ext\[vertex\]"):
        await ann.found("bees")


@pytest.mark.parametrize(
    "options",
    [
        {"rag_corpus": None},
        {"rag_corpus": "42/ragFiles"},
        {"rag_corpus": "42?x"},
        {"rag_corpus": "projects/p/locations//ragCorpora/42"},
        {"similarity_top_k": 0},
        {"vector_distance_threshold": "0.5"},
        {"requests_per_minute": 0},
        {"refresh_interval": 60},
        {"max_chars": 0},
    ],
)
def test_a_bad_option_is_refused_at_once(options):
    with pytest.raises(ConfigurationError, match=next(iter(options))):
        VertexAiRagMemoryService(**{"rag_corpus": CORPUS, **options})


def test_an_option_that_needs_a_store_is_refused():
    with pytest.raises(TypeError, match="no option 'embedder'"):
        VertexAiRagMemoryService(CORPUS, embedder="local")


async def test_adks_arguments_reach_the_query_in_their_positions(rag):
    ann = User(VertexAiRagMemoryService("42", 3, 0.7, "demo", "us-central1", **rag.client_options()))
    await ann.save(*(f"locker {n}" for n in range(5)))
    assert len(await ann.found("locker")) == 3
    configs = [
        each["query"]["rag_retrieval_config"] for each in rag.queries if each["query"]["text"] == "locker"
    ]
    assert configs == [{"top_k": 3, "filter": {"vector_distance_threshold": 0.7}}] * 2


async def test_the_live_test_passes_on_the_fake(make_service):
    await exercise(make_service)
