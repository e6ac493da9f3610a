"""What can be told from a query's words alone, with no scope to read it against."""

import re
from typing import Literal

from ..index.lexicon import words
from ..index.small_talk import is_small_talk
from ..model.query import WeightedQuery

# Past this length a query is a question together with instructions or pasted text.
_LONG_QUERY = 400
_WEIGHTY = 0.5
_SENTENCES = re.compile(r"(?<=[.!?。！？؟])\s+|(?<=[。！？])|\n+")
_WORD = re.compile("[a-z]+")
# A model asks for "user's name", "user allergies" or "where does the user live". "The user table" is something else.
_THE_USER = re.compile(
    r"(?i)\b(?:the )?user['’]s\b|^user(?= \w+(?: \w+)?$)"
    r"|(?P<subject>(?:(?<=does )|(?<=did )|(?<=is )|(?<=was )|(?<=has )|(?<=about ))"
    r"the user\b(?! (?:table|id|name|interface))"
    r"|\b(?:the )?user(?= (?:is|has|lives|works|likes|prefers|said|mentioned)\b))"
)


class Asks:
    """The bits that say what sort of answer a query wants. They are plain integers, as `enum` is slow to test."""

    OF_USER, OF_AGENT, ADVICE, TIME, NAME, NUMBER, FIRST, PAST, WHETHER = (
        1 << bit for bit in (*range(8), 11)
    )
    ALL = 1 << 8
    """Every instance, to count or to list."""
    FORMER = 1 << 9
    """What was so before a change."""
    CURRENT, SUMMARY = 1 << 12, 1 << 13
    PARTS = 1 << 10
    """Two things at once."""


_BY_WORD = {
    Asks.OF_USER: words("i me my mine myself we us our ours im ive"),
    Asks.ADVICE: words("""
        recommend recommended recommendation recommendations suggest suggestion suggestions advice advise should
        good ideas idea tips options ways help prefer preference preferences like recipe
    """),
    Asks.NAME: words("""
        where which who name names called city cities country countries state states place places book books
        movie movies game games
    """),
    Asks.NUMBER: words(
        "number budget price cost salary size age total amount percentage score rate record time deadline date weight"
    ),
    Asks.ALL: words("total all every list order times each average summary summarize summarise"),
    Asks.FORMER: words("previously formerly previous former"),
    Asks.CURRENT: words("current currently now latest nowadays"),
    Asks.SUMMARY: words("summary summarize summarise recap overview"),
    Asks.FIRST: words("first earliest oldest"),
    Asks.PARTS: words("and or versus vs between"),
    Asks.PAST: words("did was were had"),
}
_WORD_ASKS = {
    word: sum(ask for ask, some in _BY_WORD.items() if word in some)
    for each in _BY_WORD.values()
    for word in each
}
_BY_PHRASE = {
    Asks.OF_AGENT: re.compile(
        r"did you|you (?:\w+ly )?(?:said|told|gave|wrote|sent|made|found|\w+[^e]ed)\b|your (?:earlier|last|previous) "
    ),
    Asks.TIME: re.compile(r"when\b|how long|wh(?:at|ich) (?:date|day|week|month|year|time)"),
    Asks.NUMBER: re.compile(r"how (?:many|much|old|long|often|far|tall|big)"),
    Asks.ALL: re.compile(r"how (?:many|much|often)"),
    Asks.ADVICE: re.compile(
        r"(?:what(?:'s| is| are| would be)|which (?:is|are)) (?:the best|some|a good)|how (?:can|do) i"
    ),
    Asks.FORMER: re.compile(
        r"\b(?:before(?: that| this)?\W*$|used? to\b|my old\b|did i .* (?:before|originally|initially)\b)"
    ),
}
_YES_OR_NO = words("have has had did do does am is was")
_PHRASE_HINTS = words("you your when how what which before use used old originally initially")
_OPEN_QUESTION = re.compile(
    r"\W*(?:who am i|(?:tell me(?= about m)|what (?:else )?(?:do|did|have|were) (?:you|we|i)"
    r" (?:know|remember|talk|discuss|chat|say|tell|told)\w*(?: you)?)"
    r"(?: about)?(?P<user> me| myself)?(?: earlier| before| recently| so far)?)\W*"
)
_ENGLISH = words("""
    the an is are was were what whats where when who which how why my me i you your did does have has of to and for
    with about can should this that it on at
""")
_NOT_ENGLISH = words("""
    der die das ist ich mein meine meinen wie wo wer wann welche welches habe und nicht ein eine le la les est je mon
    mes quel quelle quels que qui quoi une des du et pour avec el los las es mi mis cual donde como quien cuando tengo
    una por para con del qual onde meu minha eu tenho quando um uma il di che chi cosa dove mio mia sono het een mijn
    ik wat waar hoe apa saya siapa yang nedir benim nerede ne bir jag min mitt vad var hva hvor jest gdzie jaki moj
""")


