"""Telling objects of one kind apart, by how each differs from the appearance model's mean."""

import numpy as np

from lineament.inference.fitter import Hypothesis

SAME_IDENTITY = 0.3
"""Two signatures with a greater `similarity` are taken for one object's. Those of different objects average 0."""


def signature_of(hypothesis: Hypothesis) -> np.ndarray:
    """The whitened texture around the points, less its mean. Signatures may be summed."""
    texture, weights = hypothesis.assessment.residual[:, :-1], hypothesis.assessment.point_diagnostics.visibility
    # Each part has one vote, so that a few wild ones do not drown the rest, and a covered part has less.
    return (texture * (weights / (np.linalg.norm(texture, axis=1) + 1e-9))[:, None]).ravel()


def similarity(first: np.ndarray, second: np.ndarray) -> float:
    return float(first @ second / (np.linalg.norm(first) * np.linalg.norm(second)))
