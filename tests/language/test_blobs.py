"""Encoded data is left out of passages, and nothing else is."""

import base64
import json
import random
import textwrap

import pytest

from adk_memory_ext.language.blobs import PLACEHOLDER, without_blobs
from adk_memory_ext.language.passages import passages_of

DATA = random.Random(1).randbytes(3_001)
BASE64 = base64.b64encode(DATA).decode()
BLOBS = {
    "uri": f"data:image/png;base64,{BASE64}",
    "short uri": "data:text/plain;charset=utf-8;base64,aGVsbG8=",
    "bare": BASE64,
    "url-safe": base64.urlsafe_b64encode(DATA).decode(),
    "mime": base64.encodebytes(DATA).decode().strip().replace("\n", "\r\n"),
    "json": json.dumps(base64.encodebytes(DATA).decode().strip())[1:-1],
    "escaped slashes": BASE64.replace("/", "\\/"),
    "encoded text": base64.b64encode(b"The quick brown fox jumps over the lazy dog. " * 20).decode(),
    "hex": DATA.hex(),
    "wrapped hex": textwrap.fill(DATA.hex(), 60),
}


@pytest.mark.parametrize("blob", BLOBS.values(), ids=list(BLOBS))
def test_a_blob_is_left_out_and_the_words_around_it_are_kept(blob):
    text = f"The plan: {blob}\nthe kitchen is 14 square metres"
    assert without_blobs(text) == f"The plan: {PLACEHOLDER}\nthe kitchen is 14 square metres"
    assert passages_of(text) == [without_blobs(text)]


@pytest.mark.parametrize(
    "text",
    [
        "-" * 300,
        "a" * 300,
        "/srv/Projects/Billing2/invoices" * 12,
        f"the digest is {DATA[:64].hex()}",
        textwrap.fill(DATA[:320].hex(), 64),
        "我住在北京" * 100,
    ],
    ids=["rule", "held key", "path", "digest", "digests", "chinese"],
)
def test_other_long_runs_are_text(text):
    assert without_blobs(text) == text
