"""Images from files, arrays or Pillow, as the arrays that the kernels read."""

import math
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple, TypeAlias

import numpy as np
from PIL import Image
from PIL.TiffImagePlugin import TiffImageFile

from lineament.errors import LineamentError
from lineament.storage.decoders import DICOM_SUFFIXES, blaming, opened, photo
from lineament.storage.decoders.page import Header, Page
from lineament.storage.levels import MAX_PIXELS, TOO_LARGE, check_array, prepared, stretched
from lineament.storage.pages import split_page

ImageSource: TypeAlias = str | os.PathLike[str] | np.ndarray | Image.Image

ONE_PAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".bmp", ".pbm", ".pgm", ".ppm", ".pnm", ".jp2", ".j2k"}
)
IMAGE_SUFFIXES = ONE_PAGE_SUFFIXES.union(
    {".png", ".apng", ".tif", ".tiff", ".btf", ".webp", ".gif", ".avif", ".heic", ".heif", ".hif"}, DICOM_SUFFIXES
)
UNREADABLE_SUFFIXES = frozenset({".exr", ".jxl"})
"""Images that must be converted first. They are listed, so that none is passed over in silence."""
_UNCALIBRATED_SUFFIXES = *ONE_PAGE_SUFFIXES, ".png"
SQUARE = 1e-3
"""A pixel is square if its sides differ by less than this share, as rounding in a header makes them."""


class _Decoded(NamedTuple):
    pixels: np.ndarray
    factor: int
    is_luma: bool
    """Whether the colours may have been left out."""


class Picture:
    """An image that is decoded when its pixels are first asked for, and shown as its EXIF orientation says."""

    __slots__ = ("_decoded", "_header", "_source")

    def __init__(self, source: ImageSource) -> None:
        self._source = source
        self._decoded: _Decoded | None = None
        self._header: Header | None = None
        if isinstance(source, np.ndarray):
            check_array(source)
            self._header = Header((source.shape[1], source.shape[0]))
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
    def header(self) -> Header:
        """What is known without decoding."""
        if self._header is None:
            with self._opened() as page:
                return page.header
        return self._header

    @property
    def orientation(self) -> int:
        """The EXIF orientation, from 1 to 8, that takes the stored pixels to the displayed ones."""
        return self.header.orientation

    @property
    def size(self) -> tuple[int, int]:
        """Width and height as displayed."""
        return self.header.size[::-1] if self.orientation > 4 else self.header.size

    @property
    def scale(self) -> float | None:
        """Millimetres a pixel, from DICOM or a calibrated TIFF. Oblong pixels have none, with a warning."""
        if self.name.lower().endswith(_UNCALIBRATED_SUFFIXES) or (spacing := self.header.spacing) is None:
            return None
        if math.isclose(*spacing, rel_tol=SQUARE):
            return sum(spacing) / 2
        file, sides = split_page(self.name)[0], "{:g} by {:g} mm".format(*spacing)
        warnings.warn(f"{file}: its pixels are {sides}, so it has no one scale, and is distorted", stacklevel=2)
        return None

    def pixels(self, shrink: float = 1.0, *, colour: bool = False) -> tuple[np.ndarray, int]:
        """The pixels, and the factor by which they are reduced, which is at most `shrink`.

        The array is C-contiguous, (h, w) or (h, w, 3), of uint8, uint16 or float32, in the source's own range.
        Its pixel i is centred on the full-size coordinate `factor * (i + 0.5) - 0.5`. Only JPEG files are reduced,
        and without `colour` only their luma is decoded. What was decoded before is returned again if it will do.
        """
        decoded = self._decoded
        if decoded is None or decoded.factor > max(shrink, 1) or (colour and decoded.is_luma):
            decoded = self._decoded = self._decode(shrink, colour)
        return decoded.pixels, decoded.factor

    def rgb(self) -> np.ndarray:
        """A new (h, w, 3) array of uint8, for drawing. Deeper images are stretched to that range."""
        decoded = self._decoded
        if decoded is None or decoded.factor > 1 or decoded.is_luma:
            decoded = self._decode(1, colour=True)  # not kept, so that drawing changes no later fit
        array = stretched(decoded.pixels)
        return array.copy() if array.ndim == 3 else np.dstack([array] * 3)

    def _decode(self, shrink: float, colour: bool) -> _Decoded:
        if isinstance(self._source, np.ndarray):
            return _Decoded(prepared(self._source), 1, False)
        with self._opened() as page:
            factor = page.draft(shrink, colour) if page.draft else 1
            return _Decoded(prepared(page.header.upright(page.decode())), factor, bool(page.draft) and not colour)

    @contextmanager
    def _opened(self) -> Iterator[Page]:
        assert not isinstance(self._source, np.ndarray)
        with blaming(self.name):
            if not isinstance(self._source, Image.Image):
                path, index = split_page(self._source)
            elif place := _unread_tiff(self._source):
                path, index = place
            else:
                yield self._checked(photo.page_of(self._source))
                return
            with opened(path) as (decoder, file):
                if index and index >= (count := decoder.count(file)):
                    raise LineamentError(f"no such page, as the file has {count}")
                file.seek(0)
                yield self._checked(decoder.page(file, index))

    def _checked(self, page: Page) -> Page:
        if math.prod(page.header.size) > MAX_PIXELS:
            raise LineamentError(TOO_LARGE)
        self._header = page.header
        return page


def _unread_tiff(image: Image.Image) -> tuple[str, int] | None:
    """The file and page of a TIFF that Pillow has only opened, and might misread."""
    if not (isinstance(image, TiffImageFile) and image.tile and os.path.isfile(image.filename)):  # noqa: PTH113
        return None
    from lineament.storage.decoders import tiff

    with open(path := os.fsdecode(image.filename), "rb") as file:  # noqa: PTH123
        index = tiff.index_at(file, image.tag_v2.offset or 0)
    return None if index is None else (path, index)


def page_count(path: str | os.PathLike[str]) -> int:
    """How many pictures a file holds, without its thumbnails and the levels of its pyramids."""
    with blaming(os.fspath(path)), opened(os.fspath(path)) as (decoder, file):
        return decoder.count(file)


def is_one_image(source: object) -> bool:
    """Whether this is an image in memory, which is no stack of images even though its rows can be gone through."""
    if isinstance(source, np.ndarray):
        return source.dtype.kind not in "OU" and (source.ndim < 3 or (source.ndim == 3 and source.shape[2] <= 4))
    return isinstance(source, Image.Image)
