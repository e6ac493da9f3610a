import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel

from adk_memory_ext import InMemoryMemoryService, Memory, RecordType, redact_secrets
from adk_memory_ext.ingest import secrets
from adk_memory_ext.testing.actors import User
from tests.adk.chat import USER, Chat, agent, call


def redacted(text):
    return redact_secrets(Memory(id="m", text=text, time=0)).text or text


@pytest.mark.parametrize(
    ("before", "secret", "after"),
    [
        ("key ", "AKIA" + "A1" * 8, " here"),
        ("use ", "sk-proj-" + "a1" * 12, "."),
        ("use ", "AIza" + "b_" * 17, ""),
        ("use ", "ghp_" + "c3" * 18, ""),
        ("use ", "npm_" + "c3" * 18, ""),
        ("use ", "pypi-AgEIcHlwaS5vcmc" + "c3-_" * 18, ""),
        ("use ", "SG." + "a1" * 11 + "." + "b2" * 21, " for mail"),
        ("use ", "gsk_" + "c3" * 26, ""),
        ("use ", "whsec_" + "c3" * 16, ""),
        ("https://api.telegram.org/bot", "123456789:AA" + "c3" * 17, "/getMe"),
        ("https://hooks.slack.com/services/", "T000/B000/" + "c3" * 12, ""),
        ("https://files.example/a?se=1&sig=", "c3%2B" * 8, "&sp=r"),
        ("Authorization: Basic ", "YW5uOmh1bnRlcjI=", ""),
        ("token: ", "ETH-9f3a", ""),
        ("access_token=", "ABC", ""),
        ("-----BEGIN PGP PRIVATE KEY BLOCK-----\n", "abc", "\n-----END PGP PRIVATE KEY BLOCK-----\nbye"),
        ("jwt ", "eyJ" + "a" * 12 + "." + "b" * 12 + ".sig", ""),
        ("Authorization: Bearer ", "d4" * 12, ""),
        ("postgresql://ann:", "hunter2", "@db/app"),
        ("DB_PASSWORD=", "swordfish", "\nnext line"),
        ('{"api_key": "', "two words", '"}'),
        ("my password is ", "hunter2", " okay"),
        ("card ", "4111 1111 1111 1111", ", thanks"),
        ("SSN ", "078-05-1120", ""),
        ("here:\n-----BEGIN RSA PRIVATE KEY-----\n", "a1" * 32 + "\n" + "b2" * 32, "\nand it is cut short"),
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
        "set npm_config_registry_for_the_project",
        'bought token="ETH", and {"token":"USDC","amount":2}',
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


def test_json_in_metadata_keeps_its_shape_and_types():
    value = {
        "token": "ETH",
        "passcode": 4821,
        "api_key": "x",
        "secret": None,
        "note": 'password=a"b',
        "n": 1.5,
    }
    memory = Memory(id="m", text="a trade", time=0, metadata={"value": json.dumps(value)})
    masked = {"passcode": 0, "api_key": "[REDACTED]", "note": "password=[REDACTED]"}
    assert json.loads(redact_secrets(memory).metadata["value"]) == value | masked


def test_json_with_no_secret_is_left_as_it_is():
    memory = Memory(id="m", text="a trade", time=0, metadata={"value": '{"token": "ETH", "amount": 1.50}'})
    assert redact_secrets(memory).action == "accept"


@pytest.mark.parametrize("edge", [secrets._WINDOW, secrets._WINDOW + secrets._OVERLAP])
def test_secret_across_the_edge_of_a_search_window_is_masked_whole(edge):
    for start in range(edge - 40, edge + 2, 6):
        padding = "." * start
        assert redacted(f"{padding}npm_{'c3' * 18} end") == f"{padding}[REDACTED] end"
        padding = ". " * (start // 2)
        assert redacted(f"{padding}my password is kx7-plum") == f"{padding}my password is [REDACTED]"


def test_secret_longer_than_a_window_is_masked_whole():
    assert redacted(f"password={'z' * 100_000} end") == "password=[REDACTED] end"


class Swap(BaseModel):
    token: str
    amount: float
    api_key: str


async def test_record_still_parses(any_service):
    swaps, service = RecordType("swap", Swap), any_service(write_policy=redact_secrets)

    async def swap(tool_context):
        await swaps.record(tool_context, Swap(token="ETH", amount=1.5, api_key="hunter2"))

    await Chat(agent(call("swap"), "Done", tools=[swap]), service).say("Swap it")
    [entry] = await User(service, USER).list_memories()
    assert swaps.parse(entry) == Swap(token="ETH", amount=1.5, api_key="[REDACTED]")
    assert "ETH" in entry.content.parts[0].text and "hunter2" not in entry.model_dump_json()
