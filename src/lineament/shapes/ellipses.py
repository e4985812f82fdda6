"""Stacks of 2 x 2 covariances, and the heavy-tailed errors that they describe."""

import math

import numpy as np

FREEDOM = 4.0
"""Errors are Student's t with these degrees of freedom, as wild labels and fits are not rare."""
COVERAGE = 0.9
ELLIPSE = -2 * math.log(1 - COVERAGE)
"""The squared Mahalanobis distance within which a point lies nine times in ten, as it would under a Gaussian."""


def principal_variances(covariances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The larger and the smaller eigenvalue of each."""
    xx, xy, yy = covariances[..., 0, 0], covariances[..., 0, 1], covariances[..., 1, 1]
    mean, difference = (xx + yy) / 2, np.hypot((xx - yy) / 2, xy)
    return mean + difference, mean - difference


def square_roots(covariances: np.ndarray) -> np.ndarray:
    """The symmetric ones, which turn with their matrices."""
    root = np.sqrt(abs(np.prod(principal_variances(covariances), 0)))[..., None, None]
    return (covariances + root * np.eye(2)) / np.sqrt(np.trace(covariances, 0, -2, -1)[..., None, None] + 2 * root)


def probability_within(covariances: np.ndarray, radius: float) -> np.ndarray:
    """That an error is shorter than `radius`, under the t distribution that has each covariance's 90% ellipse."""
    larger, smaller = principal_variances(covariances)
    shares = np.cos((np.arange(16) + 0.5) * np.pi / 32) ** 2  # of directions, evenly spread once errors are whitened
    variances = larger[..., None] * shares + smaller[..., None] * (1 - shares)
    return share_inside(radius**2 / variances).mean(-1)


def share_inside(squares: np.ndarray) -> np.ndarray:
    """Of those errors, within squared Mahalanobis distances."""
    at_ellipse = (1 - COVERAGE) ** (-2 / FREEDOM) - 1
    return 1 - (1 + at_ellipse * squares / ELLIPSE) ** (-FREEDOM / 2)
