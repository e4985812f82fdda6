"""Which scale each object has, in physical units a pixel."""

import math
import os
from collections.abc import Sequence
from contextlib import suppress
from functools import cache

import numpy as np

from lineament.errors import LineamentError
from lineament.storage.images import ImageSource, Picture


def check_positive(value: float | None, what: str) -> None:
    if value is not None and not 0 < value < math.inf:
        raise LineamentError(f"{what} is a positive number, not {value:g}")


def scales_of(
    images: Sequence[ImageSource | None], labelled: np.ndarray, scale: float | None
) -> tuple[np.ndarray, list[str]]:
    """`scale` for every object, or else that of its labels, or else that of its image, or NaN; and what to tell."""
    if scale is not None:
        replaced = int((abs(labelled / scale - 1) > 1e-6).sum())
        note = f"the scale {scale:g} replaces another that {replaced:,} of the objects have"
        return np.full(len(images), scale, float), [note] * bool(replaced)
    scales, stated = labelled.astype(float), cache(_stated)
    for index in np.flatnonzero(np.isnan(labelled)).tolist():
        if isinstance(image := images[index], str | os.PathLike):
            scales[index] = stated(os.fspath(image))
    return scales, []


def _stated(image: ImageSource) -> float:
    with suppress(LineamentError):  # labels can be measured without their images
        return Picture(image).scale or math.nan
    return math.nan
