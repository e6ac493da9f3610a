"""Finds the credentials that only words give away: those beside a label, and answers to a request for one."""

import re
from collections.abc import Iterator
from itertools import islice, takewhile
from string import digits
from typing import NamedTuple

from .credential_words import LONGEST_PIECE, Label, Piece, is_unspaced, labels_in, pieces, words

_PLAIN = ("passwords", "phrases")  # The kinds whose value may be a plain word.
_EVERYDAY = ("fields", "vague", "logins")  # The kinds whose label seldom has a credential beside it.
_DIGITS = {"pins": range(4, 13), "card_codes": range(3, 9)}
_SIGNS = frozenset({":", "：", "=", "-", "–", "—", "->", "→", "|"})
_REACH = 10  # How many pieces after its label a value may be.
_BACK_CHARS = 60  # How far before it.
_ANSWER_CHARS = 200
_QUESTION_CHARS = 600  # A request is at the end of its turn.
_TICKER_CHARS = 5  # A "token" in as few capitals is a coin.
_PHRASE_WORDS = range(4, 25)
# A list of settings has the label as an item's name, and then the field "value".
_ASSIGNMENT = re.compile(
    r"""(?:[\\"']{0,2}(?:,|\n|\\n)\s{0,40}[\\"']{0,2}[Vv]alue)?"""
    r"""[\\"'\]*`]{0,4}[ \t]{0,40}(?:=>|:=|={1,3}|[:：]|>(?=\S))(?:\*\*(?=\s))?"""
)


class Found(NamedTuple):
    """Where a credential is. It `may_echo` unless it is a plain word of a setting, as "admin" often is."""

    start: int
    end: int
    may_echo: bool = True


def labelled_credentials(text: str) -> Iterator[Found]:
    """The values that stand beside a label."""
    if not (labels := labels_in(text)):
        return
    last = Label(len(text) + _REACH, 0, "")
    for label, following, third in zip(labels, [*labels[1:], last], [*labels[2:], last, last], strict=False):
        # A run of nothing but labels has no value before its end, and would be read again from each.
        is_in_run = following.start - label.end <= 2 and third.start - following.end <= 2
        if not is_in_run and not _is_topic(text, label, 1):
            stop = (third if following.kind == "logins" else following).start  # It may say which password.
            for each in _assigned(text, label) or _told(text, label, stop) or _named(text, label):
                if label.kind in _PLAIN or not _is_title(text[each.start : each.end]):
                    yield each


def answered_credentials(question: str, text: str) -> list[Found]:
    """The values in a turn, if the turn before it asked for a credential."""
    kinds = (
        _asked_for(question) if len(text) <= _ANSWER_CHARS and labels_in(question[-_QUESTION_CHARS:]) else ()
    )
    return [found for kind in kinds if may_be_credential(text) for found in _answer(text, kind)]


def may_be_credential(text: str) -> bool:
    """Whether it is worth finding out what was asked."""
    kinds = ("phrases", "pins") if _has_digit(text[:_ANSWER_CHARS]) else ("phrases",)
    return len(text) <= _ANSWER_CHARS and any(_answer(text, kind) for kind in kinds)


def is_credential_label(name: str) -> bool:
    """Whether a field of this name holds a credential."""
    return any(each.end == len(name) and each.kind not in _EVERYDAY for each in labels_in(name))


def is_stand_in(value: str) -> bool:
    """Whether it is a placeholder or a mask."""
    return (
        not any(map(str.isalnum, value))
        or value.startswith(("${", "{", "$(", "%(", "%s", "<", "["))
        or (value[0] == "$" and value[1:].replace("_", "").isalpha())
        or (not _has_digit(value) and any(word in value.lower() for word in words("placeholders")))
    )


def is_remark(word: str) -> bool:
    """Whether a word after a command's option is prose. But for grammar, any may be a password unless it asks."""
    in_question = ("ordinary", "remarks") if word.endswith("?") else ()
    return word.rstrip("?!.,:)") in words("fillers", "copulas", "links", "stops", *in_question)


def _assigned(text: str, label: Label) -> list[Found]:
    """The value after ":" or "=", as in a form, a settings file or JSON."""
    sign = _ASSIGNMENT.match(text, label.end)
    if not sign or not (after := list(islice(pieces(text, sign.end()), 2))):
        return []
    value = after[0]
    if value.text == "\n":  # The next line may as well be the next field, or the body of a statement.
        return [_found(text, after[-1])] if after[-1].ends_clause and _fits(after[-1], label.kind) else []
    if label.kind == "phrases" and (phrase := _phrase(text, value.start)):
        return phrase
    if _fits(value, label.kind, is_assigned=True):
        return [_found(text, value)]
    is_compound = "_" in text[max(0, label.start - 1) : label.end]
    if label.kind not in (*_PLAIN, "keys") or is_stand_in(value.text) or _is_ordinary(value):
        return []
    if label.kind == "keys" and not is_compound and len(value.text) <= _TICKER_CHARS and value.text.isupper():
        return []
    is_setting = sign[0] == "=" and value.start == sign.end()
    # A password may have underscores too, where the sign is not that of a statement.
    is_variable = _is_code(value.text) and not (value.text.isidentifier() and (is_setting or ":" in sign[0]))
    is_field = value.ends_clause and not value.is_unspaced
    if value.is_quoted or ((is_setting or is_field) and not is_variable and not _is_address(value.text)):
        return [_found(text, value, may_echo=label.kind in _PLAIN and not is_setting)]
    return []


