"""Ridge regression, with the solution that leaves out each fold at the cost of one more factorisation."""

import functools

import numpy as np

from lineament.core.threads import map_on_threads


def huber_roots(targets: np.ndarray, medians: float) -> np.ndarray:
    """(N, 1) square roots of weights, with which a target beyond so many median lengths counts by its length.

    The error that matters is a mean distance, not a mean square.
    """
    lengths = np.linalg.norm(targets, axis=1, keepdims=True) + 1e-9
    return np.sqrt(np.minimum(1, medians * np.median(lengths) / lengths))


class CrossValidatedRidge:
    def __init__(self, design: np.ndarray, targets: np.ndarray, folds: np.ndarray, jobs: int) -> None:
        def products(fold: int) -> tuple[np.ndarray, np.ndarray]:
            rows = design[folds == fold]
            return rows.T @ rows, rows.T @ targets[folds == fold]

        self._jobs, present = jobs, np.unique(folds).tolist()
        self._solutions: dict[tuple[float, int | None], np.ndarray] = {}
        self._products = dict(zip(present, map_on_threads(products, present, jobs), strict=True))
        self.gram, self.cross = (functools.reduce(np.add, sums) for sums in zip(*self._products.values(), strict=True))

    def solve(self, penalty: float, without: int | None) -> np.ndarray:
        """(features, targets) weights: (X'X + penalty I)^-1 X'Y, over the rows of all folds but one."""
        from scipy.linalg import cho_factor, cho_solve

        if (penalty, without) in self._solutions:
            return self._solutions[penalty, without]
        gram, cross = self._products.get(without, (0, 0))
        system = self.gram - gram
        system[np.diag_indices_from(system)] += penalty
        factor = cho_factor(system.T, overwrite_a=True, check_finite=False)
        return self._solutions.setdefault((penalty, without), cho_solve(factor, self.cross - cross, check_finite=False))

    def predict(self, penalty: float, design: np.ndarray, folds: np.ndarray) -> np.ndarray:
        """Each row's targets, by the weights that were learned without its fold."""
        predicted = np.empty((len(design), self.cross.shape[1]), np.float32)

        def fill(fold: int) -> None:
            predicted[folds == fold] = design[folds == fold] @ self.solve(penalty, fold)

        map_on_threads(fill, np.unique(folds).tolist(), self._jobs)
        return predicted
