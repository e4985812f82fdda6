"""The thin-plate spline (Bookstein 1989): the smoothest warp that takes one shape's points to another's."""

import numpy as np


class Spline:
    """Warps from a source shape. Points are complex."""

    def __init__(self, source: np.ndarray) -> None:
        self._source, count = source, len(source)
        system = np.zeros((count + 3, count + 3))
        system[:count] = self._basis(source)
        system[count:, :count] = system[:count, count:].T
        # Points that coincide, or that lie in a line, leave the system singular.
        self._inverse = np.linalg.pinv(system, rtol=1e-13, hermitian=True)[:, :count]

    @property
    def bending(self) -> np.ndarray:
        """(n, n): the matrix B for which z* B z is the bending energy of the warp to the points z."""
        return self._inverse[:-3]

    def warp(self, places: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """(..., m): where (m,) places go as the source goes to (..., n) targets."""
        return targets @ (self._basis(places) @ self._inverse).T

    def _basis(self, places: np.ndarray) -> np.ndarray:
        squares = abs(places[:, None] - self._source) ** 2
        kernel = squares * np.log(np.where(squares > 0, squares, 1))
        return np.column_stack([kernel, np.ones(len(places)), places.real, places.imag])