def _told(text: str, label: Label, next_label: int) -> list[Found]:
    """The values further on in the label's clause."""
    found: list[Found] = []
    is_linked, is_stated, is_described = True, False, False
    sign = _ASSIGNMENT.match(text, label.end)
    after = list(islice(pieces(text, sign.end() if sign else label.end), _REACH))
    if len(after) > 1 and after[0].text == "," and after[1].is_in("copulas"):
        del after[0]
    if not after:
        return []
    # Whether the words after the label say which one is meant, so that a colon after them is still its own.
    is_qualified = after[0].is_unspaced or after[0].is_in("fillers", "links")
    if not sign and after[0].start == label.end and not is_unspaced(text[label.end - 1]):
        is_linked = False  # The label is part of a longer name.
    for number, piece in enumerate(after):
        if label.kind == "logins" and is_described and "/" not in (after[number - 1].text, piece.text):
            break  # That was no user's name, as a slash would have followed it.
        if is_stated and label.kind == "phrases" and (phrase := _phrase(text, piece.start)):
            return phrase
        is_value = _fits(piece, label.kind) or (is_stated and _is_plain_password(text, piece, label))
        if number and after[number - 1].text == "/" and (is_described or sign):  # A name, and its password.
            is_value = is_linked = _fits(piece, "passwords") and not piece.text.isdigit()
        if is_value and (is_linked or not label.needs_link):
            found.append(_found(text, piece))
            is_linked = is_stated = False
        elif piece.is_in("copulas") and not piece.is_in("stops", "subjects"):
            is_linked = is_stated = True
        elif is_described and number == 2 and piece.is_in("stops") and _fits(after[:4][-1], label.kind):
            is_linked = True  # The label was the second of a pair, and so is its value.
        elif found and piece.is_in("stops") and any(each.is_in("successors") for each in after[number:][:4]):
            continue  # A second one is told of, without the label.
        elif piece.is_in("stops", "subjects") or (piece.start >= next_label and not found):
            break
        elif piece.text in _SIGNS or (text.startswith(":", piece.end) and not piece.is_in("links")):
            is_linked = is_qualified or is_stated or not number
        elif piece.is_in("links"):
            is_linked = not is_described
        elif not (number and (piece.is_in("fillers") or piece.text == "\n")):
            is_linked, is_stated, is_described = False, False, is_described or is_stated
        if piece.ends_clause and not (is_stated and not text.startswith((".", "?"), piece.end)):
            break
    return found


def _named(text: str, label: Label) -> list[Found]:
    """The value that comes first, and is then said to be a password or a PIN."""
    if label.kind not in ("passwords", "pins"):
        return []
    is_linked = False
    for piece in reversed(list(pieces(text, max(0, label.start - _BACK_CHARS), label.start))):
        if is_linked and _fits(piece, label.kind):
            return [_found(text, piece)]
        if piece.is_in("copulas", "namers"):
            is_linked = True
        elif is_linked or not piece.is_in("fillers"):
            break
    return []


def _phrase(text: str, start: int) -> list[Found]:
    run = []
    for piece in islice(pieces(text, start), _PHRASE_WORDS[-1]):
        if not piece.text.isalpha() or piece.is_in("stops", "links", "copulas"):
            break
        run.append(piece)
        if piece.ends_clause:
            break
    is_phrase = len(run) in _PHRASE_WORDS and 5 * sum(each.is_in("fillers") for each in run) < len(run)
    return [Found(run[0].start, run[-1].end)] if is_phrase else []


def _asked_for(question: str) -> set[str]:
    """The kinds of credential that the last request of a turn is for."""
    marked = question[-_QUESTION_CHARS:].replace("？", "?").replace("?", "?\n")
    for end in (". ", "! ", "。", "！"):
        marked = marked.replace(end, "\n")
    kinds: set[str] = set()  # A sentence that only says to try again may follow the one with the label.
    has_asked = False
    for sentence in reversed(marked.splitlines()):
        spaced = f" {' '.join(piece.text.lower() for piece in pieces(sentence))} "
        asks = any((ask if is_unspaced(ask[0]) else f" {ask} ") in spaced for ask in words("asks"))
        is_short = len(sentence.split()) <= 4
        labels = (each for each in labels_in(sentence) if not _is_topic(sentence, each, 2))
        kinds = {each.kind for each in labels} - {"fields"}
        if kinds and (asks or has_asked or (is_short and sentence.rstrip().endswith(("?", ":", "：")))):
            return kinds
        if any(again in sentence.lower() for again in words("retries")):
            has_asked = True
        elif asks or sentence.endswith("?"):
            break
    return set()


