"""The checksum that a fit is written with, which tells whether a person has moved a point since.

Other tools round as they save, so a plain hash would take every fit that they opened for a corrected one. Ours is a
hash of the whole numbers, for tools that keep no more, and a sum of the points as complex numbers, each turned by its
own angle. Moving a point moves that sum as far, while errors of rounding mostly cancel. Files keep these for ever, so
neither part may change.
"""

import re
import zlib

import numpy as np
from numpy.typing import ArrayLike

THOUSANDTHS = 1000
"""Fractions of an image are multiplied by this, to be about as large as pixels."""

_PATTERN = re.compile(r"fit-([0-9a-f]{8})([0-9a-f]{4})([0-9a-f]{4})")
_STEP, _PERIOD = 0.01, 1 << 16  # each part of the sum is kept in hundredths of a pixel, in four hex digits
_ABSENT = -9999  # stands for a missing point
_NOISE = 1.5  # in steps of rounding times the root of the number of points: five standard deviations


def checksum(points: ArrayLike) -> str:
    """Of (n, 2) points as the file states them, in pixels."""
    values = _values(points)
    x, y = _sum(values)
    return f"fit-{_hash(values)}{round(x) % _PERIOD:04x}{round(y) % _PERIOD:04x}"


class Checksums:
    """Those that occur in a text, such as a comment."""

    def __init__(self, text: object) -> None:
        self._sums = {whole: (int(x, 16), int(y, 16)) for whole, x, y in _PATTERN.findall(str(text))}

    def __bool__(self) -> bool:
        return bool(self._sums)

    def match(self, points: ArrayLike) -> bool:
        """Whether these points are an untouched fit."""
        if not self._sums or not np.isfinite(values := _values(points)).all():
            return False
        decimals = next(count for count in range(4) if (values.round(count) == values).all())
        if not decimals:
            return _hash(values) in self._sums
        gaps = (np.array(list(self._sums.values())) - _sum(values) + _PERIOD / 2) % _PERIOD - _PERIOD / 2
        return bool(np.hypot(*gaps.T).min() <= 1 + _NOISE * np.sqrt(len(values)) * 10.0**-decimals / _STEP)


def without_checksums(text: str) -> str:
    return _PATTERN.sub("", text).strip()


def _values(points: ArrayLike) -> np.ndarray:
    values = np.reshape(points, (-1, 2)).astype(float).round(3)
    return np.where(np.isnan(values), _ABSENT, values)


def _hash(values: np.ndarray) -> str:
    return f"{zlib.crc32((np.rint(values) + 0.0).astype('<f8').tobytes()):08x}"  # adding 0 turns -0 into 0


def _sum(values: np.ndarray) -> tuple[float, float]:
    total = (values[:, 0] + 1j * values[:, 1]) @ np.exp(1j * np.arange(len(values)) ** 2) / _STEP
    return total.real, total.imag
