"""Whole-object texture models, one set for each level of detail.

Equation numbers are those of Alabort-i-Medina and Zafeiriou, "Bayesian Active Appearance Models" (2014).
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lineament.core.records import Record
from lineament.imaging.dense import FEATURES, FeatureName, standardise
from lineament.imaging.reference import ReferenceFrame
from lineament.shapes.shape_model import POSE_PARAMETERS
from lineament.shapes.similarity import Pose, compose, fit_pose, invert

SLACK = 0.25
"""Feature maps reach this many object sizes beyond the reference frame, for the shape to move into."""

Maps = tuple[np.ndarray, Pose]
"""(channels, rows, columns) features, and the pose from the image to their pixels."""


@dataclass(frozen=True, eq=False)
class TextureModel(Record):
    """The density N(mean, modes' diag(variances) modes + noise I) of eq. 19."""

    mean: np.ndarray
    modes: np.ndarray
    """(modes, length) orthonormal rows."""
    variances: np.ndarray
    noise: float

    def check(self) -> None:
        count, length = self.require_array("modes", np.float32, None, None)
        self.require_array("mean", np.float32, length)
        self.require_array("variances", np.float64, count)
        self.require(self.noise > 0 and (self.variances > 0).all(), "positive variances")

    @cached_property
    def shrinkage(self) -> np.ndarray:
        """How much of a texture's projection on each mode the posterior keeps. It is sigma^2 A of eq. 24."""
        return (self.variances / (self.variances + self.noise)).astype(np.float32)

    @cached_property
    def normaliser(self) -> float:
        """Minus the log-density of the mean."""
        return float(len(self.mean) * np.log(2 * np.pi * self.noise) + np.log1p(self.variances / self.noise).sum()) / 2

    def cost(self, texture: np.ndarray) -> float:
        """Minus the log-density of a texture, by eq. 20."""
        return self.misfit(texture, self.shrinkage) + self.normaliser

    def misfit(self, texture: np.ndarray, kept: np.ndarray) -> float:
        """r'Qr / 2, where Q lets the modes explain the share `kept` of what lies along them."""
        residual = texture - self.mean
        projection = self.modes @ residual
        return float(residual @ residual - projection @ (kept * projection)) / (2 * self.noise)

    def posterior(self, texture: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The means and variances of the modes' weights, given a texture: eq. 5, with the prior of eq. 17."""
        return self.shrinkage * (self.modes @ (texture - self.mean)), self.shrinkage * self.noise


@dataclass(frozen=True, eq=False)
class TextureReader(Record):
    """How an image and some points become a texture."""

    features: FeatureName
    frame: ReferenceFrame

    @property
    def length(self) -> int:
        return FEATURES[self.features].channels * self.frame.size

    def maps(self, source: np.ndarray, points: np.ndarray) -> Maps:
        """The features around an object, turned upright and scaled to the frame."""
        frame, border = self.frame, int(SLACK * self.frame.across) + 2
        (left, top), (rows, columns), pixel = frame.corner, frame.mask.shape, 1 / frame.across
        pose = compose(fit_pose(frame.mean, points), (pixel, 0.0, (left - border) * pixel, (top - border) * pixel))
        return FEATURES[self.features].maps(source, pose, rows + 2 * border, columns + 2 * border), invert(pose)

    def texture(self, maps: Maps, points: np.ndarray) -> np.ndarray:
        texture = self.frame.warp(*maps, points)
        return standardise(texture) if FEATURES[self.features].is_standardised else texture

    def read(self, source: np.ndarray, points: np.ndarray) -> np.ndarray:
        return self.texture(self.maps(source, points), points)

    def tangent(self, texture: np.ndarray, changes: np.ndarray) -> np.ndarray:
        """(..., length) changes of a texture, less what standardising it again would undo."""
        if not FEATURES[self.features].is_standardised:
            return changes
        undone = np.array([np.ones_like(texture), texture])
        return changes - (changes @ undone.T / np.array([len(texture), texture @ texture + 1e-9], np.float32)) @ undone


@dataclass(frozen=True, eq=False)
class PyramidLevel(Record):
    reader: TextureReader
    views: tuple[TextureModel, ...]
    """The equally likely parts of a mixture."""
    basis: np.ndarray
    """The rows of the shape model's basis along which this level moves the points."""
    iterations: int

    def check(self) -> None:
        suit = all(len(view.mean) == self.reader.length for view in self.views)
        self.require(self.views and suit, "texture models of its reader's length")
        count, _ = self.require_array("basis", np.float64, None, self.reader.frame.mean.size)
        self.require(count >= POSE_PARAMETERS and 1 <= self.iterations <= 1000, "a pose, and 1 to 1000 iterations")

    def check_points(self, count: int, modes: int) -> None:
        self.require(self.shape_modes <= modes, f"{modes} shape modes at most")

    @property
    def shape_modes(self) -> int:
        return len(self.basis) - POSE_PARAMETERS

    @cached_property
    def motion(self) -> np.ndarray:
        return self.reader.frame.motion(self.basis)

    @cached_property
    def composition(self) -> np.ndarray:
        return self.reader.frame.composition(self.basis)

    @cached_property
    def mean_curvatures(self) -> tuple[tuple[np.ndarray, np.ndarray], ...]:
        """Each view's `curvature` at its mean, which no image changes."""
        return tuple(self.curvature(view, view.mean) for view in self.views)

    def curvature(self, view: TextureModel, texture: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """J'J and W'J, the two parts of eq. 24, for the Jacobian of this texture."""
        gradient = self.reader.frame.gradient(texture)
        jacobian = self.reader.frame.jacobian(gradient, self.motion)
        return self.correlate(texture, gradient, jacobian), self.correlate(texture, gradient, view.modes)

    def correlate(self, texture: np.ndarray, gradient: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """`rows @ J`, for the (length, parameters) Jacobian J of a texture that has this gradient."""
        return self.reader.frame.correlate(gradient, self.basis, self.reader.tangent(texture, rows))

    def likeliest_view(self, texture: np.ndarray) -> int:
        return int(np.argmin([view.cost(texture) for view in self.views])) if len(self.views) > 1 else 0
