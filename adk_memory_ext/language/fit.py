"""Makes `weights.npz` from the examples in `data/`: `python -m adk_memory_ext.language.fit`.

It needs scikit-learn. With `--check` it writes nothing, and fails if the weights are not the examples'.
"""

import sys
import zipfile
from collections.abc import Sequence
from typing import Any, NamedTuple
from zlib import crc32

import click
import numpy as np
from numpy.typing import NDArray

from .classifier import KIND_BITS, TOPIC_BITS, WEIGHTS, WORD_WEIGHT, Kinds, Weights, classify
from .ngrams import Hashes, ngrams_of, plain_words, slots_of
from .tables import DATA
from .topics import topic_names

_KIND_C, _TOPIC_C = 6.0, 30.0
_STEPS = 31  # A weight is one of this many steps either side of 0. More would only make the file larger.
_RARE_LABELS = 0.4  # How far a rare label's examples are weighted up, from 0 for not at all to 1 for evenly.


class Example(NamedTuple):
    language: str
    labels: frozenset[str]
    words: list[str]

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
            examples += [Example(language, labels, plain_words(sentence))] * bool(line.strip())
    return examples


def fit(examples: Sequence[Example]) -> Weights:
    fitted = [each for each in examples if not each.is_held_out]
    grams = ngrams_of([each.words for each in fitted])
    kinds = _counts(grams.groups, grams.group_starts, KIND_BITS, grams.sizes)
    kinds += WORD_WEIGHT * _counts(grams.words, grams.word_starts, KIND_BITS, grams.sizes)
    topics = _counts(grams.words, grams.word_starts, TOPIC_BITS, grams.counts)
    names = sorted({label for each in fitted for label in each.labels}.intersection(topic_names()))
    # Other sentences have no topics marked, whatever they are about.
    marked = [at for at, each in enumerate(fitted) if each.labels & {"fact", "recall", "advice", "personal"}]
    heads = [
        _fit_labels(kinds, fitted, Kinds._fields, _KIND_C),
        _fit_labels(topics[marked], [fitted[at] for at in marked], names, _TOPIC_C),
    ]
    tables, scales, biases = zip(*heads, strict=True)
    small_talk = ngrams_of([each.words for each in examples if "smalltalk" in each.labels]).words[0]
    return Weights(*tables, np.hstack(scales), np.hstack(biases), np.array(names), np.unique(small_talk))


def _counts(hashes: Hashes, starts: NDArray[np.intp], bits: int, sizes: NDArray[np.intp]) -> Any:
    """A sparse matrix with a row for each sentence."""
    from scipy.sparse import csr_matrix

    slots = slots_of(hashes, bits)
    rows = np.broadcast_to(starts.searchsorted(np.arange(slots.shape[1]), "right") - 1, slots.shape)[
        slots > 0
    ]
    return csr_matrix((sizes[rows] ** -0.5, (rows, slots[slots > 0])), (len(starts), 1 << bits))


def _fit_labels(
    counts: Any, examples: Sequence[Example], labels: Sequence[str], c: float
) -> tuple[NDArray[np.int8], NDArray[np.float32], NDArray[np.float32]]:
    """Logistic regression, by a solver that uses no BLAS and so adds in the same order everywhere."""
    from sklearn.linear_model import LogisticRegression

    holders = np.bincount(counts.indices, minlength=counts.shape[1])
    rarity = np.log((len(examples) + 1) / (holders + 1)) / np.log(len(examples))
    counts = counts.multiply(rarity).tocsr()
    columns, scales, biases = [], [], []
    for label in labels:
        wanted = np.array([label in each.labels for each in examples])
        weight = {True: (1 / wanted.mean() - 1) ** _RARE_LABELS, False: 1}
        model = LogisticRegression(C=c, solver="liblinear", dual=True, class_weight=weight, random_state=0)
        model.fit(counts, wanted)
        column = model.coef_[0] * rarity
        scales.append(float(f"{np.abs(column).max() / _STEPS:.2g}"))
        columns.append(np.round(column / scales[-1]).astype(np.int8))
        biases.append(round(model.intercept_[0], 2))
    return np.column_stack(columns), np.array(scales, np.float32), np.array(biases, np.float32)


def _save(weights: Weights) -> None:
    """As `np.savez_compressed` does, but with no time in the file, so that it is the same each time."""
    with zipfile.ZipFile(WEIGHTS, "w") as archive:
        for name, array in weights._asdict().items():
            entry = zipfile.ZipInfo(f"{name}.npy")
            entry.compress_type = zipfile.ZIP_DEFLATED
            with archive.open(entry, "w") as file:
                np.save(file, array)


def _report(examples: Sequence[Example], weights: Weights) -> None:
    held_out = [each for each in examples if each.is_held_out]
    guesses = classify([each.words for each in held_out], weights)
    click.echo(f"{len(examples):,} examples. On the {len(held_out):,} that were not fitted on:")
    for at, label in enumerate(Kinds._fields):
        wanted = np.array([label in each.labels for each in held_out])
        guessed = np.array([each.kinds[at] >= 0.5 for each in guesses])
        right = (wanted & guessed).sum()
        click.echo(
            f"{label:10} precision {right / max(guessed.sum(), 1):.2f}, recall {right / wanted.sum():.2f}"
        )


@click.command()
@click.option("--check", is_flag=True, help="Only check that the weights are those of the examples.")
def main(check: bool) -> None:
    examples = read_examples()
    weights = fit(examples)
    _report(examples, weights)
    if not check:
        _save(weights)
        return
    with np.load(WEIGHTS) as shipped:
        if not all(np.array_equal(shipped[name], array) for name, array in weights._asdict().items()):
            sys.exit("weights.npz is not what the examples give; run `nox -s weights`")


if __name__ == "__main__":
    main()
