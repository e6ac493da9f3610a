"""Loopback servers that answer as Anthropic, Mistral and Gemini do, and refuse what those are known to refuse."""

import hashlib
import json
from itertools import pairwise

from tests.backends.vector_stores.json_server import JsonServer, require


class Provider(JsonServer):
    """Gives its `replies` in order: a text, or a tool's name and arguments. It keeps the `requests`."""

    def __init__(self, *replies):
        super().__init__()
        self.replies, self.requests = list(replies), []

    def answer(self, path, headers, body):
        self.check(body)
        self.requests.append(body)
        return self.reply(body, self.replies.pop(0), f"call{len(self.requests):05}")

    def check(self, body):
        pass

    def sent(self, number):
        return json.dumps(self.requests[number], ensure_ascii=False)


class Anthropic(Provider):
    """Each reply opens with a thinking block, signed over the system prompt, the tools and all earlier messages."""

    def check(self, body):
        messages = _merged(body["messages"])
        asked = max(at for at, each in enumerate(messages) if _is_users_turn(each))
        for at, message in enumerate(messages):
            thinking = [block for block in message["content"] if block["type"] == "thinking"]
            for block in thinking:
                require(
                    block["signature"] == _signature(body, messages[:at]), "bound to another conversation"
                )
            require(thinking or at <= asked or message["role"] == "user", "the tool round lost its thinking")

    def reply(self, body, reply, call_id):
        thinking = {
            "type": "thinking",
            "thinking": "Hm.",
            "signature": _signature(body, _merged(body["messages"])),
        }
        is_text = isinstance(reply, str)
        last = (
            {"type": "text", "text": reply}
            if is_text
            else {"type": "tool_use", "id": call_id, "name": reply[0], "input": reply[1]}
        )
        return {
            "id": call_id,
            "type": "message",
            "role": "assistant",
            "model": body["model"],
            "content": [thinking, last],
            "stop_reason": "end_turn" if is_text else "tool_use",
            "usage": {"input_tokens": 1, "output_tokens": 1},
        }


def _merged(messages):
    """Neighbouring messages of one role are one turn."""
    merged = []
    for message in messages:
        if not merged or merged[-1]["role"] != message["role"]:
            merged.append({"role": message["role"], "content": []})
        merged[-1]["content"] += _unmarked(message["content"])
    return merged


def blocks_of(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def _unmarked(content):
    """A cache breakpoint is no part of the conversation."""
    return [{key: block[key] for key in block if key != "cache_control"} for block in blocks_of(content)]


def _is_users_turn(message):
    return message["role"] == "user" and all(block["type"] != "tool_result" for block in message["content"])


def _signature(body, messages):
    conversation = [_unmarked(body.get("system")), _unmarked(body.get("tools")), messages]
    return hashlib.sha256(json.dumps(conversation, sort_keys=True).encode()).hexdigest()


class Mistral(Provider):
    def check(self, body):
        roles = [message["role"] for message in body["messages"]]
        require(("tool", "user") not in pairwise(roles), "role 'user' after role 'tool'")
        if roles[-1] == "tool":
            before = self.requests[-1]["messages"]
            require(body["messages"][: len(before)] == before, "the turn's earlier messages changed")

    def reply(self, body, reply, call_id):
        message = {"role": "assistant", "content": reply}
        if not isinstance(reply, str):
            function = {"name": reply[0], "arguments": json.dumps(reply[1])}
            message |= {
                "content": "",
                "tool_calls": [{"id": call_id, "type": "function", "function": function}],
            }
        return {
            "id": call_id,
            "object": "chat.completion",
            "created": 0,
            "model": body["model"],
            "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
            "usage": {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2},
        }


class Gemini(Provider):
    """Keeps the context `caches` that it is asked to make."""

    def __init__(self, *replies):
        super().__init__(*replies)
        self.caches = []

    def answer(self, path, headers, body):
        if "cachedContents/" in path:  # ADK deletes a cache that has had its turns.
            return {}
        if not path.endswith("cachedContents"):
            return super().answer(path, headers, body)
        self.caches.append(body)
        return {"name": f"cachedContents/{len(self.caches)}"}

    def reply(self, body, reply, call_id):
        part = (
            {"text": reply}
            if isinstance(reply, str)
            else {"functionCall": {"name": reply[0], "args": reply[1]}}
        )
        return {
            "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
            "usageMetadata": {"promptTokenCount": 50_000},
        }
