"""What is compared, each behind ADK's interface."""

import logging
import os
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

import numpy as np
import Stemmer
from google.adk.events.event import Event
from google.adk.memory.base_memory_service import BaseMemoryService, SearchMemoryResponse
from google.adk.memory.memory_entry import MemoryEntry
from google.adk.sessions.session import Session
from google.genai import types

from adk_memory_ext.backends import Embedder

from .conversations import Turn

APP = "benchmark"


def event_of(turn: Turn) -> Event:
    content = types.Content(role=turn.role, parts=[types.Part(text=turn.text)])
    return Event(id=turn.id, invocation_id=turn.id, author=turn.author, timestamp=turn.time, content=content)


def session_of(user: str, name: str, turns: Sequence[Turn]) -> Session:
    return Session(app_name=APP, user_id=user, id=name, events=[event_of(turn) for turn in turns])


class Bm25(BaseMemoryService):
    """Plain BM25 over whole turns, with English stems and the usual constants, as a baseline."""

    K1, B = 1.2, 0.75

    def __init__(self) -> None:
        self._stemmer = Stemmer.Stemmer("english")
        self._turns: dict[str, list[tuple[Event, Counter[str]]]] = defaultdict(list)

    async def add_session_to_memory(self, session: Session) -> None:
        self._turns[session.user_id] += [
            (e, Counter(self._stems(e.content.parts[0].text))) for e in session.events
        ]

    async def search_memory(self, *, app_name: str, user_id: str, query: str) -> SearchMemoryResponse:
        turns = self._turns[user_id]
        lengths = np.array([counts.total() for _, counts in turns])
        scores = np.zeros(len(turns))
        for stem in set(self._stems(query)):
            times = np.array([counts[stem] for _, counts in turns])
            holders = np.count_nonzero(times)
            rarity = np.log(1 + (len(turns) - holders + 0.5) / (holders + 0.5))
            scores += rarity * times / (times + self.K1 * (1 - self.B + self.B * lengths / lengths.mean()))
        best = [turns[at][0] for at in np.argsort(-scores)[:10] if scores[at]]
        return SearchMemoryResponse(
            memories=[MemoryEntry(id=event.id, content=event.content) for event in best]
        )

    def _stems(self, text: str) -> list[str]:
        return self._stemmer.stemWords(re.findall(r"\w+", text.lower()))


class Mem0(BaseMemoryService):
    """mem0 on local Qdrant, by vectors alone: no language model (`infer=False`), BM25 model or spaCy.

    It is given the same embedding model as ours. Each user has a collection, since local Qdrant filters slowly.
    """

    def __init__(self, folder: Path, embedder: Embedder) -> None:
        os.environ["MEM0_DIR"] = str(folder)
        logging.getLogger("mem0").setLevel(logging.ERROR)
        self._embedder = embedder
        self._vectors: dict[str, list[float]] = {}
        self._users: dict[str, Any] = {}

    async def add_session_to_memory(self, session: Session) -> None:
        memory = self._users.get(session.user_id) or self._users.setdefault(session.user_id, self._open())
        for event in session.events:
            # A named speaker is put before the text, which helps a search by vectors alone.
            speaker = "" if event.author in ("user", "assistant") else f"{event.author}: "
            text = await self._embedded(speaker + event.content.parts[0].text)
            message = {"role": "user" if event.content.role == "user" else "assistant", "content": text}
            memory.add([message], user_id=session.user_id, metadata={"turn": event.id}, infer=False)

    async def search_memory(self, *, app_name: str, user_id: str, query: str) -> SearchMemoryResponse:
        query = await self._embedded(query.strip())
        found = self._users[user_id].search(query, top_k=10, filters={"user_id": user_id})["results"]
        return SearchMemoryResponse(
            memories=[
                MemoryEntry(id=hit["metadata"]["turn"], content=types.UserContent(hit["memory"]))
                for hit in found
            ]
        )

    async def _embedded(self, text: str) -> str:
        self._vectors = {text: list(map(float, await self._embedder.embed_query(text)))}
        return text

    def _open(self) -> Any:
        from mem0.memory import main

        store = {"provider": "qdrant", "config": {"path": ":memory:", "embedding_model_dims": 384}}
        with patch.object(main, "LlmFactory"), patch.object(main, "EmbedderFactory"):
            memory = main.Memory.from_config({"vector_store": store, "history_db_path": ":memory:"})
        memory.embedding_model = SimpleNamespace(embed=lambda text, *_: self._vectors[text])
        memory.vector_store._bm25_encoder = False
        return memory
