"""Runs a sample's conversations through a real Runner, and prints them."""

import logging
import warnings

from google.adk.runners import Runner
from google.adk.sessions import InMemorySessionService
from google.genai import types
from stand_in import GEMINI, has_gemini

# ADK's notes on its own experimental features, and on the stand-in's lack of token counts, are not news.
warnings.filterwarnings("ignore", message=r".*\[EXPERIMENTAL\]")
logging.getLogger("google_adk").setLevel(logging.ERROR)


def print_model():
    offline = "an offline stand-in that repeats what is in its prompt (set GOOGLE_API_KEY for Gemini)"
    print(f"Model: {GEMINI if has_gemini() else offline}", flush=True)


async def converse(app, memory, title, user_id, *messages, calls=False):
    """Holds one new session. Its history is thrown away, so only `memory` can carry anything over."""
    print(f"\n{title}")
    async with Runner(app=app, session_service=InMemorySessionService(), memory_service=memory) as runner:
        session = await runner.session_service.create_session(app_name=app.name, user_id=user_id)
        for message in messages:
            print(f"  {user_id}: {message}")
            content = types.UserContent(message)
            async for event in runner.run_async(user_id=user_id, session_id=session.id, new_message=content):
                for call in event.get_function_calls() if calls else ():
                    print(f"  calls {call.name}: {call.args}")
                if event.is_final_response() and event.content and event.content.parts:
                    print("  agent:", "".join(part.text or "" for part in event.content.parts).strip())
