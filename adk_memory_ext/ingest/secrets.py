"""`redact_secrets`, the one write policy that ships."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from ..model.memory import Memory
from ..model.results import Verdict

_MASK = "[REDACTED]"
_LABEL = (
    r"(?=[psat])(?:pass(?:word|wd|phrase|code)|secret(?:[ _-]?(?:access[ _-]?)?key)?"
    r"|(?:api|access|private|account)[ _-]?key|token)"
)
# Vendors' prefixes that begin no ordinary word or identifier.
_PREFIXES = (
    r"AIza|ya29\.|GOCSPX-|1//0|gh[pousr]_|github_pat_|gl(?:pat|rt|dt|ptt|cbt|oas)-|xox[abeprs]-|xapp-|hf_"
    r"|[sr]k_(?:live|test)_|whsec_|sk-|pypi-Ag|dckr_(?:pat|oat)_|shp(?:at|ss|ca|pa)_|do[opr]_v1_|sq0(?:atp|csp)-"
    r"|hv[sb]\.|lin_api_|nvapi-|pcsk_|tvly-|lsv2_|sb_secret_|ATATT|PMAK-|dp\.(?:pt|st)\.|figd_|glsa_|sntry[su]_"
    r"|xkeysib-|tskey-|AGE-SECRET-KEY-|SG\.[\w-]{16,32}\."
)
# Those that may, such as `npm_config_registry`, so a long run of letters and digits must follow.
_WORDLIKE_PREFIXES = r"npm_|ntn_|secret_|r8_|gsk_|xai-|pplx-|sbp_|glc_|rubygems_|nfp_|pul-"
_TICKER = r"[A-Z]{2,5}"  # A "token" such as ETH is an asset, and too short to be a credential.
# Each pattern's one group is the secret. Every repeat before a required character is bounded or possessive,
# so the time taken grows no faster than the text. A look-ahead at the start is there to fail early.
_SECRETS = [
    re.compile(pattern)
    for pattern in (
        r"(?s)(-----BEGIN [A-Z ]{0,30}PRIVATE KEY(?: BLOCK)?-----(?:.{0,65535}?-----END [A-Z ]{0,50}-----|.*))",
        r"\b((?:AKIA|ASIA)[A-Z0-9]{16}|(?:SK|dapi|key-)[0-9a-f]{32})\b",
        rf"\b(?=[\w./-]{{19}})((?:{_PREFIXES})[\w-]{{16,}}|(?:{_WORDLIKE_PREFIXES})[A-Za-z0-9]{{28,}})",
        r"(?<!\d)(\d{8,10}:AA[\w-]{30,})",  # A Telegram bot's token.
        r"\b([MNO][\w-]{23,27}\.[\w-]{6}\.[\w-]{27,})",  # A Discord bot's.
        r"(?:hooks\.slack\.com/\w{1,20}|discord(?:app)?\.com/api/webhooks)/([\w/-]{20,})",
        r"(?<![\w-])(eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*)",
        r"(?i)\b(?:bearer +(?=[\w.~+/-]{16})|authorization: *basic +)([\w.~+/-]+=*)",
        r"(?i)[?&](?:sig|(?:x-amz-|x-goog-)?signature)=([\w%+/=-]{16,})",
        r"://[^\s:/@]{0,200}:([^\s@/]{1,200})@",
        rf"""(?i)(?:{_LABEL})(?!(?<=\btoken)["']? ?[:=] ?["']?(?-i:{_TICKER})(?:["',;.)}}]*(?!\S)|["'],))"""
        r"""["']? {0,3}[:=] {0,3}("[^"\n]{1,200}"|'[^'\n]{1,200}'|\S+)""",
        # In prose, only a word with a digit or a symbol inside counts: "my password is weak" stays.
        rf"(?i)(?:{_LABEL}) is:? ((?=\S{{0,200}}(?:\d|[^\w\s'-]\w))\S+)",
        r"\b(\d{3}-\d{2}-\d{4})\b",
    )
]
_CARD = re.compile(r"(?<![\d.-])([2-6]\d{3}(?:[ -]?\d){11,12})(?![\d-])")
_SECRET_KEY = re.compile(rf"(?i)(?:{_LABEL})$")

# One search holds the GIL, and so stalls the event loop from any thread. This much takes a few milliseconds.
_WINDOW = 32_768
_OVERLAP = 8_192  # More than it takes to recognise any secret. A JWT needs the most.


def redact_secrets(memory: Memory) -> Verdict:
    """A write policy that masks common keys, tokens, passwords, card numbers and US Social Security numbers.

    It looks at the text and the metadata. JSON in the metadata, such as a record's value, keeps its shape and
    types, so a secret number there becomes 0. It works by pattern, so it misses secrets that have none.
    """
    text, metadata = _redact_text(memory.text), _redact_metadata(memory.metadata)
    if text == memory.text and metadata == memory.metadata:
        return Verdict.accept()
    return Verdict.rewrite(text, metadata=metadata, reason="secrets were redacted")


def _redact_metadata(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {
            key: _MASK if _is_secret_field(key, item) else _redact_metadata(item)
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [_redact_metadata(item) for item in value]
    if not isinstance(value, str):
        return value
    if value.startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            data = json.loads(value)
            if (masked := _redact_json(data, is_secret=False)) == data:
                return value
            return json.dumps(masked, ensure_ascii=False, separators=(",", ":"))
    return _redact_text(value)


def _redact_json(value: Any, is_secret: bool) -> Any:
    if isinstance(value, dict):
        return {
            _redact_text(key): _redact_json(item, is_secret or _is_secret_field(key, item))
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [_redact_json(item, is_secret) for item in value]
    if isinstance(value, str):
        return _MASK if is_secret else _redact_metadata(value)
    is_number = type(value) in (int, float)
    return 0 if is_number and (is_secret or _redact_text(str(value)) != str(value)) else value


def _is_secret_field(key: str, value: object) -> bool:
    is_asset = key.lower() == "token" and isinstance(value, str) and re.fullmatch(_TICKER, value)
    return bool(_SECRET_KEY.search(key)) and not is_asset


def _redact_text(text: str) -> str:
    for pattern in (*_SECRETS, _CARD):
        kept, position = [], 0
        for match in _matches(pattern, text):
            if pattern is not _CARD or _passes_luhn(match[1]):
                kept.append(text[position : match.start(1)])
                position = match.end(1)
        text = _MASK.join([*kept, text[position:]])
    return text


def _matches(pattern: re.Pattern[str], text: str) -> Iterator[re.Match[str]]:
    """What `finditer` gives, searched for a window at a time."""
    position = 0
    while position < len(text):
        found = pattern.search(text, position, position + _WINDOW + _OVERLAP)
        if found is None or found.start() > position + _WINDOW:
            position += _WINDOW
        elif whole := pattern.match(text, found.start()):  # The window's end may have cut it.
            yield whole
            position = whole.end()
        else:
            position = found.start() + 1


def _passes_luhn(number: str) -> bool:
    digits = [int(character) for character in reversed(number) if character.isdigit()]
    return (sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])) % 10 == 0
