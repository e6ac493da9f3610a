"""Fills a database with made-up chats, changed facts and trades, dated back from today."""

import random
import tomllib
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from decimal import Decimal
from itertools import cycle
from pathlib import Path
from typing import Any

from google.adk.events.event import Event
from google.adk.memory.memory_entry import MemoryEntry
from google.genai import types
from pydantic_core import to_json

from ..model.scope import SharedScope
from ..service.core import MemoryService
from .routing import Owner

_DAYS = 100
_BETWEEN_TURNS = timedelta(seconds=40)
_TRADING_DAYS = 0.45  # The share of weekdays on which a trader trades.


async def fill_demo(service: MemoryService) -> None:
    """The stories are in demo.toml. What is drawn at random comes out the same for one day of the week."""
    script = tomllib.loads(Path(__file__).with_name("demo.toml").read_text("utf-8"))
    demo = _Demo(service)
    for name, texts in script["shared"].items():
        owner = Owner(app_name="support", user_id=SharedScope(name))
        for text in texts:
            await demo.add(owner, demo.moment(_DAYS), text)
    for user_id in script["customers"]:
        for lines in demo.random.sample(script["support"], demo.random.randint(1, 4)):
            when = demo.moment(demo.random.randint(1, _DAYS))
            await demo.chat(Owner(app_name="support", user_id=user_id), when, lines)
    for user_id in script["traders"]:
        await demo.trade(Owner(app_name="concierge", user_id=user_id), script["prices"])
    for story in script["story"]:
        owner = Owner(app_name="concierge", user_id=story["user"])
        await demo.chat(owner, demo.moment(story["days_ago"]), story["chat"], story.get("kept", ()))


class _Demo:
    def __init__(self, service: MemoryService) -> None:
        # Its clock follows the story, so that versions and expiry are dated as they would have been.
        self._service = MemoryService(service.store, clock=lambda: self._now)
        self._now = service.now()
        self._today = self._now.replace(hour=0, minute=0, second=0, microsecond=0)
        self.random = random.Random(1)

    def moment(self, days_ago: int) -> datetime:
        """Some time between eight in the morning and ten at night."""
        return self._today + timedelta(days=-days_ago, minutes=self.random.randint(8 * 60, 22 * 60))

    async def chat(
        self, owner: Owner, when: datetime, lines: Sequence[str], kept: Sequence[Any] = ()
    ) -> None:
        """Stores lines that the user and the agent say in turn, and then what a tool kept of them."""
        session_id = f"chat-{self.random.getrandbits(24):06x}"
        speakers = cycle([("user", "user"), (owner["app_name"], "model")])
        events = [
            Event(
                id=f"{session_id}-{number}",
                invocation_id=f"{session_id}-run-{number // 2}",
                author=author,
                content=types.Content(role=role, parts=[types.Part(text=text)]),
                timestamp=(when + number * _BETWEEN_TURNS).timestamp(),
            )
            for number, (text, (author, role)) in enumerate(zip(lines, speakers, strict=False))
        ]
        self._now = when + len(lines) * _BETWEEN_TURNS
        await self._service.add_events_to_memory(**owner, events=events, session_id=session_id)
        for each in kept:
            await self.add(owner, self._now, **each, source="tool", session_id=session_id)

    async def add(self, owner: Owner, when: datetime, text: str, **metadata: object) -> None:
        """A `value` makes it a record, in the form in which `RecordType` stores one."""
        if "value" in metadata:
            metadata["value"] = to_json(metadata["value"]).decode()
        content = types.Content(parts=[types.Part(text=text)])
        entry = MemoryEntry(content=content, timestamp=when.isoformat(), custom_metadata=metadata)
        self._now = when
        await self._service.add_memory(**owner, memories=[entry])

    async def trade(self, owner: Owner, prices: Mapping[str, float]) -> None:
        held = dict.fromkeys(prices, 0)
        for days_ago in range(_DAYS, 2, -1):
            when = self.moment(days_ago)
            if when.isoweekday() > 5 or self.random.random() > _TRADING_DAYS:
                continue
            symbol, quantity = self.random.choice(list(prices)), self.random.choice([5, 10, 15, 20, 40])
            side = "sell" if held[symbol] >= quantity and self.random.random() < 0.6 else "buy"
            held[symbol] += quantity if side == "buy" else -quantity
            price = Decimal(f"{prices[symbol] * self.random.uniform(0.9, 1.12):.2f}")
            text = f"{'Bought' if side == 'buy' else 'Sold'} {quantity} {symbol} at €{price}"
            lines = [f"{side.title()} {quantity} shares of {symbol}.", f"Done. You now hold {held[symbol]}."]
            value: dict[str, Any] = {"symbol": symbol, "side": side, "quantity": quantity, "price": price}
            value["amount"] = price * quantity
            await self.chat(owner, when, lines, [{"text": text, "type": "trade", "value": value}])
