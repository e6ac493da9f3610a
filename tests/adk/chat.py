"""A real Runner with a scripted model, and a few ways to look at what memory got and gave."""

import json
import re
from datetime import datetime

import pytest
from google.adk.agents import Agent
from google.adk.apps import App
from google.adk.events import Event
from google.adk.memory.base_memory_service import BaseMemoryService, SearchMemoryResponse
from google.adk.memory.memory_entry import MemoryEntry
from google.adk.runners import Runner
from google.adk.sessions import InMemorySessionService
from google.genai import types

from adk_memory_ext import InMemoryMemoryService
from adk_memory_ext.adk.compat import ADK_VERSION
from adk_memory_ext.testing import ScriptedModel

APP, USER = "app", "kim"
SCOPE = {"app_name": APP, "user_id": USER}


def agent(*replies, name="assistant", **options):
    return Agent(name=name, model=ScriptedModel(replies=list(replies)), **options)


def call(name, /, call_id=None, **args):
    return types.Part(function_call=types.FunctionCall(name=name, args=args, id=call_id))


def message(text, role="user"):
    return types.Content(role=role, parts=[types.Part(text=text)])


def needs_adk(version, why):
    """Skips a test on the releases of ADK before `version`, which cannot do what it tests."""
    return pytest.mark.skipif(version > ADK_VERSION, reason=f"this release of ADK {why}")


def said(text, author="user", at=None, **fields):
    """A turn of an earlier session. `at` is an ISO 8601 time."""
    fields |= {"timestamp": datetime.fromisoformat(at).timestamp()} if at else {}
    return Event(author=author, content=message(text, "user" if author == "user" else "model"), **fields)


async def talk(service, *turns, session="earlier"):
    """Stores a session. Plain texts are the user's turns."""
    events = [said(turn) if isinstance(turn, str) else turn for turn in turns]
    await service.add_events_to_memory(**SCOPE, session_id=session, events=events)


def entry(text, *, id=None, timestamp=None, **metadata):
    return MemoryEntry(id=id, content=message(text), timestamp=timestamp, custom_metadata=metadata)


async def seed(service, *entries, user_id=USER):
    memories = [entry(each) if isinstance(each, str) else each for each in entries]
    await service.add_memory(app_name=APP, user_id=user_id, memories=memories)


async def stored(service, user_id=USER, **options):
    """The texts in one of our services, oldest first."""
    entries = await service.list_memories(app_name=APP, user_id=user_id, **options)
    return [each.content.parts[0].text for each in reversed(entries)]


def prompt_of(request):
    """The request's texts, with those that ride in its tool results."""
    parts = [part for content in request.contents for part in content.parts]
    riders = [
        part.function_response.response.get("recalled_memories") for part in parts if part.function_response
    ]
    texts = filter(None, [*(part.text for part in parts), *riders])
    return "\n".join([request.config.system_instruction or "", *texts])


def quotes(request):
    blocks = re.findall(r"(?s)<PAST_CONVERSATIONS>\n(.*?)\n</PAST_CONVERSATIONS>", prompt_of(request))
    return [json.loads(line) for block in blocks for line in block.splitlines()]


def recalled(request):
    return [quote["text"] for quote in quotes(request)]


def profile(request):
    """The lines of the profile, which alone have a date for their time."""
    return [quote["text"] for quote in quotes(request) if len(quote.get("time", "")) == 10]


def hits(request):
    return recalled(request)[len(profile(request)) :]


def results(events):
    return [result.response for event in events for result in event.get_function_responses()]


class Chat:
    def __init__(self, root, service, *plugins, sessions=None, **app_options):
        self.sessions = sessions or InMemorySessionService()
        self.runner = Runner(
            app=App(name=APP, root_agent=root, plugins=list(plugins), **app_options),
            session_service=self.sessions,
            memory_service=service,
            auto_create_session=True,
        )

    def stream(self, text, *, session="s1", user=USER, **options):
        content = message(text) if isinstance(text, str) else text
        return self.runner.run_async(user_id=user, session_id=session, new_message=content, **options)

    async def say(self, text, **options):
        return [event async for event in self.stream(text, **options)]

    async def session(self, session="s1"):
        return await self.sessions.get_session(**SCOPE, session_id=session)

    async def rewind(self, events):
        await self.runner.rewind_async(
            user_id=USER, session_id="s1", rewind_before_invocation_id=events[0].invocation_id
        )


class Watched(InMemoryMemoryService):
    """Our service, with a log of its calls. A method that is named in `failing` raises."""

    def __init__(self, **options):
        super().__init__(**options)
        self.queries, self.batches, self.failing = [], [], set()

    def _check(self, method):
        if method in self.failing:
            raise ConnectionError("the server said: SECRET")

    async def search(self, **arguments):
        self.queries.append(arguments["query"])
        self._check("search")
        return await super().search(**arguments)

    async def add_events_to_memory(self, **arguments):
        self._check("add_events_to_memory")
        self.batches.append([e.content.parts[0].text for e in arguments["events"] if e.content])
        await super().add_events_to_memory(**arguments)

    async def add_memory(self, **arguments):
        self._check("add_memory")
        await super().add_memory(**arguments)


class Minimal(BaseMemoryService):
    """The least that ADK asks of a service: it takes whole sessions, and gives a fixed answer."""

    def __init__(self, *found):
        self.sessions, self.found = [], list(found)

    async def add_session_to_memory(self, session):
        self.sessions.append([e.content.parts[0].text for e in session.events if e.content])

    async def search_memory(self, *, app_name, user_id, query):
        return SearchMemoryResponse(memories=self.found)
