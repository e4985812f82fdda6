"""From a fit's evidence to the probability that it is right and the size of its errors, as held-out fits showed."""

import math
from dataclasses import dataclass

import numpy as np

from lineament.core.records import Record
from lineament.shapes.belief import Belief
from lineament.shapes.error_model import ErrorModel
from lineament.stages.logistic import log_odds, probability
from lineament.stages.parts_aam.stage import FIT_DIAGNOSTICS, POINT_DIAGNOSTICS, Assessment, FitDiagnostics

MAX_CONFIDENCE = 0.99
"""A few hundred held-out fits cannot vouch for more confidence than this."""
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
    """How the errors of usual fits go together."""
    ceiling: float = MAX_CONFIDENCE
    """The most confidence that so many held-out objects can vouch for."""

    def check(self) -> None:
        self.require_array("success", np.float64, FIT_DIAGNOSTICS + 1)
        self.require_array("on_target", np.float64, FIT_DIAGNOSTICS + 1)
        self.require_array("ellipses", np.float64, len(self.errors.residual), 4)
        self.require_array("log_scale", np.float64, FIT_DIAGNOSTICS + POINT_DIAGNOSTICS + 1)

    # A slice makes a named tuple plain, and NumPy reads those several times faster.
    def log_odds(self, diagnostics: FitDiagnostics) -> float:
        """That a fit is on target, by which searches choose."""
        logit = log_odds(self.on_target, np.array(diagnostics[:]))
        return -math.inf if math.isnan(logit) else logit

    def confidence(self, diagnostics: FitDiagnostics) -> float:
        return min(probability(log_odds(self.success, np.array(diagnostics[:]))), self.ceiling)

    def scales(self, assessment: Assessment) -> np.ndarray:
        """(n,): each point's covariance over its usual one."""
        shared = np.array(assessment.diagnostics[:]) @ self.log_scale[:FIT_DIAGNOSTICS] + self.log_scale[-1]
        own = self.log_scale[FIT_DIAGNOSTICS:-1] @ np.array(assessment.point_diagnostics[:])
        return np.exp(np.fmin(own + shared, MAX_LOG_SCALE))

    def covariance(self, assessment: Assessment) -> np.ndarray:
        """(n, 2, 2), in pixels."""
        a, b, _, _ = assessment.belief.pose
        aa, ab, bb = a * a, a * b, b * b
        turn = np.array([[aa, ab, ab, bb], [-ab, aa, -bb, ab], [-ab, -bb, aa, ab], [bb, -ab, -ab, aa]])
        return (self.ellipses @ turn * self.scales(assessment)[:, None]).reshape(-1, 2, 2)

    def belief(self, assessment: Assessment) -> Belief:
        """The fit as a belief whose spread can be trusted."""
        scale, errors = self.scales(assessment).mean(), self.errors
        return assessment.belief._replace(precision=errors.precision / scale, residual=errors.residual * scale)
