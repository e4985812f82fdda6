"""From a fit's evidence to the probability that it is right and the size of its errors, as held-out fits showed."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from lineament.core.kernels import kernel
from lineament.core.records import Record
from lineament.shapes.belief import Belief
from lineament.shapes.ellipses import ELLIPSE, principal_variances, square_roots
from lineament.shapes.error_model import ErrorModel
from lineament.stages.logistic import log_odds, probability
from lineament.stages.parts_aam.stage import FIT_DIAGNOSTICS, POINT_DIAGNOSTICS, Assessment, FitDiagnostics
from lineament.stages.parts_aam.step import MISFIT, VISIBILITY

MAX_CONFIDENCE = 0.99
"""A few hundred held-out fits cannot vouch for more confidence than this."""
HIDDEN_BELOW, DIMMED_BELOW, FAR_BEYOND_KNEE = 0.5, 0.9, 2.0
"""A point is hidden under the first visibility, or under the second if its log misfit is so far beyond its knee."""
WIDEST_RADIUS = 0.15
"""In object sizes. While a fit is on target, the other points hold even a covered one within this."""
MOST_SHARED = 0.97
"""Of a point's error variance. The rest is its own, or a pin could not move it alone."""
MAX_LOG_SCALE = 8.0
"""No ellipse's area is more than e to this power times that of a usual fit's."""


@dataclass(frozen=True, eq=False)
class Calibration(Record):
    success: np.ndarray
    """Logistic coefficients of a fit's diagnostics, for whether it is right."""
    on_target: np.ndarray
    """The same for whether it is as good as this model's fits get. It differs where those are often not right."""
    ellipses: np.ndarray
    """(n, 4): each point's usual covariance in the object's frame."""
    log_scale: np.ndarray
    """Coefficients of a fit's diagnostics, then of a point's, then a constant, for the scale of its covariance."""
    errors: ErrorModel
    """Of usual fits, along the shape modes, by which the tracker smooths."""
    shared: np.ndarray
    """(k, n, 2): the part of those errors that points have in common, as loadings on independent unit factors."""
    knees: np.ndarray
    """(n,): the log misfit beyond which the image clearly contradicts a point's place."""
    beyond_knee: float = 0.0
    """How much faster the log of its scale grows there."""
    pin_gain: float = 1.0
    """The share of the common variance that a pin reveals. It is less than all, as people pin the outliers."""
    ceiling: float = MAX_CONFIDENCE
    """The most confidence that so many held-out objects can vouch for."""

    def check(self) -> None:
        self.require_array("success", np.float64, FIT_DIAGNOSTICS + 1)
        self.require_array("on_target", np.float64, FIT_DIAGNOSTICS + 1)
        self.require_array("ellipses", np.float64, len(self.errors.residual), 4)
        self.require_array("shared", np.float64, None, len(self.ellipses), 2)
        self.require_array("knees", np.float64, len(self.ellipses))
        self.require(0 <= self.pin_gain <= 1, "a gain from 0 to 1")
        self.require_array("log_scale", np.float64, FIT_DIAGNOSTICS + POINT_DIAGNOSTICS + 1)

    # A slice makes a named tuple plain, and NumPy reads those several times faster.
    def log_odds(self, diagnostics: FitDiagnostics) -> float:
        """That a fit is on target, by which searches choose."""
        logit = log_odds(self.on_target, np.array(diagnostics[:]))
        return -math.inf if math.isnan(logit) else logit

    def confidence(self, diagnostics: FitDiagnostics) -> float:
        return min(probability(log_odds(self.success, np.array(diagnostics[:]))), self.ceiling)

    def hidden(self, assessment: Assessment) -> np.ndarray:
        return _hidden(assessment.point_table, self.knees)

    @cached_property
    def _widest(self) -> np.ndarray:
        return np.log(WIDEST_RADIUS**2 / (ELLIPSE * principal_variances(self.ellipses.reshape(-1, 2, 2))[0])).clip(
            min=1
        )

    def scales(self, assessment: Assessment) -> np.ndarray:
        """(n,): each point's covariance over its usual one."""
        diagnostics, doubt = np.array(assessment.diagnostics[:]), max(-self.log_odds(assessment.diagnostics), 0.0)
        limits = self.knees, float(self.beyond_knee), self._widest
        return _scales(self.log_scale, diagnostics, assessment.point_table, limits, doubt)

    def covariance(self, assessment: Assessment) -> np.ndarray:
        """(n, 2, 2), in pixels."""
        a, b, _, _ = assessment.belief.pose
        return _turned(self.ellipses, self.scales(assessment), a, b)

    @cached_property
    def whitened(self) -> np.ndarray:
        """(n, 2, k): those loadings, for errors whose ellipses are unit circles."""
        loadings = np.linalg.solve(square_roots(self.ellipses.reshape(-1, 2, 2)), self.shared.transpose(1, 2, 0))
        shares = principal_variances(loadings @ loadings.swapaxes(1, 2))[0]
        return loadings * np.sqrt(MOST_SHARED / np.maximum(shares, MOST_SHARED))[:, None, None]

    def posterior(self, assessment: Assessment, gain: float = 1.0) -> Belief:
        """The fit as a belief whose spread can be trusted, with this share of its common variance."""
        covariances = self.ellipses.reshape(-1, 2, 2) * self.scales(assessment)[:, None, None]
        shared = square_roots(covariances) @ self.whitened * math.sqrt(gain)
        factors, own = shared.reshape(-1, shared.shape[2]).T.copy(), covariances - shared @ shared.swapaxes(1, 2)
        return assessment.belief._replace(precision=np.eye(len(factors)), residual=own, factors=factors)


