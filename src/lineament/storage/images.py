"""Images from files, arrays or Pillow, as the arrays that the kernels read."""

import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeAlias

import numpy as np
from PIL import ExifTags, Image, JpegImagePlugin, PngImagePlugin, TiffImagePlugin, UnidentifiedImageError

from lineament.errors import LineamentError

ImageSource: TypeAlias = str | os.PathLike[str] | np.ndarray | Image.Image

MAX_PIXELS = 250_000_000
IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".tif", ".tiff", ".bmp", ".webp", ".gif", ".pgm", ".ppm", ".jp2"}
)
UNREADABLE_SUFFIXES = frozenset({".avif", ".dcm", ".heic", ".heif"})
"""Images that must be converted first. They are listed, so that none is passed over in silence."""

# Pillow's default guard warns of, then refuses, photos that phones take. A program's own setting is left alone.
if Image.MAX_IMAGE_PIXELS == 2**30 // 12:
    Image.MAX_IMAGE_PIXELS = MAX_PIXELS

_DECODERS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "TIFF", "WEBP", "JPEG2000")
_KERNEL_TYPES = frozenset(map(np.dtype, (np.uint8, np.uint16, np.float32)))
_TOO_LARGE = f"more than the limit of {MAX_PIXELS:,} pixels"


class Picture:
    """An image that is decoded when its pixels are first asked for, and shown as its EXIF orientation says."""

    __slots__ = ("_decoded", "_size", "_source")

    def __init__(self, source: ImageSource) -> None:
        self._source = source
        self._decoded: tuple[np.ndarray, int] | None = None
        self._size: tuple[int, int] | None = None
        if isinstance(source, np.ndarray):
            array = source if _is_ready(source) else _converted(source)
            self._decoded = array, 1
            self._size = array.shape[1], array.shape[0]
        elif not isinstance(source, str | os.PathLike | Image.Image):
            raise LineamentError(f"an image is a path, a NumPy array or a PIL image, not {type(source).__name__}")

    @staticmethod
    def of(source: "ImageSource | Picture") -> "Picture":
        """The picture itself, or a new one of any other source."""
        return source if isinstance(source, Picture) else Picture(source)

    @property
    def name(self) -> str:
        """What messages call this image."""
        if isinstance(self._source, np.ndarray | Image.Image):
            return str(getattr(self._source, "filename", "") or "the image")
        return os.fspath(self._source)

    @property
    def size(self) -> tuple[int, int]:
        """Width and height as displayed. Only a file's header is read."""
        if self._size is None:
            with self._opened() as image:
                self._size = image.size[::-1] if _orientation(image) > 4 else image.size
        return self._size

    def pixels(self, shrink: float = 1.0) -> tuple[np.ndarray, int]:
        """The pixels, and the factor by which they are reduced, which is at most `shrink`.

        The array is C-contiguous, (h, w) or (h, w, 3), of uint8, uint16 or float32, in the source's own range.
        Its pixel i is centred on the full-size coordinate `factor * (i + 0.5) - 0.5`. Only JPEG files are reduced,
        and only their luma is decoded. What was decoded before is returned again if it is fine enough.
        """
        decoded = self._decoded
        if decoded is None or decoded[1] > max(shrink, 1):
            with self._opened() as image:
                is_ours = image is not self._source  # drafting would change the caller's image
                factor = _draft(image, shrink) if is_ours and isinstance(image, JpegImagePlugin.JpegImageFile) else 1
                decoded = self._decoded = _decode(image), factor
        return decoded

    def rgb(self) -> np.ndarray:
        """A new (h, w, 3) array of uint8, for drawing. Deeper images are stretched to that range."""
        if isinstance(self._source, np.ndarray):
            array = self.pixels()[0]
        else:
            with self._opened() as image:
                array = _decode(image)
        if array.dtype != np.uint8:
            array = _finite(array.astype(np.float32))
            array = np.rint((array - array.min()) * (255 / (np.ptp(array) or 1))).astype(np.uint8)
        return array.copy() if array.ndim == 3 else np.dstack([array] * 3)

    @contextmanager
    def _opened(self) -> Iterator[Image.Image]:
        """The Pillow image, with whatever goes wrong while it is used turned into one plain error."""
        assert not isinstance(self._source, np.ndarray)
        try:
            if isinstance(self._source, Image.Image):
                yield self._source
                return
            # Given a name, Pillow maps uncompressed files into memory, and scrambles rotated TIFFs.
            with open(self._source, "rb") as file, Image.open(file, formats=_DECODERS) as image:  # noqa: PTH123
                if image.width * image.height > MAX_PIXELS:
                    raise Image.DecompressionBombError
                yield image
        except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
            raise LineamentError(f"{self.name}: {_TOO_LARGE}") from error
        except UnidentifiedImageError as error:
            raise LineamentError(f"{self.name}: not an image in a format that can be read") from error
        except (OSError, ValueError, SyntaxError, EOFError, TypeError, struct.error) as error:
            cause = getattr(error, "strerror", None) or f"damaged image ({error})"
            raise LineamentError(f"{self.name}: {cause}") from error


