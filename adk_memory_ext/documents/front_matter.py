"""Tells a Markdown file's front matter from text that stands between two rules."""

import re
import tomllib
from contextlib import suppress

import yaml

_BLOCK = re.compile(r"(?ms)\A\s*(?P<fence>---|\+\+\+)\n(?P<body>.*?)^(?:(?P=fence)|\.\.\.)$")
_KEY_WORDS = 4  # More before a colon make a sentence.


def split_front_matter(text: str) -> tuple[dict[str, str], str]:
    """The fields that are text, by their names in lower case, and the rest of the file."""
    match = _BLOCK.match(text)
    if not match:
        return {}, text
    is_toml, body = match["fence"] == "+++", match["body"].replace("\t", " ")
    # Sites accept what no parser does, such as a colon in a title, so the lines are read as they stand too.
    starts = [line for line in body.splitlines() if line[:1] not in " #-]}"]
    pairs = [line.partition("=" if is_toml else ":") for line in starts]
    fields: dict[str, object] = {key.strip("\"' "): value.strip("\"' ") for key, sign, value in pairs if sign}
    is_fields = all(sign and len(key.split()) <= _KEY_WORDS for key, sign, _ in pairs)
    if body.strip() and not is_toml and not (is_fields and _is_meant(fields, body)):
        return {}, text
    with suppress(yaml.YAMLError, ValueError, TypeError, RecursionError):
        # The base loader builds only strings, lists and dicts, so `title: 2024` stays as it was typed.
        fields = dict(tomllib.loads(body) if is_toml else yaml.load(body, yaml.BaseLoader))
    texts = {
        key.lower(): value for key, value in fields.items() if isinstance(value, str) and "{{" not in value
    }
    return texts, text[match.end() :]


def _is_meant(fields: dict[str, object], body: str) -> bool:
    """A heading is also a YAML comment, and a sentence that opens with a label is also a field."""
    if "title" in map(str.lower, fields):
        return True
    if not fields or body.startswith("\n") or (body.startswith("#") and "\n\n" in body):
        return False
    return any(key[:1].islower() for key in fields) or not any(
        str(value).endswith((".", "!", "?", "。")) or str(value).startswith("//") for value in fields.values()
    )
