"""What release 1 was sent when it wrote the fixtures, for tests to expect and to send again."""

from pydantic import BaseModel

from adk_memory_ext import RecordType
from adk_memory_ext.testing.actors import turn


def old_turn(number, text, author="user"):
    return turn(text, author, id=f"e{number}", invocation_id=f"i{number}", timestamp=1746280800 + number)


BEES = "I keep bees on my roof in Oslo. My sister paints the hives. Is honey good for a cough?"
HONEY = "Honey soothes a sore throat. Stir a spoonful into warm tea."
MEAT = "I never eat meat. Which restaurant would suit me?"
LENTILS = "Try the lentil stew at Green Fork."
LOCKER = old_turn(5, "My locker is number 41")
TALK = [
    old_turn(1, BEES),
    old_turn(2, HONEY, "assistant"),
    old_turn(3, MEAT),
    old_turn(4, LENTILS, "assistant"),
    LOCKER,
]
KEPT = [BEES, HONEY, MEAT, LENTILS]
MOVE = old_turn(6, "I moved to Lima")
REWOUND = old_turn(7, "Book the ferry to Tallinn")
ERASED = old_turn(8, "My passport is in the drawer")

PARAGRAPHS = [
    " ".join([sentence] * 12)
    for sentence in (
        "Boilers need their pressure valves checked every autumn.",
        "Bicycles belong under the stairs beside the courtyard.",
        "Chimneys are swept by an inspector from the council.",
    )
]
LONG = "\n\n".join(PARAGRAPHS)

HOUSES = "Ich habe gestern zwei Häuser in München besichtigt."
BOOKS = "Die Bücher über Gärten liegen in der Bibliothek."
GERMAN = [
    old_turn(1, HOUSES),
    old_turn(2, BOOKS, "assistant"),
    old_turn(3, "Mein Schließfach hat die Nummer 41"),
]


class Trade(BaseModel):
    symbol: str
    amount: float
    tags: list[str] = []


TRADES = RecordType("trade", Trade, text="Bought {symbol}", ttl="30d")
BOUGHT = [Trade(symbol="NVDA", amount=1000.5, tags=["chips", "größe"]), Trade(symbol="ASML", amount=20)]
