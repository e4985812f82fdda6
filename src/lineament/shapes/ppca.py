"""Probabilistic principal component analysis (Tipping and Bishop, 1999)."""

from typing import NamedTuple

import numpy as np


class Subspace(NamedTuple):
    """The density N(mean, modes' diag(variances) modes + noise I)."""

    mean: np.ndarray
    modes: np.ndarray
    """(modes, length) orthonormal rows, strongest first."""
    variances: np.ndarray
    """Along each mode, above the noise."""
    noise: float


def principal_axes(scatter: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The largest eigenvalues of a symmetric matrix, and their eigenvectors as rows whose largest entry is positive."""
    from scipy.linalg import eigh

    size = len(scatter)
    values, vectors = eigh(scatter, subset_by_index=(max(size - count, 0), size - 1), check_finite=False)
    rows = vectors.T[::-1]
    return values[::-1], rows * np.sign(rows[np.arange(len(rows)), abs(rows).argmax(1)])[:, None]


def fit_ppca(data: np.ndarray, count: int) -> Subspace:
    """The maximum-likelihood model of (samples, length) data, with `count` modes or as many as the data have."""
    samples, length = data.shape
    mean = data.mean(0)
    centred = data - mean
    is_wide = samples < length
    values, modes = principal_axes(centred @ centred.T if is_wide else centred.T @ centred, max(count, 1))
    kept = values > max(values[0] * 100 * np.finfo(data.dtype).eps, 1e-20)
    values, modes = values[kept][:count], modes[kept][:count]
    if is_wide:
        modes = modes @ centred / np.sqrt(values)[:, None]
    discarded = float(np.einsum("ij,ij->", centred, centred, dtype=np.float64) - values.sum(dtype=np.float64))
    noise = max(discarded / samples / max(length - len(values), 1), 1e-12)
    return Subspace(mean, modes, np.maximum(values / samples - noise, 1e-3 * noise), noise)
