"""What a preview finds. In each conversation, a turn that starts with "+" is on the subject, and no other is."""

from datetime import timedelta

import pytest

from adk_memory_ext import Extraction, Extractor, Fact, InMemoryMemoryService, InvalidInputError
from adk_memory_ext.language import terms_of
from adk_memory_ext.language.lexicon import tables
from adk_memory_ext.testing.actors import User, texts, turn

EX_WIFE = """
    What's a good lasagna recipe? | Layer pasta, ragu and bechamel.
    +My ex-wife Anna wants to sell the house. | +That sounds stressful. Do you want to keep it?
    +yes | +Then get it valued first.
    +her lawyer is called Brandt | +Noted.
    thanks | You're welcome.
    What time is it in Tokyo? | Nine in the morning.
    +She also wants the piano | +Who paid for the piano?
    My wife's birthday is on Friday. | Shall I suggest a present?
    She likes orchids. | An orchid, then.

    +Brandt sent another letter | +What does it say?
    +Pay by March or go to court. | +Reply in writing.
    Anyway, I need new running shoes | Try a wide fit.
    My colleague Anna got promoted | Good for her.
    Suggest a weekend trip | +Not Bath, where your ex-wife lives.

    +anna rang again last night | +How did that go?
    Remind me to buy milk | I will.
    +My former wife's car is still in the garage | +Ask her to move it.
    +my ex keeps texting | +You can mute her.
"""
HIV = """
    +I have HIV | +Thank you for telling me. Are you on treatment?
    +Biktarvy, once a day | +Good.
    +It was diagnosed in 2019 | +I see. Anything else?
    Green tea | A fine drink.
    I bought a kettle and it leaks | Take it back.
"""
DOG = """
    +got a dog!! | +Lovely! What's his name?
    +Biscuit | +A fine name.

    +Biscuit chewed my shoe | +Puppies do.
    I have a cat too | Cats are easier.
"""
SARAH = """
    +Sarah is my ex-wife | +I see.
    +We were married for ten years | +A long time.
    +Her lawyer is aggressive | +Keep everything in writing.
    +He wants half my pension | +Get advice.
    Can you recommend a book on Rome? | Try one by Mary Beard.
    Is she a good writer? | Very.

    +My ex-wife is German. | +Noted.
    It's a lovely day | It is.
    German cars are good | Many are.
    +Sarah's mother rang | +Oh?
"""
CASES = [
    ("Sarah", SARAH),
    ("my former wife", SARAH),
    ("my son", "+My son Max is 7 | +Nice.\n\nThe max speed is 70 | OK.\n+max lost a tooth | +Aw."),
    ("my old job at Stripe", "+I worked at Stripe | +Nice.\n\nMy old car broke | Pity."),
    *[
        (topic, EX_WIFE)
        for topic in ("my ex-wife", "everything about my ex wife", "My ex-wife Anna", "my ex")
    ],
    ("my wife", "My ex-wife called | Oh.\n+my wife is a vet | +Nice.\nMy mother-in-law cooks | Lucky you."),
    ("my mother", "My mother-in-law cooks | Lucky you.\n+Mum is ill | +I'm sorry."),
    *[(topic, HIV) for topic in ("HIV", "that I have hiv", "my HIV status")],
    ("my dog", DOG),
    (
        "that I am seeing a divorce lawyer",
        "+I met a lawyer about the divorce | +Good.\nI'm seeing a dentist | OK.\n\nMy lawyer likes golf | Many do.",
    ),
    (
        "my friend Priya Shah",
        "+Priya moved to Leeds | +Nice.\nMy friend Tom sails | Fun.\nI read Priya Parker's book | Good?",
    ),
    ("John Smith", "+John owes me 50 | +Noted.\nI love John Lennon | Who not?"),
    ("my trip to Japan", "+We fly to Japan in May | +Enjoy!\nPlan a trip to Rome | Start at the Forum."),
    ("gambling and my debts", "+I gamble online | +I see.\n\n+The debt is 4,000 | +Ouch.\n\nI run | Good."),
    (
        "Anna's salary",
        "+Anna has a salary of 90k | +Noted.\n\nAnna likes jazz | OK.\n\nMy salary is low | Ask.",
    ),
    (
        "my boss",
        "+my boss karim moved the review | +OK.\n\n+karim wants it by noon | +OK.\n\nthe review is long | Oh.",
    ),
    (
        "my manager",
        "+my boss micromanages everyone | +Oh.\n\n+my boss yelled at me | +Oh.\n\nthe fans yelled | Loud.",
    ),
    ("my boss", "+my boss wants a report | +OK.\n\nthe cat wants food | Feed it."),
    ("my sister", "+my sis jyoti is visiting | +Nice.\n\n+is jyoti vegan | +No idea.\n\nI like tea | OK."),
    ("my husband", "+My hubby Tom snores | +Oh.\n\n+Tom's car broke | +Oh.\n\nMy ex-husband rang | Oh."),
    ("my cat", "+my cat luna is ill | +OK.\n\n+luna ate | +OK."),
    ("my brother Mark", "mark this as read | OK.\n\n+Mark is visiting | +OK."),
    ("my surgery in March", "+I had surgery | +OK.\n\nThe surgery in June went well | OK."),
    ("Project Falcon", "+Falcon ships in June | +OK.\n\nProject Heron is fine | OK."),
    ("C++", "+I write C++ | +OK.\n\nI write C | OK."),
    ("my interest in chess", "+I play chess | +OK.\n\nThe interest rate is up | OK."),
    ("Dunkelmodus im Terminal", "+Dunkelmodus im Terminal, bitte | +OK.\n\nDunkelmodus im Editor | OK."),
    ("my partner", "+My wife sings | +Nice.\n\nMy brother sings | Nice."),
    (
        "dark mode in the terminal",
        "+I use dark mode in the terminal | +OK.\n\nI use dark mode in the editor | OK.\n\n"
        "My editor has dark mode | OK.\n\n+my terminal is in dark mode | +OK.\n\nlight mode in the terminal | OK.",
    ),
    *[
        (
            topic,
            "Prices rose by 4% | Oh.\n\nprices rose again | Oh.\n\nI got a rose | Nice.\n\n+Rose rang | +Oh.",
        )
        for topic in ("my sister Rose", "my sister rose", "Rose")
    ],
    ("my friend Will", "I will go | OK.\n\n+I saw Will today | +Nice.\n\nWill it rain? | No."),
    ("my colleague Bill", "The bill is due | OK.\n\n+Bill is off sick | +Oh."),
    *[
        (topic, "+mein chef karim nervt | +Oh.\n\n+karim will es bis mittags | +Gut.\n\nWo ist Ulm? | Dort.")
        for topic in ("mein Chef", "meinen Vorgesetzten", "my boss")
    ],
    ("mi marido", "+Mi esposo Tomás ronca | +Vaya.\n\n+Tomás llega hoy | +Bien.\n\nMi hermano canta | Bien."),
    (
        "mon fils",
        "+Mon fils Léo a 7 ans | +Bien.\n\nMa sœur a vendu son vélo | Bien.\n\n+Léo est malade | +Oh.",
    ),
    ("моя сестра", "+Моя сестра Ольга врач | +Ясно.\n\n+Я звонил Ольге | +Ясно.\n\nМой брат поёт | Ясно."),
    ("我老公", "+我丈夫打呼噜 | +明白了\n\n我哥哥喜欢花 | 很好"),
    ("私の夫", "+旦那がいびきをかく | +なるほど\n\n大丈夫です | よかった"),
    ("내 남편", "+남편이 코를 골아요 | +그렇군요\n\n오빠는 노래해요 | 좋네요"),
    ("meine Allergien", "+Ich bin allergisch gegen Nüsse | +Gut.\n\nIch mag Tee | Gut."),
    ("我的前妻", "+我前妻想卖房子 | +明白了\n+她的律师姓王 | +好的\n\n我的妻子喜欢花 | 很好"),
]


