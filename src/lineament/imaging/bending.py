"""Smooth random bends of a picture together with the points on it."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from lineament.shapes.similarity import as_complex, as_points


class Bend(NamedTuple):
    """A smooth displacement of the plane: a small linear map, and Gaussian bumps on square grids of knots."""

    linear: np.ndarray
    """(2, 2), about the origin."""
    bumps: tuple[tuple[np.ndarray, np.ndarray], ...]
    """For each grid, the places of its rows and columns, and its (rows, columns) complex displacements."""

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
        return nodes + nodes @ self.linear + as_points(np.asarray(moves))

    def undo(self, points: np.ndarray) -> np.ndarray:
        """The (n, 2) places that go to these points. NaN stays NaN."""
        places = points
        for _ in range(12):
            x, y = places.T
            moves = sum(((_bells(knots, y) @ weights) * _bells(knots, x)).sum(1) for knots, weights in self.bumps)
            places = points - places @ self.linear - as_points(np.asarray(moves))
        return places


def _bells(knots: np.ndarray, places: np.ndarray) -> np.ndarray:
    """(places, knots) weights whose squares sum to about 1, so that a field varies as much as its knots do."""
    width = 0.7 * (knots[1] - knots[0])
    return np.exp(-0.5 * ((places[:, None] - knots) / width) ** 2) / math.sqrt(0.7 * math.sqrt(math.pi))
