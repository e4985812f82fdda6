"""Learning the calibration from held-out fits."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lineament.inference.calibration import MAX_CONFIDENCE, MAX_LOG_SCALE, Calibration
from lineament.inference.pins import pinned
from lineament.shapes.boxes import FAILURE
from lineament.shapes.ellipses import COVERAGE, ELLIPSE, FREEDOM, square_roots
from lineament.shapes.error_model import ErrorModel
from lineament.shapes.ppca import principal_axes
from lineament.shapes.shape_model import LEAST_NOISE, ShapeModel
from lineament.shapes.similarity import as_complex, place, scale_of
from lineament.stages.examples import FEW
from lineament.stages.logistic import fit_logistic_scaled
from lineament.stages.parts_aam.stage import FIT_DIAGNOSTICS, Assessment
from lineament.stages.parts_aam.step import MISFIT

TYPICAL, NEAR = 3, 0.5
"""Ellipses take their shape from fits within so many median errors, and their scale from those within so many sizes."""
ON_TARGET = 2.0
"""A fit is on target if it is right, or within this many median errors."""


PRIOR_COUNT = 4
"""A few objects leave an ellipse too narrow one way, so each also gets so many round errors of the commonest size."""
UNSEEN_VARIETY, ONE_OBJECT = 3.0, 12.0
"""New objects vary more than the few that were held out: variances grow by the first over their number. If
nothing could be held out, the errors of copies stand in, and variances are this many times theirs."""
KNEE, MOVED_WEIGHT = 0.8, 0.15
"""The share of usual points under the knee, and what a moved point weighs beside all the points of a usual fit."""
FACTORS, NEIGHBOURS = 60, 0.08
"""The most factors that points' errors share. Where objects are few, points this many sizes apart err together."""
PIN_GAINS, PIN_TRIALS, PIN_DOUBT = (0.0, 0.1, 0.3, 0.6, 1.0), 100, 0.08
"""A larger gain must be better by the last share over the root of the number of trials, which is about chance."""
FEW_OBJECTS_GAIN = 0.3
"""A few objects cannot show which gain is best. With this one, labelling needed the fewest pins."""


class Trial(NamedTuple):
    """A fit of an image that its stages had not seen."""

    assessment: Assessment
    errors: np.ndarray
    """(n, 2) in the object's frame. NaN where there is no label, and infinite where there is no object."""
    error: float
    """The mean distance over the object's size."""
    weight: float
    """1 for a fit such as users make, and less for one that was made to fail."""
    fold: int
    moved: int | None
    """The point that was moved on purpose, if any."""


def calibrate(shape_model: ShapeModel, trials: Sequence[Trial], independent: int) -> Calibration:
    """`independent` is the number of different objects behind the trials."""
    diagnostics = np.array([trial.assessment.diagnostics for trial in trials])
    overall, weights = np.array([(trial.error, trial.weight) for trial in trials]).T
    usual = np.median(overall[weights == 1])
    success, target = fit_logistic_scaled(diagnostics, overall < FAILURE, weights), max(FAILURE, ON_TARGET * usual)
    on_target = success if target == FAILURE else fit_logistic_scaled(diagnostics, overall < target, weights)

    near = [trial for trial in trials if trial.weight == 1 or trial.error < NEAR]
    is_typical = np.array([trial.weight == 1 and trial.error <= TYPICAL * usual for trial in near])
    ellipses, (*log_scale, beyond_knee, constant), knees, standardised = _learn_ellipses(near, is_typical, independent)
    typical = np.nan_to_num([trial.errors for trial in itertools.compress(near, is_typical)])
    shared = _learn_loadings(shape_model.mean, ellipses, standardised, independent)
    ceiling = min(1 - 0.5 / (independent + 1), MAX_CONFIDENCE)
    errors = ErrorModel.of_errors(shape_model, typical)
    calibration = Calibration(
        success,
        on_target,
        ellipses.reshape(-1, 4),
        np.append(log_scale, constant),
        errors,
        shared,
        knees,
        beyond_knee,
        FEW_OBJECTS_GAIN,
        ceiling,
    )
    if independent < FEW:
        return calibration
    chosen, versions = [*itertools.compress(near, is_typical)], {}
    for fold in set(folds := [trial.fold for trial in chosen]):
        others = standardised[np.not_equal(folds, fold)] if len(set(folds)) > 1 else standardised
        versions[fold] = replace(calibration, shared=_learn_loadings(shape_model.mean, ellipses, others, independent))
    # Copies are left out, as their bends make errors go together more than real ones do.
    real = chosen[: min(independent, PIN_TRIALS)]
    return replace(calibration, pin_gain=_best_pin_gain([(versions[trial.fold], trial) for trial in real]))


