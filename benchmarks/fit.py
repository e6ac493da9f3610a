"""Fits the ranking's weights, and measures what each signal is worth.

    python -m benchmarks.fit locomo10.zip preferences.json.gz

One set of weights serves with and without an embedder. Held-out conversations take no part in the fit.
"""

import argparse
import asyncio
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC
from pathlib import Path
from typing import NamedTuple

import numpy as np
from rich.progress import track

from adk_memory_ext.backends.stores.base import VECTOR_TAG_BYTES
from adk_memory_ext.index.features import features_of
from adk_memory_ext.index.passages import embedding_texts
from adk_memory_ext.index.scope_index import ScopeIndex
from adk_memory_ext.model.digests import key_of
from adk_memory_ext.model.memory import Memory
from adk_memory_ext.search.candidates import Candidates, Evidence
from adk_memory_ext.search.intent import without_authors
from adk_memory_ext.search.ranking import Query, rank
from adk_memory_ext.search.signals import WEIGHTS, length, stance

from .conversations import Conversation, load
from .report import PROGRESS, print_table
from .saved_embedder import SavedEmbedder

# All the evidence in the preference set is short and takes a stance, so a free fit would overrate both.
FIXED = {stance: 2.5, length: -1.5}
RIDGE = 1.0
MODES = ("keyword", "hybrid")


class Case(NamedTuple):
    group: str
    mode: str
    held_out: bool
    index: ScopeIndex
    query: Query
    evidence: set[int]


async def cases_of(name: str, conversation: Conversation, embedder: SavedEmbedder) -> list[Case]:
    changes = []
    for session, turns in conversation.sessions.items():
        for turn in turns:
            memory = Memory(**vars(turn), session_id=session, order=len(changes))
            vectors = np.array(await embedder.embed_documents(embedding_texts(memory)), "<f2")
            blob = bytes(VECTOR_TAG_BYTES) + vectors.tobytes()
            changes.append((0, key_of(turn.id), features_of(memory, "english"), blob))
    index = ScopeIndex()
    index.apply(changes)
    group = f"{name}, held out" if conversation.held_out else name
    cases = []
    for question in conversation.questions:
        plain = Query(question.text, conversation.asked_at, UTC, "english", 10)
        hybrid = replace(plain, vector=np.asarray(await embedder.embed_query(without_authors(index, plain))))
        evidence = set(map(key_of, question.evidence))
        for mode, query in zip(MODES, (plain, hybrid), strict=True):
            cases.append(Case(group, mode, conversation.held_out, index, query, evidence))
    return cases


def examples(cases: Sequence[Case]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each question, its candidates' signals and each candidate's share of the evidence."""
    for case in cases:
        candidates = Candidates(Evidence(case.index, case.query), case.index.allowed(None), case.query.limit)
        wanted = np.isin(case.index.keys[candidates.rows], list(case.evidence)) / len(case.evidence)
        if wanted.any():
            values = [signal(candidates) for signal in WEIGHTS]
            yield np.array([0 * wanted if v is None else v for v in values], float).T, wanted


def fit(cases: Sequence[Case]) -> np.ndarray:
    """Newton's method on the cross-entropy between the evidence and a softmax over the candidates."""
    data = list(examples([case for case in cases if not case.held_out]))
    weights = np.array([FIXED.get(signal, 0.0) for signal in WEIGHTS])
    free = np.array([signal not in FIXED for signal in WEIGHTS])
    for _ in range(25):
        gradient, hessian = RIDGE * weights, RIDGE * np.eye(len(weights))
        for values, wanted in data:
            chances = np.exp(values @ weights - (values @ weights).max())
            chances /= chances.sum()
            centred = values - chances @ values
            gradient = gradient - wanted @ centred
            hessian += wanted.sum() * (centred.T * chances) @ centred
        weights[free] -= 0.5 * np.linalg.solve(hessian[np.ix_(free, free)], gradient[free])
    return weights


def recalls(cases: Sequence[Case]) -> dict[str, float]:
    found: dict[str, list[float]] = {}
    for case in cases:
        keys = {item.key for item in rank(case.index, case.query)}
        found.setdefault(f"{case.group}, {case.mode}", []).append(
            len(keys & case.evidence) / len(case.evidence)
        )
    return {name: float(np.mean(values)) for name, values in sorted(found.items())}


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--vectors", type=Path, help="a file in which to keep embeddings between runs")
    arguments = parser.parse_args()
    work = [(path.name.split(".")[0], each) for path in arguments.files for each in load(path)]
    with SavedEmbedder(arguments.vectors) as embedder:
        cases = []
        for name, conversation in track(work, "Embedding", console=PROGRESS):
            cases += await cases_of(name, conversation, embedder)
    whole = recalls(cases)
    rows = [["all signals", "", "", *(f"{value:.3f}" for value in whole.values())]]
    for (signal, weight), fitted in track(
        list(zip(WEIGHTS.items(), fit(cases), strict=True)), "Weighing", console=PROGRESS
    ):
        WEIGHTS[signal] = 0.0
        worth = [f"{whole[name] - value:+.3f}" for name, value in recalls(cases).items()]
        WEIGHTS[signal] = weight
        rows.append([f"`{signal.__name__}`", f"{weight:.2f}", f"{fitted:.2f}", *worth])
    print_table("What each signal adds to recall@10", ["Signal", "Weight", "Fitted", *whole], rows)


if __name__ == "__main__":
    asyncio.run(main())
