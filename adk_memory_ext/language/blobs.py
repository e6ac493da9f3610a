"""Finds encoded binary data in text. It is stored with the text, and nothing else is done with it."""

import re
import string

PLACEHOLDER = "[binary data]"

# Longer than a SHA-512 in hex, or any id that somebody might search for.
_SHORTEST = 200
# Encoders wrap at 60 (xxd), 64 (PEM) or 76 (MIME) characters.
_SHORTEST_LINE = 60
_CHARACTER = r"[A-Za-z0-9+/_-]"
# As it is or as JSON escapes it, with any indent.
_BREAK = r"(?:\r?\n|(?:\\r)?\\n)[ \t]*+"
_RUN = rf"(?:{_CHARACTER}++|\\/|%2[BFbf])"
_LINE = rf"(?={_CHARACTER}{{{_SHORTEST_LINE}}}){_CHARACTER}++"
_CANDIDATE = re.compile(
    rf"(?P<uri>data:[\w.+/-]{{0,100}}(?:;[\w.=-]{{1,60}}){{0,4}};base64,)?"
    rf"(?(uri)|(?<!{_CHARACTER})(?={_RUN.replace('++', '')}{{{_SHORTEST_LINE}}}))"
    rf"(?P<data>{_RUN}++(?:{_BREAK}{_LINE})*+)(?:=|%3[Dd]){{0,2}}"
)
_LAST_LINE = re.compile(rf"{_BREAK}(?P<line>{_CHARACTER}++={{0,2}})(?=[\r\n\"'\\)]|\Z)")
_WORD = re.compile("[a-z]{4,}")
# One byte for each character: "x" if an encoding may have it.
_ENCODING = string.ascii_letters + string.digits + "+/_-\\%"
_SHAPES = bytes(ord("x" if chr(code) in _ENCODING else " ") for code in range(256))
_SAMPLE = 2_000


def without_blobs(text: str) -> str:
    """The text with `PLACEHOLDER` for each blob. It takes linear time."""
    return PLACEHOLDER.join([text[start:end] for start, end in spans_between_blobs(text)])


def spans_between_blobs(text: str) -> list[tuple[int, int]]:
    """The (start, end) of what is around each base64 data URI and long run of base64 or hex. Any may be empty."""
    spans, start, at = [], 0, 0
    may_have = ";base64," in text or (
        len(text) >= _SHORTEST and b"x" * _SHORTEST_LINE in text.encode("ascii", "replace").translate(_SHAPES)
    )
    while may_have and (match := _CANDIDATE.search(text, at)):
        at, data = match.end(), match["data"]
        if match["uri"] or (len(data) >= _SHORTEST and _is_encoded(data[:_SAMPLE])):
            last = _LAST_LINE.match(text, at) if len(_lines(data)) > 1 else None
            if last and not match[0].endswith("=") and not _is_plain_word(last["line"]):
                at = last.end()
            spans.append((start, match.start()))
            start = at
    return [*spans, (start, len(text))]


def _lines(data: str) -> list[str]:
    return data.replace("\\r", " ").replace("\\n", " ").split()


def _is_plain_word(line: str) -> bool:
    return line.isalpha() and line[1:] == line[1:].lower()


def _is_encoded(sample: str) -> bool:
    """Paths, slugs, rules of dashes and a held key are long runs too."""
    lines = _lines(sample)
    run = "".join(lines)
    if not run.strip(string.hexdigits):
        # Lines of 64 digits are a list of SHA-256 digests, which people search for.
        return not run.isalpha() and not run.isdigit() and len(lines[0]) != 64
    has_both_cases = run != run.lower() and run != run.upper()
    # Of random base64, about 8% is in runs of four small letters, and 3% is dashes, underscores or slashes.
    in_words = sum(map(len, _WORD.findall(run)))
    return has_both_cases and in_words < len(run) / 4 and run.count("-") + run.count("_") < len(run) / 10
