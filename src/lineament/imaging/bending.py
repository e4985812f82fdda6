"""Smooth bends of a picture together with the points on it."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from lineament.shapes.similarity import as_complex, as_points

REACH = 3.5
"""Beyond this many deviations, a Gaussian bend moves no pixel noticeably."""


class Push(NamedTuple):
    """One Gaussian bend, after which what lay at `target - move` lies at `target`."""

    target: np.ndarray
    move: np.ndarray
    deviation: float

    def picture(self, image: np.ndarray) -> np.ndarray:
        """A bent copy of a (height, width) or (height, width, channels) image."""
        from scipy.ndimage import map_coordinates

        reach = REACH * self.deviation * np.array([[-1], [1]])
        (left, top), (right, bottom) = (self.target + reach).round().clip(0, image.shape[1::-1]).astype(int)
        y, x = np.mgrid[top:bottom, left:right]
        weights, bent = self.weights(x, y), image.copy()
        sources = [y - weights * self.move[1], x - weights * self.move[0]]
        for plane, out in zip(*(np.moveaxis(np.atleast_3d(each), 2, 0) for each in (image, bent)), strict=True):
            out[top:bottom, left:right] = map_coordinates(plane, sources, order=1, mode="nearest")
        return bent

    def points(self, points: np.ndarray) -> np.ndarray:
        """Where the bend takes (n, 2) points."""
        moved = points
        for _ in range(20):
            moved = points + self.weights(*moved.T)[:, None] * self.move
        return moved

    def weights(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        return np.exp(-((x - self.target[0]) ** 2 + (y - self.target[1]) ** 2) / (2 * self.deviation**2))


class Bend(NamedTuple):
    """A smooth displacement of the plane: a small linear map, and Gaussian bumps on square grids of knots."""

    linear: np.ndarray
    """(2, 2), about the origin."""
    bumps: tuple[tuple[np.ndarray, np.ndarray], ...]
    """For each grid, the places of its rows and columns, and its (rows, columns) complex displacements."""
    pushes: tuple[Push, ...] = ()

    @staticmethod
    def random(rng: np.random.Generator, shear: float, amounts: Mapping[float, float], reach: float) -> "Bend":
        """`amounts` has the standard deviation of the displacement for each spacing of knots."""
        bumps = []
        for spacing, amount in amounts.items():
            knots = np.arange(-reach - spacing * rng.random(), reach + spacing, spacing)
            bumps.append((knots, as_complex(rng.normal(0, amount, (len(knots), len(knots), 2)))))
        stretch, skew = rng.normal(0, shear, 2)
        return Bend(np.array([[stretch, skew], [skew, -stretch]]), tuple(bumps))

    def on_grid(self, xs: np.ndarray, ys: np.ndarray) -> np.ndarray:
        """(rows, columns, 2): where each node of a grid goes."""
        nodes = np.stack(np.meshgrid(xs, ys), -1)
        moves = sum(_bells(knots, ys) @ weights @ _bells(knots, xs).T for knots, weights in self.bumps)
        pushed = sum(push.weights(nodes[..., 0], nodes[..., 1])[..., None] * push.move for push in self.pushes)
        return nodes + nodes @ self.linear + as_points(np.asarray(moves)) - pushed


def _bells(knots: np.ndarray, places: np.ndarray) -> np.ndarray:
    """(places, knots) weights whose squares sum to about 1, so that a field varies as much as its knots do."""
    width = 0.7 * (knots[1] - knots[0])
    return np.exp(-0.5 * ((places[:, None] - knots) / width) ** 2) / math.sqrt(0.7 * math.sqrt(math.pi))


def nodes_at(lattice: np.ndarray, points: np.ndarray, step: float) -> np.ndarray:
    """The (n, 2) columns and rows at which a lattice, bilinear between nodes about `step` apart, has these points."""
    from scipy.ndimage import map_coordinates

    nodes = (points - lattice[0, 0]) / step
    for _ in range(30):
        reached = [
            map_coordinates(plane, nodes.T[::-1], order=1, mode="nearest") for plane in lattice.transpose(2, 0, 1)
        ]
        nodes += 0.7 * (points - np.transpose(reached)) / step  # damped, as a strong bend would make it overshoot
    return nodes
