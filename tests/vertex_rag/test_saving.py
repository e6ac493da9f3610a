"""The promises of saving, on a corpus."""

from adk_memory_ext.testing.actors import texts
from tests.adk.chat import SCOPE, call, stored
from tests.adk.test_delivery import (  # noqa: F401
    Outage,
    chat_on,
    test_fact_that_is_remembered_again_after_its_rewind_stays,
    test_later_act_wins_over_a_record_that_waits,
    test_later_of_two_records_that_wait_wins_in_either_order,
    test_turns_and_records_arrive_though_their_session_never_speaks_again,
    test_value_from_another_session_wins_over_a_rewind,
)
from tests.adk.test_private import (  # noqa: F401
    how,
    test_only_what_was_said_while_it_was_on_is_stored,
    test_session_that_was_created_private_stays_so_until_it_is_switched_on,
    test_wide_key_that_another_session_switches_holds_here,
)


async def test_rewind_takes_back_what_was_remembered(make_service):
    replies = "A", "B", call("remember", text="Likes tea"), "C", "D"
    chat = chat_on(make_service(), *replies)
    await chat.say("one")
    target = await chat.say("two")
    await chat.say("I like tea")
    await chat.rewind(target)
    await chat.say("three")
    assert await stored(make_service()) == ["one", "A", "three", "D"]


async def test_a_preview_includes_a_save_that_waits(make_service):
    chat = chat_on(service := make_service(), "Noted")
    with Outage(service):
        await chat.say("I keep bees")
    assert "I keep bees" in texts(await service.preview_forget(**SCOPE, topic="bees"))
