"""Each reason for leaving a memory out, beside the request that a real runner sends."""

from datetime import timedelta

import pytest

from adk_memory_ext import (
    InMemoryMemoryService,
    MemoryFilter,
    MemoryNotFoundError,
    PreloadMemoryTool,
    SharedScope,
    explain_recall,
)
from adk_memory_ext.search.tracing import SIGNALS
from adk_memory_ext.testing import HashEmbedder
from adk_memory_ext.testing.actors import User, turn
from tests.adk.chat import APP, SCOPE, USER, Chat, agent

PLACES = [
    "harbour",
    "castle",
    "market",
    "museum",
    "bridge",
    "garden",
    "station",
    "library",
    "theatre",
    "quarry",
    "meadow",
    "chapel",
    "mill",
]


@pytest.fixture
def kim():
    return User(InMemoryMemoryService(), USER, APP)


async def explained(user, message, memory_id=None, state=None, **options):
    """Checks the report against a real run: the block is the same, and has exactly what has no reason."""
    report = await explain_recall(
        user.service, **SCOPE, message=message, memory_id=memory_id, state=state, **options
    )
    root = agent(tools=[PreloadMemoryTool(**options)])
    await Chat(root, user.service).say(message, state_delta=state)
    *sent, _ = [part.text for each in root.model.requests[0].contents for part in each.parts]
    assert report.block == "".join(sent)
    for each in (*report.ranking, *report.profile):
        assert (each.reason is None) == (each.given is not None)
        assert each.reason or each.given in report.block
        assert all(SIGNALS[name] for name in each.signals)
    assert report.block.count("\n{") == len(
        {each.id for each in (*report.ranking, *report.profile) if each.given}
    )
    return report


async def reason(user, message, memory_id, **options):
    return (await explained(user, message, memory_id, **options)).wanted.reason


async def ask_about_each(user, texts):
    for number, text in enumerate(texts):
        await user.save(turn(text, id=f"t{number}"), session=f"s-{number}")


@pytest.mark.parametrize("embedder", [None, HashEmbedder()])
async def test_the_limit_the_room_and_the_turns_share(make_service, embedder):
    kim = User(make_service(embedder=embedder), USER, APP)
    await ask_about_each(kim, [f"Is there a tram to the {place}?" for place in PLACES])
    report = await explained(kim, "tram")
    assert [(each.rank, each.reason) for each in report.ranking[9:11]] == [(10, None), (11, "beyond_limit")]
    last = report.ranking[-1]
    assert (await explained(kim, "tram", last.id)).wanted == last
    assert await reason(kim, "tram", last.id, max_results=20) is None
    assert await reason(kim, "tram", report.ranking[9].id, max_chars=900) == "turns_share"
    assert await reason(kim, "tram", report.ranking[9].id, max_chars=400, max_results=10) == "no_room"
    assert await reason(kim, "tram", report.ranking[1].id, min_score=1) == "too_weak"


async def test_a_match_too_far_down_to_be_scored(kim):
    await ask_about_each(
        kim, [f"Is the tram from the {one} to the {other}?" for one in PLACES for other in PLACES]
    )
    await kim.save(turn("Is it the tram, or the bus?", id="far"), session="far")
    wanted = (await explained(kim, f"tram {' '.join(PLACES)}", "far")).wanted
    assert (wanted.reason, wanted.score, wanted.rank) == ("beyond_limit", None, len(PLACES) ** 2 + 1)


async def test_weak_repeated_and_unrelated_memories(kim, monkeypatch):
    monkeypatch.setattr(
        "adk_memory_ext.search.shortlist.WEAK", 3
    )  # So that no refit of the weights moves it.
    weak = "Which of these is red? " + " ".join(
        f"Is the {place} open, or the {place}yard?" for place in PLACES
    )
    await ask_about_each(kim, ["I drive a red Volvo estate."] * 2)
    await kim.save(turn("How do magnets work?", id="t3"), session="magnets")
    await kim.save("Which way is the tour?", turn(weak, "guide", id="t2"), session="guide")
    reasons = [await reason(kim, "red Volvo estate", f"t{number}") for number in range(4)]
    assert reasons == ["repeat", None, "too_weak", "no_match"]
    assert await reason(kim, "thanks!", "t3") == "no_search"
    with pytest.raises(MemoryNotFoundError):
        await explained(kim, "Volvo", "nothing")


async def test_what_is_expired_replaced_filtered_or_elsewhere(make_service, clock):
    kim = User(make_service(clock=clock), USER, APP)
    await kim.add("The gate code is on the fridge.", "brief", ttl="1h")
    await kim.add("The gate is green.", "old", key="gate")
    await kim.add("The gate is blue.", "new", key="gate")
    await kim.add("The gate needs oil.", "farm", namespace="farm")
    clock.advance(timedelta(hours=2))
    for message in ("gate", "thanks!"):
        expired = (await explained(kim, message, "brief")).wanted
        assert (expired.reason, expired.memory) == ("expired", None)
        assert await reason(kim, message, "old") == "replaced"
    await kim.service.sweep()
    assert await reason(kim, "gate", "brief") == "expired"
    assert await reason(kim, "gate", "new", filter=MemoryFilter(kind="episodic")) == "filtered"
    assert await reason(kim, "gate", "farm", filter=MemoryFilter(namespace="shop")) == "other_namespace"
    assert await reason(kim, "gate", "farm", state={"memory_namespace": "shop"}) == "other_namespace"
    assert await reason(kim, "gate", "farm", state={"memory_namespace": "farm"}) is None


async def test_the_profile_says_what_it_had_no_room_for_and_a_cut_text_what_was_given(kim):
    for number in range(70):
        await kim.add(f"Owns painting number {number} of the series.")
    reply = " ".join(f"The {place} is well worth an afternoon." for place in PLACES)
    await kim.save("What is there to see at the quarry?", turn(reply, "guide", id="reply"))
    report = await explained(kim, "quarry", "reply")
    given = [each for each in report.profile if each.in_profile]
    assert report.profile_left_out == 70 - len(given) > 0
    assert {each.reason for each in report.profile[len(given) :]} == {"no_room"}
    assert "quarry" in report.wanted.given and len(report.wanted.given) < len(reply)
    assert report.wanted.memory.content.parts[0].text == reply


async def test_the_service_explains_a_search_without_changing_it():
    rules = SharedScope("rules")
    kim = User(InMemoryMemoryService(shared=[rules], max_chars=70), USER, APP)
    await ask_about_each(kim, [f"Is there a tram to the {place}?" for place in PLACES])
    await User(kim.service, rules, APP).add("Tram", "t0")
    placings = await kim.explain_search(query="tram", limit=4)
    hits = await kim.search(query="tram", limit=4)
    assert [(each.id, each.score) for each in placings if each.given] == [
        (hit.memory.id, hit.score) for hit in hits
    ]
    assert {each.reason for each in placings} == {None, "no_room", "beyond_limit"}
    assert len(placings) == len(PLACES) + 1
