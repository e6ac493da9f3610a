"""Reads conversations and questions: LoCoMo as published, or the JSON form that docs/benchmarks.md gives."""

import gzip
import json
import re
import zipfile
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

LOCOMO_CATEGORIES = {1: "multi-hop", 2: "temporal", 3: "open-domain", 4: "single-hop", 5: "adversarial"}
LOCOMO_FITTED = frozenset({"26", "30", "41", "42", "43"})


@dataclass(frozen=True)
class Turn:
    id: str
    author: str
    role: str
    time: float
    text: str


@dataclass(frozen=True)
class Question:
    text: str
    evidence: frozenset[str]
    category: str
    stale: frozenset[str] = frozenset()
    """The turns that hold a changed fact's old value."""
    asked_at: float | None = None
    needs: tuple[str, ...] = ()
    """What its prompt must hold."""


@dataclass(frozen=True)
class Conversation:
    """One user's sessions, by id, and the questions about them. `held_out` if no weight was fitted on it."""

    user: str
    sessions: dict[str, list[Turn]]
    questions: list[Question]
    held_out: bool = False

    @property
    def turns(self) -> list[Turn]:
        return [turn for turns in self.sessions.values() for turn in turns]

    @property
    def asked_at(self) -> float:
        """A question with no time of its own is asked a day after the last turn."""
        return max(turn.time for turn in self.turns) + 86_400


def title_of(path: Path) -> str:
    name = path.name.split(".")[0]
    return {"locomo10": "LoCoMo", "longmemeval": "LongMemEval", "beam": "BEAM"}.get(name, name.capitalize())


def load(path: Path, *, five_categories: bool = False) -> list[Conversation]:
    """With `five_categories`, LoCoMo has all five categories and no photo captions, as in others' papers."""
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            names = sorted(n for n in archive.namelist() if n.endswith(".json") and "__MACOSX" not in n)
            samples = {Path(name).stem: json.loads(archive.read(name)) for name in names}
        return [_locomo(user, sample, sample["qa"], five_categories) for user, sample in samples.items()]
    data = path.read_bytes()
    items = json.loads(gzip.decompress(data) if path.suffix == ".gz" else data)
    return [
        _locomo(item["sample_id"].removeprefix("conv-"), item["conversation"], item["qa"], five_categories)
        if "sample_id" in item
        else _own(item)
        for item in items
    ]


def _own(item: dict[str, Any]) -> Conversation:
    sessions = {
        session["id"]: [
            Turn(t["id"], t["author"], t["role"], _seconds(datetime.fromisoformat(t["time"])), t["text"])
            for t in session["turns"]
        ]
        for session in item["sessions"]
    }
    questions = [
        Question(
            q["text"],
            frozenset(q["evidence"]),
            q.get("category", "all"),
            frozenset(q.get("stale", ())),
            _seconds(datetime.fromisoformat(q["asked_at"])) if "asked_at" in q else None,
            tuple(q.get("needs", ())),
        )
        for q in item["questions"]
    ]
    return Conversation(
        str(item["user"]), sessions, [question for question in questions if question.evidence]
    )


def _locomo(
    user: str, sample: dict[str, Any], qa: list[dict[str, Any]], five_categories: bool
) -> Conversation:
    sessions = {}
    for name in filter(re.compile(r"session_\d+").fullmatch, sample):
        start = datetime.strptime(sample[f"{name}_date_time"], "%I:%M %p on %d %B, %Y").replace(tzinfo=UTC)
        sessions[name] = [
            Turn(
                turn["dia_id"],
                turn["speaker"],
                "user" if turn["speaker"] == sample["speaker_a"] else "model",
                start.timestamp() + 10 * number,
                turn["text"]
                + (
                    f" [shares {caption}]"
                    if (caption := turn.get("blip_caption")) and not five_categories
                    else ""
                ),
            )
            for number, turn in enumerate(sample[name])
        ]
    known = {turn.id for turns in sessions.values() for turn in turns}
    questions = [
        Question(item["question"], evidence, LOCOMO_CATEGORIES[item["category"]])
        for item in qa
        if (five_categories or item["category"] != 5)
        and (evidence := frozenset(re.findall(r"D\d+:\d+", " ".join(item["evidence"]))) & known)
    ]
    return Conversation(user, sessions, questions, held_out=user not in LOCOMO_FITTED)


def _seconds(moment: datetime) -> float:
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
