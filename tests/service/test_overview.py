"""The quick list of scopes."""

from datetime import timedelta

from adk_memory_ext import SharedScope
from adk_memory_ext.testing.actors import User


async def test_overview_counts_live_memories_of_named_scopes(make_service, clock):
    service = make_service(clock=clock)
    ann, bob, faq = (User(service, name) for name in ("ann", "bob", SharedScope("faq")))
    for user in (ann, bob, faq):
        await user.add("Oslo", key="city")
    await ann.add("Lima", key="city")
    await ann.add("brief", ttl="1h")
    await ann.save("I keep bees")
    await bob.erase()
    clock.advance(timedelta(hours=2))
    found = {(each.user_id, each.shared, each.memories) for each in await service.overview()}
    assert found == {("ann", False, 2), ("faq", True, 1)}
