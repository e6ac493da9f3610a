"""What is read from a user's turn: claims, topics, and words that are not theirs. The cases are model-written."""

import re

import pytest

from adk_memory_ext.index import grammar
from adk_memory_ext.index.claims import Level, told_by_question
from adk_memory_ext.index.clauses import Mood, clauses_of, starts_play
from adk_memory_ext.index.lexicon import words
from adk_memory_ext.index.statements import read_statement
from adk_memory_ext.index.tokens import tokenizer
from adk_memory_ext.index.topics import vocabulary
from tests.search.scopes import Scope


def read(text):
    levels = {}
    stated = [each for each in clauses_of(text) if each.mood is Mood.STATED]
    return [claim for each in stated for claim in read_statement(text, each, levels).claims], levels


def lasting(text):
    return {
        claim.subject if claim.value == "yes" else f"{claim.subject}={claim.value}"
        for claim in read(text)[0]
        if claim.topic and claim.topic.profile
    }


@pytest.mark.parametrize(
    ("said", "claimed"),
    [
        ("I'm Lena, 28, a vet from Graz", "name=lena age=28 occupation=vet origin:graz"),
        ("my name is xiomara", "name=xiomara"),
        ("I'm Brazilian", "origin:brazilian"),
        ("been living in Taipei for 6 years", "home=taipei"),
        ("I live in New York", "home=york"),
        ("I live in the US", "home=usa"),
        ("I work at Figma", "employer=figma"),
        ("I'm a nurse - long shifts, little sleep", "occupation=nurse"),
        ("I'm a volcanologist", "occupation=volcanologist"),
        ("I'm retired", "occupation=retired employer="),
        ("I've got three brothers", "siblings:brother"),
        ("I have two guinea pigs", "pet:pig"),
        ("im alergic to shellfish and latex", "allergy:shellfish allergy:latex"),
        ("I have a bad peanut allergy", "allergy:peanut"),
        ("my son is allergic to sesame", "family_health:sesame"),
        ("I'm on candesartan", "medicine:candesartan"),
        ("vegan here, any tips?", "diet=vegan"),
        ("Quick update: I moved to Lyon", "home=lyon"),
        ("Can you check this: I'm allergic to nuts, is it safe?", "allergy:nut"),
        ("I can't imagine why. I live in Oslo", "home=oslo"),
        ("Long story short: I'm diabetic", "condition:diabetic"),
        ("Act as a nutritionist. I'm allergic to eggs.", "allergy:egg"),
        ('I read "Dune" and I live in Leeds near "the Calls"', "home=leeds"),
        ("Soy vegano, ¿qué puedo comer?", "diet=vegano"),
        ("j'habite à Nantes", "home=nantes"),
        ("ich habe zwei Kinder", "children:kinder"),
        ("sou enfermeira", "occupation=enfermeira"),
        ("у меня аллергия на орехи", "allergy:орехи"),
        ("मैं दिल्ली में रहता हूँ", "home=दिल्ली"),
        ("我叫王明，我对花生过敏", "name=王明 allergy:花生"),
        ("私は東京に住んでいます", "home=東京"),
    ],
)
def test_what_is_lastingly_true_is_claimed(said, claimed):
    assert lasting(said) == set(claimed.split())


@pytest.mark.parametrize(
    "said",
    [
        "i live in constant fear",
        "I work best at night",
        "I moved to Chapter 3",
        "I joined Sarah for lunch",
        "I left Tromsø yesterday",
        "don't call me Bob",
        "my name is misspelled on the ticket",
        "I'M FURIOUS",
        "I'm Anna's friend",
        "I'm 30 minutes late",
        "I'm allergic to meetings",
        "I'm married to the idea",
        "I'm the worst cook",
        "I'm expecting a parcel",
        "I got a new dog bed",
        "I have vegan friends",
        "I've never been vegan",
        "I'm working at Starbucks today",
        "I want to quit and live in Paris",
        "My sister quit and moved to Paris",
        "My mom thinks I'm autistic",
        "If I'm 65 and I live in Ohio, what do I get?",
        "in the game I'm a blacksmith",
        "Act as a pirate. My name is Blackbeard.",
        "Translate 'I live in Madrid' into Spanish",
        "She asked: I live in Rome, do you?",
        "No soy vegano",
        "我叫了外卖",
        "如果我住在上海",
    ],
)
def test_idioms_wishes_and_others_words_claim_nothing(said):
    assert lasting(said) == set()


