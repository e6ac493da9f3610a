"""Each language's stop words, and which language a text's stop words show it to be in."""

from functools import cache

import Stemmer

from .lexicon import ANY, ENGLISH, fold, listed, table, tables, words_in

# A shorter stem is shared by unrelated words: Spanish "casa" is a house, and "casi" is almost.
_SHORTEST_STEM = 4


@cache
def stop_words_of(code: str) -> frozenset[str]:
    """A language's own stop words, folded, beyond those that hold in every language."""
    own = table(code, "words")
    if "stopwords_iso" not in own:
        return listed(code, "words", "grammar")
    from stopwordsiso import stopwords  # Here, since it reads every language's list when it is imported.

    kept = listed(code, "words", "content")
    found = {fold(word) for word in stopwords(own["stopwords_iso"])} - kept
    # An older PyStemmer lacks some languages.
    for name in [name for name in own.get("stemmers", "").split() if name in Stemmer.algorithms()][:1]:
        stem = Stemmer.Stemmer(name, 0).stemWord
        stems = {each for each in map(stem, kept) if len(each) >= _SHORTEST_STEM}
        found = {word for word in found if stem(word) not in stems}
    return listed(code, "words", "grammar") | {word for word in found if not word.isdigit()}


def languages_by_grammar(text: str) -> list[str]:
    """The languages whose grammar a text has most of. There are none for English, or for bare keywords."""
    folded = fold(text)
    # Capitals among small letters are an acronym.
    said = words_in(folded if text.isupper() else fold(" ".join(w for w in text.split() if not w.isupper())))
    english = listed(ENGLISH, "words", "stop_words").intersection(said)
    opens = not listed(ENGLISH, "words", "openers").isdisjoint(said[:1])
    if len(english & listed(ENGLISH, "words", "telling")) + opens > 2:
        return []
    known = listed(ANY, "words", "grammar").intersection(said) - listed(ENGLISH, "words", "clitics")
    foreign = known - english - listed(ENGLISH, "words", "lookalikes")
    is_question = folded.rstrip().endswith("?")
    if not foreign and not (len(known) >= 2 + text.isascii() and (is_question or not text.isascii())):
        return []
    is_plain = not all(map(str.isascii, foreign)) or (is_question and said[0] in foreign)
    scores = {code: len(known & listed(code, "words", "grammar")) for code in tables("words")}
    best = max(scores.values())
    if best <= len(english) or best < 2 - is_plain:
        return []
    return [code for code, score in scores.items() if score == best]
