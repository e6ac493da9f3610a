import pytest
from hypothesis import given
from hypothesis import strategies as st

from adk_memory_ext import InMemoryMemoryService, Memory, redact_secrets
from adk_memory_ext.testing.actors import User


def redacted(text):
    return redact_secrets(Memory(id="m", text=text, time=0)).text or text


@pytest.mark.parametrize(
    ("before", "secret", "after"),
    [
        ("key ", "AKIA" + "A1" * 8, " here"),
        ("use ", "sk-proj-" + "a1" * 12, "."),
        ("use ", "AIza" + "b_" * 17, ""),
        ("use ", "ghp_" + "c3" * 18, ""),
        ("jwt ", "eyJ" + "a" * 12 + "." + "b" * 12 + ".sig", ""),
        ("Authorization: Bearer ", "d4" * 12, ""),
        ("postgresql://ann:", "hunter2", "@db/app"),
        ("DB_PASSWORD=", "swordfish", "\nnext line"),
        ('{"api_key": ', '"two words"', "}"),
        ("my password is ", "hunter2", " okay"),
        ("card ", "4111 1111 1111 1111", ", thanks"),
        ("SSN ", "078-05-1120", ""),
        ("here:\n", "-----BEGIN RSA PRIVATE KEY-----\nabc\n-----END RSA PRIVATE KEY-----", "\nbye"),
    ],
)
def test_secret_is_masked_and_the_rest_stays(before, secret, after):
    assert redacted(before + secret + after) == f"{before}[REDACTED]{after}"


@pytest.mark.parametrize(
    "text",
    [
        "my password is weak.",
        "order 4111 1111 1111 1112",
        "call 555-867-5309 on 2025-05-03",
        "a task-management-system-guide",
    ],
)
def test_ordinary_text_is_accepted(text):
    assert redact_secrets(Memory(id="m", text=text, time=0)).action == "accept"


@given(st.text())
def test_key_is_masked_whatever_surrounds_it(text):
    key = "AKIA" + "Z9" * 8
    assert key not in redacted(f"{text} {key} {text}")


async def test_metadata_is_masked_too():
    ann = User(InMemoryMemoryService(write_policy=redact_secrets))
    await ann.add("login", auth={"password": "x", "notes": ["token=abc"]}, tokens_used=3)
    metadata = (await ann.list_memories())[0].custom_metadata
    assert (metadata["auth"], metadata["tokens_used"]) == (
        {"password": "[REDACTED]", "notes": ["token=[REDACTED]"]},
        3,
    )