@pytest.mark.parametrize(
    ("said", "asked"),
    [
        ("twelve-hour shifts on the ward again", "What do I do for a living?"),
        ("here in Tucson it never rains", "What city am I in?"),
        ("gotta clean the litter box", "Do I have any animals?"),
        ("shrimp makes my throat close up", "Any allergies?"),
        ("we tie the knot on Sept 6", "When is my wedding?"),
        ("haven't touched meat since 2015", "What's my diet?"),
    ],
)
def test_a_fact_said_in_passing_is_found(said, asked):
    assert Scope("The printer is jammed", said, "I need a new umbrella").ask(asked)[:1] == [said]


@pytest.mark.parametrize(
    ("old", "new", "asked", "is_outdated"),
    [
        ("i live in pune", "shifted to bangalore last week", "where do i live", True),
        ("my rent is 1400", "rent went up to 1550", "How much is my rent?", True),
        ("the wedding is on June 3", "we pushed the wedding to August 19", "When is the wedding?", True),
        ("I'm with Vodafone", "ported over to O2", "Who's my carrier?", True),
        ("I'm a nurse", "I'm a software engineer now", "What's my job?", True),
        ("I'm a nurse", "I'm also a translator", "What's my job?", False),
        ("I'm a programmer", "I'm a backend developer", "What's my job?", False),
        ("I live in Ghent", "I moved to Leeds in 2004", "Where do I live?", False),
        ("I live in Ghent", "I lived in Paris for a year", "Where do I live?", False),
        ("I live in Columbus", "I live in Ohio", "Where do I live?", False),
    ],
)
def test_only_a_change_outdates(old, new, asked, is_outdated):
    scope = Scope(old, new)
    assert [scope.memories[hit.key].text for hit in scope.rank(asked) if hit.outdated] == [old] * is_outdated


@pytest.mark.parametrize(
    ("asked", "told"),
    [
        ("How often should I brush my husky?", {"dog", "pet"}),
        ("Is ibuprofen safe with my warfarin?", {"medicine"}),
        ("what's my dog's name?", set()),
        ("What do I do for a living?", set()),
    ],
)
def test_a_question_tells_only_of_what_it_does_not_ask(asked, told):
    assert told_by_question(asked.split(), tokenizer().mask_of(asked.split())) == told


def test_a_pets_name_stays_with_the_statement():
    assert len(clauses_of("We adopted a greyhound! Her name is Biscuit.")) == 1


def test_a_cue_suggests_its_topic_and_claims_nothing():
    claims, levels = read("I have a leash")
    assert (claims, levels["pet"]) == ([], Level.OWN)


@pytest.mark.parametrize(
    "said",
    ["I love role-playing games", "I can't pretend to like it", "It will act as a cache", "Act as a tutor"],
)
def test_talk_of_play_starts_none(said):
    assert not starts_play(said)


def test_every_pattern_can_match():
    """A misspelt tag, or a word that is read as another, would silently match nothing."""
    known = vocabulary()
    tags = known.topics.keys() | words("""
        any word number Name Capital Person uncased owner month weekday relation years year ordinal digits amount dose
        height age_and_sex email_address
    """)
    for topic, role, pattern in known.rules:
        assert set(re.findall(r"<(\w+)>", pattern.source)) <= tags, pattern.source
        for item in pattern.source.split():
            choices = [each.split("_") for each in item.strip("=?!").split("|")]
            assert any(grammar.PLAIN_FORMS.keys().isdisjoint(each) for each in choices), pattern.source
        assert pattern.regex.groups == 1 or role not in ("says", "adds"), pattern.source
        assert pattern.regex.groups == 1 or (role, topic.holds) != ("ends", "many"), pattern.source
