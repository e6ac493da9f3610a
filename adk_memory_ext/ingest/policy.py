"""The write policy's say on each memory, and the one policy that ships."""

import inspect
import logging
import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from ..model.errors import ConfigurationError
from ..model.memory import Memory
from ..model.results import Verdict
from ..runtime.process import in_thread
from .drafts import Draft, checked_text
from .metadata import checked_json, fields_of

logger = logging.getLogger(__name__)

WritePolicy = Callable[[Memory], Verdict | Awaitable[Verdict]]


async def judge(policy: WritePolicy | None, memory: Memory) -> tuple[Verdict, Memory | None]:
    """The policy's verdict, and what may be stored. A plain function runs on a worker thread."""
    verdict = await in_thread(policy, memory) if policy else Verdict.accept()
    if inspect.isawaitable(verdict):
        verdict = await verdict
    if not isinstance(verdict, Verdict):
        raise ConfigurationError(
            "write_policy did not return a Verdict; return Verdict.accept() to keep a memory"
        )
    if verdict.action != "rewrite":
        return verdict, memory if verdict.action == "accept" else None
    fields: dict[str, Any] = {"text": checked_text("the write policy's rewrite", verdict.text)}
    if verdict.metadata is not None:
        metadata = checked_json(verdict.metadata)
        # The fields that copy a metadata value must not keep one that the policy took out.
        blank = Memory(id="", text="", time=0)
        fields |= {name: getattr(blank, name) for name in fields_of(memory.metadata)}
        fields |= {"metadata": metadata, **fields_of(metadata), "session_id": memory.session_id}
    return verdict, replace(memory, **fields)


async def screen(policy: WritePolicy | None, drafts: Sequence[Draft]) -> list[Draft]:
    """The drafts that the policy lets through, as it wants them stored."""
    if policy is None:
        return list(drafts)
    judged = [((await judge(policy, draft.memory))[1], draft.dated) for draft in drafts]
    kept = [Draft(memory, dated) for memory, dated in judged if memory]
    if len(kept) < len(drafts):
        logger.info("The write policy rejected %d of %d memories", len(drafts) - len(kept), len(drafts))
    return kept


_MASK = "[REDACTED]"
_LABEL = (
    r"pass(?:word|wd|phrase|code)|secret(?:[ _-]?(?:access[ _-]?)?key)?|(?:api|access|private)[ _-]?key|token"
)
# Each pattern's last group is the secret. Every repeat before a required character is bounded,
# so the time taken grows no faster than the text.
_SECRETS = [
    re.compile(pattern)
    for pattern in (
        r"(?s)(-----BEGIN [A-Z ]{0,30}PRIVATE KEY-----.*?(?:-----END [A-Z ]{0,30}PRIVATE KEY-----|\Z))",
        r"\b((?:AKIA|ASIA)[A-Z0-9]{16})\b",
        r"\b((?:AIza|ya29\.|gh[pousr]_|github_pat_|glpat-|xox[abprs]-|hf_|[sr]k_(?:live|test)_|sk-)[\w-]{16,})",
        r"(?<![\w-])(eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*)",
        r"(?i)\bbearer +([\w.~+/-]{16,}=*)",
        r"://[^\s:/@]{0,200}:([^\s@/]{1,200})@",
        rf"""(?i)(?:{_LABEL})["']? {{0,3}}[:=] {{0,3}}("[^"\n]{{1,200}}"|'[^'\n]{{1,200}}'|\S+)""",
        # In prose, only a word with a digit or a symbol inside counts: "my password is weak" stays.
        rf"(?i)(?:{_LABEL}) is:? ((?=\S{{0,200}}(?:\d|[^\w\s'-]\w))\S+)",
        r"\b(\d{3}-\d{2}-\d{4})\b",
    )
]
_CARD = re.compile(r"(?<![\d.-])[2-6]\d{3}(?:[ -]?\d){11,12}(?![\d-])")
_SECRET_KEY = re.compile(rf"(?i)(?:{_LABEL})$")


def redact_secrets(memory: Memory) -> Verdict:
    """A write policy that masks common keys, tokens, passwords, card numbers and US Social Security numbers.

    It looks at the text and the metadata. It works by pattern, so it misses secrets that have none.
    """
    text, metadata = _redact(memory.text), _redact(memory.metadata)
    if text == memory.text and metadata == memory.metadata:
        return Verdict.accept()
    return Verdict.rewrite(text, metadata=metadata, reason="secrets were redacted")


def _redact(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _MASK if _SECRET_KEY.search(key) else _redact(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_redact(item) for item in value]
    if not isinstance(value, str):
        return value
    for pattern in _SECRETS:
        value = pattern.sub(
            lambda m: m.string[m.start() : m.start(1)] + _MASK + m.string[m.end(1) : m.end()], value
        )
    return _CARD.sub(lambda match: _MASK if _passes_luhn(match[0]) else match[0], value)


def _passes_luhn(number: str) -> bool:
    digits = [int(character) for character in reversed(number) if character.isdigit()]
    return (sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])) % 10 == 0
