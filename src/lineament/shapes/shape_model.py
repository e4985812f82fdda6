"""What shapes an object takes: a mean, modes of variation, and noise off those modes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lineament.core.records import Record
from lineament.shapes.boxes import size_of
from lineament.shapes.ppca import fit_ppca
from lineament.shapes.similarity import align, as_complex, as_points, fit_poses, place

POSE_PARAMETERS = 4
MAX_MODES = 60
"""Further modes are lost in the labels' noise, even on faces."""
ANY_ANGLE = 0.5
"""Shapes whose directions average to less than this have no usual one. Their mean lies along the x axis."""
LEAST_NOISE = 1e-3**2
"""No labelling is more exact than a thousandth of the object's size."""


@dataclass(frozen=True, eq=False)
class ShapeModel(Record):
    """Probabilistic PCA in the object's frame, where the mean shape is upright, centred and of size 1."""

    mean: np.ndarray
    """(n, 2)"""
    modes: np.ndarray
    """(k, n, 2): orthonormal, and orthogonal to the similarity transforms of the mean."""
    variances: np.ndarray
    """(k,)"""
    noise: float
    """The variance of each coordinate off the modes."""

    def check(self) -> None:
        count, _ = self.require_array("mean", np.float64, None, 2)
        modes, _, _ = self.require_array("modes", np.float64, None, count, 2)
        self.require_array("variances", np.float64, modes)
        self.require(count >= 2 and abs(size_of(self.mean) - 1) < 1e-6, "a mean of size 1")
        self.require(abs(self.mean.mean(0)).max() < 1e-6, "a centred mean")
        self.require(self.noise > 0 and (self.variances > 0).all(), "positive variances")

    @cached_property
    def basis(self) -> np.ndarray:
        """(4 + k, 2n) orthonormal rows, one a parameter: scale, rotation, x, y, then the modes."""
        mean = as_complex(self.mean)
        pose = as_points(np.stack([mean, 1j * mean, np.ones_like(mean), np.full_like(mean, 1j)]))
        rows = np.concatenate([pose, self.modes]).reshape(-1, self.mean.size)
        rows /= np.linalg.norm(rows, axis=1, keepdims=True)
        rows.flags.writeable = False
        return rows

    def shape(self, weights: np.ndarray) -> np.ndarray:
        """The shapes, in the object's frame, that have these (..., j) weights of the first j modes."""
        return self.mean + np.tensordot(weights, self.modes[: weights.shape[-1]], 1)

    def weights(self, shapes: np.ndarray) -> np.ndarray:
        """(..., k): how much of each mode (..., n, 2) shapes have, whatever their pose."""
        return np.tensordot(align(shapes, self.mean) - self.mean, self.modes, ((-2, -1), (1, 2)))

    def complete(self, shapes: np.ndarray) -> np.ndarray:
        """(N, n, 2) shapes with each NaN point put where the others say that it is likeliest."""
        shapes = shapes.copy()
        prior = np.concatenate([np.full(POSE_PARAMETERS, 1e-9), self.noise / self.variances])
        for shape in shapes:
            if (missing := np.isnan(shape[:, 0])).any():
                factor, shift = fit_poses(self.mean, shape)
                offsets = (align(shape, self.mean) - self.mean)[~missing].ravel()
                seen = self.basis[:, np.repeat(~missing, 2)]
                parameters = np.linalg.solve(seen @ seen.T + np.diag(prior), seen @ offsets)
                likeliest = self.mean + (parameters @ self.basis).reshape(-1, 2)
                shape[missing] = place(likeliest, factor, shift)[missing]
        return shapes


def procrustes_mean(shapes: np.ndarray, rounds: int = 10) -> np.ndarray:
    """The generalised Procrustes mean of (N, n, 2) shapes with NaN for missing points, turned as they mostly are."""
    known = ~np.isnan(shapes[..., 0])
    mean = shapes[known.sum(1).argmax()]
    for _ in range(rounds):
        # The mean grows from the fullest shape, through the shapes that share two points with it.
        placed = ~np.isnan(mean[:, 0])
        linked = shapes[(known & placed).sum(1) >= 2]
        factors, shifts = fit_poses(np.nan_to_num(mean), np.where(placed[:, None], linked, np.nan))
        # Weighting by fit keeps a shape that hardly resembles the mean from being blown up.
        aligned = (as_complex(linked) - shifts) * factors.conj()
        lengths = np.nanmean(abs(as_complex(linked) - shifts) ** 2, axis=1, keepdims=True)
        with np.errstate(invalid="ignore"):
            numbers = np.nansum(aligned / lengths, 0) / (~np.isnan(aligned) * abs(factors) ** 2 / lengths).sum(0)
        numbers = (numbers - np.nanmean(numbers)) * np.exp(1j * np.angle(np.exp(1j * np.angle(factors)).sum()))
        if abs(np.exp(1j * np.angle(factors)).mean()) < ANY_ANGLE:
            numbers *= np.exp(-0.5j * np.angle(np.nansum(numbers**2)))
        mean = as_points(numbers) / size_of(as_points(numbers))
    return mean


def learn_shape_model(shapes: np.ndarray, modes: int = MAX_MODES) -> ShapeModel:
    """Learn from (N, n, 2) shapes. Missing points are NaN, and are filled in by turns with the learning."""
    mean = procrustes_mean(shapes)
    model = ShapeModel(mean, np.empty((0, *mean.shape)), np.empty(0), 1.0)
    # Some of the variation must be left to measure the noise by.
    modes = max(min(modes, mean.size - POSE_PARAMETERS - 1, 3 * (len(shapes) - 1) // 4), 0)
    for count in np.geomspace(1, max(modes, 1), 10).round() if np.isnan(shapes).any() else [modes]:
        filled = model.complete(shapes)
        offsets = (align(filled, mean) - mean).reshape(len(shapes), -1)
        subspace = fit_ppca(np.concatenate([offsets, -offsets]), min(int(count), modes))  # centred on the mean
        noise = max(subspace.noise, LEAST_NOISE)
        model = ShapeModel(mean, subspace.modes.reshape(-1, *mean.shape), subspace.variances, noise)
    return model
