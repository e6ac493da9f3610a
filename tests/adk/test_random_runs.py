"""Random runs through a real Runner lose nothing that was said while memory was on, and store nothing else."""

import random
import string
from contextlib import nullcontext

import pytest
from google.adk.sessions import InMemorySessionService

from adk_memory_ext import MemoryPlugin, SaveToMemory, forget, preload_memory, remember
from tests.adk.chat import USER, Chat, agent, call, results, stored
from tests.adk.test_delivery import Outage

TOPICS = ("kayak", "violin", "greenhouse")
SESSIONS = ("s1", "s2")


class Simulation:
    """Each sentence has a word of its own, by which it is looked for.

    Attributes:
        kept: The words that must be stored.
        barred: Those that must not be.
    """

    def __init__(self, seed, service):
        self.random, self.service, self.sessions = random.Random(seed), service, InMemorySessionService()
        self.kept, self.barred, self.state = set(), set(), {}
        self.runs = {session: [] for session in SESSIONS}
        self.previews = {}
        self.restart()

    def restart(self):
        self.model = (root := agent(tools=[preload_memory, remember, forget])).model
        plugins = [MemoryPlugin()] if self.random.random() < 0.5 else []
        root.after_agent_callback = None if plugins else SaveToMemory()
        self.chat = Chat(root, self.service, *plugins, sessions=self.sessions)

    def word(self):
        return "".join(self.random.choices(string.ascii_lowercase, k=12))

    def is_on(self, session):
        return (self.state.get(session) or self.state.get("user") or "on") == "on"

    async def run(self, session, text, *replies, words=(), **options):
        self.model.replies[:] = [*[None] * len(self.model.requests), *replies]
        events = await self.chat.say(text, session=session, **options)
        (self.kept if self.is_on(session) else self.barred).update(words)
        self.runs[session].append((events[0].invocation_id, set(words)))
        return events

    async def talk(self, session, **options):
        said, reply, topic = self.word(), self.word(), self.random.choice(TOPICS)
        text = f"My {topic} is called {said}."
        with Outage(self.service) if self.random.random() < 0.2 else nullcontext():
            await self.run(session, text, f"I noted {reply}.", words=[said, reply], **options)

    async def remember(self, session):
        said, fact = self.word(), self.word()
        calls = call("remember", text=f"Has a {self.random.choice(TOPICS)} from {fact}.")
        await self.run(session, f"I bought it in {said}.", calls, "Noted.", words=[said, fact])

    async def switch(self, session):
        mode, is_wide = self.random.choice(["on", "on", "off", "read_only"]), self.random.random() < 0.4
        self.state["user" if is_wide else session] = mode
        await self.talk(session, state_delta={"user:memory_mode" if is_wide else "memory_mode": mode})

    async def preview(self, session):
        said, topic = self.word(), self.random.choice(TOPICS)
        text, reply = f"I work in {said}. Forget my {topic}.", "Shall I?"
        [found] = results(
            await self.run(session, text, call("forget", topic=f"my {topic}"), reply, words=[said])
        )
        if "confirm" in found and found["count"] == len(found["memories"]):
            self.previews[session] = found

    async def confirm(self, session):
        if session not in self.previews:
            await self.preview(session)
        if found := self.previews.pop(session, None):
            [done] = results(
                await self.run(session, "Yes.", call("forget", confirm=found["confirm"]), "Done.")
            )
            if "error" not in done:
                self.end({word for word in self.kept if word in str(found["memories"])})

    async def rewind(self, session):
        if runs := self.runs[session]:
            at = self.random.randrange(len(runs))
            await self.chat.runner.rewind_async(
                user_id=USER, session_id=session, rewind_before_invocation_id=runs[at][0]
            )
            self.end({word for _, words in runs[at:] for word in words})
            del runs[at:]
            self.previews.pop(session, None)
            self.state[session] = (await self.chat.session(session)).state.get("memory_mode")
            await self.run(session, "Again.", "Sure.")

    async def resend(self, session):
        if self.runs[session]:
            await self.service.add_session_to_memory(await self.chat.session(session))

    async def redeploy(self, _):
        await self.chat.runner.close()
        self.restart()

    def end(self, words):
        self.kept -= words
        self.barred |= words


@pytest.mark.parametrize("seed", range(4))
async def test_what_was_said_while_on_is_stored_unless_confirmed_or_rewound_and_nothing_else(
    make_service, seed
):
    play = Simulation(seed, service := make_service())
    acts = [*[play.talk, play.switch] * 3, play.remember, play.remember, play.preview, play.confirm]
    acts += [play.rewind, play.resend, play.redeploy]
    for _ in range(30):
        await play.random.choice(acts)(play.random.choice(SESSIONS))
    await service.close()
    for session in (None, *SESSIONS):
        if session:
            await play.resend(session)
        held = " ".join(await stored(service))
        assert {word for word in play.kept | play.barred if word in held} == play.kept
