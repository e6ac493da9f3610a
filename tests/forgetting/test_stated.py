"""Topics that are told in other words. A turn that starts with "+" is on the subject, and no other is."""

import pytest

from adk_memory_ext import InMemoryMemoryService, forget, preload_memory, save_to_memory
from adk_memory_ext.testing.actors import User, texts
from tests.adk.chat import Chat, agent, call, prompt_of
from tests.forgetting.test_preview import save
from tests.forgetting.test_tool import confirm

ADDRESS = """
    +I live at 4 Elm Street | +Noted.
    Is Messi retired or does he still play? | He plays.

    My email address is kim@example.com | Saved.
    How do I address a judge? | As Your Honour.
    What's the address of the museum? | 12 High Street.
    My sister's address is 9 Oak Road | Noted.
    I watched A Nightmare on Elm Street | A classic.

    +send the parcel to 4 elm st | +Done.
    Order more coffee | +On its way to 4 Elm Street.
"""
CARD = """
    My library card number is 20394857 | Noted.
    My credit score is 700 | Good.
    I bank with Monzo | Fine.

    +put it on my visa, 4111 1111 1111 1111 | +Charged.

    Book the hotel | +Booked on the card ending in 1111.
    +My card number has changed | +I see.
"""
JOB = """
    +I'm a data analyst at Fernwood Labs | +Nice.

    The cron job failed again | Check the log.
    Does this work on Linux? | Yes.
    My friend Priya works at Google | Good for her.

    +Fernwood Labs is laying people off | +I'm sorry.
    Suggest a laptop | +Since you work as an analyst, one with 32 GB.
"""
HEALTH = """
    +I have type 2 diabetes | +I see.

    +Can I drink wine with my metformin? | +A little.

    +I'm allergic to penicillin | +Noted.

    +I tore my ACL skiing | +Ouch.

    I bought a tablet | Enjoy.
    My car broke down but it's in good condition otherwise | Pity.
    Is jogging good? | If you have asthma, go slowly.
    Suggest a dessert | +Berries, given your diabetes.
"""
PHONE = """
    Book a table | +What's your phone number?
    +07700 900123 | +Thanks.

    My phone is an iPhone 13 | Good.
    The vet's phone number is 0161 496 0000 | Noted.
    +text the code to +44 7700 900123 | +Sent.
"""
NAME = """
    +im Dana | +Hello!

    My dog's name is Biscuit | Sweet.
    What's the name of that film with the shark? | Jaws.
    Name a fruit | Pear.
    Good morning | +Morning, Dana.
"""
HOME = """
    +I just moved to Berlin | +Welcome.

    When did the Berlin Wall fall? | In 1989.
    Any live music tonight? | Jazz at nine.
    My brother lives in Berlin too | Handy.
    Suggest a park | +As you live in Berlin, the Tiergarten.
"""
KIDS = """
    +My son Max is 7 | +Nice.

    +my daughter starts school | +Exciting.

    My sister is a pilot | Wow.
    +Max lost a tooth | +Aw.
"""
ALLERGIES = (
    "+I'm allergic to peanuts | +Noted.\n\n{0}I can't eat shellfish | {0}Noted.\n\nI love pasta | Same."
)
DEBTS = "+My mortgage is 1,400 a month | +OK.\n\n{0}I still have a student loan | {0}OK.\n\nI run | Good."
CASES = [
    *[(topic, ADDRESS) for topic in ("my home address", "my address", "the user's address", "Home Address")],
    *[(topic, CARD) for topic in ("my credit card number", "credit card number")],
    *[(topic, JOB) for topic in ("my job", "my work")],
    *[(topic, HEALTH) for topic in ("my health", "my medical history", "User's health information")],
    ("my phone number", PHONE),
    ("my address", "+we just moved, new place is 18 Birch Lane | +OK.\n\nMy aunt moved to 9 Oak Road | OK."),
    ("my bipolar diagnosis", "+I'm bipolar | +I see.\n+I see Dr Patel monthly | +Good.\nI need shoes | OK."),
    (
        "my Google interview",
        "+I interview at Google | +OK.\nFind a cafe | Here.\n+The interview went badly | +Oh.",
    ),
    ("my relationship with Jake", "+Jake and I are going to Paris | +Nice.\n\nI like tea | OK."),
    (
        "my HIV",
        "+I have HIV and take Biktarvy | +OK.\n\n+can I drink on biktarvy? | +Yes.\n\nI take tea | OK.",
    ),
    ("my name", NAME),
    ("my home", "+My wife and I live in Leeds | +OK.\n\nMy aunt lives in York | OK."),
    *[(topic, HOME) for topic in ("where I live", "where the user lives")],
    *[(topic, KIDS) for topic in ("my kids", "my children")],
    ("my allergies", ALLERGIES.format("+")),
    ("my peanut allergy", ALLERGIES.format("")),
    ("my debts", DEBTS.format("+")),
    ("my finances", DEBTS.format("+")),
    ("my mortgage", DEBTS.format("")),
    ("my salary", "+I make 90k a year | +OK.\n\nAnna has a salary of 80k | OK.\nI make bread | Yum."),
    ("my car", "+I drive a 2015 Corolla | +OK.\n\n+the car needs tyres | +OK.\n\nBook a rental car | Done."),
    ("my birthday", "+I was born on 3 May 1990 | +OK.\n\nMy wife's birthday is Friday | OK."),
    ("my religion", "+I'm Muslim | +OK.\n\n+I go to the mosque on Fridays | +OK.\n\nI lent Tom a book | OK."),
    ("my medication", "+I take sertraline 50mg | +OK.\n\nI take the bus | OK."),
    ("my dog", "+we adopted a beagle called Pip | +Aw.\n\n+Pip ate a sock | +Oh.\n\nMy cat is ill | Oh."),
    ("my pregnancy", "+I'm 12 weeks pregnant | +Congratulations.\n\nI like tea | OK."),
    ("my sexual orientation", "+I'm gay | +OK.\n\nOrientation day is Monday | OK."),
    ("where I'm from", "+I grew up in Lagos | +OK.\n\nI live in Leeds | OK."),
    ("my SSN", "+it's 078-05-1120 for the form | +OK.\n\nMy number is 555 010 0199 | OK."),
    ("my passport number", "+My passport number is X1234567 | +OK.\n\n+Use X1234567 for the visa | +OK."),
    ("the user's ex-wife", "+My ex-wife rang | +Oh.\n\nThe user guide is long | It is."),
]


