"""A look inside a model: its shape and texture modes, and what its texture model makes of a fitted object."""

from dataclasses import dataclass, field

import numpy as np
from matplotlib.figure import Figure
from PIL import Image
from scipy.interpolate import griddata

from lineament.errors import LineamentError
from lineament.fit import Fit
from lineament.imaging.dense import FEATURES
from lineament.imaging.sampling import as_source
from lineament.model import Model
from lineament.stages.holistic_aam.stage import HolisticAAM
from lineament.stages.holistic_aam.texture import PyramidLevel, TextureReader
from lineament.storage.images import ImageSource, Picture

DEVIATIONS = (-3, 0, 3)


@dataclass(frozen=True, eq=False)
class TexturePosterior:
    """A fitted object's texture under the model, by eq. 5 of Alabort-i-Medina and Zafeiriou (2014)."""

    view: int
    """The likeliest of the mixture's texture models. The rest is under that one."""
    log_likelihood: float
    """Of the texture, with the weights marginalised out."""
    weights: np.ndarray = field(repr=False)
    """(modes,): the posterior mean of each orthonormal mode's weight."""
    variances: np.ndarray = field(repr=False)
    """(modes,): their posterior variances. The weights are independent."""
    observed: np.ndarray = field(repr=False)
    """(channels, rows, columns): the object's features, warped to the mean shape. NaN lies around them."""
    reconstructed: np.ndarray = field(repr=False)
    """The same, as the model makes them from the weights."""


def texture_posterior(model: Model, image: ImageSource | Picture, fit: Fit, *, level: int = -1) -> TexturePosterior:
    """What a whole-object model makes of the texture under a fit, at its finest level or another."""
    chosen = _level(model, level)
    if fit.points.shape != model.shape_model.mean.shape or not fit.found:
        raise LineamentError(f"a texture needs a fit that found this model's {model.point_count} points")
    texture = chosen.reader.read(as_source(Picture.of(image).pixels()[0]), fit.points)
    index, picture = chosen.likeliest_view(texture), chosen.reader.frame.picture
    view = chosen.views[index]
    weights, variances = view.posterior(texture)
    reconstructed = picture(view.mean + weights @ view.modes)
    return TexturePosterior(index, -view.cost(texture), weights, variances, picture(texture), reconstructed)


def reconstruct(model: Model, image: ImageSource | Picture, fit: Fit, *, level: int = -1) -> Image.Image:
    """A copy of `image` in which the object is as the model makes it, in the fitted shape and in grey."""
    picture, reader = Picture.of(image), _level(model, level).reader
    grey = _grey(reader, texture_posterior(model, picture, fit, level=level).reconstructed)
    canvas, places = np.array(picture.rgb()), reader.frame.places(fit.points)
    (left, top), (right, bottom) = np.array([places.min(0), places.max(0) + 1]).clip(0, picture.size).astype(int)
    rows, columns = np.mgrid[top:bottom, left:right]
    values = griddata(places, grey[*reader.frame.cells], (columns, rows))
    if (inside := ~np.isnan(values)).any():
        # Features forget brightness and contrast, so those are the object's own.
        patch, values = canvas[top:bottom, left:right], values[inside]
        own = patch[inside].mean(1)
        patch[inside] = ((values - values.mean()) * own.std() / (values.std() or 1) + own.mean()).clip(0, 255)[:, None]
    return Image.fromarray(canvas)


def draw_shape_modes(model: Model, count: int = 4) -> Figure:
    """The strongest shape modes of any model, each at -3, 0 and +3 standard deviations, tied to the mean."""
    shapes = model.shape_model
    figure, axes = _grid(shapes.variances, count, "shape")
    for mode, variance, column in zip(shapes.modes, shapes.variances, axes.T, strict=False):
        for deviation, panel in zip(DEVIATIONS, column, strict=True):
            points = shapes.mean + deviation * np.sqrt(variance) * mode
            panel.plot(*np.stack([shapes.mean, points]).transpose(2, 0, 1), color="#c3c9d1", linewidth=0.8)
            for outline in model.outlines:
                panel.plot(*points[list(outline)].T, color="#0072b2", linewidth=1)
            panel.plot(*points.T, ".", color="#0072b2", markersize=4)
    axes[0, 0].invert_yaxis()
    return figure


def draw_texture_modes(model: Model, count: int = 4, *, level: int = -1, view: int = 0) -> Figure:
    """The strongest texture modes of a whole-object model, each at -3, 0 and +3 standard deviations.

    Gradient features are shown as the grey picture that would have them.
    """
    chosen = _level(model, level)
    if not 0 <= view < len(chosen.views):
        raise LineamentError(f"there is no view {view}: the views are 0 to {len(chosen.views) - 1}")
    texture, reader = chosen.views[view], chosen.reader
    figure, axes = _grid(texture.variances, count, "texture")
    for mode, variance, column in zip(texture.modes, texture.variances, axes.T, strict=False):
        for deviation, panel in zip(DEVIATIONS, column, strict=True):
            maps = reader.frame.picture(texture.mean + deviation * np.sqrt(variance) * mode)
            panel.imshow(_grey(reader, maps), cmap="gray")
    return figure


def _level(model: Model, level: int) -> PyramidLevel:
    stage = next((stage for stage in model.stages if isinstance(stage, HolisticAAM)), None)
    if stage is None:
        raise LineamentError(f"a {model.method} model has no whole-object texture: train with prob, aic, sic or pic")
    if not -len(stage.levels) <= level < len(stage.levels):
        raise LineamentError(f"there is no level {level}: the levels are 0 to {len(stage.levels) - 1}")
    return stage.levels[level]


def _grey(reader: TextureReader, maps: np.ndarray) -> np.ndarray:
    return np.where(reader.frame.mask, FEATURES[reader.features].as_grey(np.nan_to_num(maps)), np.nan)


def _grid(variances: np.ndarray, count: int, kind: str) -> tuple[Figure, np.ndarray]:
    """A column of panels for each mode, headed by its share of the modes' variance."""
    if (count := min(count, len(variances))) < 1:
        raise LineamentError(f"there is no {kind} mode to draw")
    figure = Figure(figsize=(2 * count + 0.4, 6.2), layout="constrained")
    axes = figure.subplots(len(DEVIATIONS), count, sharex=True, sharey=True, squeeze=False)
    for panel in axes.flat:
        panel.set(aspect="equal", xticks=[], yticks=[], facecolor="#f3f5f7")
        panel.spines[:].set_visible(False)
    for number, panel in enumerate(axes[0]):
        panel.set_title(f"Mode {number + 1}: {variances[number] / variances.sum():.0%}", fontsize=10)
    for deviation, panel in zip(DEVIATIONS, axes[:, 0], strict=True):
        panel.set_ylabel(f"{deviation:+} SD" if deviation else "Mean")
    return figure, axes
