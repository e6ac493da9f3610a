"""Makes `weights.npz` from the examples in `data/`: `python -m adk_memory_ext.language.fit`.

It needs scikit-learn. With `--check` it writes nothing, and fails if the weights are not the examples'.
"""

import sys
from collections.abc import Sequence
from typing import Any, NamedTuple
from zlib import crc32

import click
import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix
from sklearn.linear_model import LogisticRegression

from . import classifier
from .classifier import KIND_BITS, LISTED_WEIGHT, TOPIC_BITS, WORD_WEIGHT, Kinds, Weights, topic_slots
from .lexicon import DATA, plain_words
from .ngrams import Hashes, ngrams_of
from .topics import listed_topics, topic_names

_C = 3.0
_PRIOR = 8  # How many examples of no leaning an n-gram starts with.
_STEPS = 63  # A weight is one of this many steps either side of 0. More would only make the file larger.
_RARE_LABELS = 0.4  # How far a rare label's examples are weighted up, from 0 for not at all to 1 for evenly.


class Example(NamedTuple):
    labels: frozenset[str]
    words: Sequence[str]

    @property
    def is_held_out(self) -> bool:
        """A tenth is kept out of the fit, to measure it by."""
        return crc32(" ".join(self.words).encode()) % 10 == 0


def read_examples() -> list[Example]:
    known = {*Kinds._fields, *topic_names(), "other"}
    examples = []
    for path in sorted(DATA.glob("*/*.tsv")):
        language = path.parent.name
        for number, line in enumerate(path.read_text("utf-8-sig").splitlines(), 1):
            head, _, sentence = line.partition("\t")
            labels = frozenset(head.split() + ["foreign"] * (language != "en"))
            if line.strip() and not (sentence.strip() and labels <= known):
                raise click.ClickException(
                    f"{language}/{path.name}, line {number}: write known labels, a tab and a sentence"
                )
            examples += [Example(labels, plain_words(sentence))] * bool(line.strip())
    return examples


def fit(examples: Sequence[Example]) -> Weights:
    fitted = [each for each in examples if not each.is_held_out]
    grams = ngrams_of([each.words for each in fitted])

    def counts(hashes: Hashes, starts: list[int], bits: int, sizes: list[int]) -> Any:
        slots = hashes >> 32 - bits
        owners = np.searchsorted(starts, np.arange(slots.shape[1]), "right") - 1
        rows = np.broadcast_to(owners, slots.shape)[slots > 0]
        return csr_matrix((1 / np.sqrt(sizes)[rows], (rows, slots[slots > 0])), (len(fitted), 1 << bits))

    kinds = counts(grams.groups, grams.group_starts, KIND_BITS, grams.sizes)
    kinds += WORD_WEIGHT * counts(grams.words, grams.word_starts, KIND_BITS, grams.sizes)
    listed = [topic_slots(listed_topics(each.words, by_ending=True)) for each in fitted]
    places = [(row, slot) for row, slots in enumerate(listed) for slot in slots]
    kinds += csr_matrix(([LISTED_WEIGHT] * len(places), np.transpose(places)), kinds.shape)
    topics = counts(grams.words, grams.word_starts, TOPIC_BITS, grams.counts)
    names = sorted({label for each in fitted for label in each.labels}.intersection(topic_names()))
    heads = [_fit_label(kinds, fitted, label) for label in Kinds._fields]
    heads += [_fit_label(topics, fitted, label) for label in names]
    columns, scales, biases = zip(*heads, strict=True)
    small_talk = ngrams_of([each.words for each in examples if "smalltalk" in each.labels])
    return Weights(
        np.column_stack(columns[: len(Kinds._fields)]),
        np.column_stack(columns[len(Kinds._fields) :]),
        np.array(scales, np.float32),
        np.array(biases, np.float32),
        np.array(names),
        np.unique(small_talk.small_talk_keys()),
    )


def _applies(label: str, example: Example) -> bool:
    """Whether the example would have the label if it were true of it. Most sentences have no topics marked."""
    if label == "corrects":
        return "change" not in example.labels
    if label in ("health", "change"):
        return not example.labels.isdisjoint(("fact", "standing", "personal"))
    return label in Kinds._fields or not example.labels.isdisjoint(("fact", "recall", "advice", "personal"))


def _fit_label(counts: Any, examples: Sequence[Example], label: str) -> tuple[NDArray[np.int8], float, float]:
    """Logistic regression, with each n-gram scaled by how far it leans to either side. Gives weights, scale and bias.

    The solver uses no BLAS, and so adds in the same order everywhere.
    """
    rows = [at for at, each in enumerate(examples) if _applies(label, each)]
    counts, wanted = counts[rows], np.array([label in examples[at].labels for at in rows])
    hits, misses = (
        np.bincount(counts[side].indices, minlength=counts.shape[1]) / side.mean() + _PRIOR
        for side in (wanted, ~wanted)
    )
    leaning = (np.abs(np.log(hits / misses)) / 2 + 1 / 8).round(3)
    counts.data *= leaning[counts.indices]
    weight = {True: round((1 / wanted.mean() - 1) ** _RARE_LABELS, 3), False: 1}
    model = LogisticRegression(
        C=_C, solver="liblinear", dual=True, class_weight=weight, random_state=0, max_iter=1_000
    )
    column = model.fit(counts, wanted).coef_[0] * leaning
    scale = float(f"{np.abs(column).max() / _STEPS:.2g}")
    return np.round(column / scale).astype(np.int8), scale, round(model.intercept_[0], 2)


def _report(examples: Sequence[Example]) -> None:
    held_out = [each for each in examples if each.is_held_out]
    guesses = classifier.classify([each.words for each in held_out])
    click.echo(f"{len(examples):,} examples. On the {len(held_out):,} that were not fitted on:")
    pairs, topics = list(zip(held_out, guesses, strict=True)), classifier.weights().topic_names.tolist()
    rows = {
        label: [(label in a.labels, b.kinds[at] >= 0.5) for a, b in pairs if _applies(label, a)]
        for at, label in enumerate(Kinds._fields)
    }
    english = [(a, b) for a, b in pairs if a.labels & {"fact", "foreign"} == {"fact"}]
    rows["topics, guessed"] = [(name in a.labels, name in b.topics) for a, b in english for name in topics]
    rows["topics, listed"] = [(name in a.labels, name in b.listed) for a, b in english for name in topics]
    for label, row in rows.items():
        wanted, guessed = np.array(row).T
        click.echo(f"{label:16} precision {wanted[guessed].mean():.2f}, recall {guessed[wanted].mean():.2f}")


@click.command()
@click.option("--check", is_flag=True, help="Only check that the weights are those of the examples.")
def main(check: bool) -> None:
    examples = read_examples()
    weights = fit(examples)
    if not check:
        weights.save()
    elif not all(
        np.array_equal(getattr(weights, name), getattr(classifier.weights(), name))
        for name in Weights._fields
    ):
        sys.exit("weights.npz is not what the examples give; run `nox -s weights`")
    _report(examples)


if __name__ == "__main__":
    main()
