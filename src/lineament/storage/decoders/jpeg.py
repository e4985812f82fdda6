"""JPEG files: the usual kind through Pillow, which can reduce it, and lossless or deep ones through imagecodecs."""

import struct
from functools import partial
from typing import BinaryIO

import numpy as np
from PIL import ExifTags, Image

from lineament.storage.decoders.page import Header, Page, checked_orientation
from lineament.storage.decoders.photo import page_of

_FRAME_MARKERS = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_LOSSLESS_MARKERS = 0xC3, 0xC7, 0xCB, 0xCF
_EXIF_MARKER = 0xE1


def count(file: BinaryIO) -> int:
    """The further pictures that cameras add are previews, and maps of depth or gain."""
    return 1


def page(file: BinaryIO, index: int) -> Page:
    header = _unusual_header(file)
    file.seek(0)
    if header:
        return Page(header, partial(_decode_unusual, file))
    image = Image.open(file, formats=["JPEG"])
    usual = page_of(image)
    return usual._replace(draft=partial(_draft, image, usual.header))


def _draft(image: Image.Image, header: Header, shrink: float, colour: bool) -> int:
    # A reduced axis ends in a partial pixel. Reversed, that would shift the grid, so there the factor must divide it.
    flipped = [length for length, flip in zip(header.size, header.flips, strict=True) if flip]
    usable = (f for f in (8, 4, 2) if f <= min(shrink, *header.size) and not any(length % f for length in flipped))
    factor, (width, height) = next(usable, 1), header.size
    granted = image.draft(None if colour else "L", (width // factor, height // factor))
    return round(width / granted[1][2]) if granted else 1


def _unusual_header(file: BinaryIO) -> Header | None:
    """The header of a lossless or deep file. Pillow refuses the one, and would not really reduce the other."""
    file.seek(2)
    exif = b""
    while len(start := file.read(4)) == 4 and start[0] == 0xFF:
        marker, length = struct.unpack(">xBH", start)
        segment = file.read(max(length - 2, 0))
        if marker == _EXIF_MARKER and segment.startswith(b"Exif"):
            exif = segment
        elif marker in _FRAME_MARKERS:
            bits, height, width = struct.unpack_from(">BHH", segment)
            if bits == 8 and marker not in _LOSSLESS_MARKERS:
                break
            (tags := Image.Exif()).load(exif)
            return Header((width, height), checked_orientation(tags.get(ExifTags.Base.Orientation)))
    return None


def _decode_unusual(file: BinaryIO) -> np.ndarray:
    import imagecodecs

    data = file.read()
    if data.rfind(b"\xff\xd9") < data.rfind(b"\xff\xda"):  # the library would make up the rest
        raise EOFError("it is cut short")
    return imagecodecs.jpeg8_decode(data)
