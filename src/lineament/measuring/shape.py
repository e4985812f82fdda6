"""The shapes of a set of specimens: Procrustes coordinates, their symmetric part and their principal components."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from lineament.errors import LineamentError
from lineament.measuring.procrustes import estimate_missing, slide, superimpose, turns_to
from lineament.shapes.boxes import size_of
from lineament.shapes.mirror import find_mirror
from lineament.shapes.ppca import principal_axes
from lineament.shapes.similarity import as_complex, as_points

FEWEST_POINTS = 3
MOST_ASYMMETRY = 0.2
"""In object sizes. A point of the mean that lies further from its twin's reflection has the wrong twin."""


@dataclass(frozen=True, eq=False)
class ShapeAnalysis:
    """A specimen with fewer than half of its points has no shape, and is NaN in every array."""

    coordinates: np.ndarray = field(repr=False)
    """(N, n, 2): on one side, centred, of unit centroid size, and turned to the mean."""
    mean: np.ndarray = field(repr=False)
    """(n, 2): of unit centroid size, and turned as the specimens mostly lie in their images."""
    estimated: np.ndarray = field(repr=False)
    """(N, n) booleans: the points that were missing."""
    twins: np.ndarray | None = None
    """(n,): each point's mirror image, if symmetry was asked for."""
    symmetric: np.ndarray | None = field(default=None, repr=False)
    """(N, n, 2): the mean of each shape and its relabelled reflection (Klingenberg et al. 2002)."""

    @property
    def asymmetric(self) -> np.ndarray | None:
        """(N, n, 2): what is left of the coordinates."""
        return None if self.symmetric is None else self.coordinates - self.symmetric

    @cached_property
    def distances(self) -> np.ndarray:
        """(N,): the Procrustes distance of each shape from the mean."""
        return np.linalg.norm(self.coordinates - self.mean, axis=(1, 2))

    @property
    def variances(self) -> np.ndarray:
        """(k,): along each principal component."""
        return self._components[0]

    @property
    def axes(self) -> np.ndarray:
        """(k, n, 2): the principal components, of unit length, each with its largest entry positive."""
        return self._components[1].reshape(-1, *self.mean.shape)

    @property
    def scores(self) -> np.ndarray:
        """(N, k)"""
        return self._components[2]

    @cached_property
    def _components(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        rows = self.coordinates.reshape(len(self.coordinates), -1)
        rows = rows - np.nanmean(rows, axis=0)
        known = rows[np.isfinite(self.distances)]
        count = min(len(known) - 1, self.mean.size - 4)  # position, size and rotation are gone
        variances, axes = principal_axes(known.T @ known / max(len(known) - 1, 1), max(count, 1))
        return variances[:count].clip(min=0), axes[:count], rows @ axes[:count].T


def called(names: Sequence[str], point: int) -> str:
    return f"point {names[point]}" if names else f"point {point} (counted from 0)"


def have_shape(points: np.ndarray) -> np.ndarray:
    """Which of (N, n, 2) objects have enough points to estimate the rest from."""
    enough = max(FEWEST_POINTS, points.shape[1] / 2)
    return (np.isfinite(points[..., 0]).sum(1) >= enough) & (size_of(points) > 0)


def analyse_shapes(
    points: np.ndarray,
    mirrored: np.ndarray,
    names: Sequence[str] = (),
    *,
    sliders: np.ndarray | None = None,
    by_bending: bool = True,
    symmetry: bool | np.ndarray = False,
) -> ShapeAnalysis:
    """Superimpose (N, n, 2) objects, the mirrored ones reflected. `symmetry` is the twins, or True to find them."""
    usable = have_shape(points)
    if not usable.any():
        raise LineamentError(f"a shape takes at least {FEWEST_POINTS} points and half of all, and no object has them")
    given = as_complex(points[usable])
    if len(unseen := np.flatnonzero(np.isnan(given).all(0))):
        raise LineamentError(f"no object has {called(names, unseen[0])}, so it cannot be estimated")
    shapes = estimate_missing(np.where(mirrored[usable, None], -given.conj(), given))
    upright = shapes if mirrored[usable].all() else shapes[~mirrored[usable]]
    twins = None if symmetry is False else _twins(_lying_as(upright, superimpose(shapes)[1]), symmetry, names)
    if twins is not None:
        shapes = np.concatenate([shapes, -shapes[:, twins].conj()])
    if sliders is not None and len(sliders):
        if twins is not None:  # both sides must slide, or the sliding itself would be an asymmetry
            sliders = np.concatenate([sliders, twins[sliders[~np.isin(twins[sliders[:, 1]], sliders[:, 1])]]])
        shapes = slide(shapes, sliders, by_bending=by_bending)
    aligned, mean = superimpose(shapes)
    turned = _lying_as(upright, mean)
    if twins is not None:  # the midline becomes exactly vertical or horizontal
        turned *= np.exp(-1j * np.angle((turned @ turned[twins]) ** 2) / 4)
    parts = np.full((len(aligned) // len(given), *points.shape), np.nan)
    parts[:, usable] = as_points(aligned * (turned @ mean.conj())).reshape(len(parts), *given.shape, 2)
    estimated = np.isnan(points[..., 0]) & usable[:, None]
    return ShapeAnalysis(parts[0], as_points(turned), estimated, twins, None if twins is None else parts.mean(0))


def _lying_as(shapes: np.ndarray, mean: np.ndarray) -> np.ndarray:
    return mean * np.exp(-1j * np.angle(turns_to(mean, shapes).sum()))


def _twins(mean: np.ndarray, given: bool | np.ndarray, names: Sequence[str]) -> np.ndarray:
    mean = mean / size_of(as_points(mean))
    if isinstance(given, np.ndarray):
        reflection = mean[given].conj()
        offsets = abs(reflection * turns_to(mean, reflection) - mean)
        if offsets.max() > MOST_ASYMMETRY:
            worst = called(names, int(offsets.argmax()))
            raise LineamentError(f"the mean shape is not symmetric with these pairs, least of all at {worst}")
        return given
    for degrees in (0, 15, -15, 30, -30, 45):  # each try covers axes that are near the vertical or the horizontal
        if mirror := find_mirror(as_points(mean * np.exp(1j * np.radians(degrees)))):
            return mirror.twins
    raise LineamentError("no symmetry is found in the mean shape; if there is one, name each pair with --pair A,B")
