"""Splits a document's text into sections, each of which becomes one memory."""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.token import Token

SECTION_CHARS = 2_000
"""About 500 tokens, so that several sections fit in one prompt."""
BLOCK_CHARS = 4_000
"""A table, a code block, a list or a paragraph stays whole up to here: a third of a search's budget."""
_LEAD_IN_CHARS = 300  # A heading and a sentence or two, which stay with the block that they introduce.
_HEADING_CHARS = 200  # A line of dashes under a paragraph makes all of it a heading.

# The longest piece that ends at the text's end, or else at a line's, a sentence's or a word's.
_PIECE = re.compile(
    r"(?s).{1,MAX}\Z|.{MIN,MAX}\n|.{MIN,MAX}(?:[.!?]\s|[。！？])|.{MIN,MAX}\s|.{MAX}".replace(
        "MAX", str(SECTION_CHARS)
    ).replace("MIN", str(_LEAD_IN_CHARS))
)

_BLOCKS = MarkdownIt("commonmark").enable("table").disable("inline")
_INLINE = MarkdownIt("commonmark")
_NO_BLOCK = Token("none", "", 0)


class Section(NamedTuple):
    """`heading` is the path of the headings above it, such as "Returns > Refunds", or empty."""

    heading: str
    text: str


def split_text(text: str, heading: str = "") -> list[Section]:
    """Splits plain text at blank lines."""
    return _pack(heading, (piece for block in text.split("\n\n") for piece in _cut(block)))


def split_markdown(text: str) -> list[Section]:
    """Splits Markdown, with "\\n" for line ends, at its headings. A long section is split between blocks."""
    sections: list[Section] = []
    path: dict[int, str] = {}
    blocks: list[str] = []
    for token, source, title in _blocks(text):
        if token.type == "heading_open":
            level = int(token.tag.removeprefix("h"))
            # A heading with only subheadings under it is in their paths, and needs no section of its own.
            if not (path and len(blocks) == 1 and level > max(path)):
                sections += _pack(_joined(path), blocks)
            path = {above: name for above, name in path.items() if above < level} | {level: _plain(title)}
            blocks = []
        if blocks or token.type != "hr" or "\n" in source:
            blocks += _cut_block(token, source)
    return sections + _pack(_joined(path), blocks)


def _blocks(text: str) -> Iterator[tuple[Token, str, str]]:
    """Each top-level block, its source up to the next block, and the content of its first child."""
    lines, tokens = text.split("\n"), _BLOCKS.parse(text)
    starts = [
        (token.map[0], token, child.content)
        for token, child in pairwise([*tokens, _NO_BLOCK])
        if token.level == 0 and token.map
    ]
    # Definitions of links are no blocks, and may come before the first.
    for (start, token, title), (end, _, _) in pairwise(
        [(0, _NO_BLOCK, ""), *starts, (len(lines), _NO_BLOCK, "")]
    ):
        if source := "\n".join(lines[start:end]).strip("\n"):
            yield token, source, title


def _plain(title: str) -> str:
    """A heading without its markup."""
    [inline] = _INLINE.parseInline(title[: 5 * _HEADING_CHARS])
    words = "".join(
        " " if each.type == "softbreak" else each.content
        for each in inline.children or ()
        if each.type != "html_inline"
    )
    if words.endswith("}") and "{#" in words:
        words = words.rpartition("{#")[0]
    return " ".join(words.split())[:_HEADING_CHARS]


def _joined(path: dict[int, str]) -> str:
    return " > ".join(filter(None, path.values()))


def _cut_block(token: Token, source: str) -> list[str]:
    """Each piece of a long table has its header, and each piece of a long code block its fences."""
    if len(source) <= BLOCK_CHARS:
        return [source]
    *head, body = source.split("\n", {"table_open": 2, "fence": 1}.get(token.type, 0))
    if sum(map(len, head)) > SECTION_CHARS:
        return _cut(source)
    if token.type == "fence":
        return ["\n".join([*head, piece, token.markup]) for piece in _pieces(token.content)]
    return ["\n".join([*head, piece]) for piece in _pieces(body)]


def _cut(block: str) -> list[str]:
    return [block.strip("\n")] if len(block) <= BLOCK_CHARS else _pieces(block)


def _pieces(text: str) -> list[str]:
    return [piece.rstrip() for piece in _PIECE.findall(text)]


def _pack(heading: str, blocks: Iterable[str]) -> list[Section]:
    texts: list[str] = []
    for block in filter(str.strip, blocks):
        if texts and (len(texts[-1]) < _LEAD_IN_CHARS or len(texts[-1]) + len(block) < SECTION_CHARS):
            texts[-1] += f"\n\n{block}"
        else:
            texts.append(block)
    return [Section(heading, text) for text in texts]