def _learn_ellipses(trials: list[Trial], is_typical: np.ndarray, independent: int) -> tuple[np.ndarray, ...]:
    """Each point's usual covariance, coefficients of its log scale, its knee, and typical fits' whitened errors."""
    errors, weights, folds = map(np.array, zip(*((one.errors, one.weight, one.fold) for one in trials), strict=True))
    is_known, errors = ~np.isnan(errors[..., 0]), np.nan_to_num(errors)
    own = np.array([trial.assessment.point_table.T for trial in trials])
    # A point's diagnostics count by how far they are from those that this point usually has.
    habits = own[is_typical].mean(0)
    overall = np.array([trial.assessment.diagnostics for trial in trials])
    knees = np.quantile(own[is_typical, :, MISFIT] - habits[:, MISFIT], KNEE) + habits[:, MISFIT]
    beyond = np.maximum(own[..., MISFIT] - knees, 0)[..., None]
    design = np.concatenate([np.repeat(overall[:, None], own.shape[1], 1), own - habits, beyond], 2)
    is_moved = np.array([np.arange(own.shape[1]) == trial.moved for trial in trials])
    point_weights = np.where(is_moved, MOVED_WEIGHT * own.shape[1], weights[:, None])
    scales, robust = np.ones(is_known.shape), np.ones(is_known.shape)
    prior = PRIOR_COUNT * max(is_typical.sum() / max(independent, 1), 1)
    for _ in range(2):
        counted = is_typical[:, None] & is_known
        products = errors[..., None] * errors[..., None, :] * (counted * robust / scales)[..., None, None]
        common = np.median(np.trace(products.sum(0), 0, 1, 2) / np.maximum(counted.sum(0), 1)) / 2 + LEAST_NOISE / 10

        def pooled(kept: np.ndarray) -> np.ndarray:
            return (products[kept].sum(0) + prior * common * np.eye(2)) / (counted[kept].sum(0) + prior)[:, None, None]  # noqa: B023

        # Each error is measured by an ellipse that its own fold did not shape.
        precisions = np.linalg.inv([pooled(folds != fold) for fold in range(folds.max() + 1)])
        distances = np.einsum("sia,siab,sib->si", errors, precisions[folds], errors)
        log_scale = _fit_log_scale(design[is_known], distances[is_known], point_weights[is_known])
        fitted = np.exp(np.fmin(design @ log_scale[:-1] + log_scale[-1], MAX_LOG_SCALE))
        scales, robust = fitted / np.median(fitted[is_typical]), (FREEDOM + 2) / (FREEDOM + distances / fitted)
    ellipses = pooled(is_typical)
    whitened = np.linalg.solve(square_roots(ellipses), errors[is_typical, ..., None])[..., 0]
    whitened *= np.sqrt(robust / fitted)[is_typical, :, None]

    # The share is measured on few objects, and half its standard error is added to be safe.
    share = COVERAGE + math.sqrt(COVERAGE * (1 - COVERAGE) / (weights == 1).sum()) / 2
    reached = np.quantile((distances / fitted)[is_known & (weights == 1)[:, None]], share) / ELLIPSE + 1e-9
    log_scale[-1] += math.log(reached * (1 + UNSEEN_VARIETY / independent if independent > 1 else ONE_OBJECT))
    offsets = habits @ log_scale[FIT_DIAGNOSTICS:-2]
    log_scale[-1] -= offsets.mean()
    return ellipses * np.exp(offsets.mean() - offsets)[:, None, None], log_scale, knees, whitened


def _learn_loadings(mean: np.ndarray, ellipses: np.ndarray, whitened: np.ndarray, independent: int) -> np.ndarray:
    """(k, n, 2): a factor analysis of the correlations of (N, n, 2) whitened errors."""
    flat = whitened.reshape(len(whitened), -1)
    flat = flat / (np.sqrt((flat**2).mean(0)) + 1e-12)
    distances = abs(as_complex(mean)[:, None] - as_complex(mean))
    smooth = np.kron(0.1 + 0.85 * np.exp(-(distances**2) / (2 * NEIGHBOURS**2)), np.eye(2))
    trust = independent / (independent + 2 * PRIOR_COUNT)
    correlations = trust * flat.T @ flat / len(flat) + (1 - trust) * smooth
    np.fill_diagonal(correlations, 1)
    values, axes = principal_axes(correlations, min(FACTORS, len(mean)))
    noise = (len(correlations) - values.sum()) / (len(correlations) - len(values))
    loadings = (axes.T * np.sqrt(np.maximum(values - noise, 0))).reshape(len(mean), 2, -1)
    return (square_roots(ellipses) @ loadings).transpose(2, 0, 1).copy()


def _best_pin_gain(trials: list[tuple[Calibration, Trial]]) -> float:
    """The gain at which pinning each fit's worst point, and its worst three, helps the others most.

    Each trial comes with a calibration whose common errors were learned without it.
    """

    def remaining(gain: float) -> float:
        total = 0.0
        for (calibration, trial), count in itertools.product(trials, (1, 3)):
            belief = calibration.posterior(trial.assessment, gain)
            truth = place(-trial.errors, complex(*belief.pose[:2]), as_complex(belief.points))
            worst = np.argsort(-np.nan_to_num(np.linalg.norm(trial.errors, axis=1)))[:count]
            pins = np.full_like(truth, np.nan)
            pins[worst] = truth[worst]
            total += np.nansum(np.linalg.norm(pinned(belief, pins, FREEDOM).points - truth, axis=1)) / scale_of(
                belief.pose
            )
        return total

    totals = np.array([remaining(gain) for gain in PIN_GAINS])
    return PIN_GAINS[int(np.argmax(totals <= totals.min() * (1 + PIN_DOUBT / math.sqrt(len(trials)))))]


def _fit_log_scale(design: np.ndarray, distances: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Coefficients and a constant for the log of the scale of squared distances, by maximum likelihood."""
    centre, units = design.mean(0), np.where(np.ptp(design, axis=0) > 1e-6, design.std(0), np.inf)
    standard = np.hstack([(design - centre) / units, np.ones((len(design), 1))])
    weighted = standard.T * weights
    solver = np.linalg.solve(weighted @ standard + 1e-3 * weights.sum() * np.eye(len(weighted)), weighted)
    coefficients = solver @ np.log(distances + 0.1)
    for _ in range(30):
        ratios = distances / np.exp(standard @ coefficients)
        coefficients += solver @ ((FREEDOM + 2) / 2 * ratios / (FREEDOM + ratios) - 1)
    return np.append(coefficients[:-1] / units, coefficients[-1] - centre @ (coefficients[:-1] / units))
