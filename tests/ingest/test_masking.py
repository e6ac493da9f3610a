"""Credentials stay out of every store, and out of what any other party is sent."""

import pytest
from google.adk.memory import InMemoryMemoryService as AdkInMemory

from adk_memory_ext import (
    Extraction,
    Extractor,
    InMemoryMemoryService,
    MemoryPlugin,
    MemoryService,
    SaveToMemory,
    Verdict,
    from_uri,
)
from adk_memory_ext.backends import InMemoryStore
from adk_memory_ext.testing.actors import User, texts, turn
from tests.adk.chat import SCOPE, USER, Chat, Minimal, agent, call, stored

SECRET = "Kx9!vb22"
TOLD, MASKED = f"I changed my password to {SECRET}", "I changed my password to [REDACTED]"


@pytest.mark.parametrize("policy", [None, lambda memory: Verdict.accept()])
async def test_talk_and_tool_results_are_masked_and_the_session_is_not(any_service, policy):
    def read_settings():
        return {"host": "db", "api_key": "abc123def456"}

    service = any_service(store_tool_results=True, write_policy=policy)
    replies = call("read_settings"), "Done", f"It was {SECRET}."
    chat = Chat(agent(*replies, tools=[read_settings]), service, MemoryPlugin())
    await chat.say(TOLD)
    await chat.say("What did I pick?")
    await service.add_session_to_memory(session := await chat.session())
    kept = await stored(service, USER)
    assert (kept[0], kept[-1]) == (MASKED, "It was [REDACTED].")
    assert '{"host": "db", "api_key": "[REDACTED]"}' in kept[1]
    assert session.events[0].content.parts[0].text == TOLD


async def test_answer_is_masked_when_another_process_saved_the_question(any_service):
    events = [
        turn("What is your password?", "agent"),
        turn("swordfish"),
        turn("Is swordfish right?", "agent"),
    ]
    first, second = User(any_service()), User(any_service())
    for ann, event in zip((first, second, second), events, strict=True):
        await ann.add_events_to_memory(events=[event], session_id="s1")
    await second.add_events_to_memory(events=[turn("swordfish")], session_id="s2")
    await second.save(*events)
    assert await second.listed() == [
        "swordfish",
        "Is [REDACTED] right?",
        "[REDACTED]",
        "What is your password?",
    ]


async def test_what_is_stored_on_purpose_stays_and_one_option_turns_masking_off(any_service):
    ann, bob = User(any_service()), User(any_service(mask_credentials=False), "bob")
    await ann.add(TOLD)
    await bob.save(TOLD)
    assert await ann.listed() == await bob.listed() == [TOLD]


async def test_uri_turns_masking_off(tmp_path):
    async with from_uri(f"memx:///{tmp_path}/memory.db?mask_credentials=false") as service:
        await User(service).save(TOLD)
        assert await User(service).listed() == [TOLD]


async def test_embedder_is_sent_no_credential_from_a_turn_or_a_query():
    sent = []
    ann = User(InMemoryMemoryService(embedder=lambda text: sent.append(text) or [1.0, len(text)]))
    await ann.save(TOLD)
    await ann.found(TOLD)
    assert sum("[REDACTED]" in text for text in sent) == 2
    assert SECRET not in str(sent)


@pytest.mark.parametrize("masks", [True, False])
async def test_other_packages_services_are_sent_masked_turns(masks):
    service, saver = Minimal(), SaveToMemory(mask_credentials=masks)
    chat = Chat(agent("What is your password?", f"{SECRET} works", after_agent_callback=saver), service)
    await chat.say("Log me in")
    await chat.say(SECRET)
    assert service.sessions[-1][2:] == [
        each.format("[REDACTED]" if masks else SECRET) for each in ("{}", "{} works")
    ]


async def test_answer_is_masked_for_a_service_that_takes_only_new_events():
    service = AdkInMemory()
    chat = Chat(agent("What is your password?", "Thanks"), service, MemoryPlugin())
    await chat.say("Log me in")
    await chat.say("swordfish")
    found = await service.search_memory(**SCOPE, query="swordfish REDACTED")
    assert texts(found.memories) == ["[REDACTED]"]


async def test_embedder_is_not_sent_a_bare_answer_by_preloading():
    sent = []
    service = InMemoryMemoryService(embedder=lambda text: sent.append(text) or [1.0, len(text)])
    chat = Chat(agent("What is your password?", "Thanks"), service, MemoryPlugin(preload=True))
    await chat.say("Log me in to the shop")
    await chat.say(SECRET)
    assert sent and SECRET not in str(sent)


async def test_extractor_is_sent_no_credential_that_was_stored_unmasked():
    class Listening(Extractor):
        async def extract(self, *, turns, known, summary):
            sent.extend(texts(turns))
            return Extraction()

    sent, store = [], InMemoryStore()
    await User(MemoryService(store, mask_credentials=False)).save(TOLD)
    await User(MemoryService(store)).distill(extractor=Listening())
    assert sent == [MASKED]
