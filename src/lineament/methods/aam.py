"""Whole-object active appearance models (Alabort-i-Medina and Zafeiriou, 2014): `prob`, `aic`, `sic` and `pic`."""

from dataclasses import dataclass
from statistics import fmean
from typing import Literal

import numpy as np

from lineament.errors import LineamentError
from lineament.imaging.dense import FEATURES, FeatureName
from lineament.imaging.reference import LEAST_ACROSS, MOST_ACROSS, reference_frame
from lineament.imaging.warps import WarpName
from lineament.progress import Progress, silent
from lineament.shapes.ppca import Noise, fit_ppca, fit_ppca_em, principal_axes
from lineament.shapes.shape_model import POSE_PARAMETERS
from lineament.shapes.similarity import as_complex, as_points, fit_poses
from lineament.stages import Learned, learn_with_folds
from lineament.stages.examples import Examples
from lineament.stages.fitters import CompositionName, FitterName
from lineament.stages.texture import Level, TextureModel, TextureReader
from lineament.stages.whole_object import MOST_RESTARTS, WholeObject

MOST_TEXTURES = 3_000
"""A view learns from no more. Its time grows with the cube of their number."""
FEWEST_IN_A_VIEW = 5
LEAST_NOISE = 1e-4
"""Features are of the order of 1, and no model of them is exact to a hundredth."""


@dataclass(frozen=True)
class Settings:
    """A tuple has a value for each level, coarsest first. One of another length is spread evenly over the levels."""

    fitter: FitterName = "prob"
    """Texture marginalised out (prob), alternated with shape (aic), solved with it (sic), or projected out (pic)."""
    composition: CompositionName = "inverse"
    """Whose gradient a step follows: the model's (inverse), the image's (forward), or their mean (symmetric)."""
    features: FeatureName = "orientation"
    """Gradient orientations, edge structure (es) or normalised intensities (ni)."""
    warp: WarpName = "piecewise"
    """Piecewise affine, or a thin-plate spline."""
    sizes: tuple[int, ...] = (24, 44, 80)
    """The levels: the object's size at each, in pixels."""
    margins: tuple[float, ...] = (0.2, 0.1, 0.05)
    """How far the texture reaches beyond the points' convex hull, in object sizes."""
    shape_modes: tuple[int, ...] = (3, 10, 30)
    """The most shape modes that a level moves."""
    texture_modes: tuple[int, ...] = (20, 100, 100)
    """The most texture modes that a view has."""
    views: int = 1
    """The texture models in a mixture. Each learns from one range of the first shape mode."""
    estimator: Literal["closed", "em"] = "closed"
    """Probabilistic PCA by its closed form, or by EM, which leaves out pixels off the image or by unlabelled points."""
    noise: Noise = "likelihood"
    """Spread the discarded variance over all other directions (likelihood), or as eq. 7 does (samples)."""
    noise_scales: tuple[float, ...] = (20.0,)
    """Factors on that noise variance. Neighbouring pixels' errors are not independent, as the model has it."""
    iterations: tuple[int, ...] = (15, 10, 10)
    """The most steps at a level."""
    tolerance: float = 0.1
    """A level ends when a step moves the points less than this many of its pixels."""
    longest_step: float = 2.0
    """No step moves the points further than this many of a level's pixels."""
    backtrack: bool = False
    """Take back half of any step that raises the objective."""
    refresh: int = 10
    """Compute the Hessian, and choose the view, once in this many steps. For sic it is every step."""
    shape_prior: float = 1.0
    """The weight of the prior that holds a shape plausible, beside that which holds it near its start."""
    restarts: int = 4
    """Further starts of the first level, moved as training boxes erred most. The likeliest outcome goes on."""

    def __post_init__(self) -> None:
        least_size = int(np.ceil(LEAST_ACROSS * FEATURES.get(self.features, FEATURES["ni"]).spacing))
        limits = {
            "sizes": (least_size, MOST_ACROSS),
            "margins": (0, 0.5),
            "shape_modes": (0, 1000),
            "texture_modes": (0, 1000),
            "views": (1, 20),
            "noise_scales": (1e-3, 1e6),
            "iterations": (1, 1000),
            "tolerance": (0, 10),
            "longest_step": (1e-3, 1e6),
            "refresh": (1, 1000),
            "shape_prior": (0, 1e6),
            "restarts": (0, MOST_RESTARTS),
        }
        for name, (low, high) in limits.items():
            values = np.atleast_1d(getattr(self, name))
            if not 1 <= len(values) <= 8:
                raise LineamentError(f"{name} has 1 to 8 values, not {len(values)}")
            if not ((low <= values) & (values <= high)).all():
                raise LineamentError(f"{name} must be from {low:g} to {high:g}, not {getattr(self, name)}")

    def at(self, level: int, values: tuple[float, ...]) -> float:
        """A level's own value."""
        position = level / (len(self.sizes) - 1) if len(self.sizes) > 1 else 1
        return float(np.interp(position * (len(values) - 1), np.arange(len(values)), values))


