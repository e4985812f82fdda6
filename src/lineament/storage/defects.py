"""Pixels that hold no light's value: NaN, infinite, hot or dead. One of them would drown the picture's gradients."""

import math
from typing import NamedTuple

import numpy as np

SAMPLED = 64
"""The usual range is judged from a grid of about so many pixels each way."""
TAIL = 0.02
"""This share of them is set aside at each end."""
FAR = 2
"""A level is an outlier if it lies so many times the usual range beyond that range."""
SPECK = 16
"""Outliers that touch are a part of the picture if there are more than this many."""
DETACHED = 8
"""Unless all lie so many times the usual range away, as a hot column or a mark for "no data" does. An object that is
merely bright has an edge, whose levels lie between."""
SAFE_RANGE = 1e-6, 1e9
"""Between these ranges of levels, sums of squared gradients neither vanish nor overflow in float32."""
FINEST_RANGE = 1e-3
"""As a share of the levels themselves. In less, float32 would keep under 14 bits of the picture."""


class _Range(NamedTuple):
    low: float
    high: float

    @staticmethod
    def of(sample: np.ndarray) -> "_Range":
        """The usual range. Its extremes may be saturation or a mark, however common. A flat ground gives none."""
        levels = np.sort(sample[np.isfinite(sample)])
        if len(levels):
            levels = levels[(levels > levels[0]) & (levels < levels[-1])]
        tail = int(TAIL * len(levels))
        is_flat = len(levels) < SAMPLED or levels[tail] == levels[-1 - tail]
        return _Range(-math.inf, math.inf) if is_flat else _Range(float(levels[tail]), float(levels[-1 - tail]))

    def widened(self, times: float) -> "_Range":
        margin = times * (self.high - self.low)
        return _Range(self.low - margin, self.high + margin)

    def excludes(self, pixels: np.ndarray) -> np.ndarray:
        """For each pixel, whether a channel on the last axis lies outside."""
        return np.logical_or.reduce((pixels < np.float64(self.low)) | (pixels > np.float64(self.high)), axis=-1)


def repaired(array: np.ndarray) -> np.ndarray:
    """The array as C-contiguous uint16 or float32, with defects filled in. The caller's array is never changed."""
    low, high = float(array.min()), float(array.max())
    usual = _Range.of(array[:: -(-len(array) // SAMPLED), :: -(-array.shape[1] // SAMPLED)])
    floor, ceiling = usual.widened(FAR)
    if not (math.isfinite(high - low) and floor <= low and high <= ceiling):
        array = _filled(array, _defects(array, usual), usual)
        low, high = float(array.min()), float(array.max())
    if array.dtype.kind == "u" and array.itemsize == 2:
        return np.ascontiguousarray(array, np.uint16)
    if high > low and not max(SAFE_RANGE[0], FINEST_RANGE * abs(low)) < high - low < SAFE_RANGE[1]:
        array = (array.astype(np.float64) - low) / (high - low)
    return np.ascontiguousarray(array, np.float32)


def _defects(array: np.ndarray, usual: _Range) -> np.ndarray:
    """(h, w): the pixels that are not finite, and those that lie far outside the range of all else."""
    from scipy import ndimage

    levels = np.atleast_3d(array)
    unknown = ~np.isfinite(levels).all(axis=2)
    outliers = usual.widened(FAR).excludes(levels) & ~unknown
    blobs = ndimage.label(outliers, np.ones((3, 3)))[0][outliers]
    is_speck, outlying = np.bincount(blobs)[blobs] <= SPECK, levels[outliers]
    objects = outlying[~is_speck]
    if not usual.widened(DETACHED).excludes(objects).all():  # bright on a dark ground, so their levels are usual too
        low, high = np.quantile(objects.astype(np.float64), [TAIL, 1 - TAIL])
        wider = _Range(min(low, usual.low), max(high, usual.high)).widened(FAR)
        outliers[outliers.copy()] = wider.excludes(outlying)
    return unknown | outliers


def _filled(array: np.ndarray, defects: np.ndarray, usual: _Range) -> np.ndarray:
    """A defect takes the mean of the sound pixels around it. A region of them is dark, or only just an outlier."""
    from scipy import ndimage

    if not defects.any():
        return array
    array, (height, width), old = array.copy(), defects.shape, array[defects]
    darkest = 0 if defects.all() else array[~defects].min()
    array[defects] = np.where(np.isfinite(old), old.astype(np.float64).clip(*usual.widened(FAR)), darkest)
    is_sound, side = ~defects, math.isqrt(SPECK) + 1
    regions = ndimage.maximum_filter(ndimage.minimum_filter(defects, side), side)
    y, x = np.nonzero(defects & ~regions)
    for _ in range(side // 2):  # from the rim of a speck inwards
        rows, columns = np.mgrid[-1:2, -1:2].reshape(2, 9, 1) + np.array([y, x])[:, None]
        around = rows.clip(0, height - 1), columns.clip(0, width - 1)
        counts = is_sound[around].sum(axis=0)
        means = np.einsum("kn,kn...->n...", is_sound[around] / counts.clip(1), array[around])
        done = counts > 0
        array[y[done], x[done]] = (means if array.dtype.kind == "f" else np.rint(means))[done]
        is_sound[y[done], x[done]] = True
        y, x = y[~done], x[~done]
    return array
