"""Where around a shape features are read, and their compression by PCA."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from lineament.core.kernels import kernel
from lineament.core.matrices import padded
from lineament.core.records import Record
from lineament.imaging.orientation import CHANNELS, CellGrid, cells_around, describe
from lineament.shapes.similarity import Pose, as_complex, as_points, fit_pose, map_point, offsets_in_frame

SHAPE_GAIN = 5.0
"""The shape itself is a feature, from which a step learns its own prior. This weighs it against the image's."""
SIDE = 4
"""Cells across a descriptor, as in SIFT."""
BETWEEN, ASIDE = 0.25, 0.2
"""What a site between two points is worth beside one on a point, and one that lies aside of them."""
SPARSE = 6
"""So few points leave most of an object unseen, so it gets sites along and aside of the lines between them."""
LATTICE = [complex(along, aside) for along in (0, 0.25, 0.5, 0.75, 1) for aside in (0, -0.15, 0.15)]


@dataclass(frozen=True, eq=False)
class Sites(Record):
    """Where features are read: `side` x `side` cells at p + c (q - p), for pairs of points p and q and complex c."""

    across: int
    """Cells to the object's size."""
    side: int
    pairs: np.ndarray
    fractions: np.ndarray
    """(sites, 2): each c, as the way along from p to q, and the way aside."""

    def check(self) -> None:
        self.require_array("fractions", np.float64, *self.require_array("pairs", np.int64, None, 2))
        self.require_range("across", range(1, 257))
        self.require_range("side", range(2, 17, 2))

    def check_points(self, count: int, modes: int) -> None:
        self.require(((self.pairs >= 0) & (self.pairs < count)).all(), "pairs of the model's points")

    @staticmethod
    def covering(mean: np.ndarray, across: int, count: int) -> "Sites":
        """At most `count` sites spread over a shape: on its points, and between them where those are few."""
        first, second = np.triu_indices(len(mean)) if len(mean) <= 200 else np.diag_indices(len(mean))
        fractions = np.full(len(first), 0.5 + 0j)
        if len(mean) <= SPARSE:
            first, second, fractions = (
                np.repeat(first, len(LATTICE)),
                np.repeat(second, len(LATTICE)),
                np.tile(LATTICE, len(first)),
            )
        places = as_points(as_complex(mean[first]) + fractions * as_complex(mean[second] - mean[first]))
        preference = np.where(first == second, 1.0, np.where(fractions.imag, ASIDE, BETWEEN))
        chosen: list[int] = []
        distances = np.ones(len(places))
        while len(chosen) < count and (distances * preference).max() > 0.1 / across:
            chosen.append(int((distances * preference).argmax()))
            distances = np.minimum(distances, np.linalg.norm(places - places[chosen[-1]], axis=1))
        return Sites(
            across, SIDE, np.stack([first[chosen], second[chosen]], 1).astype(np.int64), as_points(fractions[chosen])
        )

    @property
    def length(self) -> int:
        """How many features come from the image."""
        return len(self.pairs) * self.side**2 * CHANNELS

    @cached_property
    def _aside(self) -> int:
        """Cells by which sites may lie beyond the points."""
        return math.ceil(min(2 * abs(self.fractions[:, 1]).max(initial=0), 1) * self.across)

    def width(self, count: int) -> int:
        """How many features there are in all, for `count` points."""
        return padded(self.length + 2 * count + 1)

    def descriptors(self, features: np.ndarray) -> np.ndarray:
        """(sites, samples, length): the image's part of (samples, width) features, without a copy."""
        return features[:, : self.length].reshape(len(features), len(self.pairs), -1).transpose(1, 0, 2)

    def grid(self, source: np.ndarray, pose: Pose, points: np.ndarray) -> CellGrid:
        return cells_around(source, pose, points, self.across, self.side // 2 + 2 + self._aside)

    def features(self, source: np.ndarray, mean: np.ndarray, viewed: np.ndarray, points: np.ndarray) -> np.ndarray:
        """The features at `points`, in a grid that was laid around the points `viewed`."""
        out, pose = np.zeros(self.width(len(mean)), np.float32), fit_pose(mean, viewed)
        read_features(self.grid(source, pose, viewed), mean, points, (self.side, self.pairs, self.fractions), out)
        return out


@kernel
def read_features(
    grid: CellGrid, mean: np.ndarray, points: np.ndarray, sites: tuple[Any, ...], out: np.ndarray
) -> None:
    """Write the descriptors, then the shape's offsets from the mean, then a one."""
    side, pairs, fractions = sites
    places = np.empty((len(pairs), 2))
    for site in range(len(pairs)):
        p, q = pairs[site, 0], pairs[site, 1]
        pose = fractions[site, 0], fractions[site, 1], points[p, 0], points[p, 1]
        places[site, 0], places[site, 1] = map_point(pose, points[q, 0] - points[p, 0], points[q, 1] - points[p, 1])
    describe(grid, places, side, out)
    at = len(pairs) * side * side * CHANNELS
    for k, offset in enumerate(offsets_in_frame(fit_pose(mean, points), points, mean)):
        out[at + k] = SHAPE_GAIN * offset
    out[at + mean.size] = 1


class SitePCA:
    """The principal components of each site's descriptors. A linear map of them expands to one of the features."""

    def __init__(self, descriptors: np.ndarray, dimensions: int) -> None:
        """Learn about `dimensions` in all from (sites, samples, length) descriptors."""
        self.centre = descriptors.mean(1, keepdims=True)
        centred = descriptors - self.centre
        values, vectors = np.linalg.eigh(centred.transpose(0, 2, 1) @ centred)
        self.axes = np.ascontiguousarray(vectors[..., -max(dimensions // len(descriptors), 1) :])
        self.variance = max(float(values.mean()) / descriptors.shape[1], 1e-6)

    def compress(self, descriptors: np.ndarray) -> np.ndarray:
        """(samples, components)"""
        return ((descriptors - self.centre) @ self.axes).transpose(1, 0, 2).reshape(descriptors.shape[1], -1)

    def expand(self, weights: np.ndarray, intercepts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The (descriptor features, outputs) weights, and the intercepts, of a map from the components."""
        expanded = self.axes @ weights.reshape(len(self.axes), self.axes.shape[2], -1)
        return expanded.reshape(-1, expanded.shape[2]), intercepts - (self.centre @ expanded).sum((0, 1))