# These run once a fit on a few dozen numbers, where NumPy's own overhead would be a tenth of the fit's time.
@kernel
def _hidden(table: np.ndarray, knees: np.ndarray) -> np.ndarray:
    hidden = np.empty(len(knees), np.bool_)
    for i in range(len(knees)):
        is_contradicted = table[MISFIT, i] > knees[i] + FAR_BEYOND_KNEE
        hidden[i] = table[VISIBILITY, i] < (DIMMED_BELOW if is_contradicted else HIDDEN_BELOW)
    return hidden


@kernel
def _scales(
    coefficients: np.ndarray, diagnostics: np.ndarray, table: np.ndarray, limits: tuple[Any, ...], doubt: float
) -> np.ndarray:
    """`doubt` is the log odds against the fit, by which its points may be wider than the widest of a sure one."""
    knees, beyond_knee, widest = limits
    scales, shared = np.empty(len(knees)), coefficients[-1]
    for k in range(FIT_DIAGNOSTICS):
        shared += coefficients[k] * diagnostics[k]
    for i in range(len(knees)):
        value = shared + beyond_knee * max(table[MISFIT, i] - knees[i], 0.0)
        for k in range(POINT_DIAGNOSTICS):
            value += coefficients[FIT_DIAGNOSTICS + k] * table[k, i]
        most = min(widest[i] + doubt, MAX_LOG_SCALE)
        scales[i] = math.exp(value if value < most else most)
    return scales


@kernel
def _turned(ellipses: np.ndarray, scales: np.ndarray, a: float, b: float) -> np.ndarray:
    """(n, 2, 2): scaled covariances, taken from the object's frame by the pose's linear part."""
    turned = np.empty((len(scales), 2, 2))
    for i in range(len(scales)):
        xx, xy, yy = scales[i] * ellipses[i, 0], scales[i] * ellipses[i, 1], scales[i] * ellipses[i, 3]
        turned[i, 0, 0] = a * a * xx - 2 * a * b * xy + b * b * yy
        turned[i, 0, 1] = turned[i, 1, 0] = a * b * (xx - yy) + (a * a - b * b) * xy
        turned[i, 1, 1] = b * b * xx + 2 * a * b * xy + a * a * yy
    return turned
