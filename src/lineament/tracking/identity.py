"""Telling objects of one kind apart, by how each differs from the appearance model's mean."""

import numpy as np

from lineament.fitting import Attempt

ALIKE = 0.3
"""Two looks with a greater `likeness` are taken for one object's. Those of different objects average 0."""


def look_of(attempt: Attempt) -> np.ndarray:
    """The whitened texture around the points, less its mean. Looks may be summed."""
    texture, weights = attempt.assessment.texture[:, :-1], attempt.assessment.matches[1]
    # Each part has one vote, so that a few wild ones do not drown the rest, and a covered part has less.
    return (texture * (weights / (np.linalg.norm(texture, axis=1) + 1e-9))[:, None]).ravel()


def likeness(first: np.ndarray, second: np.ndarray) -> float:
    return float(first @ second / (np.linalg.norm(first) * np.linalg.norm(second)))
