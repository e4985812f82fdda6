"""Any array of pixels as the levels that kernels read: opaque, finite, and without hot pixels."""

import numpy as np

from lineament.errors import LineamentError
from lineament.storage.defects import repaired

MAX_PIXELS = 250_000_000
TOO_LARGE = f"more than the limit of {MAX_PIXELS:,} pixels"
NEARLY_WHITE = 0.9
"""A drawing with nothing darker than this share of white was made for a dark ground."""


def check_array(array: np.ndarray) -> None:
    if array.ndim < 2 or array.shape[2:] not in ((), (1,), (2,), (3,), (4,)) or not array.size:
        raise LineamentError(f"an image array is (height, width) or (height, width, 1 to 4), not {array.shape}")
    if array.dtype.kind not in "buif":
        raise LineamentError(f"an image array holds real numbers, not {array.dtype}")
    if array.shape[0] * array.shape[1] > MAX_PIXELS:
        raise LineamentError(f"the image has {TOO_LARGE}")


def prepared(array: np.ndarray) -> np.ndarray:
    """C-contiguous (h, w) or (h, w, 3) of uint8, uint16 or float32. An array that is so, and sound, is not copied."""
    array = np.asarray(array)
    if array.dtype.kind == "b":
        array = array * np.uint8(255)
    if array.ndim == 3 and array.shape[2] != 3:
        colour = prepared(array[..., :3] if array.shape[2] == 4 else array[..., 0])
        return colour if array.shape[2] == 1 else _flattened(colour, array[..., -1])
    return np.ascontiguousarray(array) if array.dtype == np.uint8 else repaired(array)


def negative(array: np.ndarray) -> np.ndarray:
    """The picture of levels that grow darker as they rise."""
    array = prepared(array)
    return white_of(array) - array


def white_of(array: np.ndarray) -> int:
    """The top of the scale that the levels are on: 1, 255, 4095, 65535 and so on."""
    if array.dtype == np.uint8:
        return 255
    top = int(array.max())
    return 1 if top <= 1 and array.dtype.kind == "f" else max(2 ** top.bit_length() - 1, 255)


def stretched(array: np.ndarray) -> np.ndarray:
    """Prepared levels as uint8. Deeper ones are stretched to that range."""
    if array.dtype == np.uint8:
        return array
    return np.rint((array - array.min()) * np.float32(255 / (np.ptp(array) or 1))).astype(np.uint8)


def _flattened(colour: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    """The colours on a white ground, as viewers show them, or on black if white would hide them."""
    if alpha.min() == alpha.max():  # opaque, or a fourth byte that is only padding
        return colour
    alpha = np.nan_to_num(alpha, posinf=0).clip(0) if alpha.dtype.kind == "f" else alpha
    opaque = white_of(alpha)
    white, opacity = max(white_of(colour), opaque), alpha.astype(np.float32) / opaque
    is_pale = colour[opacity > opacity.max() / 2].min(initial=white) >= NEARLY_WHITE * white
    opacity = opacity if colour.ndim == 2 else opacity[..., None]
    shown = colour * opacity + (0 if is_pale else white) * (1 - opacity)
    return np.ascontiguousarray(shown if colour.dtype.kind == "f" else np.rint(shown), colour.dtype)
