"""Pixels that hold no light's value: NaN, infinite, hot or dead. One of them would drown the picture's gradients."""

import math

import numpy as np

SAMPLED = 64
"""The usual range is judged from a grid of about so many pixels each way."""
TAIL = 0.02
"""This share of them is set aside at each end."""
FAR = 2
"""A level is an outlier if it lies so many times the usual range beyond that range."""
SPECK = 16
"""Outliers that touch are a part of the picture if there are more than this many."""
SAFE_RANGE = 1e-6, 1e9
"""Between these ranges of levels, sums of squared gradients neither vanish nor overflow in float32."""
FINEST_RANGE = 1e-3
"""As a share of the levels themselves. In less, float32 would keep under 14 bits of the picture."""


def repaired(array: np.ndarray) -> np.ndarray:
    """The array as C-contiguous uint16 or float32, with defects filled in. The caller's array is never changed."""
    low, high = float(array.min()), float(array.max())
    floor, ceiling = _bounds(array[:: -(-len(array) // SAMPLED), :: -(-array.shape[1] // SAMPLED)])
    if not (math.isfinite(high - low) and floor <= low and high <= ceiling):
        array = _filled(array, _defects(array, floor, ceiling))
        low, high = float(array.min()), float(array.max())
    if array.dtype.kind == "u" and array.itemsize == 2:
        return np.ascontiguousarray(array, np.uint16)
    if high > low and not max(SAFE_RANGE[0], FINEST_RANGE * abs(low)) < high - low < SAFE_RANGE[1]:
        array = (array.astype(np.float64) - low) / (high - low)
    return np.ascontiguousarray(array, np.float32)


def _bounds(sample: np.ndarray) -> tuple[float, float]:
    """The levels beyond which lie outliers. A flat ground gives no measure of them."""
    levels = np.sort(sample[np.isfinite(sample)])
    tail = int(TAIL * len(levels))
    low, high = (float(levels[tail]), float(levels[-1 - tail])) if len(levels) else (0, 0)
    return (low - FAR * (high - low), high + FAR * (high - low)) if high > low else (-math.inf, math.inf)


def _defects(array: np.ndarray, floor: float, ceiling: float) -> np.ndarray:
    """(h, w): the pixels that are not finite, and the specks that lie far outside the range of all else."""
    from scipy import ndimage

    levels = np.atleast_3d(array)
    unknown = ~np.isfinite(levels).all(axis=2)

    def outliers(floor: float, ceiling: float) -> tuple[np.ndarray, np.ndarray]:
        outside = ((levels < np.float64(floor)) | (levels > np.float64(ceiling))).any(axis=2) & ~unknown
        blobs, _ = ndimage.label(outside, np.ones((3, 3)))
        is_speck = outside.copy()
        is_speck[outside] = np.bincount(blobs[outside])[blobs[outside]] <= SPECK
        return is_speck, outside & ~is_speck

    specks, objects = outliers(floor, ceiling)
    if objects.any():  # a small bright object on a dark ground, whose levels are usual too
        specks, _ = outliers(*_bounds(np.append(levels[objects], [floor, ceiling] * int(objects.sum()))))
    return unknown | specks


def _filled(array: np.ndarray, defects: np.ndarray) -> np.ndarray:
    """A defect takes the mean of the sound pixels around it. A whole region without values is dark."""
    from scipy import ndimage

    if not defects.any():
        return array
    array, (height, width) = array.copy(), defects.shape
    array[defects] = 0 if defects.all() else array[~defects].min()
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
