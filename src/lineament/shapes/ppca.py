"""Probabilistic principal component analysis (Tipping and Bishop, 1999)."""

from typing import Literal, NamedTuple

import numpy as np

Noise = Literal["likelihood", "samples"]
"""What the variance off the modes is spread over: every other direction, which is the maximum of the likelihood, or
only those that the samples could span, which is eq. 7 of Alabort-i-Medina and Zafeiriou (2014)."""
LEAST_VARIANCE = 1e-12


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


def fit_ppca(data: np.ndarray, count: int, noise: Noise = "likelihood") -> Subspace:
    """The closed-form model of (samples, length) data, with `count` modes or as many as the data have."""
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
    return _subspace(mean, modes, values / samples, discarded / samples, samples, noise)


def fit_ppca_em(
    data: np.ndarray, count: int, noise: Noise = "likelihood", *, iterations: int = 500, tolerance: float = 1e-9
) -> Subspace:
    """The same model by expectation maximisation, of data in which NaN is a missing value.

    It stops when no variance changes by more than the fraction `tolerance`.
    """
    samples, length = data.shape
    missing = np.isnan(data)
    gaps = {row: np.flatnonzero(missing[row]) for row in np.flatnonzero(missing.any(1)).tolist()}
    filled = np.where(missing, 0, data)
    origin = (filled.sum(0) / np.maximum(samples - missing.sum(0), 1)).astype(data.dtype)
    np.subtract(filled, origin, out=filled, where=~missing)
    count = min(count, samples - 1, length - 1)
    variance = max(float(filled.var()), LEAST_VARIANCE)
    loadings = np.random.default_rng(0).normal(0, samples**-0.5, (count, samples)).astype(data.dtype) @ filled
    mean, spectrum = np.zeros(length, data.dtype), np.zeros(count + 1)
    for _ in range(iterations):
        mean, loadings, variance = _em_step(filled, gaps, mean, loadings, variance)
        before, spectrum = spectrum, np.append(np.linalg.eigvalsh(_gram(loadings)), 0) + variance
        if (abs(spectrum - before) <= tolerance * spectrum).all():
            break
    values, turns = principal_axes(_gram(loadings), count) if count else (np.zeros(0), np.zeros((0, 0)))
    kept = values > max(values.max(initial=0) * 100 * np.finfo(data.dtype).eps, 1e-20)
    modes = (turns[kept] @ loadings / np.sqrt(values[kept])[:, None]).astype(data.dtype)
    return _subspace(origin + mean, modes, values[kept] + variance, variance * (length - len(modes)), samples, noise)


def _em_step(
    filled: np.ndarray, gaps: dict[int, np.ndarray], mean: np.ndarray, loadings: np.ndarray, variance: float
) -> tuple[np.ndarray, np.ndarray, float]:
    """New parameters of x = mean + loadings' z + noise. The gaps are latent too, and get their expected values."""
    samples, ridge = len(filled), variance * np.eye(len(loadings))
    for row, gap in gaps.items():
        filled[row, gap] = mean[gap]
    gram, projections = _gram(loadings), (filled @ loadings.T - loadings @ mean).astype(np.float64)
    inverse = np.linalg.inv(gram + ridge)
    latent, moment = projections @ inverse, (samples - len(gaps)) * variance * inverse
    columns = np.ascontiguousarray(loadings.T)
    cross, squares = np.zeros_like(columns), 0.0
    for row, gap in gaps.items():
        unseen = columns[gap].astype(np.float64)
        inverse = np.linalg.inv(gram - unseen.T @ unseen + ridge)
        latent[row] = inverse @ projections[row]
        filled[row, gap] += unseen @ latent[row]
        spread = unseen @ (variance * inverse)
        moment += variance * inverse
        cross[gap] += spread
        squares += np.vdot(spread, unseen) + variance * len(gap)
    mean, latent = filled.mean(0), latent - latent.mean(0)
    moment += latent.T @ latent
    # Whitening z at each step (Liu, Rubin and Wu, 1998) spares EM its crawl to the modes' lengths when noise is low.
    whiten = np.linalg.inv(np.linalg.cholesky(moment * samples)).astype(filled.dtype)
    loadings = whiten @ (latent.T.astype(filled.dtype) @ filled + cross.T)
    squares += np.einsum("ij,ij->i", filled, filled).sum(dtype=np.float64)
    left = squares / samples - np.square(mean, dtype=np.float64).sum() - np.square(loadings, dtype=np.float64).sum()
    # Below the rounding error of this difference, the next step's matrices could be singular.
    least = max(squares / filled.size * 100 * np.finfo(filled.dtype).eps, LEAST_VARIANCE)
    return mean, loadings, float(max(left / len(mean), least))


def _gram(rows: np.ndarray) -> np.ndarray:
    rows = rows.astype(np.float64)
    return rows @ rows.T


def _subspace(
    mean: np.ndarray, modes: np.ndarray, values: np.ndarray, discarded: float, samples: int, noise: Noise
) -> Subspace:
    """The model whose covariance has these eigenvalues along the modes, and `discarded` in all off them."""
    directions = len(mean) if noise == "likelihood" else min(samples, len(mean))
    variance = max(discarded / max(directions - len(values), 1), LEAST_VARIANCE)
    return Subspace(mean, modes, np.maximum(values - variance, 1e-3 * variance), variance)
