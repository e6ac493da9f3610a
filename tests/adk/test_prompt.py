"""What a model reads: the profile, silence on small talk, follow-ups, and what it needs to judge a memory."""

from datetime import UTC, datetime

import pytest
from google.adk.agents import ParallelAgent, RunConfig
from google.adk.sessions import DatabaseSessionService
from google.adk.tools.agent_tool import AgentTool

from adk_memory_ext import MemoryFilter, MemoryPlugin, PreloadMemoryTool, SearchHit, preload_memory, remember
from adk_memory_ext.model.query import Hits
from adk_memory_ext.search.profile import PROFILE_CHARS
from adk_memory_ext.testing import HashEmbedder
from tests.adk.chat import (
    Chat,
    Minimal,
    Watched,
    agent,
    call,
    entry,
    hits,
    profile,
    prompt_of,
    quotes,
    recalled,
    said,
    seed,
    talk,
)

pytestmark = pytest.mark.filterwarnings("ignore:.*Agent is deprecated")

SHOWN = "adk_memory_ext:shown"
PREFERENCES = ["Severe peanut allergy", "Use metric units", "Keep answers short", "No coriander"]


async def ask(service, *turns, tool=preload_memory):
    """Has a conversation whose turns are the user's and the agent's by turns. Returns its last request."""
    root = agent(*turns[1::2], tools=[tool])
    chat = Chat(root, service)
    for text in turns[::2]:
        await chat.say(text)
    return root.model.requests[-1]


class Fixed(Watched):
    """Gives a fixed profile and fixed hits."""

    def __init__(self, *found, facts=(), matched=0):
        super().__init__()
        self.found, self.facts = Hits(found, matched), list(facts)

    async def search(self, **arguments):
        return self.found

    async def profile(self, **arguments):
        return self.facts


def turn_of(text, id, role="user"):
    memory = entry(text, id=id, timestamp="2025-05-03T14:00:00+00:00", source="conversation")
    memory.content.role = role
    return memory


async def test_every_preference_heads_the_block_whatever_is_asked():
    service = Watched()
    await seed(service, *[entry(text, kind="preference") for text in PREFERENCES])
    await talk(service, "The pad thai at Lek's was too sweet")
    request = await ask(service, "a recipe for pad thai")
    assert sorted(profile(request)) == sorted(PREFERENCES)
    assert hits(request) == ["The pad thai at Lek's was too sweet"]


async def test_profile_obeys_the_filter_and_its_budget_and_can_be_switched_off():
    service = Watched()
    await seed(service, *[entry(f"Likes tune {n}", kind="preference", namespace="music") for n in range(99)])
    await seed(service, entry("Use metric units", kind="preference", namespace="work"))
    work = PreloadMemoryTool(filter=MemoryFilter(namespace="work"))
    assert recalled(await ask(service, "hi", tool=work)) == ["Use metric units"]
    lines = (await ask(service, "hi")).contents[0].parts[0].text.splitlines(keepends=True)[2:-1]
    assert PROFILE_CHARS - 100 < sum(map(len, lines)) <= PROFILE_CHARS
    assert len(recalled(await ask(service, "weather?", tool=PreloadMemoryTool(profile_chars=200)))) == 2
    assert recalled(await ask(service, "weather?", tool=PreloadMemoryTool(profile_chars=0))) == []


async def test_nothing_is_shown_twice_and_a_hit_that_says_more_is_shown_whole():
    facts = [turn_of("I'm a nurse.", "a"), turn_of("I live in Oslo.", "b")]
    found = [turn_of("Hi! I'm a nurse.", "a"), turn_of("I live in Oslo. The rent is 900.", "b")]
    request = await ask(
        Fixed(*[SearchHit(memory=each, score=0.5) for each in found], facts=facts), "my rent?"
    )
    assert (profile(request), hits(request)) == (["Hi! I'm a nurse.", "I live in Oslo. The rent is 900."], [])
    assert quotes(request)[0]["match"] == 1


class Counting(HashEmbedder):
    calls = 0

    async def embed_documents(self, texts):
        self.calls += 1
        return await super().embed_documents(texts)


