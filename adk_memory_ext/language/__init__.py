"""All that the package knows of human languages. The rest of it imports from here alone.

`read_turn` and `read_query` make the guesses. The other names cut text into passages, sentences and terms.
"""

from .blobs import without_blobs
from .credentials import (
    Found,
    answered_credentials,
    is_credential_label,
    is_remark,
    is_stand_in,
    labelled_credentials,
    may_be_credential,
)
from .dates import Period, mentions_of
from .lexicon import digest, fold, windows_of
from .passages import PASSAGE_CHARS, passage_spans, passages_of, read_passage
from .queries import LAST_SESSION, Asks, QueryReading, read_query
from .sentences import is_question, sentences_in
from .subjects import (
    Word,
    Wording,
    asks_to_forget,
    is_street,
    may_be_name,
    people_in,
    subject_called,
    topics_of,
    words_like,
)
from .terms import analyzer_for, check_language
from .topics import topic_names, topics_that_are
from .turns import LASTING, Reading, Sentence, Voice, is_bare_request, read_turn, read_turns

__all__ = [
    "LASTING",
    "LAST_SESSION",
    "PASSAGE_CHARS",
    "Asks",
    "Found",
    "Period",
    "QueryReading",
    "Reading",
    "Sentence",
    "Voice",
    "Word",
    "Wording",
    "answered_credentials",
    "asks_to_forget",
    "check_language",
    "digest",
    "fold",
    "is_bare_request",
    "is_credential_label",
    "is_question",
    "is_remark",
    "is_stand_in",
    "is_street",
    "labelled_credentials",
    "may_be_credential",
    "may_be_name",
    "mentions_of",
    "passage_spans",
    "passages_of",
    "people_in",
    "read_passage",
    "read_query",
    "read_turn",
    "read_turns",
    "sentences_in",
    "subject_called",
    "terms_of",
    "topic_names",
    "topics_of",
    "topics_that_are",
    "windows_of",
    "without_blobs",
    "words_like",
]


def terms_of(text: str, language: str, *, always: bool = False) -> list[int]:
    """The hashed stems of a text's words, in order. Stop words count only if it has no others, and `always`."""
    analyzer = analyzer_for(language)
    return analyzer.terms(text.split()) or (analyzer.every_word(text) if always else [])
