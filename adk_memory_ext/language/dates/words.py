"""English words for dates and numbers, and the pieces of patterns that queries and stored turns share."""

import re
import string

MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
MONTH_NUMBERS = {form: n for n, name in enumerate(MONTHS, 1) for form in (name, name[:3])} | {"sept": 9}
WEEKDAY_NUMBERS = {form: n for n, name in enumerate(WEEKDAYS) for form in (name, name[:3])}
WEEKDAY_NUMBERS |= {"tues": 1, "weds": 2, "thur": 3, "thurs": 3}
TOMORROW = ("tomorrow", "tommorow", "tomorow", "tommorrow", "tmrw", "tmr", "tomoz", "2moro")
YESTERDAY = ("yesterday", "yesturday", "yday")

_CARDINALS = """one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
    seventeen eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety"""
_ORDINALS = """first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth
    fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth twentieth thirtieth"""
_VALUES = (*range(1, 20), *range(20, 100, 10))
_NUMBERS = {"couple": 2, "few": 3, "several": 3} | {
    word: value
    for listed in (_CARDINALS, _ORDINALS)
    for word, value in zip(listed.split(), _VALUES, strict=False)
}
_CARDINAL, _ORDINAL = ("|".join(listed.split()) for listed in (_CARDINALS, _ORDINALS))
_SHORT_WEEKDAYS = "|".join(form for form in WEEKDAY_NUMBERS if form not in WEEKDAYS)
_PIECES = {
    # "May" and "march" are verbs after a subject, and "may" is one before another verb or a pronoun.
    "MONTH": r"(?!(?:(?<=\bi\s)|(?<=\bwe\s)|(?<=\byou\s)|(?<=\bthey\s))(?:may|march)\b)"
    r"(?!may (?:be|have|not|need|want|seem|help|also|well|still|change|take|come|vary|work|get|go|cause)\b)"
    rf"(?:{'|'.join(MONTH_NUMBERS)})(?![a-z])",
    # "Sat", "sun" and "wed" are days only where no noun follows.
    "WEEKDAY": rf"(?:(?:{'|'.join(WEEKDAYS)})\b|(?:{_SHORT_WEEKDAYS})\b(?=ALONE| (?:morn|after|even|night)))",
    "ORDINAL": rf"(?:[0-3]?[0-9](?:st|nd|rd|th)|(?:(?:twenty|thirty)[\s-]?)?(?:{_ORDINAL}))",
    "DAY": r"(?:ORDINAL|[0-3]?[0-9](?![0-9]|:[0-9]))",
    "YEAR": r"(?:19|20)[0-9]{2}",
    "COUNT": rf"(?:[0-9]{{1,3}}|(?:[a-z]{{3,5}}ty[\s-])?(?:{_CARDINAL})|(?:a )?(?:couple|few)(?: of)?|several|an?)",
    # What follows is not a noun, as it is in "on the 8th floor".
    "ALONE": r"(?:\s*(?:[^\w\s'-]|-\s|$)| (?:at|and|or|to|i|we|you|about|for|with|in|when|until|till|through|so|but"
    r"|that|what|did|was|is|because)\b)",
}
_PIECE = re.compile(rf"(?<![A-Z])(?:{'|'.join(_PIECES)})")
_SEPARATORS = str.maketrans(dict.fromkeys(string.punctuation + "’¿¡–—…“”«»", " "))


def date_pattern(template: str) -> re.Pattern[str]:
    """A pattern for lower-case text, in which `MONTH` and the like are filled in and a space is any white space."""
    while _PIECE.search(template):
        template = _PIECE.sub(lambda piece: _PIECES[piece[0]], template)
    return re.compile(template.replace(" ", r"(?:\s++)"), re.ASCII)


def number_of(written: str) -> int:
    """The value of what `DAY` or `COUNT` matched: "25th", "twenty-fifth", "a couple of"."""
    if written[0].isdigit():
        return int(written.rstrip(string.ascii_lowercase))
    return sum(_NUMBERS.get(word, 0) for word in re.findall("[a-z]+?ty|[a-z]+", written)) or 1


def words_in(lower: str) -> list[str]:
    return lower.translate(_SEPARATORS).split()


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())
