"""Correlation filters with the minimum output sum of squared error (MOSSE; Bolme et al., 2010)."""

import numpy as np
import scipy


def taper(size: int) -> np.ndarray:
    """The cosine window that hides the edges of a square patch from the Fourier transform."""
    line = np.sin(np.pi * (np.arange(size, dtype=np.float32) + 0.5) / size)
    return np.outer(line, line)


def cross_power(patches: np.ndarray) -> np.ndarray:
    """(size, size // 2 + 1, channels, channels): the sum of conj(F) F' over (count, channels, size, size) patches."""

    spectra = np.ascontiguousarray(scipy.fft.rfft2(patches).transpose(2, 3, 1, 0))
    return spectra.conj() @ spectra.swapaxes(2, 3)


def solve_filter(power: np.ndarray, mean: np.ndarray, target: np.ndarray, side: int, ridge: float) -> np.ndarray:
    """The (channels, side, side) filter whose circular correlation with the patches is nearest to `target`.

    `power` is the patches' mean `cross_power`, and `mean` their mean. `ridge` is a multiple of a channel's energy.
    With `side` as large as a patch, this is MOSSE's quotient at each frequency. A smaller filter is quicker to apply,
    and solving for it is more exact than cropping the large one.
    """

    channels, size, _ = mean.shape
    lags = (np.arange(side) - np.arange(side)[:, None]) % size
    correlations = scipy.fft.irfft2(power, (size, size), axes=(0, 1))
    gram = correlations[lags[:, None, :, None], lags[None, :, None, :]].transpose(0, 1, 4, 2, 3, 5)
    gram = gram.reshape(side * side * channels, -1)
    gram[np.diag_indices_from(gram)] += ridge * gram.diagonal().mean() + 1e-12
    wanted = scipy.fft.irfft2(scipy.fft.rfft2(mean) * scipy.fft.rfft2(target).conj(), (size, size))[
        :, :side, :side
    ].transpose(1, 2, 0)
    factor = scipy.linalg.cho_factor(gram.T, overwrite_a=True, check_finite=False)
    weights = scipy.linalg.cho_solve(factor, wanted.ravel().astype(gram.dtype), check_finite=False)
    return weights.reshape(side, side, channels).transpose(2, 0, 1)
