"""Memory leaves a provider's prompt cache about as useful as it is without."""

import json

import pytest

from adk_memory_ext import PreloadMemoryTool
from tests.adk.chat import needs_adk
from tests.adk.prompt_cache import ROUTES, Work, cached_share, converse

pytestmark = [pytest.mark.filterwarnings("ignore"), needs_adk((2, 17), "places cache breakpoints otherwise")]

PRELOAD = PreloadMemoryTool(raise_errors=True)
PREFIX_ROUTES = [route for route in ROUTES if route != "Gemini, explicit"]


@pytest.mark.parametrize("route", ROUTES)
async def test_tool_rounds_are_cached_as_without_memory(route):
    work = Work(turns=2, calls=3, result_chars=20_000)
    (_, plain), (server, ours) = await converse(route, work), await converse(route, work, PRELOAD)
    assert "peanut" in server.sent(0) and "Osaka was" in server.sent(2)
    assert cached_share(ours, skip=1) >= 0.95 * cached_share(plain, skip=1) > 0
    assert "PAST_CONVERSATIONS" not in json.dumps(getattr(server, "caches", []))


@pytest.mark.parametrize("calls", [0, 2])
@pytest.mark.parametrize("route", PREFIX_ROUTES)
async def test_new_turn_reads_all_but_the_last_turn_from_the_cache(route, calls):
    _, turns = await converse(route, Work(turns=4, calls=calls, result_chars=5_000), PRELOAD)
    _, before, last = (turn[0] for turn in turns[1:])
    assert last.read > before.read and before.size - last.read < 2_000  # A block and a message.


@pytest.mark.parametrize("route", PREFIX_ROUTES[:2])
async def test_long_message_is_cached_for_its_tool_round(route):
    _, [[first, second]] = await converse(route, Work(turns=1, calls=1, message_chars=30_000), PRELOAD)
    assert second.read == first.size
