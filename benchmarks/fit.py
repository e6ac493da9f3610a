"""Fits the ranking's weights, and measures what each signal is worth.

    python -m benchmarks.fit longmemeval.json.gz beam.json.gz memora.json.gz everyday.json.gz ...

One set of weights serves every file, with and without an embedder, and each file counts equally. Held-out
conversations take no part in the fit.
"""

import argparse
import asyncio
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC
from pathlib import Path
from typing import NamedTuple

import numpy as np
from rich.progress import track

from adk_memory_ext.backends.stores.base import VECTOR_TAG_BYTES
from adk_memory_ext.index.features import features_of_all
from adk_memory_ext.index.reading import embedding_texts
from adk_memory_ext.index.scope_index import ScopeIndex
from adk_memory_ext.model.digests import key_of
from adk_memory_ext.model.memory import Memory
from adk_memory_ext.search.candidates import Candidates
from adk_memory_ext.search.evidence import Evidence, without_authors
from adk_memory_ext.search.query import Query
from adk_memory_ext.search.signals import WEIGHTS

from .conversations import Conversation, load, title_of
from .report import PROGRESS, print_table
from .saved_embedder import SavedEmbedder

# These are set by hand. The data has no stored facts or keyword queries, and its evidence is mostly
# short and the user's, so a free fit would lose exact words and the agent's long answers.
FIXED = {"words", "own_words", "meaning", "exact", "only_source", "importance", "length", "later_passage"}
RIDGE = 0.003
STEPS = 12
MODES = ("keyword", "local")


class Case(NamedTuple):
    """One question in one mode: its candidates' signals, their keys, and the keys of the evidence."""

    group: str
    mode: str
    held_out: bool
    values: np.ndarray
    keys: np.ndarray
    evidence: set[int]


async def cases_of(name: str, conversation: Conversation, embedder: SavedEmbedder) -> list[Case]:
    said = [(session, turn) for session, turns in conversation.sessions.items() for turn in turns]
    memories = [Memory(**vars(turn), session_id=session, order=at) for at, (session, turn) in enumerate(said)]
    texts = embedding_texts(memories)
    await embedder.embed_documents([text for some in texts for text in some])
    changes = []
    for memory, some, features in zip(memories, texts, features_of_all(memories, "english"), strict=True):
        vectors = np.array(await embedder.embed_documents(some), "<f2")
        changes.append((0, key_of(memory.id), features, bytes(VECTOR_TAG_BYTES) + vectors.tobytes()))
    index = ScopeIndex()
    index.apply(changes)
    cases = []
    for question in conversation.questions:
        plain = Query(question.text, question.asked_at or conversation.asked_at, UTC, "english", 10)
        vector = await embedder.embed_query(without_authors(index, plain, plain.read().to_embed))
        for mode, query in zip(MODES, (plain, replace(plain, vector=np.asarray(vector))), strict=True):
            values, keys = signals_of(index, query)
            cases.append(
                Case(name, mode, conversation.held_out, values, keys, {*map(key_of, question.evidence)})
            )
    return cases


def signals_of(index: ScopeIndex, query: Query) -> tuple[np.ndarray, np.ndarray]:
    index.refresh(query.now)
    allowed = index.allowed(None)
    candidates = Candidates(Evidence(index, query, query.read(), allowed), query.limit)
    values = np.zeros((len(candidates.rows), len(WEIGHTS)), np.float32)
    for column, each in enumerate([signal(candidates) for signal in WEIGHTS] if len(values) else ()):
        values[:, column] = 0 if each is None else each
    return values, index.keys[candidates.rows]


