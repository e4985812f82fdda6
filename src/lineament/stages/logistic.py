"""Logistic regression, by which candidates and fits are scored."""

import math

import numpy as np
import scipy


def fit_logistic(
    features: np.ndarray, labels: np.ndarray, weights: np.ndarray | float = 1.0, ridge: float = 1.0, rounds: int = 12
) -> np.ndarray:
    """Coefficients, then the intercept, by Newton's method. `ridge` is for features of unit variance on average."""

    centre = features.mean(0)
    unit = np.sqrt(features.var(0).mean()) + 1e-9
    design = np.hstack([(features - centre) / unit, np.ones((len(features), 1), features.dtype)])
    penalty = np.append(np.full(features.shape[1], ridge), 0.01)
    coefficients = np.zeros(design.shape[1], design.dtype)
    for _ in range(rounds):
        chance = scipy.special.expit(design @ coefficients)
        rooted = design * np.sqrt(weights * np.maximum(chance * (1 - chance), 1e-4), dtype=design.dtype)[:, None]
        slope = (weights * (labels - chance)).astype(design.dtype) @ design - penalty * coefficients
        coefficients += scipy.linalg.solve(
            rooted.T @ rooted + np.diag(penalty), slope, assume_a="pos", check_finite=False
        )
    intercept = coefficients[-1] - centre @ coefficients[:-1] / unit
    return np.append(coefficients[:-1] / unit, intercept).astype(design.dtype)


def fit_logistic_scaled(features: np.ndarray, labels: np.ndarray, weights: np.ndarray | float = 1.0) -> np.ndarray:
    """The same for a few features in different units."""
    units = np.where(np.ptp(features, axis=0) > 1e-6, features.std(0), np.inf)
    return fit_logistic(features / units, labels, weights, ridge=0.5, rounds=25) / np.append(units, 1)


def log_odds(coefficients: np.ndarray, features: np.ndarray) -> float:
    return float(features @ coefficients[:-1] + coefficients[-1])


def probability(logit: float) -> float:
    """From log odds. Those that are NaN give 0."""
    return 1 / (1 + math.exp(-logit)) if logit > -100 else 0.0
