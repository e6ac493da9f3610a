"""Runs a conversation through ADK's real model classes, and simulates each provider's cache on what was sent."""

import json
import os
from itertools import accumulate
from typing import NamedTuple
from unittest.mock import patch

import pytest
from google.adk.agents import Agent
from google.adk.agents.context_cache_config import ContextCacheConfig
from google.adk.models.google_llm import Gemini

from adk_memory_ext import InMemoryMemoryService
from tests.adk import providers
from tests.adk.chat import Chat, entry, seed, talk

LOOKBACK = 20  # How many blocks Claude looks through, from a breakpoint back, for a prefix that it has.
CITIES = ["Kyoto", "Osaka", "Lisbon", "Porto", "Bergen", "Ghent", "Turin", "Graz"]


class Usage(NamedTuple):
    """The characters of JSON in one request, and how many of them were read from the cache and written to it."""

    size: int
    read: int
    written: int = 0


class Work(NamedTuple):
    """A session's turns, the tool calls of each, and the characters of each result and of each message."""

    turns: int
    calls: int
    result_chars: int = 0
    message_chars: int = 0


def at_breakpoints(server):
    """Claude stores a prefix only where a block is marked."""
    stored = set()
    for body in server.requests:
        messages = [
            {"role": "tools", "content": body["tools"]},
            {"role": "system", "content": body["system"]},
        ]
        blocks = [
            {"role": message["role"], **block}
            for message in messages + body["messages"]
            for block in providers.blocks_of(message["content"])
        ]
        marks = [at for at, block in enumerate(blocks) if block.pop("cache_control", None)]
        prefixes = list(accumulate(json.dumps(block, sort_keys=True) for block in blocks))
        tried = [prefix for at in marks for prefix in prefixes[: at + 1][-LOOKBACK:]]
        read = max((len(prefix) for prefix in tried if prefix in stored), default=0)
        stored.update(prefixes[at] for at in marks)
        yield Usage(len(prefixes[-1]), read, len(prefixes[marks[-1]]) - read if marks else 0)


def by_prefix(server):
    """An implicit cache has the longest run of whole messages that an earlier request began with."""
    stored = set()
    for body in server.requests:
        messages = [
            body.get("tools"),
            body.get("systemInstruction"),
            *(body.get("contents") or body["messages"]),
        ]
        prefixes = list(accumulate(map(json.dumps, messages)))
        yield Usage(len(prefixes[-1]), max(map(len, stored.intersection(prefixes)), default=0))
        stored.update(prefixes)


def by_name(server):
    """Gemini's explicit cache has what ADK put in it. The request that a cache was made for pays for all of it."""

    def size(body):
        return sum(
            len(json.dumps(body[key])) for key in ("tools", "systemInstruction", "contents") if key in body
        )

    made = {f"cachedContents/{number}": size(body) for number, body in enumerate(server.caches, 1)}
    used = set()
    for body in server.requests:
        name = body.get("cachedContent")
        yield Usage(size(body) + made.get(name, 0), made.get(name, 0) if name in used else 0)
        used.add(name)


def anthropic_llm(url):
    pytest.importorskip("anthropic")
    from google.adk.models.anthropic_llm import AnthropicLlm

    os.environ.update(ANTHROPIC_API_KEY="test", ANTHROPIC_BASE_URL=url)
    return AnthropicLlm(model="claude-sonnet-4-5")


def lite_llm(name):
    def make(url):
        # Or LiteLLM would fetch these tables from GitHub.
        os.environ.update(LITELLM_LOCAL_MODEL_COST_MAP="True", LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS="True")
        pytest.importorskip("litellm")
        from google.adk.models.lite_llm import LiteLlm

        return LiteLlm(name, api_base=url, api_key="test")

    return make


def gemini(url):
    os.environ.update(GOOGLE_API_KEY="test", GOOGLE_GENAI_USE_VERTEXAI="0")
    return Gemini(model="gemini-2.5-flash", base_url=url)


ROUTES = {
    "Claude, AnthropicLlm": (providers.Anthropic, anthropic_llm, at_breakpoints),
    "Claude, LiteLlm": (providers.Anthropic, lite_llm("anthropic/claude-sonnet-4-5"), at_breakpoints),
    "Mistral, LiteLlm": (providers.Mistral, lite_llm("mistral/mistral-large-latest"), by_prefix),
    "Gemini, implicit": (providers.Gemini, gemini, by_prefix),
    "Gemini, explicit": (providers.Gemini, gemini, by_name),
}


def filler(chars):
    return " ".join(map(str, range(chars)))[:chars]


async def traveller():
    """A user for whom each turn, and each new city in a tool's result, recalls something else."""
    service = InMemoryMemoryService()
    wishes = ["Severe peanut allergy", "Travels by train where there is one", "Wants prices in euros"]
    await seed(service, *(entry(text, kind="preference") for text in wishes))
    for city in CITIES:
        views = ("too hot in August", "cheap in winter, but half of it was shut", "best seen from the river")
        await talk(service, *(f"{city} was {view}" for view in views), session=city)
    return service


async def converse(route, work, *tools):
    """The server with all that it was sent, and for each turn the `Usage` of each of its requests."""
    provider, make_model, simulate = ROUTES[route]

    def look_up(number: int):
        return {"city": CITIES[number % len(CITIES)], "rows": filler(work.result_chars)}

    replies = [
        reply
        for turn in range(work.turns)
        for reply in [*(("look_up", {"number": turn + n}) for n in range(work.calls)), filler(1_000)]
    ]
    with provider(*replies) as server, patch.dict(os.environ):
        root = Agent(
            name="assistant",
            model=make_model(server.url),
            instruction=filler(10_000),
            tools=[*tools, look_up],
        )
        config = None if simulate is by_prefix else ContextCacheConfig()
        chat = Chat(root, await traveller(), context_cache_config=config)
        for turn in range(work.turns):
            await chat.say(
                f"Plan a trip to {CITIES[turn % len(CITIES)]} {filler(work.message_chars)}".strip()
            )
    usages, each = list(simulate(server)), work.calls + 1
    return server, [usages[at : at + each] for at in range(0, len(usages), each)]


def cached_share(turns, *, skip=0):
    """The share of input that was read from the cache, without the first `skip` requests of each turn."""
    usages = [usage for turn in turns for usage in turn[skip:]]
    return sum(usage.read for usage in usages) / sum(usage.size for usage in usages)


def cost(turns):
    """In characters at the full price. A read costs a tenth of that, and a write to Claude's cache a quarter more."""
    return sum(usage.size - 0.9 * usage.read + 0.25 * usage.written for turn in turns for usage in turn)
