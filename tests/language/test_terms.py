"""Words are found however they were written down."""

import subprocess
import sys

import pytest

from adk_memory_ext.language.terms import analyzer_for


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
        ("الشقة والبنك", "شقة بنك"),
        ("אני גר בחיפה", "חיפה"),
        ("וכשהכלב בבית", "כלב בית"),
        ("أسكن بدبي وسيارتي بالقاهرة", "دبي سيارة القاهرة"),
    ],
)
def test_a_word_is_found_inside_its_wrapping(stored, asked):
    assert terms(asked) and terms(asked) <= terms(stored)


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


@pytest.mark.parametrize(
    ("typed", "meant", "language"),
    [
        *((typed, "dentists", "english") for typed in ("dentsit", "Dentst?", "denttist", "dentizt")),
        ("hosue", "house", "english"),
        ("Zahnartz", "Zahnarzt", "german"),
        ("стомотолог", "стоматолога", "english"),
    ],
)
def test_one_slip_is_near_the_word(typed, meant, language):
    assert terms(meant, language) <= analyzer_for(language).near_terms(typed)


def test_short_words_first_letters_and_codes_have_no_slips():
    remembered = len(analyzer_for("english"))
    assert (
        not analyzer_for("english").near_terms("form")
        | analyzer_for("english").near_terms("A-10423")
        | analyzer_for("english").near_terms("北京天安门广场")
    )
    near = analyzer_for("english").near_terms("horse") | analyzer_for("english").near_terms("rentist")
    assert len(analyzer_for("english")) == remembered
    assert not near & terms("house dentist horse")


@pytest.mark.parametrize(
    "query",
    [
        "die cast hat",
        "war hat?",
        "Tour de France",
        "mi band battery",
        "my son's van",
        "Is Los Angeles in LA county?",
    ],
)
def test_english_and_keywords_lose_no_word(query):
    assert not analyzer_for("english").foreign_stop_terms(query)


def test_a_foreign_question_keeps_its_subject():
    query = "Wo habe ich mein MIT Zeugnis?"
    assert terms(query) - analyzer_for("english").foreign_stop_terms(query) == terms("MIT Zeugnis")


def test_english_text_is_read_with_the_english_lists_alone():
    code = """import datetime, sys
from adk_memory_ext.language import dates, lexicon, terms
terms.analyzer_for("english").terms("where is the café".split())
terms.analyzer_for("english").foreign_stop_terms("what did I say about the kitchen?")
assert not lexicon.tables.cache_info().currsize
terms.analyzer_for("english").foreign_stop_terms("kitchen plan")
for text in ("kitchen", "what did I say about the café on Monday?", "Tour de France"):
    dates.times_in(text, datetime.datetime.now(datetime.UTC))
assert not {"stopwordsiso", "babel"} & sys.modules.keys()"""
    subprocess.run([sys.executable, "-c", code], check=True)