def fit(cases: Sequence[Case]) -> np.ndarray:
    """Newton's method on the cross-entropy between the evidence and a softmax over each question's candidates."""
    cases = [case for case in cases if not case.held_out and np.isin(case.keys, [*case.evidence]).any()]
    sizes = Counter((case.group, case.mode) for case in cases)
    worth = np.array([1 / sizes[case.group, case.mode] / len(case.evidence) for case in cases])
    values = np.concatenate([case.values for case in cases])
    question = np.arange(len(cases)).repeat([len(case.keys) for case in cases])
    starts = np.flatnonzero(np.diff(question, prepend=-1))
    wanted = np.concatenate([np.isin(case.keys, [*case.evidence]) for case in cases]).nonzero()[0]
    keys = np.concatenate([case.keys for case in cases])
    turn = np.unique([question[wanted], keys[wanted]], axis=1, return_inverse=True)[1].ravel()
    free = np.array([signal.__name__ not in FIXED for signal in WEIGHTS])
    weights = np.array([*WEIGHTS.values()]) * ~free
    for step in range(STEPS):
        totals = values @ weights.astype(np.float32)
        chances = np.exp(totals - np.maximum.reduceat(totals, starts)[question]) + 1e-12
        chances /= np.add.reduceat(chances, starts)[question]
        # Any passage of an evidence turn will do, so they share it by their present chances.
        target = np.zeros(len(chances), np.float32)
        target[wanted] = chances[wanted] / np.bincount(turn, chances[wanted])[turn] * worth[question[wanted]]
        mass = np.add.reduceat(target, starts)
        means = np.add.reduceat(values * chances[:, None], starts)
        gradient = values.T @ (chances * mass[question] - target) + RIDGE * weights
        hessian = (
            (values.T * chances * mass[question]) @ values
            - (means.T * mass) @ means
            + RIDGE * np.eye(len(free))
        )
        weights[free] -= min(0.15 * (step + 1), 1) * np.linalg.solve(
            hessian[np.ix_(free, free)], gradient[free]
        )
    return weights


def recalls(cases: Sequence[Case], weights: np.ndarray) -> dict[tuple[str, str], float]:
    """By the signals alone, before the rules of precedence. A file with held-out conversations counts those."""
    has_held_out = {case.group for case in cases if case.held_out}
    found = defaultdict(list)
    for case in cases:
        if case.held_out or case.group not in has_held_out:
            best = list(dict.fromkeys(case.keys[np.argsort(-case.values @ weights)].tolist()))[:10]
            found[case.group, case.mode].append(len(case.evidence.intersection(best)) / len(case.evidence))
    return {name: float(np.mean(values)) for name, values in found.items()}


def report(cases: Sequence[Case]) -> None:
    groups = list(dict.fromkeys(case.group for case in cases))
    current, fitted = np.array([*WEIGHTS.values()]), fit(cases)
    whole = recalls(cases, current)
    unseen, unfitted = {}, {}
    for group in groups if len(groups) > 1 else ():
        unfitted[group] = fit([case for case in cases if case.group != group])
        unseen |= recalls([case for case in cases if case.group == group], unfitted[group])
    print_table(
        "Recall@10 by the signals alone, keyword / local",
        ["Weights", *groups],
        [
            [title, *(" / ".join(f"{figures[group, mode]:.3f}" for mode in MODES) for group in groups)]
            for title, figures in (
                ("In use", whole),
                ("Fitted", recalls(cases, fitted)),
                ("Fitted on the others", unseen),
            )
            if figures
        ],
    )
    rows = []
    for at, signal in enumerate(WEIGHTS):
        without = {}
        for group in groups:
            weights = np.where(np.arange(len(current)) == at, 0, unfitted.get(group, current))
            without |= recalls([case for case in cases if case.group == group], weights)
        lost = [
            np.mean([(unseen or whole)[each, mode] - without[each, mode] for each in groups])
            for mode in MODES
        ]
        rows.append(
            [f"`{signal.__name__}`", f"{current[at]:.2f}", f"{fitted[at]:.2f}", *(f"{x:+.3f}" for x in lost)]
        )
    print_table(
        "What each signal adds, on the file that is left out of the fit, as a mean",
        ["Signal", "Weight", "Fitted", "Keyword", "Local"],
        rows,
    )


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--vectors", type=Path, help="a file in which to keep embeddings between runs")
    arguments = parser.parse_args()
    work = [(title_of(path), each) for path in arguments.files for each in load(path)]
    with SavedEmbedder(arguments.vectors) as embedder:
        cases = []
        for name, conversation in track(work, "Embedding", console=PROGRESS):
            cases += await cases_of(name, conversation, embedder)
    report(cases)


if __name__ == "__main__":
    asyncio.run(main())
