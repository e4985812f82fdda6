"""Matrix products for kernels. Numba's own `@` would import SciPy's BLAS, which is slow to load."""

import numpy as np

from lineament.core.kernels import kernel
from lineament.core.simd import LANES, load, splat, total

ROW_BLOCK = 4
"""Rows that are multiplied together, so that each load of the vector serves four sums."""


def padded(length: int, multiple: int = LANES) -> int:
    return -(-length // multiple) * multiple


def pad(matrix: np.ndarray) -> np.ndarray:
    """(..., rows, columns) as float32, with the zeros that `project` needs around it."""
    *stack, rows, columns = matrix.shape
    whole = np.zeros((*stack, padded(rows, ROW_BLOCK), padded(columns)), np.float32)
    whole[..., :rows, :columns] = matrix
    return whole


def quantise(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A matrix as padded int8, which stays in the processor's cache, and the float32 unit of each of its rows."""
    whole = pad(matrix)
    units = np.maximum(abs(whole).max(-1), 1e-20) / np.float32(127)
    return np.rint(whole / units[..., None]).astype(np.int8), units


@kernel
def project(
    weights: np.ndarray, first_row: int, vector: np.ndarray, start: int, out: np.ndarray, to: int, rows: int
) -> None:
    """`out[to + r] = weights[first_row + r] . vector[start:]` for `rows` rows. Leading axes count as more rows."""
    length = weights.shape[-1]
    for row in range(0, rows, ROW_BLOCK):
        at = (first_row + row) * length
        first = second = third = fourth = splat(0, LANES)
        for k in range(0, length, LANES):
            values = load(vector, start + k, LANES)
            first += values * load(weights, at + k, LANES)
            second += values * load(weights, at + length + k, LANES)
            third += values * load(weights, at + 2 * length + k, LANES)
            fourth += values * load(weights, at + 3 * length + k, LANES)
        out[to + row], out[to + row + 1] = total(first), total(second)
        out[to + row + 2], out[to + row + 3] = total(third), total(fourth)


@kernel
def dot(first: np.ndarray, second: np.ndarray) -> float:
    summed = 0.0
    for k in range(len(first)):
        summed += first[k] * second[k]
    return summed


@kernel
def matvec(matrix: np.ndarray, vector: np.ndarray) -> np.ndarray:
    result = np.empty(len(matrix))
    for row in range(len(matrix)):
        result[row] = dot(vector, matrix[row])
    return result


@kernel
def matmul(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    result = np.zeros((len(left), right.shape[1]))
    for row in range(len(left)):
        for k in range(len(right)):
            weight = left[row, k]
            for column in range(right.shape[1]):
                result[row, column] += weight * right[k, column]
    return result
