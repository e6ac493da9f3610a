"""Words are found however they were written down."""

import pytest
import Stemmer

from adk_memory_ext.index.analysis import analyzer_for, fold
from adk_memory_ext.index.stop_words import stop_words_of


def terms(text, language="english"):
    return set(analyzer_for(language).terms(text.split()))


@pytest.mark.parametrize(
    ("stored", "asked"),
    [
        ("`parseInvoiceDate`", "parses invoice dates"),
        ("parseInvoiceDate()", "parseinvoicedate parse_invoice_date"),
        ("XMLHttpRequest", "xml http request"),
        (r'{"city": "Z\u00fcrich"}', "Zürich"),
        (r'"\u5317\u4eac \ud83d\udc36"', "北京 🐶"),
        (r'"milk\neggs\tflour"', "milk eggs flour"),
        (r"C:\new\taxes", "new taxes"),
        ("/wiki/S%C3%A3o%20Paulo Troms&oslash;", "São Paulo Tromsø"),
        ("500mg", "500 mg"),
        ("٢٠٢٩", "2029"),
        ("אני גר בחיפה", "חיפה"),
        ("וכשהכלב בבית", "כלב בית"),
        ("أسكن بدبي وسيارتي بالقاهرة", "دبي سيارة القاهرة"),
    ],
)
def test_a_word_is_found_inside_its_wrapping(stored, asked):
    assert terms(asked) and terms(asked) <= terms(stored)


@pytest.mark.parametrize("language", sorted(set(Stemmer.algorithms()) - {"english", "porter"}))
def test_every_language_has_stop_words(language):
    assert len(stop_words_of(language, fold)) > 15


@pytest.mark.parametrize(
    ("language", "grammar", "content"),
    [
        ("turkish", "bu benim için ne ve nerede", "iş ev ad iki"),
        ("spanish", "cuál es mi dónde", "trabajo trabaja nombre casa dos"),
        ("german", "wo ist meine für", "Mann Name Jahre Uhr"),
        ("russian", "какой у меня был", "имя работа жена машина город"),
        ("italian", "qual è il mio", "nome lavoro casa anni"),
    ],
)
def test_stop_words_hold_grammar_and_no_content(language, grammar, content):
    assert not terms(grammar, language)
    assert [word for word in content.split() if not terms(word, language)] == []
