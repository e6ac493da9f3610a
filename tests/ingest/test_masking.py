"""Credentials stay out of every store, and out of what any other party is sent."""

import pytest

from adk_memory_ext import InMemoryMemoryService, MemoryPlugin, Verdict, from_uri
from adk_memory_ext.testing.actors import User, turn
from tests.adk.chat import USER, Chat, agent, call, stored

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
    texts = await stored(service, USER)
    assert (texts[0], texts[-1]) == (MASKED, "It was [REDACTED].")
    assert '{"host": "db", "api_key": "[REDACTED]"}' in texts[1]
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
