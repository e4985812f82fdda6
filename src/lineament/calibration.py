"""From a fit's evidence to the probability that it is right and the size of its errors, as held-out fits showed."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lineament.records import Record
from lineament.shapes.belief import Belief
from lineament.shapes.shape_model import LEAST_NOISE, ShapeModel
from lineament.shapes.spread import Spread
from lineament.stages.appearance import CLUES, POINT_CLUES, Assessment
from lineament.stages.logistic import fit_logistic_scaled, log_odds

RIGHT = 0.05
"""A fit is right if its points are, on average, within this many object sizes of the truth."""
COVERAGE = 0.9
WIDEST = 8.0
"""No ellipse's area is more than e to this power times that of a usual fit's."""


@dataclass(frozen=True, eq=False)
class Calibration(Record):
    right: np.ndarray
    """Logistic coefficients of the clues."""
    ellipses: np.ndarray
    """(n, 4): each point's usual covariance in the object's frame."""
    widening: np.ndarray
    """Coefficients of the clues, then of a point's own clues, then a constant, for the log of a covariance's scale."""
    spread: Spread
    """How the errors of usual fits go together."""

    def check(self) -> None:
        self.require_array("right", np.float64, CLUES + 1)
        self.require_array("ellipses", np.float64, len(self.spread.residual), 4)
        self.require_array("widening", np.float64, CLUES + 1 + POINT_CLUES)

    def odds(self, clues: np.ndarray) -> float:
        """The log odds that a fit is right."""
        odds = log_odds(self.right, clues)
        return -math.inf if math.isnan(odds) else odds

    def scales(self, assessment: Assessment) -> np.ndarray:
        """(n,): each point's covariance over its usual one."""
        shared = assessment.clues @ self.widening[:CLUES] + self.widening[-1]
        return np.exp(np.fmin(self.widening[CLUES:-1] @ assessment.matches + shared, WIDEST))

    def covariance(self, assessment: Assessment) -> np.ndarray:
        """(n, 2, 2), in pixels."""
        a, b, _, _ = assessment.belief.pose
        aa, ab, bb = a * a, a * b, b * b
        turn = np.array([[aa, ab, ab, bb], [-ab, aa, -bb, ab], [-ab, -bb, aa, ab], [bb, -ab, -ab, aa]])
        return (self.ellipses @ turn * self.scales(assessment)[:, None]).reshape(-1, 2, 2)

    def belief(self, assessment: Assessment) -> Belief:
        """The fit as a belief whose spread can be trusted."""
        scale = self.scales(assessment).mean()
        return assessment.belief._replace(
            precision=self.spread.precision / scale, residual=self.spread.residual * scale
        )


class Trial(NamedTuple):
    """A fit of an image that its stages had not seen."""

    assessment: Assessment
    errors: np.ndarray
    """(n, 2) in the object's frame. NaN where there is no label, and infinite where there is no object."""
    error: float
    """The mean distance over the object's size."""
    weight: float
    """1 for a fit such as users make, and less for one that was made to fail."""


def calibrate(shape_model: ShapeModel, trials: Sequence[Trial]) -> Calibration:
    clues = np.array([trial.assessment.clues for trial in trials])
    errors, overall, weights = (np.array([trial[field] for trial in trials]) for field in (1, 2, 3))
    right = fit_logistic_scaled(clues, overall < RIGHT, weights)

    is_usual = weights == 1
    is_typical = is_usual & (overall <= 3 * np.median(overall[is_usual]))
    is_counted = is_typical[:, None] & ~np.isnan(errors[..., 0])
    counted = np.where(is_counted[..., None], errors, 0)
    products, labels = counted[..., None] * counted[..., None, :], is_counted.sum(0)
    # A few errors leave an ellipse too narrow one way, so each also gets five of the commonest size.
    common = np.median(np.trace(products.sum(0), 0, 1, 2) / np.maximum(labels, 1)) / 2 + LEAST_NOISE / 10
    scatter = products.sum(0) + 5 * common * np.eye(2)
    ellipses = scatter / (labels + 5)[:, None, None]

    # Each error is measured by an ellipse that it did not shape.
    is_near = is_usual | (overall < 0.5)
    others = (scatter - products[is_near]) / (labels + 5 - is_counted[is_near])[..., None, None]
    distances = np.einsum("sia,siab,sib->si", errors[is_near], np.linalg.inv(others), errors[is_near])
    own = np.array([trial.assessment.matches.T for trial in trials])[is_near]
    shared = np.broadcast_to(clues[is_near, None], (*own.shape[:2], clues.shape[1]))
    is_known = ~np.isnan(distances)
    design, distances = np.concatenate([shared, own], 2)[is_known], distances[is_known]
    point_weights = np.broadcast_to(weights[is_near, None], is_known.shape)[is_known]
    widening = _fit_log_scale(design, distances, point_weights)
    ratios = distances / np.exp(np.fmin(design @ widening[:-1] + widening[-1], WIDEST))
    # The share is measured on few objects, and half its standard error is added to be safe.
    share = COVERAGE + math.sqrt(COVERAGE * (1 - COVERAGE) / is_usual.sum()) / 2
    widening[-1] += math.log(np.quantile(ratios[point_weights == 1], share) / (-2 * math.log(1 - COVERAGE)) + 1e-9)
    return Calibration(right, ellipses.reshape(-1, 4), widening, Spread.of_errors(shape_model, counted[is_typical]))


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