def _is_ready(array: np.ndarray) -> bool:
    return (
        type(array) is np.ndarray
        and array.dtype in _KERNEL_TYPES
        and (array.ndim == 2 or array.shape[2:] == (3,))
        and 0 < array.size <= MAX_PIXELS
        and array.flags.c_contiguous
    )


def _converted(array: np.ndarray) -> np.ndarray:
    """Any grey or colour array, with or without alpha, in a form that the kernels read."""
    array = np.asarray(array)
    if array.ndim < 2 or array.shape[2:] not in ((), (1,), (2,), (3,), (4,)) or not array.size:
        raise LineamentError(f"an image array is (height, width) or (height, width, 1 to 4), not {array.shape}")
    if array.dtype.kind not in "buif":
        raise LineamentError(f"an image array holds real numbers, not {array.dtype}")
    if array.shape[0] * array.shape[1] > MAX_PIXELS:
        raise LineamentError(f"the image has {_TOO_LARGE}")
    if array.ndim == 3:
        array = array[..., :3] if array.shape[2] >= 3 else array[..., 0]
    if array.dtype.kind == "b":
        array = array * np.uint8(255)
    if array.dtype.kind == "u" and array.itemsize <= 2:
        return np.ascontiguousarray(array, array.dtype.newbyteorder("="))
    return _finite(np.array(array, np.float32, order="C"))


def _finite(array: np.ndarray) -> np.ndarray:
    """Give the pixels that have no value the darkest value there is, in place."""
    known = np.isfinite(array)
    if not known.all():
        array[~known] = array[known].min() if known.any() else 0
    return array


def _orientation(image: Image.Image) -> int:
    """The EXIF orientation that is still to be applied: 1 is none, and 5 to 8 swap the axes."""
    if isinstance(image, TiffImagePlugin.TiffImageFile):
        return 1  # Pillow turns these itself
    # The base method reads the header alone, where PNG's own would decode the image.
    orientation = Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1)
    return int(orientation) if orientation in range(1, 9) else 1


def _flips(orientation: int) -> tuple[bool, bool]:
    """Whether an orientation reverses the stored x axis and the stored y axis."""
    return orientation in (2, 3, 7, 8), orientation in (3, 4, 6, 7)


def _draft(image: Image.Image, shrink: float) -> int:
    """Have a JPEG decoded as luma and reduced, and return the factor."""
    # A reduced axis ends in a partial pixel. Reversed, that would shift the grid, so there the factor must divide it.
    flipped = [length for length, flip in zip(image.size, _flips(_orientation(image)), strict=True) if flip]
    usable = (f for f in (8, 4, 2) if f <= min(shrink, *image.size) and not any(length % f for length in flipped))
    factor = next(usable, 1)
    image.draft("L", (image.width // factor, image.height // factor))
    return factor


def _decode(image: Image.Image) -> np.ndarray:
    orientation = _orientation(image)
    if _is_deep_colour(image):
        array = _decode_deep_colour(image)
        if isinstance(image, TiffImagePlugin.TiffImageFile):
            orientation = image.tag_v2.get(ExifTags.Base.Orientation, 1)
    elif image.mode in ("L", "LA", "RGB", "RGBA", "1", "F") or image.mode.startswith("I"):
        array = np.array(image)
    else:
        array = np.array(image.convert("RGBA" if image.mode == "P" else "RGB"))
    flip_x, flip_y = _flips(orientation)
    array = array[:: -1 if flip_y else 1, :: -1 if flip_x else 1]
    return _converted(array.swapaxes(0, 1) if orientation > 4 else array)


def _is_deep_colour(image: Image.Image) -> bool:
    """Whether this is a 16-bit file of which Pillow would keep the high bytes only."""
    if image.mode not in ("RGB", "RGBA") or not getattr(image, "tile", None):
        return False
    if isinstance(image, TiffImagePlugin.TiffImageFile):
        return 16 in image.tag_v2.get(TiffImagePlugin.BITSPERSAMPLE, ())
    return isinstance(image, PngImagePlugin.PngImageFile) and ";16" in str(image.tile[0][3])


def _decode_deep_colour(image: Image.Image) -> np.ndarray:
    import av

    file = image.fp  # type: ignore[attr-defined]
    file.seek(0)
    decoder = av.CodecContext.create(str(image.format).lower(), "r")
    assert isinstance(decoder, av.VideoCodecContext)
    try:
        (frame,) = decoder.decode(av.Packet(file.read()))
    except av.FFmpegError as error:
        raise ValueError(error.strerror) from error
    return frame.to_ndarray(format="rgb48le")
