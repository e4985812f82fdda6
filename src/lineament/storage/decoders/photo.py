"""PNG, WebP, AVIF, GIF, BMP, Netpbm and JPEG 2000 files, and images in memory, through Pillow."""

import io
import threading
from functools import partial
from typing import BinaryIO

import numpy as np
from PIL import ExifTags, Image

from lineament.storage.decoders.page import Header, Page, checked_orientation
from lineament.storage.decoders.remembering import once_a_file
from lineament.storage.levels import MAX_PIXELS

# Pillow's default guard warns of, then refuses, photos that phones take. A program's own setting is left alone.
if Image.MAX_IMAGE_PIXELS == 2**30 // 12:
    Image.MAX_IMAGE_PIXELS = MAX_PIXELS

_FORMATS = "PNG", "BMP", "GIF", "PPM", "WEBP", "JPEG2000", "AVIF"
_PNG_HEAD = 4096
"""Enough of most PNG files to reach their pixels, before which an animation is declared."""


@once_a_file
def count(file: BinaryIO) -> int:
    head = file.read(_PNG_HEAD)
    if head.startswith(b"\x89PNG") and b"IDAT" in head and b"acTL" not in head:  # ten times as fast as opening it
        return 1
    return getattr(Image.open(file, formats=_FORMATS), "n_frames", 1)


def page(file: BinaryIO, index: int) -> Page:
    if not index:
        return page_of(Image.open(file, formats=_FORMATS))
    player = _players(file)
    if not hasattr(player, "image") or player.image.tell() > index:
        player.image = Image.open(io.BytesIO(file.read()), formats=_FORMATS)
    player.image.seek(index)
    return page_of(player.image)


@once_a_file
def _players(file: BinaryIO) -> threading.local:
    """A frame of an animation is painted over those before it, so each thread goes on from the last that it read."""
    return threading.local()


def page_of(image: Image.Image) -> Page:
    # Pillow turns a TIFF itself. The base method reads the header alone, where PNG's own would decode the image.
    orientation = None if image.format == "TIFF" else Image.Image.getexif(image).get(ExifTags.Base.Orientation)
    return Page(Header(image.size, checked_orientation(orientation)), partial(_decode, image))


def _decode(image: Image.Image) -> np.ndarray:
    if _may_be_deep_colour(image):
        return _decode_deep_colour(image)
    if image.mode.startswith("I") or image.mode == "F":
        return np.array(image)
    if image.has_transparency_data:
        mode = "LA" if image.mode in ("1", "L", "LA", "La") else "RGBA"
    else:
        mode = image.mode if image.mode in ("1", "L") else "RGB"
    return np.array(image if image.mode == mode else image.convert(mode))


def _may_be_deep_colour(image: Image.Image) -> bool:
    """Whether this is a file, not yet decoded, of which Pillow would keep the high bytes only."""
    if image.mode not in ("LA", "RGB", "RGBA") or not (tiles := getattr(image, "tile", None)):
        return False
    arguments = tiles[0][3]
    if image.format == "PPM":
        return isinstance(arguments, tuple) and arguments[-1] > 255
    return image.format == "JPEG2000" or (image.format == "PNG" and ";16" in str(arguments) and not image.tell())


def _decode_deep_colour(image: Image.Image) -> np.ndarray:
    file = image.fp  # type: ignore[attr-defined]
    file.seek(0)
    if image.format == "JPEG2000":
        import imagecodecs

        return imagecodecs.jpeg2k_decode(file.read(), planar=False)
    import av

    decoder = av.CodecContext.create(str(image.format).lower(), "r")
    assert isinstance(decoder, av.VideoCodecContext)
    (frame,) = decoder.decode(av.Packet(file.read()))
    return frame.to_ndarray(format="rgba64le" if image.has_transparency_data else "rgb48le")
