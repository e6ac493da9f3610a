"""Any history leaves a corpus with the same live memories as it leaves the core."""

import asyncio
from datetime import timedelta

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from adk_memory_ext import InMemoryMemoryService
from adk_memory_ext.testing.actors import User, rewind, turn

ACTIONS = [
    "say",
    "say",
    "say",
    "resend",
    "add",
    "add",
    "key",
    "delete",
    "rewind",
    "erase",
    "wait",
    "sweep",
    "restart",
]
histories = st.lists(st.tuples(st.sampled_from(ACTIONS), st.integers(0, 11)), min_size=6, max_size=16)


async def play(history, core, corpus, clock):
    sessions = {"s0": [], "s1": []}
    for step, (action, n) in enumerate(history):
        clock.advance(timedelta(seconds=100 if action == "wait" else 1))
        now, session = clock().timestamp(), f"s{n % 2}"
        events, ttl = sessions[session], {"ttl": 50} if n % 3 == 0 else {}
        listed = await core.list_memories()
        if action == "say":
            events += [turn(f"turn {step}.{k}", timestamp=now + k / 4) for k in range(2)]
        elif action == "rewind" and events:
            events.append(rewind(events[n // 2 % len(events)]).model_copy(update={"timestamp": now}))
        for user in (core, corpus):
            if action in ("say", "resend", "rewind"):
                sent = events[: n // 2] if action == "resend" else events[-2:] if n > 5 else events
                await user.add_events_to_memory(events=sent, session_id=session, custom_metadata=ttl)
            elif action == "add":
                await user.add(f"entry {n % 2} {n // 6}", f"id{n % 2}", **ttl)
            elif action == "key":
                await user.add(f"value {n % 4}", f"value{n % 4}", key="home")
            elif action == "delete" and listed:
                await user.delete_memory(memory_id=listed[n % len(listed)].id)
            elif action == "erase":
                await user.erase(session_id=session if n else None)
            elif action == "sweep":
                await user.service.sweep()
            elif action == "restart":
                await user.service.close()
        assert await corpus.list_memories() == await core.list_memories()


@settings(max_examples=12, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(histories, st.booleans())
def test_a_corpus_agrees_with_the_core(rag, make_service, clock, history, drop_description):
    rag.files.clear()
    rag.drop_description = drop_description
    asyncio.run(play(history, User(InMemoryMemoryService(clock=clock)), User(make_service()), clock))
