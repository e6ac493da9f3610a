"""Short forms of the calls that these tests and the vector stores' make again and again."""

from google.adk.memory.memory_entry import MemoryEntry
from google.genai import types

APP = "app"


def entry(text, id=None):
    return MemoryEntry(id=id, content=types.Content(role="user", parts=[types.Part(text=text)]))


async def add(service, *texts, user="ana", **metadata):
    """Stores each text under an id that is its first word."""
    memories = [entry(text, text.split()[0]) for text in texts]
    await service.add_memory(app_name=APP, user_id=user, memories=memories, custom_metadata=metadata or None)


async def found(service, query, *, user="ana", **options):
    """The ids that a search finds, best first."""
    return [hit.memory.id for hit in await service.search(app_name=APP, user_id=user, query=query, **options)]


async def listed(service, *, user="ana"):
    return sorted(memory.id for memory in await service.list_memories(app_name=APP, user_id=user))