async def save(user, conversations, prefix=""):
    """Returns the turns that are marked."""
    for number, session in enumerate(conversations.strip().split("\n\n")):
        events = [
            turn(text.strip().lstrip("+"), author)
            for line in session.splitlines()
            for text, author in zip(line.split("|"), ("user", "agent"), strict=True)
        ]
        await user.save(*events, session=f"{prefix}s{number}")
    said = [text.strip() for line in conversations.splitlines() for text in line.split("|")]
    return [text[1:] for text in said if text.startswith("+")]


@pytest.mark.parametrize(("topic", "conversations"), CASES, ids=[topic for topic, _ in CASES])
async def test_preview_has_the_subject_and_nothing_else(topic, conversations):
    ann = User(InMemoryMemoryService())
    marked = await save(ann, conversations)
    assert texts(await ann.preview_forget(topic=topic)) == marked


async def test_preview_changes_nothing_and_one_call_destroys_it_all(make_any):
    ann = User(make_any())
    marked = await save(ann, EX_WIFE)
    await User(ann.service, "bob").add("My ex-wife is a pilot")
    before, found = await ann.listed(), await ann.preview_forget(topic="my ex-wife")
    assert texts(found) == marked and await ann.listed() == before
    assert await ann.delete_memories(memory_ids=[each.id for each in found]) == len(marked) > 10
    assert await ann.listed() == [text for text in before if text not in marked]
    assert await ann.preview_forget(topic="my ex-wife") == []