@pytest.mark.parametrize(
    "turns",
    [
        ["hi"],
        ["thanks, that works"],
        ["¡Hola!"],
        ["谢谢"],
        ["yes"],
        ["hi", "Hello! How can I help?", "ok"],
        ["hi", "Shall I look up the biopsy?", "ok thanks, bye"],
        ["hi", "The biopsy was clear.", "great"],
        ["hi", "The biopsy was clear. Let me know if you need anything else.", "ok"],
        ["hi", "The biopsy was clear. Anything else I can help with?", "ok"],
        ["hi", "Shall I look up the biopsy?", "no thanks"],
    ],
)
async def test_small_talk_gets_the_profile_alone_with_no_search_or_embedding(turns):
    service = Watched(embedder=(embedder := Counting()))
    await seed(service, entry("Use metric units", kind="preference"))
    await talk(service, "Hi, what does a biopsy cost?", "thanks, that works for the biopsy")
    embedder.calls = 0
    assert recalled(await ask(service, *turns)) == ["Use metric units"]
    assert (service.queries, embedder.calls) == ([], 0)


BUDGET, VET = "The laptop budget is 900 euros", "The vet's number is 555 0142"


async def household():
    service = Watched()
    await talk(service, BUDGET, session="a")
    await talk(service, VET, session="b")
    await talk(service, "yes", said("Checklist: passport, tickets, charger", "assistant"), session="c")
    await talk(service, "Der Zahnarzt heißt Okafor", session="d")
    await talk(service, "笔记本的预算是九百欧元", session="e")
    return service


@pytest.mark.parametrize(
    "turns",
    [
        ["Good morning", "Morning!", "I need a new laptop", "What for?", "So which would you recommend?"],
        ["I need a new laptop", "There are two.", "thanks", "You're welcome!", "and the cheaper one?"],
        ["I need a new laptop", "There are two.", "why?", "Stock.", "tell me more", "Well.", "how much?"],
        ["I need a new laptop", "What for?", "mostly photo editing and some light gaming"],
        ["I need a new laptop", "Sure.", "Could you compare the top three options in a table?"],
        ["Ich brauche einen Laptop", "Gern.", "Welchen würdest du empfehlen?"],
        ["Necesito un laptop", "Claro.", "¿Cuál me recomiendas?"],
    ],
)
async def test_follow_up_is_searched_with_its_subject(turns):
    assert BUDGET in recalled(await ask(await household(), *turns))


async def test_follow_up_in_an_unspaced_script_is_searched_with_its_subject():
    request = await ask(await household(), "我想买笔记本", "好的。", "你推荐哪个？")
    assert "笔记本的预算是九百欧元" in recalled(request)


@pytest.mark.parametrize("answer", ["yes", "Yes please!", "ja", "👍"])
@pytest.mark.parametrize(
    "offer", ["Poor cat. Shall I find the vet's number?", "I can find the vet's number."]
)
async def test_yes_is_searched_as_what_was_offered(offer, answer):
    assert recalled(await ask(await household(), "Miso is limping", offer, answer)) == [VET]


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("What is my vet's number?", VET),
        ("The cat is limping, so what is the phone number of the vet?", VET),
        ("Do I have a vet?", VET),
        ("Find the phone number of the vet", VET),
        ("Wer ist mein Zahnarzt?", "Der Zahnarzt heißt Okafor"),
    ],
)
async def test_change_of_topic_leaves_the_old_one_behind(message, expected):
    assert recalled(await ask(await household(), "I need a laptop", "On what budget?", message)) == [expected]


async def test_other_packages_service_gets_plain_text_with_no_repeats():
    queries = []

    class Other(Minimal):
        async def search_memory(self, *, app_name, user_id, query):
            queries.append(query)
            return await super().search_memory(app_name=app_name, user_id=user_id, query=query)

    await ask(Other(), "hi", "Hello!", "Plan a trip", "OK", "And dinner?")
    assert queries == ["Plan a trip", "And dinner?\nPlan a trip"] and {type(each) for each in queries} == {
        str
    }


async def test_min_score_leaves_out_the_weaker_hits():
    found = [
        SearchHit(memory=turn_of(f"Score {score}", str(score)), score=score) for score in (0.8, 0.5, 0.2)
    ]
    request = await ask(Fixed(*found, matched=3), "scores?", tool=PreloadMemoryTool(min_score=0.5))
    assert recalled(request) == ["Score 0.8", "Score 0.5"] and "matched," not in prompt_of(request)


