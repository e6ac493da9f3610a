"""Which of a memory's words are read, in whose voice, and what an embedder is given of them."""

from collections.abc import Sequence

from ..ingest.attachments import without_attachments
from ..language import LASTING, Reading, Sentence, Voice, passages_of, read_turns, without_blobs
from ..model.memory import Memory

STATEMENT = 0.25
"""From this chance of being lasting, a sentence counts as a statement."""

MOST_STATEMENTS = 7
# A model's long answer is found through the user's turn and by its words. Embedding it all would take most of the time.
_AGENT_CHARS = 400
_SHORTEST_STATEMENT = 12
_WORTH_A_VECTOR = 0.05


def is_statement(sentence: Sentence) -> bool:
    return sentence.lasting >= STATEMENT or sentence.change >= LASTING


def to_read(memory: Memory) -> tuple[str, Voice]:
    """The text is empty for a tool's result, a record, a summary or a document, which say nothing of the user.

    So it is for what has been marked as not about them.
    """
    if memory.mark == "excluded":
        return "", "agent"
    if memory.identity != "event":
        is_personal = not memory.type and "document" not in memory.metadata
        return without_blobs(memory.text) if is_personal else "", "fact"
    if memory.source == "tool" or memory.role is None:
        return "", "agent"
    # A remote agent may have the user's role too.
    is_users = memory.role == "user" and memory.author in ("user", None)
    return without_blobs(without_attachments(memory.text)), "user" if is_users else "agent"


def may_be_pinned(memory: Memory) -> bool:
    """The profile speaks for the user, so it takes only their own turns and facts about them."""
    said, voice = to_read(memory)
    return bool(said.strip()) and voice != "agent"


def embedding_texts(memories: Sequence[Memory]) -> list[list[str]]:
    """For each, its passages, or the first, and then the gist of the first's statements, which the rest would blur."""
    turns: list[tuple[str, Voice]] = [
        ("" if voice == "fact" else said, "user" if memory.role == "user" else voice)
        for memory, (said, voice) in zip(memories, map(to_read, memories), strict=True)
    ]
    readings = zip(memories, turns, read_turns(turns), strict=True)
    return [_texts_of(memory, *turn, reading) for memory, turn, reading in readings]


def _texts_of(memory: Memory, said: str, voice: Voice, reading: Reading) -> list[str]:
    passages = passages_of(memory.text)
    if not any(map(str.strip, passages)):
        return []
    if not said:
        return passages
    if reading.is_small_talk and said == memory.text:
        return []
    if voice == "agent":
        return [passages[0][:_AGENT_CHARS]]
    stated = [
        each.gist
        for each in reading.sentences
        if each.end <= len(passages[0]) and (each.lasting >= _WORTH_A_VECTOR or is_statement(each))
    ]
    stated = [each for each in stated if _SHORTEST_STATEMENT <= len(each) < len(passages[0].strip())]
    return passages + stated[:MOST_STATEMENTS]