def parts_of(text: str) -> tuple[str, tuple[tuple[str, float], ...]]:
    """What is asked, and the texts around it with their weights."""
    main, context = (text.main, text.context) if isinstance(text, WeightedQuery) else (text, ())
    if "ser" in main:
        main = _THE_USER.sub(lambda match: "I" if match["subject"] else "my", main)
    if len(main) <= _LONG_QUERY:
        # What follows the last question mostly says how to answer.
        asked, mark, rest = main.rpartition("? ")
        return (asked + mark, ((rest, 0.2), *context)) if asked and "?" not in rest else (main, context)
    sentences = [each for each in _SENTENCES.split(main) if each.strip()]
    questions = [each for each in sentences if each.rstrip().endswith(("?", "？", "؟"))]
    chosen = list(dict.fromkeys(questions[:1] + questions[-2:] or sentences[:1] + sentences[-1:]))
    asked, rest = " ".join(chosen), " ".join(each for each in sentences if each not in chosen)
    # However long the rest is, it weighs about as much as the question.
    return asked, ((rest, min(len(asked) / max(len(rest), 1), 0.4)), *context)


def to_embed(text: str) -> str:
    """What is asked, after the context that weighs enough to be part of its meaning."""
    main, context = parts_of(text)
    return "\n".join([*(part for part, weight in context if weight >= _WEIGHTY), main])


def has_meaning(text: str) -> bool:
    """Whether a model could find a subject in it, and so is worth calling."""
    main, context = (text.main, text.context) if isinstance(text, WeightedQuery) else (text, ())
    texts = [main, *(each for each, _ in context)]  # A "yes" has its context's subject.
    return not open_subject(main) and any(each.strip() and not is_small_talk(each) for each in texts)


def asks_of(text: str) -> int:
    """The bits of `Asks`."""
    lower = text.lower()
    said = _WORD.findall(lower)
    asks = 0
    for word in said:
        asks |= _WORD_ASKS.get(word, 0)
    if said and said[0] in _YES_OR_NO:
        asks |= Asks.WHETHER
    if not _PHRASE_HINTS.isdisjoint(said):
        asks |= sum(ask for ask, pattern in _BY_PHRASE.items() if pattern.search(lower))
    return asks & ~(Asks.OF_USER | Asks.ADVICE) if asks & Asks.OF_AGENT else asks


def open_subject(text: str) -> Literal["anything", "user"] | None:
    """What a query with no subject of its own is about: "what did we discuss?", or "who am I?"."""
    if not text.strip():
        return "anything"
    lower = (
        (text.main if isinstance(text, WeightedQuery) else text).lower().replace("about the user", "about me")
    )
    if match := _OPEN_QUESTION.fullmatch(lower):
        return "user" if match["user"] or "who" in lower else "anything"
    return None


def is_english(text: str, language: str = "english") -> bool:
    """Whether an English model can read it. Bare keywords are taken to be in the service's `language`."""
    letters = [each for each in text if each.isalpha()]
    if 2 * sum(each > "ɏ" for each in letters) > len(letters) / 2:
        return False
    said = _WORD.findall(text.lower())
    foreign = sum(word in _NOT_ENGLISH for word in said) + (not all(map(str.isascii, letters))) / 2
    return sum(word in _ENGLISH for word in said) >= foreign + (language != "english")
