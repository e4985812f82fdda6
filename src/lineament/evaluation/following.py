"""How much of a real change of shape a model follows. The rest is lost to its prior, and so to studies of variance."""

import math
from dataclasses import dataclass, field

import numpy as np
from PIL import Image

from lineament.core.threads import core_count, map_on_threads
from lineament.dataset import Dataset, Sample
from lineament.errors import LineamentError
from lineament.evaluation.errors import ellipse_levels
from lineament.imaging.bending import Push
from lineament.model import Model
from lineament.shapes.boxes import FAILURE, bounds, size_of
from lineament.shapes.ellipses import COVERAGE
from lineament.storage.images import Picture

MOVE, DEVIATION = 0.03, 0.1
"""In object sizes: how far a point is moved, and the standard deviation of the Gaussian bend that moves it."""
TRIALS, MOVES_AN_OBJECT = 200, 10
"""These give the share to about 0.01, from no more than 20 decoded images."""
ACROSS = 320
"""A larger object is reduced to this many pixels, which is finer than any stage reads it."""


@dataclass(frozen=True, eq=False)
class Following:
    """Trials in each of which the image is bent so that one point moves. Objects whose plain fit fails have none."""

    points: np.ndarray = field(repr=False)
    """(trials,): the point that was moved."""
    shares: np.ndarray = field(repr=False)
    """(trials,): the change of its fit, projected on the move, over the move's length."""
    levels: np.ndarray = field(repr=False)
    """(trials,): the share that its ellipse must hold to reach the moved label."""

    @property
    def share(self) -> float:
        """1 if the fit follows the image, and 0 if it stays with the prior. NaN if there was no trial."""
        return float(self.shares.mean()) if len(self.shares) else math.nan

    @property
    def inside(self) -> np.ndarray:
        """(trials,): whether the moved label lies in the point's 90% ellipse."""
        return self.levels <= COVERAGE


def follow_moves(
    model: Model, data: Dataset, *, move: float = MOVE, trials: int = TRIALS, seed: int = 0, jobs: int | None = None
) -> Following:
    """Move points by `move` object sizes, in about `trials` trials that are spread over the objects and the points.

    The plain and the bent image are both fitted from the tight box of the plain labels.
    """
    if not 0 < move < DEVIATION * math.sqrt(math.e):  # a larger move would fold the image
        raise LineamentError(f"a move is above 0 and at most 0.16 object sizes, not {move}")
    boxes = bounds(data.points)
    usable = np.flatnonzero((boxes[:, 2:] > boxes[:, :2]).all(axis=1))
    count = min(len(usable), math.ceil(trials / MOVES_AN_OBJECT))
    if not count:
        return Following(np.empty(0, int), np.empty(0), np.empty(0))
    samples = data[usable[((np.arange(count) + 0.5) * len(usable) / count).astype(int)]]
    rng, each = np.random.default_rng(seed), min(math.ceil(trials / count), 2 * model.point_count)
    points = np.resize(rng.permutation(model.point_count), (count, each))
    angles = rng.uniform(0, 2 * np.pi, points.shape)
    moves = move * np.stack([np.cos(angles), np.sin(angles)], axis=-1)
    done = map_on_threads(lambda i: _trials(model, samples[i], points[i], moves[i]), range(count), core_count(jobs))
    moved, shares, levels = np.reshape([trial for trials in done for trial in trials], (-1, 3)).T
    return Following(moved.astype(int), shares, levels)


def _trials(model: Model, sample: Sample, points: np.ndarray, moves: np.ndarray) -> list[tuple[int, float, float]]:
    image, truth = _surroundings(sample)
    size, box, trials = float(size_of(truth)), bounds(truth), []
    plain = model.fit(image, box)
    if np.nanmean(np.linalg.norm(plain.points - truth, axis=1)) > FAILURE * size:
        return []
    for point, move in zip(points.tolist(), moves * size, strict=True):
        is_seen = sample.hidden is None or not sample.hidden[point]
        if is_seen and ((truth[point] >= 0) & (truth[point] < image.shape[1::-1])).all():
            fit = model.fit(Push(truth[point] + move, move, DEVIATION * size).picture(image), box)
            level = ellipse_levels(truth[point] + move - fit.points[point], fit.covariance[point])
            trials.append((point, (fit.points[point] - plain.points[point]) @ move / (move @ move), float(level)))
    return trials


def _surroundings(sample: Sample) -> tuple[np.ndarray, np.ndarray]:
    """The part of the image within one size of the object, reduced, and the points in it."""
    whole, size = Image.fromarray(Picture(sample.image).rgb()), float(size_of(sample.points))
    corners = (bounds(sample.points).reshape(2, 2) + np.array([[-size], [size]])).round().clip(0, whole.size)
    extent = (np.ptp(corners, axis=0) * min(ACROSS / size, 1)).round().clip(min=1).astype(int)
    image = np.asarray(whole.resize(tuple(extent), Image.Resampling.BICUBIC, tuple(corners.ravel())))
    is_grey = (image == image[..., :1]).all()
    points = (sample.points + 0.5 - corners[0]) * extent / np.ptp(corners, axis=0).clip(min=1) - 0.5
    return image[..., :1] if is_grey else image, points
