"""A user's chats with an assistant over the months, on a real service."""

from datetime import UTC, datetime, timedelta
from itertools import count

from google.adk.events import Event
from google.adk.memory.memory_entry import MemoryEntry
from google.genai import types

from adk_memory_ext import InMemoryMemoryService
from adk_memory_ext.testing import FakeClock

TODAY = datetime(2025, 11, 12, 12, tzinfo=UTC)
WHO = {"app_name": "app", "user_id": "u"}
CHATTER = (
    (
        "Can you explain how a heat pump works?",
        "It moves heat from the outside air into the house, as a fridge does.",
    ),
    ("I need a name for my bakery newsletter, any ideas?", "How about Crumbs, or The Daily Loaf?"),
    ("How do I live with a noisy neighbour?", "Talk to them first. Where do you hear it most?"),
    ("My laptop is slow, what should I do?", "Close what you don't use. A good job is done by a restart."),
    ("What's the best way to wash a car?", "Work from the roof down, out of the sun."),
    ("Write a cover letter for a job in retail", "Dear manager, I am writing to apply for the job."),
)


class Chats:
    def __init__(self, service=None, **options):
        self.service = service or InMemoryMemoryService(clock=FakeClock(TODAY), **options)
        self._numbers = count()

    async def say(self, *texts, at=None, session=None):
        """A session in which the user and the agent take turns. By default each is a day after the last."""
        number = next(self._numbers)
        start = at or TODAY - timedelta(days=300 - number)
        events = [
            Event(
                id=f"e{number}.{place}",
                author="assistant" if place % 2 else "user",
                timestamp=start.timestamp() + place,
                content=(types.ModelContent if place % 2 else types.UserContent)(text),
            )
            for place, text in enumerate(texts)
        ]
        await self.service.add_events_to_memory(**WHO, session_id=session or f"s{number}", events=events)
        return events

    async def chatter(self):
        for exchange in CHATTER:
            await self.say(*exchange)
        return self

    async def remember(self, text, **metadata):
        entry = MemoryEntry(content=types.ModelContent(text), custom_metadata=metadata)
        await self.service.add_memory(**WHO, memories=[entry])

    async def hits(self, query, **options):
        return await self.service.search(**WHO, query=query, **options)

    async def ask(self, query, **options):
        return [text_of(hit.memory) for hit in await self.hits(query, **options)]

    async def outdated(self, query, **options):
        return [text_of(hit.memory) for hit in await self.hits(query, **options) if hit.outdated]

    async def followed(self, query, **options):
        """The hits that come with a later statement."""
        return [text_of(hit.memory) for hit in await self.hits(query, **options) if hit.later]

    async def profile(self, **options):
        return [text_of(entry) for entry in await self.service.profile(**WHO, **options)]


def text_of(entry):
    return entry.content.parts[0].text
