"""Constrained local models: DBASM, and the baselines that are other settings of the same parts."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from lineament.errors import LineamentError
from lineament.progress import Progress
from lineament.stages import Learned, Stage, learn_with_folds
from lineament.stages.examples import Examples
from lineament.stages.local import Dynamics, Search, ShapePrior, Strategy, Weights
from lineament.stages.local_detectors import Features, LocalDetectors, learn_detectors
from lineament.stages.response_regression import learn_regressions


@dataclass(frozen=True)
class Settings:
    features: Features = "orientation"
    """What the filters see: 8 orientation channels, or normalised grey levels as in the poster."""
    sizes: tuple[int, ...] = (24, 38, 58, 88)
    """The object's size in cells at each level, coarse to fine. A level searches 8 cells each way."""
    modes: tuple[int, ...] = (4, 10, 20, 40)
    """The shape modes that each level may move, if the shape model has so many."""
    update: Literal["bayes", "regression"] = "bayes"
    """How response maps move the shape. Regression learns that, and reads none of the settings below."""
    strategy: Strategy = "kde"
    """How a map becomes a position and a covariance: kernel density, weighted peak or Gaussian response."""
    kernel_variances: tuple[float, ...] = (6.0, 3.0, 1.0)
    """The variance of the mean shift's kernel, in cells squared, for each of a level's updates."""
    weights: Weights = "full"
    """What is kept of each landmark's covariance: all of it, its area, or nothing."""
    dynamics: Dynamics = "second-order"
    """The prior about the last estimate: with that estimate's covariance, without it, or none."""
    dynamic_noise: float = 0.0
    """How far each parameter may move the points in an update, beyond its usual range, in object sizes."""
    shape_prior: ShapePrior = "anchored"
    """What holds the shape plausible: a Gaussian about the mean shape, limits of 3 standard deviations, or nothing."""

    def __post_init__(self) -> None:
        def require(name: str, holds: bool, wanted: str) -> None:
            if not holds:
                raise LineamentError(f"{name} must be {wanted}, not {getattr(self, name)}")

        def within(values: tuple[float, ...], low: float, high: float) -> bool:
            return 1 <= len(values) <= 16 and all(low <= value <= high for value in values)

        levels = len(self.sizes)
        require("sizes", within(self.sizes, 8, 256), "1 to 16 numbers from 8 to 256")
        require("modes", len(self.modes) == levels and min(self.modes) >= 0, f"a count for each of the {levels} sizes")
        require("kernel_variances", within(self.kernel_variances, 0.1, 1000), "1 to 16 numbers from 0.1 to 1000")
        require("dynamic_noise", 0 <= self.dynamic_noise <= 1, "from 0 to 1")


FEW_MODES = 3, 6, 12, 20
"""Without an anchored prior, only the number of modes keeps a shape from following noise."""

RECIPES = {
    "dbasm": Settings(),
    "asm": Settings(modes=FEW_MODES, strategy="wpr", weights="isotropic", dynamics="none", shape_prior="clamped"),
    "cqf": Settings(modes=FEW_MODES, strategy="gr", dynamics="none", shape_prior="none"),
    "bclm": Settings(strategy="gr", dynamics="none"),
    "scms": Settings(modes=FEW_MODES, weights="equal", dynamics="none", shape_prior="none"),
    "drmf": Settings(update="regression"),
}


def searches(detectors: Iterable[LocalDetectors], settings: Settings) -> tuple[Search, ...]:
    """The levels of a Bayesian fit. Only the detectors are learned, so one set serves any such settings."""
    names = "strategy", "kernel_variances", "weights", "dynamics", "dynamic_noise", "shape_prior"
    shared = {name: getattr(settings, name) for name in names}
    return tuple(Search(level, modes, **shared) for level, modes in zip(detectors, settings.modes, strict=True))


def learn(examples: Examples, settings: Settings, progress: Progress) -> Learned:
    steps, done = len(settings.sizes) * (1 + len(examples.held_folds(100))), itertools.count()

    def stages(some: Examples) -> tuple[Stage, ...]:
        def levels() -> Iterator[LocalDetectors]:
            for size in settings.sizes:
                progress("Learning local detectors", next(done), steps)
                yield learn_detectors(some, settings.features, size)

        if settings.update == "regression":
            return learn_regressions(some, levels(), settings.modes)
        return searches(levels(), settings)

    learned = learn_with_folds(stages, examples)
    progress("Learning local detectors", steps, steps)
    return learned