RECIPES = {fitter: Settings(fitter) for fitter in ("prob", "aic", "sic", "pic")}


def learn(examples: Examples, settings: Settings, progress: Progress = silent) -> Learned:
    if len(examples) < 2 * FEWEST_IN_A_VIEW * settings.views and settings.views > 1:
        most = max(len(examples) // (2 * FEWEST_IN_A_VIEW), 1)
        raise LineamentError(f"there are too few objects for {settings.views} views: {most} at most")

    def stages(some: Examples) -> tuple[WholeObject]:
        task, levels = "Learning textures" if some is examples else "Learning textures again, to test them", []
        for number in range(len(settings.sizes)):
            progress(task, number, len(settings.sizes))
            levels.append(learn_level(some, settings, number))
        progress(task, len(levels), len(levels))
        return (assemble(some, settings, tuple(levels)),)

    return learn_with_folds(stages, examples)


def learn_level(examples: Examples, settings: Settings, number: int) -> Level:
    model, across = examples.shape_model, round(settings.sizes[number] / FEATURES[settings.features].spacing)
    frame = reference_frame(model.mean, across, settings.at(number, settings.margins), settings.warp)
    reader, count = TextureReader(settings.features, frame), round(settings.at(number, settings.texture_modes))
    order = np.argsort(model.weights(examples.shapes)[:, :1].sum(1), kind="stable")
    subspaces = []
    for members in np.array_split(order, settings.views):
        members = members[np.linspace(0, len(members) - 1, min(len(members), MOST_TEXTURES)).round().astype(int)]
        textures = _textures(reader, examples.select(members), with_gaps=settings.estimator == "em")
        # Some of the variation must be left to measure the noise by.
        modes = min(count, 3 * (len(members) - 1) // 4, reader.length // 2)
        if settings.estimator == "em":
            subspaces.append(fit_ppca_em(textures, modes, settings.noise, iterations=25, tolerance=0.01))
        else:
            subspaces.append(fit_ppca(textures, modes, settings.noise))
    # Views share one noise, or else the choice between them would hang on its thousands of logarithms.
    noise = max(fmean(part.noise for part in subspaces), LEAST_NOISE) * settings.at(number, settings.noise_scales)
    views = tuple(TextureModel(mean, modes, variances.astype(float), noise) for mean, modes, variances, _ in subspaces)
    basis = model.basis[: POSE_PARAMETERS + round(settings.at(number, settings.shape_modes))]
    return Level(reader, views, basis, round(settings.at(number, settings.iterations)))


def assemble(examples: Examples, settings: Settings, levels: tuple[Level, ...]) -> WholeObject:
    """The stage that fits these levels. They serve any fitter, composition and step control."""
    restarts = _restarts(examples, levels[0].basis, settings.restarts)
    control = settings.shape_prior, settings.tolerance, settings.longest_step, settings.backtrack, settings.refresh
    return WholeObject(levels, settings.fitter, settings.composition, restarts, *control)


def _textures(reader: TextureReader, examples: Examples, *, with_gaps: bool) -> np.ndarray:
    """(N, length). With gaps, a pixel is NaN if it is off its image, or mostly follows points with no label."""
    textures, sources = np.empty((len(examples), reader.length), np.float32), examples.sources

    def read(index: int) -> None:
        textures[index] = reader.read(sources[index], examples.shapes[index])
        if with_gaps:
            places = reader.frame.places(examples.shapes[index]) + 0.5
            is_off = ((places < 0) | (places > examples.images[index].shape[::-1])).any(1)
            is_guessed = reader.frame.weights[~examples.known[index]].sum(0) > 0.5
            textures[index].reshape(-1, reader.frame.size)[:, is_off | is_guessed] = np.nan

    examples.map(read, range(len(examples)))
    return textures


def _restarts(examples: Examples, basis: np.ndarray, count: int) -> np.ndarray:
    """Steps of three standard deviations, each way along the principal axes of the errors of starts."""
    starts = examples.starts(4, np.random.default_rng(examples.seed), spread=0.3)
    factors, _ = fit_poses(examples.shape_model.mean, starts)
    errors = as_points(as_complex(examples.shapes[:, None] - starts) / factors).reshape(-1, basis.shape[1]) @ basis.T
    variances, axes = principal_axes(errors.T @ errors / len(errors), len(basis))
    steps = 3 * np.sqrt(variances.clip(min=0))[:, None] * axes
    return np.stack([steps, -steps], 1).reshape(-1, len(basis))[:count]
