"""The detector: templates propose places, and each is aligned by the cascade and verified on the aligned features."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lineament.core.records import Record
from lineament.detection.templates import UNUSED, Templates
from lineament.imaging.workspace import Workspace
from lineament.shapes.belief import Belief
from lineament.stages.cascade.sites import Sites
from lineament.stages.cascade.stage import Regression
from lineament.stages.logistic import log_odds
from lineament.stages.parts_aam.stage import FIT_DIAGNOSTICS, FitDiagnostics

ALL_TURNS = tuple(np.arange(6) * np.pi / 3)
"""Scans at these angles cover the circle, as the templates of one reach over 30 degrees either way."""


def turns_of(angles: Sequence[float] | np.ndarray) -> tuple[float, ...]:
    """The scans for objects that start at these angles."""
    return tuple(angles) if len(angles) < len(ALL_TURNS) else ALL_TURNS


@dataclass(frozen=True, eq=False)
class Verifier(Record):
    """A linear classifier of the features at aligned points."""

    sites: Sites
    coefficients: np.ndarray

    def check(self) -> None:
        self.require_array("coefficients", np.float32, None)

    def check_points(self, count: int, modes: int) -> None:
        self.require_array("coefficients", np.float32, self.sites.width(count) + 1)

    def log_odds(self, workspace: Workspace, belief: Belief) -> float:
        points = belief.points
        return log_odds(
            self.coefficients, self.sites.features(workspace.source, belief.shape_model.mean, points, points)
        )


@dataclass(frozen=True, eq=False)
class Verification(Record):
    """A stage that aligns a candidate, and the verifier's log odds that it must then reach."""

    stage: Regression
    verifier: Verifier
    threshold: float


@dataclass(frozen=True, eq=False)
class Detector(Record):
    templates: Templates
    verifications: tuple[Verification, ...]
    presence: np.ndarray
    """Logistic coefficients of a finished fit's `presence_features`, for whether the object is there."""
    smallest: float
    """The least size, in pixels, of the objects that are looked for."""
    turns: tuple[float, ...] = (0.0,)
    """Of the scans that cover the angles which training showed."""
    floor: float = 0.0
    """The log odds from which the best thing in an image is taken for the object, since users' images mostly have one.
    They are under 0 where objects are few, or hard to tell from other things."""
    least_score: float = 0.0
    """Of a candidate. Templates that were learned from few objects give new ones less than they expect."""
    knows_turns: bool = True
    """Whether the objects were enough to show that they come at no other angles."""
    convincing: float = 0.0
    """The log odds that nearly all held-out objects reached. Short of them, a search goes on."""

    def check(self) -> None:
        self.require(self.verifications, "a verification")
        self.require(1 <= len(self.turns) <= len(ALL_TURNS) * 2, "a few turns")
        self.require_array("presence", np.float64, FIT_DIAGNOSTICS + 2)
        self.require(self.smallest >= 8, "objects of at least 8 pixels")

    @property
    def summary(self) -> str:
        count = int((self.templates.biases > UNUSED / 2).sum())
        return f"{count} templates and {len(self.verifications)} verifiers, for objects from {self.smallest:.0f} px"

    def screen(self, workspace: Workspace, belief: Belief) -> Belief | None:
        """A candidate after the verifying stages, or None if a verifier turns it away."""
        for verification in self.verifications:
            belief = verification.stage.apply(workspace, belief)
            if not verification.verifier.log_odds(workspace, belief) > verification.threshold:
                return None
        return belief

    def log_odds(self, workspace: Workspace, belief: Belief, diagnostics: FitDiagnostics) -> float:
        """The log odds that a finished fit is on an object."""
        return log_odds(
            self.presence, presence_features(self.verifications[-1].verifier, workspace, belief, diagnostics)
        )


def presence_features(
    verifier: Verifier, workspace: Workspace, belief: Belief, diagnostics: FitDiagnostics
) -> np.ndarray:
    """The verifier's log odds of a finished fit, and its own diagnostics."""
    return np.append(verifier.log_odds(workspace, belief), diagnostics)