async def test_times_and_today_are_in_the_services_zone():
    service = Watched(timezone="Asia/Tokyo", clock=lambda: datetime(2025, 6, 11, 20, tzinfo=UTC))
    await talk(service, said("The boiler was serviced", at="2025-06-09T22:30:00+00:00"))
    await seed(service, entry("Likes tea", timestamp="2025-06-09T22:30:00+00:00"))
    request = await ask(service, "boiler?")
    assert [quote["time"] for quote in quotes(request)] == ["2025-06-10", "2025-06-10T07:30:00+09:00"]
    assert "Today is Thursday 2025-06-12." in prompt_of(request)


async def test_hits_say_what_was_replaced_what_was_asked_and_how_many_matched():
    old = SearchHit(memory=turn_of("my job is at Stripe", "a"), score=0.5, outdated=True)
    short = SearchHit(memory=turn_of("Kyoto", "b"), score=0.4, question="Which city?")
    request = await ask(Fixed(old, short, matched=24), "my job?")
    assert [(quote.get("outdated"), quote.get("in_answer_to")) for quote in quotes(request)] == [
        (True, None),
        (None, "Which city?"),
    ]
    assert "24 memories matched, and only 2 are shown" in prompt_of(request)


async def test_section_is_whole_and_can_be_cited_without_its_local_path():
    cited = {
        "file": "faq/refunds.md",
        "heading": "Returns > Refunds",
        "title": "FAQ",
        "url": "https://a.test/r",
    }
    text = "Refunds take five days. " * 80
    sections = [entry(text, id=id, source="api", document=True, path="/srv/faq", **cited) for id in "ab"]
    request = await ask(Fixed(*[SearchHit(memory=each, score=0.5) for each in sections]), "refunds?")
    assert quotes(request) == [{**cited, "text": text}] * 2


async def test_long_replies_of_the_agent_are_cut_to_where_they_match():
    reply = "Here is a long preamble. " * 20 + "Descale the kettle monthly. " + "And so on. " * 40
    found = [turn_of("The kettle is furred up", "u"), *[turn_of(reply, str(n), "model") for n in range(9)]]
    request = await ask(Fixed(*[SearchHit(memory=each, score=0.5) for each in found]), "my kettle?")
    assert recalled(request)[1].startswith("… Descale the kettle monthly.")
    assert len(request.contents[0].parts[0].text) < 3_100 and "10 memories matched" in prompt_of(request)


async def test_long_run_of_tool_calls_adds_a_bounded_amount():
    def look(name: str):
        return name

    service = Watched()
    await seed(service, *[entry(f"item{n} " + "detail " * 30, kind="episodic") for n in range(20)])
    tool = PreloadMemoryTool(max_chars=1_000)
    root = agent(*[call("look", name=f"item{n}") for n in range(20)], tools=[tool, look])
    await Chat(root, service).say("Go through my list")
    assert 2 <= len(recalled(root.model.requests[-1])) <= 4
    for before, after in zip(root.model.requests, root.model.requests[1:], strict=False):
        assert after.contents[: len(before.contents)] == before.contents


async def test_profile_is_shown_although_the_search_fails():
    service = Watched()
    await seed(service, entry("Severe peanut allergy", kind="preference"))
    service.failing = {"search"}
    assert recalled(await ask(service, "a recipe")) == ["Severe peanut allergy"]


def records_in(events):
    return [(event.author, each) for event in events for each in (event.custom_metadata or {}).get(SHOWN, [])]


