"""Constrained local models: DBASM, and the baselines that are other settings of the same parts."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Annotated, Literal

from annotated_types import Ge, Interval

from lineament.core.progress import Progress, silent
from lineament.errors import LineamentError
from lineament.stages.clm.detectors import Features, LocalDetectors
from lineament.stages.clm.learning import learn_detectors, learn_regressions
from lineament.stages.clm.stage import Dynamics, LocalSearch, ShapePrior, Strategy, Weights
from lineament.stages.examples import Examples
from lineament.stages.stage import HELD_OUT, EachStep, Learned, Stage, learn_with_folds


@dataclass(frozen=True)
class CLMSettings:
    features: Annotated[Features, "Orientation channels, or normalised grey levels as in the poster."] = "orientation"
    sizes: Annotated[
        EachStep[Annotated[int, Interval(ge=8, le=256)]],
        "The object's size in cells at each level, coarse to fine. A level searches 8 cells each way.",
    ] = (24, 38, 58, 88)
    modes: Annotated[
        EachStep[Annotated[int, Ge(0)]], "The shape modes that each level may move, if the shape model has so many."
    ] = (4, 10, 20, 40)
    update: Annotated[
        Literal["bayes", "regression"],
        "How response maps move the shape. Regression learns that, and reads none of the settings below.",
    ] = "bayes"
    strategy: Annotated[Strategy, "How a map is read: kernel density, weighted peak or Gaussian response."] = "kde"
    kernel_variances: Annotated[
        EachStep[Annotated[float, Interval(ge=0.1, le=1000)]],
        "The variance of the mean shift's kernel, in cells squared, for each of a level's updates.",
    ] = (6.0, 3.0, 1.0)
    weights: Annotated[Weights, "What is kept of each landmark's covariance: all, its area, or nothing."] = "full"
    dynamics: Annotated[Dynamics, "The prior about the last estimate: with its covariance, without, or none."] = (
        "second-order"
    )
    dynamic_noise: Annotated[
        float,
        Interval(ge=0, le=1),
        "How far each parameter may move the points in an update, beyond its usual range, in object sizes.",
    ] = 0.0
    shape_prior: Annotated[ShapePrior, "A Gaussian about the mean shape, limits of 3 deviations, or none."] = "anchored"

    def __post_init__(self) -> None:
        if len(self.modes) != len(self.sizes):
            raise LineamentError(f"modes must be a count for each of the {len(self.sizes)} sizes, not {self.modes}")

    def searches(self, detectors: Iterable[LocalDetectors]) -> tuple[LocalSearch, ...]:
        """The levels of a Bayesian fit. Only the detectors are learned, so one set serves any such settings."""
        shared = self.strategy, self.kernel_variances, self.weights, self.dynamics, self.dynamic_noise, self.shape_prior
        return tuple(LocalSearch(level, modes, *shared) for level, modes in zip(detectors, self.modes, strict=True))

    def learn(self, examples: Examples, progress: Progress = silent) -> Learned:
        steps, done = len(self.sizes) * (1 + len(examples.held_folds(HELD_OUT))), itertools.count()

        def levels(some: Examples) -> Iterator[LocalDetectors]:
            for size in self.sizes:
                progress("Learning local detectors", next(done), steps)
                yield learn_detectors(some, self.features, size)

        def stages(some: Examples) -> tuple[Stage, ...]:
            is_bayesian = self.update == "bayes"
            return self.searches(levels(some)) if is_bayesian else learn_regressions(some, levels(some), self.modes)

        learned = learn_with_folds(stages, examples)
        progress("Learning local detectors", steps, steps)
        return learned


FEW_MODES = 3, 6, 12, 20
"""Without an anchored prior, only the number of modes keeps a shape from following noise."""