def _answer(text: str, kind: str) -> list[Found]:
    said = list(takewhile(lambda each: not each.is_in("subjects"), pieces(text[:_ANSWER_CHARS])))
    rest = [
        each for each in said if any(map(str.isalnum, each.text)) and not each.is_in("fillers", "copulas")
    ]
    if kind == "phrases" and rest and (phrase := _phrase(text, rest[0].start)):
        return phrase
    if kind in _DIGITS and rest and all(each.text.replace("-", "").isdigit() for each in rest):
        return [Found(rest[0].start, rest[-1].end)]
    if kind == "logins" and len(rest) == 2 and "/" in text[rest[0].end : rest[1].start]:
        return [_found(text, rest[1])] if _fits(rest[1], "passwords") else []
    if kind in _PLAIN and len(rest) == 1:
        [only] = rest
        is_other = only.is_unspaced or _is_address(only.text) or is_stand_in(only.text) or _is_ordinary(only)
        return [] if is_other else [_found(text, only)]
    return [_found(text, each) for each in said if _fits(each, kind)]


def _found(text: str, piece: Piece, *, may_echo: bool = True) -> Found:
    """A piece is cut at a length, and a credential is not."""
    end = piece.end
    if end - piece.start >= LONGEST_PIECE - 4:
        end += len(text[end : end + 256 * LONGEST_PIECE].partition(" ")[0].partition("\n")[0])
    return Found(piece.start, end, may_echo)


def _fits(piece: Piece, kind: str, *, is_assigned: bool = False) -> bool:
    """Whether it is a credential of a kind by its looks, so that little else need say so."""
    value = piece.text
    if kind in _DIGITS:
        return value.rstrip("!").isdigit() and len(value) in _DIGITS[kind]
    has_digit, has_symbol = _has_digit(value), not set("!@#$%^&*+?~").isdisjoint(value.rstrip("!?"))
    if not (has_digit or has_symbol) or piece.is_unspaced or " " in value or piece.is_in("ordinary"):
        return False
    if is_stand_in(value) or _is_address(value) or (not piece.is_quoted and _is_code(value)):
        return False
    has_letter = any(map(str.isalpha, value))
    if kind == "logins":
        name, _, password = value.replace(":", "/").partition("/")
        return name[:1].isalpha() and len(password) >= 6 and "/" not in password and not password.isalpha()
    if kind == "vague":
        return len(value) >= 20 and value.isalnum() and has_letter
    if kind == "fields":
        return is_assigned and len(value) >= 6 and value != value.upper()
    if kind == "keys":
        return len(value) >= 8 and has_letter
    return len(value) >= 4 and (has_letter or has_symbol or value.isdigit())


def _is_plain_password(text: str, piece: Piece, label: Label) -> bool:
    if label.kind not in _PLAIN or piece.is_unspaced or is_stand_in(piece.text):
        return False
    following = next(pieces(text, piece.end), piece)
    is_last = piece.ends_clause or following.is_unspaced or following.is_in("stops")
    is_described = _is_ordinary(piece) or piece.text.lower().rstrip("!").endswith(tuple(words("endings")))
    return piece.is_quoted or (
        is_last and len(piece.text) >= 4 and not is_described and not _is_address(piece.text)
    )


def _is_topic(text: str, label: Label, reach: int) -> bool:
    after = takewhile(lambda each: each.text not in _SIGNS, islice(pieces(text, label.end), reach))
    return not _ASSIGNMENT.match(text, label.end) and any(piece.is_in("topics") for piece in after)


def _is_ordinary(piece: Piece) -> bool:
    return piece.is_in("ordinary", "fillers", "copulas", "links", "stops") or is_credential_label(piece.text)


def _is_title(value: str) -> bool:
    return value.rpartition("/")[2].rstrip(digits).lower() in words("titles")


def _is_code(value: str) -> bool:
    """A call, a look-up or a variable's name."""
    name, bracket, _ = value.replace("[", "(").partition("(")
    is_name = all(part.isidentifier() for part in name.split("."))
    is_compound = "." in name or "_" in name
    if _has_digit(name.partition(".")[0]):
        return is_name and bool(bracket) and is_compound
    return is_name and (bool(bracket) or is_compound)


def _is_address(value: str) -> bool:
    """A URL, a path or an email address."""
    domain, _, ending = value.partition("@")[2].rpartition(".")
    return "://" in value or value.startswith(("/", "./", "~/")) or bool(domain and ending.isalpha())


def _has_digit(value: str) -> bool:
    return any(map(str.isdigit, value))