@pytest.mark.parametrize("by_plugin", [False, True], ids=["tool", "plugin"])
async def test_ids_and_scores_of_what_was_shown_are_kept_on_the_session_and_no_text(by_plugin, tmp_path):
    service, config = Watched(), RunConfig(custom_metadata={"tenant": "acme"})
    await seed(service, entry("Use metric units", id="p", kind="preference"))
    await talk(service, said("The boiler is a Vaillant", id="t"))
    sessions = DatabaseSessionService(f"sqlite+aiosqlite:///{tmp_path}/sessions.db")
    root = agent("A", tools=[] if by_plugin else [preload_memory])
    chat = Chat(root, service, *[MemoryPlugin(preload=True)] * by_plugin, sessions=sessions)
    await chat.say("my boiler?", run_config=config)
    session = await chat.session()
    await sessions.close()
    ((author, record),) = records_in(session.events)
    assert (author, record["profile_ids"], record["ids"]) == ("assistant", ["p"], ["t"])
    assert 0 < record["scores"][0] <= 1
    assert len(session.events) == 2 and session.state == {} and "Vaillant" not in session.model_dump_json()
    assert session.events[1].custom_metadata["tenant"] == "acme" and config.custom_metadata == {
        "tenant": "acme"
    }


async def test_each_agents_record_is_on_its_own_event_or_on_that_of_its_caller():
    service = Watched()
    await talk(service, "The boiler is a Vaillant")
    helper = AgentTool(agent("A", name="helper", tools=[preload_memory]))
    first = agent(call("helper", request="the boiler"), "B", name="first", tools=[helper])
    root = ParallelAgent(name="both", sub_agents=[first, agent("C", name="second", tools=[preload_memory])])
    events = await Chat(root, service).say("my boiler?")
    assert {(author, each["agent"]) for author, each in records_in(events)} == {
        ("first", "helper"),
        ("second", "second"),
    }


async def test_greeting_brings_who_the_user_is_and_no_passing_request():
    service = Watched()
    await talk(service, "Hi, what does a biopsy cost?", "I'm Dana and I work as a nurse.")
    assert recalled(await ask(service, "hi")) == ["I'm Dana and I work as a nurse."]


async def test_turn_behind_a_replaced_fact_is_marked_and_comes_with_the_new_one(make_service):
    service = make_service()
    for name in ("Stripe", "Datadog"):
        root = agent(call("remember", text=f"The user works at {name}", key="job"), tools=[remember])
        await Chat(root, service, MemoryPlugin()).say(f"I signed with {name}", session=name)
    shown = {quote["text"]: "outdated" in quote for quote in quotes(await ask(service, "Stripe?"))}
    assert shown.pop("I signed with Stripe") and "The user works at Datadog" in shown
    assert not any(shown.values())


async def test_statement_of_this_session_is_not_quoted_and_a_rewound_one_is_gone():
    service = Watched()
    await talk(service, said("I live in Paris.", at="2025-01-01T09:00:00+00:00"))
    root = agent(tools=[preload_memory])
    chat = Chat(root, service, MemoryPlugin())
    move = await chat.say("I just moved to Berlin.")
    await chat.say("Where do I live?")
    assert recalled(root.model.requests[-1]) == ["I live in Paris."]
    await chat.rewind(move)
    await chat.say("hi")
    assert "Berlin" not in prompt_of(root.model.requests[-1])


async def test_cut_list_of_records_says_how_many_there_are():
    service = Watched()
    await seed(service, *[entry(f"Bought {n} NVDA", type="trade") for n in range(24)])
    assert "24 memories matched, and only 10 are shown" in prompt_of(
        await ask(service, "show my NVDA trades")
    )


async def test_short_answer_comes_with_its_question():
    service = Watched()
    await talk(service, said("Which city is the conference in?", "assistant"), "Kyoto")
    answers = [quote for quote in quotes(await ask(service, "Kyoto?")) if quote["text"] == "Kyoto"]
    assert [quote["in_answer_to"] for quote in answers] == ["Which city is the conference in?"]


async def test_long_session_does_not_crowd_earlier_ones_out_of_the_profile():
    service, root = Watched(), agent(tools=[preload_memory])
    told = "I drive an old van that my uncle gave me when he retired and moved to the coast"
    await talk(service, told)
    chat = Chat(root, service)
    session = await chat.sessions.create_session(app_name="app", user_id="kim", session_id="s1")
    for relative in ("sister", "brother", "aunt", "cousin", "niece", "son", "daughter", "mother"):
        for job in ("nurse", "baker", "pilot", "vet", "teacher", "farmer", "judge", "plumber"):
            await chat.sessions.append_event(session, said(f"My {relative} is a {job}"))
    await service.add_session_to_memory(session)
    await chat.say("hello")
    assert profile(root.model.requests[-1]) == [told]
