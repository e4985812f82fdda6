"""Learning the calibration from held-out fits."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lineament.inference.calibration import MAX_CONFIDENCE, MAX_LOG_SCALE, Calibration
from lineament.shapes.boxes import FAILURE
from lineament.shapes.error_model import ErrorModel
from lineament.shapes.shape_model import LEAST_NOISE, ShapeModel
from lineament.stages.logistic import fit_logistic_scaled
from lineament.stages.parts_aam.stage import Assessment

COVERAGE = 0.9
"""The share of held-out points that the ellipses are scaled to hold."""
TYPICAL, NEAR = 3, 0.5
"""Ellipses take their shape from fits within so many median errors, and their scale from those within so many sizes."""
CAUTION = {0: 2.0, 1: 2.0}
ON_TARGET = 2.0
"""A fit is on target if it is right, or within this many median errors."""
PRIOR_COUNT = 5
"""A few errors leave an ellipse too narrow one way, so each also gets so many round ones of the commonest size."""


class Trial(NamedTuple):
    """A fit of an image that its stages had not seen."""

    assessment: Assessment
    errors: np.ndarray
    """(n, 2) in the object's frame. NaN where there is no label, and infinite where there is no object."""
    error: float
    """The mean distance over the object's size."""
    weight: float
    """1 for a fit such as users make, and less for one that was made to fail."""


def calibrate(shape_model: ShapeModel, trials: Sequence[Trial], independent: int) -> Calibration:
    diagnostics = np.array([trial.assessment.diagnostics for trial in trials])
    errors, overall, weights = map(np.array, zip(*((one.errors, one.error, one.weight) for one in trials), strict=True))
    success = fit_logistic_scaled(diagnostics, overall < FAILURE, weights)

    is_usual = weights == 1
    is_typical = is_usual & (overall <= TYPICAL * np.median(overall[is_usual]))
    is_counted = is_typical[:, None] & ~np.isnan(errors[..., 0])
    counted = np.where(is_counted[..., None], errors, 0)
    products, labels = counted[..., None] * counted[..., None, :], is_counted.sum(0)
    common = np.median(np.trace(products.sum(0), 0, 1, 2) / np.maximum(labels, 1)) / 2 + LEAST_NOISE / 10
    scatter = products.sum(0) + PRIOR_COUNT * common * np.eye(2)
    ellipses = scatter / (labels + PRIOR_COUNT)[:, None, None]

    # Each error is measured by an ellipse that it did not shape.
    is_near = is_usual | (overall < NEAR)
    others = (scatter - products[is_near]) / (labels + PRIOR_COUNT - is_counted[is_near])[..., None, None]
    distances = np.einsum("sia,siab,sib->si", errors[is_near], np.linalg.inv(others), errors[is_near])
    own = np.array([np.transpose(trial.assessment.point_diagnostics) for trial in trials])[is_near]
    shared = np.broadcast_to(diagnostics[is_near, None], (*own.shape[:2], diagnostics.shape[1]))
    is_known = ~np.isnan(distances)
    design, distances = np.concatenate([shared, own], 2)[is_known], distances[is_known]
    point_weights = np.broadcast_to(weights[is_near, None], is_known.shape)[is_known]
    log_scale = _fit_log_scale(design, distances, point_weights)
    ratios = distances / np.exp(np.fmin(design @ log_scale[:-1] + log_scale[-1], MAX_LOG_SCALE))
    # The share is measured on few objects, and half its standard error is added to be safe.
    share = COVERAGE + math.sqrt(COVERAGE * (1 - COVERAGE) / is_usual.sum()) / 2
    log_scale[-1] += math.log(np.quantile(ratios[point_weights == 1], share) / (-2 * math.log(1 - COVERAGE)) + 1e-9)
    log_scale[-1] += CAUTION.get(independent, 0.0)
    ceiling = min(1 - 0.5 / (independent + 1), MAX_CONFIDENCE)
    target = max(FAILURE, ON_TARGET * np.median(overall[is_usual]))
    on_target = success if target == FAILURE else fit_logistic_scaled(diagnostics, overall < target, weights)
    joint = ErrorModel.of_errors(shape_model, counted[is_typical])
    return Calibration(success, on_target, ellipses.reshape(-1, 4), log_scale, joint, ceiling)


def _fit_log_scale(design: np.ndarray, distances: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Coefficients and a constant for the log of the scale of squared distances, by maximum likelihood.

    The errors are taken to be Student's t with four degrees of freedom, as wild labels and fits are not rare.
    """
    centre, units = design.mean(0), np.where(np.ptp(design, axis=0) > 1e-6, design.std(0), np.inf)
    standard = np.hstack([(design - centre) / units, np.ones((len(design), 1))])
    weighted = standard.T * weights
    solver = np.linalg.solve(weighted @ standard + 1e-3 * weights.sum() * np.eye(len(weighted)), weighted)
    coefficients = solver @ np.log(distances + 0.1)
    for _ in range(30):
        ratios = distances / np.exp(standard @ coefficients)
        coefficients += solver @ (3 * ratios / (4 + ratios) - 1)
    return np.append(coefficients[:-1] / units, coefficients[-1] - centre @ (coefficients[:-1] / units))
