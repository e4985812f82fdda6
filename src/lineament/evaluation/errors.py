"""Error measures on bare arrays of shapes, `(objects, points, 2)`.

A true point that is NaN was not labelled and counts nowhere. A predicted shape with a NaN is an object that was not
found, and each of its points is taken to be off by the object's size.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from lineament.errors import LineamentError
from lineament.evaluation.faces import FACE_INTERIOR, OUTER_EYE_CORNERS, are_faces
from lineament.shapes.boxes import FAILURE, size_of
from lineament.shapes.ellipses import share_inside


@dataclass(frozen=True, eq=False)
class Accuracy:
    """The errors of predicted shapes. An object with too few true points to measure has NaN, and is in no figure."""

    errors: np.ndarray
    """`(objects,)`: mean point distance over the object's size. For iBUG faces, of the 49 interior points."""
    point_errors: np.ndarray
    """`(objects, points)`: each point's distance over the object's size."""
    nme: float | None
    """For iBUG faces: mean distance of all points over that between the outer eye corners, in percent."""

    @property
    def objects(self) -> int:
        return int(np.isfinite(self.errors).sum())

    @property
    def median(self) -> float:
        return float(np.nanmedian(self.errors))

    @property
    def mean(self) -> float:
        return float(np.nanmean(self.errors))

    @property
    def std(self) -> float:
        return float(np.nanstd(self.errors))

    @property
    def failed(self) -> float:
        """The share of objects with an error above 0.05."""
        return float((self.errors > FAILURE).sum() / self.objects)

    def figures(self) -> dict[str, float]:
        """The figures by name, ready for JSON."""
        names = ("objects", "median", "mean", "std", "failed", "nme")
        return {name: value for name in names if (value := getattr(self, name)) is not None}

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={value:g}' for name, value in self.figures().items())})"


def measure(predicted: ArrayLike, truth: ArrayLike) -> Accuracy:
    """Compare each predicted shape with the true shape at the same index."""
    predicted, truth = np.asarray(predicted, dtype=float), np.asarray(truth, dtype=float)
    if predicted.shape != truth.shape or truth.ndim != 3 or truth.shape[2] != 2:
        raise LineamentError(f"expected two arrays of (objects, points, 2), not {predicted.shape} and {truth.shape}")
    sizes = np.where(size_of(truth) > 0, size_of(truth), np.nan)[:, None]
    found = np.isfinite(predicted).all(axis=(1, 2))[:, None]
    distances = np.where(found, np.linalg.norm(predicted - truth, axis=2), sizes)
    distances[np.isnan(truth).any(axis=2)] = np.nan
    face = are_faces(np.where(np.isnan(truth), predicted, truth))
    point_errors = distances / sizes
    errors = known_mean(point_errors[:, FACE_INTERIOR] if face else point_errors, axis=1)
    if np.isnan(errors).all():
        raise LineamentError("no object has enough labelled points to measure an error")
    errors.flags.writeable = point_errors.flags.writeable = False
    return Accuracy(errors, point_errors, _nme(distances, truth) if face else None)


def nearest(candidates: np.ndarray, shape: np.ndarray) -> int:
    """The index of the candidate whose points lie closest to the known points of `shape`."""
    return int(np.nansum(np.linalg.norm(candidates - shape, axis=2), axis=1).argmin())


def ellipse_levels(offsets: np.ndarray, covariances: np.ndarray) -> np.ndarray:
    """For (..., 2) offsets, the share of heavy-tailed errors that lies in the ellipse through each."""
    squares = np.einsum("...i,...ij,...j", offsets, np.linalg.pinv(covariances, hermitian=True), offsets)
    return share_inside(squares)


def known_mean(values: np.ndarray, *, axis: int) -> np.ndarray:
    """The mean of the values that are not NaN; NaN, and no warning, where there are none."""
    with np.errstate(invalid="ignore"):
        return np.nansum(values, axis=axis) / np.isfinite(values).sum(axis=axis)


def _nme(distances: np.ndarray, truth: np.ndarray) -> float | None:
    right, left = OUTER_EYE_CORNERS
    spans = np.linalg.norm(truth[:, right] - truth[:, left], axis=1)
    usable = spans > 0
    return float(np.mean(100 * known_mean(distances[usable], axis=1) / spans[usable])) if usable.any() else None
