"""The reader on any text, and the rule that only it knows a human language."""

import ast
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import adk_memory_ext
from adk_memory_ext.language import read_query, read_turn, read_turns, sentences_in
from adk_memory_ext.language.lexicon import DATA, WEIGHTS

PACKAGE = Path(adk_memory_ext.__file__).parent
any_text = st.text() | st.text("aI ?.'-+#`>\n\x00我。는ก่أ́ß🙂\ud800")


@settings(max_examples=100)
@given(st.lists(any_text, max_size=5), st.sampled_from(["user", "agent", "fact"]))
def test_a_text_is_read_alike_alone_and_in_any_batch(texts, voice):
    assert [*read_turns([(text, voice) for text in texts])] == [read_turn(text, voice) for text in texts]


@settings(max_examples=100)
@given(any_text)
def test_sentences_lose_nothing_but_space_and_any_text_is_a_query(text):
    assert "".join("".join(text[start:end] for start, end in sentences_in(text)).split()) == "".join(
        text.split()
    )
    assert all(weight > 0 for weight in read_query(text).terms.values())


@pytest.mark.parametrize(
    "sentences",
    [
        ["I see Dr. Okafor on Fridays.", "She charges 3.50, e.g. for parking!", "Why?"],
        ["東京に住んでいます。", "犬がいます。"],
    ],
)
def test_an_abbreviation_or_a_number_ends_no_sentence(sentences):
    text = " ".join(sentences)
    assert [text[start:end] for start, end in sentences_in(text)] == sentences


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        *[(text, None) for text in ("hi", "Thanks, that works!", "¡Hola!", "谢谢", "ok thanks, bye", "…")],
        *[(text, "yes") for text in ("yes", "Yes please!", "ja", "👍", "はい")],
        *[(text, "no") for text in ("no thanks", "nope", "nein danke")],
    ],
)
def test_small_talk_is_known_with_its_yes_or_no(text, answer):
    assert (read_turn(text).is_small_talk, read_turn(text).answer) == (True, answer)


@pytest.mark.parametrize(
    "text", ["Kyoto", "hi, my biopsy came back", "thanks for the xylophone", "Will", "42"]
)
def test_one_word_of_anything_else_makes_an_ordinary_turn(text):
    assert not read_turn(text).is_small_talk


@pytest.mark.parametrize(
    ("text", "is_private"),
    [
        ("Off the record: I am job hunting", True),
        ("I am thinking of resigning (off the record)", True),
        ("Bitte nicht speichern: ich habe Schulden.", True),
        ("これは記憶しないでください。うつ病です。", True),
        ("Don't forget that I'm allergic to nuts", False),
        ("don't save the file yet", False),
    ],
)
def test_a_request_not_to_be_remembered_is_told_from_its_near_misses(text, is_private):
    assert read_turn(text).is_private == is_private


def test_the_weights_are_small_and_twelve_languages_have_examples():
    assert WEIGHTS.stat().st_size <= 3_000_000
    for code in ("en", "es", "fr", "de", "it", "pt", "nl", "id", "ru", "zh", "ja", "ko"):
        assert sum(len(path.read_bytes().splitlines()) for path in (DATA / code).glob("*.tsv")) > 500


def _strings(node):
    return [
        each.value
        for each in ast.walk(node)
        if isinstance(each, ast.Constant) and isinstance(each.value, str)
    ]


def _word_lists(tree):
    """Patterns, texts that are split, and collections, each as its words."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Set | ast.Tuple | ast.List):
            yield node, [each.value for each in node.elts if isinstance(getattr(each, "value", None), str)]
        elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
            if getattr(node.func.value, "id", "") == "re" and node.args:
                pattern = " ".join(_strings(node.args[0])).replace("\\b", " ")
                yield node, "".join(each if each.isalpha() else " " for each in pattern).split()
            elif node.func.attr == "split" and isinstance(node.func.value, ast.Constant):
                yield node, node.func.value.value.split()


def test_no_word_list_or_pattern_of_a_language_stands_outside_the_reader():
    from stopwordsiso import stopwords

    grammar = {
        "i",
        "me",
        "my",
        "you",
        "he",
        "she",
        "her",
        "his",
        "we",
        "our",
        "the",
        "is",
        "am",
        "was",
        "what",
    }
    grammar |= {word for word in stopwords(["de", "es", "fr", "ru"]) if len(word) > 3} - stopwords("en")
    found = [
        f"{path.relative_to(PACKAGE)}:{node.lineno}"
        for path in PACKAGE.rglob("*.py")
        if path.relative_to(PACKAGE).parts[0] not in ("language", "testing")
        for node, words in _word_lists(ast.parse(path.read_text("utf-8")))
        if len(grammar.intersection(word.lower() for word in words)) >= 2
    ]
    assert found == []
