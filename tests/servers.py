"""Talks to `adk web` or `adk api_server` in another process."""

import re
import threading
from contextlib import contextmanager

import httpx


@contextmanager
def client_of(server):
    """`server` is a `Popen` whose log is its `stdout`. It is killed at the end, with no chance to tidy up."""
    with server:
        try:
            log = ""
            while not (address := re.search(r"Uvicorn running on (\S+)", log)):
                line = server.stdout.readline()
                assert line, log
                log += line
            threading.Thread(target=server.stdout.read, daemon=True).start()
            with httpx.Client(base_url=address[1], timeout=120, trust_env=False) as client:
                yield client
        finally:
            server.kill()


def say(client, app, user, text):
    """The agent's answer, in a new session."""
    session = client.post(f"/apps/{app}/users/{user}/sessions").json()["id"]
    message = {"role": "user", "parts": [{"text": text}]}
    body = {"app_name": app, "user_id": user, "session_id": session, "new_message": message}
    return client.post("/run", json=body).raise_for_status().json()[-1]["content"]["parts"][0]["text"]
