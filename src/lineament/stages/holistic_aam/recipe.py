"""Whole-object active appearance models (Alabort-i-Medina and Zafeiriou, 2014): `prob`, `aic`, `sic` and `pic`."""

import functools
import math
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from annotated_types import Interval

from lineament.core.progress import Progress, silent
from lineament.errors import LineamentError
from lineament.imaging.dense import FEATURES, FeatureName
from lineament.imaging.reference import LEAST_ACROSS, MOST_ACROSS, reference_frame
from lineament.imaging.warps import WarpName
from lineament.shapes.ppca import Noise
from lineament.shapes.shape_model import POSE_PARAMETERS
from lineament.stages.examples import Examples
from lineament.stages.holistic_aam.fitters import CompositionName, FitterName
from lineament.stages.holistic_aam.learning import learn_restarts, learn_views
from lineament.stages.holistic_aam.stage import MOST_RESTARTS, HolisticAAM
from lineament.stages.holistic_aam.texture import PyramidLevel, TextureReader
from lineament.stages.stage import EachLevel, Learned, learn_with_folds

FEWEST_IN_A_VIEW = 5


Size = Annotated[int, Interval(ge=LEAST_ACROSS, le=MOST_ACROSS)]
Modes = Annotated[int, Interval(ge=0, le=1000)]
Steps = Annotated[int, Interval(ge=1, le=1000)]
Factor = Annotated[float, Interval(ge=1e-3, le=1e6)]


@dataclass(frozen=True)
class AAMSettings:
    """A tuple has a value for each level, coarsest first. One of another length is spread evenly over the levels."""

    fitter: Annotated[FitterName, "The algorithm, which the method's name sets: prob, aic, sic or pic."] = "prob"
    composition: Annotated[
        CompositionName,
        "Whose gradient a step follows: the model's (inverse), the image's (forward), or their mean (symmetric).",
    ] = "inverse"
    features: Annotated[FeatureName, "Orientations, edge structure (es) or normalised grey levels (ni)."] = (
        "orientation"
    )
    warp: Annotated[WarpName, "Piecewise affine, or a thin-plate spline."] = "piecewise"
    sizes: Annotated[EachLevel[Size], "The levels: the object's size at each, in pixels."] = (24, 44, 80)
    margins: Annotated[
        EachLevel[Annotated[float, Interval(ge=0, le=0.5)]],
        "How far the texture reaches beyond the points' convex hull, in object sizes.",
    ] = (0.2, 0.1, 0.05)
    shape_modes: Annotated[EachLevel[Modes], "The most shape modes that a level moves."] = (3, 10, 30)
    texture_modes: Annotated[EachLevel[Modes], "The most texture modes that a view has."] = (20, 100, 100)
    views: Annotated[int, Interval(ge=1, le=20), "Mixed texture models, each of a range of the first shape mode."] = 1
    estimator: Annotated[
        Literal["closed", "em"],
        "Probabilistic PCA in closed form, or by EM, which skips pixels off the image or by unlabelled points.",
    ] = "closed"
    noise: Annotated[Noise, "The estimate of the noise: by maximum likelihood, or by eq. 7 (samples)."] = "likelihood"
    noise_scales: Annotated[EachLevel[Factor], "Factors on that noise, as neighbouring pixels' errors go together."] = (
        20.0,
    )
    iterations: Annotated[EachLevel[Steps], "The most steps at a level."] = (15, 10, 10)
    tolerance: Annotated[
        float, Interval(ge=0, le=10), "A level ends when a step moves the points less than this many of its pixels."
    ] = 0.1
    longest_step: Annotated[Factor, "No step moves the points further than this many of a level's pixels."] = 2.0
    backtrack: Annotated[bool, "Take back half of any step that raises the objective."] = False
    refresh: Annotated[Steps, "Renew the Hessian and the view once in this many steps; for sic, every step."] = 10
    shape_prior: Annotated[
        float,
        Interval(ge=0, le=1e6),
        "The weight of the prior that holds a shape plausible, beside that which holds it near its start.",
    ] = 1.0
    restarts: Annotated[
        int,
        Interval(ge=0, le=MOST_RESTARTS),
        "Further starts of the first level, moved as training boxes erred most. The likeliest outcome goes on.",
    ] = 4

    def __post_init__(self) -> None:
        if min(self.sizes) < (least := math.ceil(LEAST_ACROSS * FEATURES[self.features].spacing)):
            raise LineamentError(f"sizes of {self.features} features must be at least {least}, not {self.sizes}")

    def at(self, level: int, values: tuple[float, ...]) -> float:
        """A level's own value."""
        position = level / (len(self.sizes) - 1) if len(self.sizes) > 1 else 1
        return float(np.interp(position * (len(values) - 1), np.arange(len(values)), values))

    def learn(self, examples: Examples, progress: Progress = silent) -> Learned:
        if self.views > (most := max(len(examples.originals) // (2 * FEWEST_IN_A_VIEW), 1)):
            raise LineamentError(f"there are too few objects for {self.views} views: {most} at most")

        def stages(some: Examples) -> tuple[HolisticAAM]:
            task, levels = "Learning textures" if some is examples else "Learning textures again, to test them", []
            for number in range(len(self.sizes)):
                progress(task, number, len(self.sizes))
                levels.append(self.learn_level(some, number))
            progress(task, len(levels), len(levels))
            return (self.assemble(some, tuple(levels)),)

        return learn_with_folds(stages, examples)

    def learn_level(self, examples: Examples, number: int) -> PyramidLevel:
        model, at = examples.shape_model, functools.partial(self.at, number)
        across = round(self.sizes[number] / FEATURES[self.features].spacing)
        reader = TextureReader(self.features, reference_frame(model.mean, across, at(self.margins), self.warp))
        estimation = self.estimator == "em", self.noise, at(self.noise_scales)
        views = learn_views(examples, reader, self.views, round(at(self.texture_modes)), *estimation)
        basis = model.basis[: POSE_PARAMETERS + round(at(self.shape_modes))]
        return PyramidLevel(reader, views, basis, round(at(self.iterations)))

    def assemble(self, examples: Examples, levels: tuple[PyramidLevel, ...]) -> HolisticAAM:
        """The stage that fits these levels. They serve any fitter, composition and step control."""
        restarts = learn_restarts(examples, levels[0].basis, self.restarts)
        control = self.shape_prior, self.tolerance, self.longest_step, self.backtrack, self.refresh
        return HolisticAAM(levels, self.fitter, self.composition, restarts, *control)