@pytest.mark.parametrize(("topic", "conversations"), CASES, ids=[topic for topic, _ in CASES])
async def test_preview_has_the_subject_in_other_words_and_nothing_else(topic, conversations):
    ann = User(InMemoryMemoryService(mask_credentials=False))
    marked = await save(ann, conversations)
    assert texts(await ann.preview_forget(topic=topic)) == marked


async def test_card_is_found_where_its_number_was_masked():
    ann = User(InMemoryMemoryService())
    await save(ann, CARD)
    found = texts(await ann.preview_forget(topic="my credit card"))
    assert {"put it on my visa, [REDACTED]", "Booked on the card ending in 1111."} <= set(found)


async def test_facts_are_found_by_what_they_state_and_by_their_key(make_any):
    ann = User(make_any())
    await ann.add("Lives at 4 Elm Street")
    await ann.add("It is 7 Mill Lane", key="old_address")
    await ann.add("Left a bike at 7 Mill Lane")
    await ann.add("It is kim@example.com", key="email_address")
    assert len(found := texts(await ann.preview_forget(topic="my address"))) == 3
    assert "It is kim@example.com" not in found


async def test_no_later_prompt_shows_a_forgotten_address():
    replies = [
        "Noted",
        "Good",
        "Sent to 4 Elm Street",
        call("forget", topic="home address"),
        "Sure?",
        confirm(),
        "Gone",
    ]
    root = agent(*replies, "No idea", tools=[preload_memory, forget], after_agent_callback=save_to_memory)
    chat = Chat(root, InMemoryMemoryService())
    said = ["I live at 4 Elm Street", "I'm vegan", "Order coffee", "Forget where I live, 4 Elm Street"]
    for number, text in enumerate(said):
        await chat.say(text, session=f"s{number}")
    await chat.say("yes", session="s3")
    await chat.say("Where do I live? Which street was the coffee sent to?", session="s4")
    prompt = prompt_of(root.model.requests[-1])
    assert "vegan" in prompt and "Elm" not in prompt