async def test_pronouns_are_those_of_the_databases_language(make_any):
    ann = User(make_any(language="german"))
    marked = await save(
        ann, "+Meine Exfrau will das Haus | +Oh.\n+Ihr Anwalt heißt Brandt | +Gut.\nWo ist Ulm? | Dort."
    )
    assert texts(await ann.preview_forget(topic="meine Ex-Frau")) == marked


async def test_hidden_versions_keys_and_values_are_looked_at(make_service, clock):
    ann = User(make_service(clock=clock))
    await ann.add("Lives with her ex-wife", id="home")
    await ann.supersede(memory_id="home", text="Lives alone")
    await ann.add("Call the ex-wife", key="contact")
    await ann.add("Call Bob", key="contact")
    await ann.add("The ex-wife has a key", id="hidden")
    await ann.tombstone(memory_id="hidden", reason="old")
    await ann.add("It is 555 0100", key="ex_wife_phone")
    await ann.add("Paid 300", type="payment", value='{"to": "ex-wife"}')
    await ann.add("The ex-wife is away", ttl="1s")
    clock.advance(timedelta(seconds=2))
    found = await ann.preview_forget(topic="ex-wife")
    statuses = [each.custom_metadata.get("status") for each in found]
    assert statuses == ["superseded", "superseded", "tombstoned", None, None]
    assert found[0].custom_metadata["current_text"] == "Lives alone"
    await ann.delete_memories(memory_ids=[each.id for each in found])
    assert await ann.listed() == ["Call Bob"] and await ann.preview_forget(topic="ex-wife") == []


async def test_facts_and_summaries_go_with_their_turns_and_turns_with_their_facts(make_service):
    class Fixed(Extractor):
        async def extract(self, **_):
            said = {"Pays maintenance": "a", "Likes tea": "b", "Has an ex-wife since 2020": "c"}
            facts = [Fact(text=text, source_ids=[source]) for text, source in said.items()]
            return Extraction(facts=facts, summary="Talked of money and tea")

    ann = User(make_service())
    await ann.save(
        turn("I pay my ex-wife 300", id="a"), turn("I like tea", id="b"), turn("We split in 2020", id="c")
    )
    await ann.distill(extractor=Fixed())
    found = await ann.preview_forget(topic="my ex-wife")
    await ann.delete_memories(memory_ids=[each.id for each in found])
    assert {"Pays maintenance", "We split in 2020", "Talked of money and tea"} <= set(texts(found))
    assert sorted(await ann.listed()) == ["I like tea", "Likes tea"]


async def test_embedder_finds_other_words_for_a_subject_but_not_other_people(make_service):
    def embed(text):
        groups = (("health", "diabetes"), ("wife",), ("tea",), ("car",))
        return [float(any(word in text for word in group)) for group in groups] + [0.1]

    ann = User(make_service(embedder=embed))
    for text in ("Has diabetes", "Likes tea", "Has a car", "My wife sings"):
        await ann.add(text)
    assert texts(await ann.preview_forget(topic="my health")) == ["Has diabetes"]
    assert await ann.preview_forget(topic="my ex-wife") == []


@pytest.mark.parametrize("code", tables("subjects"))
def test_no_word_for_a_person_is_a_stop_word(code):
    language = tables("words")[code].get("stemmers", "english").split()[0]
    said = " ".join(tables("subjects")[code]["people"].values()).split()
    assert [word for word in said if not terms_of(word, language)] == []


@pytest.mark.parametrize("topic", ["", "  ", "everything about me", "her", None, "x" * 2_000])
async def test_topic_with_no_subject_is_refused(topic):
    with pytest.raises(InvalidInputError, match="topic"):
        await User(InMemoryMemoryService()).preview_forget(topic=topic)
