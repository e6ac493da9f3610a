"""Signals that a passage carries whatever the query. The index works them out once."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from .analysis import Cue
from .features import FROM_USER, IS_TURN
from .weights import WEIGHTS

Headers = NDArray[np.void]
Values = NDArray[np.floating] | NDArray[np.bool_]


def first_person(headers: Headers) -> Values:
    """People state facts about themselves with "I" and "my". A stored fact counts as such a statement."""
    return (headers["cues"][:, Cue.FIRST_PERSON] > 0) | (headers["flags"] & IS_TURN == 0)


def question(headers: Headers) -> Values:
    """The share of the words that are in questions, which seldom hold the answer."""
    asked = headers["asked_words"]
    return asked / (asked + headers["cues"][:, Cue.WORDS] + 1e-9)


def stance(headers: Headers) -> Values:
    """The user says what they like, avoid or cannot have."""
    cues = headers["cues"]
    return (cues[:, Cue.STANCE] > 0) & (cues[:, Cue.FIRST_PERSON] > 0) & (headers["flags"] & FROM_USER > 0)


def length(headers: Headers) -> Values:
    """A long passage matches more by chance."""
    return np.maximum(headers["terms"] / 40 - 1, 0)


TRAITS: tuple[Callable[[Headers], Values], ...] = (first_person, question, stance, length)


def priors_of(headers: Headers) -> NDArray[np.floating]:
    priors = np.zeros(len(headers))
    for trait in TRAITS:
        priors += WEIGHTS[trait.__name__] * trait(headers)
    return priors
