"""TIFF files of any depth, layout and compression, through tifffile and imagecodecs."""

import logging
import os
from collections.abc import Iterator
from functools import partial
from typing import BinaryIO, NamedTuple

import numpy as np
from PIL import Image
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, PLANARCONFIG, TiffFile, TiffPage

from lineament.errors import LineamentError
from lineament.storage.decoders.page import Header, Page, checked_orientation
from lineament.storage.decoders.photo import page_of
from lineament.storage.decoders.remembering import once_a_file
from lineament.storage.decoders.tiff_calibration import Calibration, calibration_of
from lineament.storage.levels import negative, prepared, white_of

# Its remarks on odd tags stay off the terminal, unless the program has set up logging. Damage is raised here.
logging.getLogger("tifffile").addHandler(logging.NullHandler())

_PRINT_COMPRESSIONS = COMPRESSION.CCITTRLE, COMPRESSION.CCITT_T4, COMPRESSION.CCITT_T6, COMPRESSION.OJPEG
_READABLE = PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB, PHOTOMETRIC.PALETTE, PHOTOMETRIC.SEPARATED


class _Plane(NamedTuple):
    """Where a page is. One directory may describe a volume of them, or a run of them that follow its own."""

    directory: int
    offset: int
    depth: int = 0
    follower: int = 0


class _Contents(NamedTuple):
    planes: list[_Plane]
    is_cut_short: bool
    calibration: Calibration


def count(file: BinaryIO) -> int:
    """The place where a file is cut short counts as a page, so that it is reported."""
    contents = _contents(file)
    return len(contents.planes) + contents.is_cut_short


def page(file: BinaryIO, index: int) -> Page:
    planes, _, calibration = _contents(file)
    if index >= len(planes):
        raise EOFError("it is cut short")
    plane, tiff = planes[index], _open(file)
    tiff.filehandle.seek(plane.offset)
    stored = TiffPage(tiff, index=plane.directory)
    size, orientation = (stored.imagewidth, stored.imagelength), checked_orientation(stored.tags.valueof("Orientation"))
    header = Header(size, orientation, calibration.spacings.get(size), calibration.interval)
    return Page(header, partial(_decode_for_print if _is_for_print(stored) else _decode, file, stored, plane))


def index_at(file: BinaryIO, offset: int) -> int | None:
    """The page whose directory is at this offset, if that is a page."""
    return next((index for index, plane in enumerate(_contents(file).planes) if plane.offset == offset), None)


def _open(file: BinaryIO) -> TiffFile:
    file.seek(0)
    return TiffFile(file, is_scanimage=False, _multifile=False)


@once_a_file
def _contents(file: BinaryIO) -> _Contents:
    tiff = _open(file)
    directories = [each.aspage() for each in tiff.pages]
    tiff.filehandle.seek(tiff.pages.next_page_offset or 0)
    is_cut_short = any(tiff.filehandle.read(tiff.tiff.offsetsize))
    # After an Aperio slide come its thumbnail and its label, unmarked.
    pictures = list(_pictures([] if tiff.is_svs else directories)) or directories[:1]
    if not pictures:
        raise EOFError("it is cut short")
    first = pictures[0]
    if len(directories) == 1 and (promised := _promised(tiff, first)) > 1:
        planes, is_cut_short = [_Plane(0, first.offset, follower=number) for number in range(promised)], False
    else:
        planes = [_Plane(each.treeindex[0], each.offset, z) for each in pictures for z in range(each.imagedepth)]
    return _Contents(planes, is_cut_short, calibration_of(tiff, first))


def _promised(tiff: TiffFile, first: TiffPage) -> int:
    """How many pages lie end to end under one directory, as ImageJ saves large stacks."""
    if not first.is_final or first.imagedepth > 1:
        return 1
    if tiff.is_imagej:
        return int((tiff.imagej_metadata or {}).get("images", 1))
    return tiff.series[0].size // first.size if (tiff.is_shaped or tiff.is_stk) and tiff.series[0].is_truncated else 1


def _pictures(directories: list[TiffPage]) -> Iterator[TiffPage]:
    """The directories that are no thumbnail, mask or level of a pyramid."""
    last = None
    for directory in directories:
        # Cameras put a thumbnail first, and the picture under it.
        for each in [child.aspage() for child in directory.pages or ()] if directory.is_reduced else [directory]:
            is_preview = each.is_reduced or each.tags.valueof("SubfileType") == 2
            if is_preview or each.is_mask or not (each.imagewidth and each.imagelength):
                continue
            if last is None or not _is_level_of(last, each):
                yield (last := each)


def _is_level_of(whole: TiffPage, part: TiffPage) -> bool:
    """Slide scanners do not mark their levels, which are the tiled picture reduced by a whole number."""
    factor = round(whole.imagewidth / part.imagewidth)
    misfits = whole.imagewidth / max(factor, 1) - part.imagewidth, whole.imagelength / max(factor, 1) - part.imagelength
    return whole.is_tiled and factor > 1 and max(map(abs, misfits)) < 1


def _is_for_print(stored: TiffPage) -> bool:
    """Whether it has one of the codings of faxes, old scanners and the press, which only libtiff renders."""
    if stored.photometric == PHOTOMETRIC.YCBCR:
        return stored.compression != COMPRESSION.JPEG or stored.planarconfig != PLANARCONFIG.CONTIG
    return stored.photometric == PHOTOMETRIC.CIELAB or stored.compression in _PRINT_COMPRESSIONS


def _decode_for_print(file: BinaryIO, stored: TiffPage, plane: _Plane) -> np.ndarray:
    image = Image.open(file, formats=["TIFF"])
    image.seek(plane.directory)
    # Pillow turns the picture, so it is turned back. Only the two quarter turns are not their own inverse.
    orientation = checked_orientation(stored.tags.valueof("Orientation"))
    return Header(image.size, {6: 8, 8: 6}.get(orientation, orientation)).upright(page_of(image).decode())


def _decode(file: BinaryIO, stored: TiffPage, plane: _Plane) -> np.ndarray:
    if stored.photometric not in (*_READABLE, PHOTOMETRIC.YCBCR):
        kind = getattr(stored.photometric, "name", stored.photometric)
        raise LineamentError(f"a TIFF of raw or special colours ({kind}) cannot be read; export it as grey or RGB")
    if plane.follower:
        stored.dataoffsets = tuple(offset + plane.follower * stored.nbytes for offset in stored.dataoffsets)
    end = max(map(sum, zip(stored.dataoffsets, stored.databytecounts, strict=False)))
    if stored.compression != COMPRESSION.NONE and end > os.fstat(file.fileno()).st_size:
        raise EOFError("it is cut short")
    separate = stored.asarray(squeeze=False, maxworkers=1)[:, plane.depth]
    return _shown(np.moveaxis(separate, 0, -1).reshape(stored.imagelength, stored.imagewidth, -1), stored)


def _shown(samples: np.ndarray, stored: TiffPage) -> np.ndarray:
    """(h, w, samples) as grey or RGB, with any alpha."""
    if samples.dtype.kind == "c":
        raise LineamentError("a TIFF of complex numbers is no picture")
    if samples.dtype == np.uint8 and stored.photometric != PHOTOMETRIC.PALETTE and np.ndim(stored.bitspersample) == 0:
        samples = samples * np.uint8(255 // (2**stored.bitspersample - 1)) if stored.bitspersample < 8 else samples
    kinds = dict(enumerate(stored.extrasamples, samples.shape[2] - len(stored.extrasamples)))
    alphas = [channel for channel, kind in kinds.items() if kind != EXTRASAMPLE.UNSPECIFIED]
    colour = _colours(samples[..., : alphas[0]] if alphas else samples, stored)
    if not alphas:
        return colour
    colour, alpha = prepared(colour), prepared(samples[..., alphas[0]])
    if kinds[alphas[0]] == EXTRASAMPLE.ASSOCALPHA and alpha.any():  # the colours have been multiplied by it
        opacity = np.atleast_3d(np.where(alpha > 0, alpha / white_of(alpha), 1))
        straight = (np.atleast_3d(colour) / opacity).clip(max=max(white_of(colour), white_of(alpha)))
        colour = (straight if colour.dtype.kind == "f" else np.rint(straight)).astype(colour.dtype)
    return np.dstack([colour, alpha])


def _colours(samples: np.ndarray, stored: TiffPage) -> np.ndarray:
    if stored.photometric == PHOTOMETRIC.PALETTE and stored.colormap is not None:
        table = stored.colormap.T  # of 16 bits, though some programs fill only the low 8
        table = table if samples.itemsize > 1 else (table >> 8 if table.max() > 255 else table).astype(np.uint8)
        return table.take(samples[..., 0].astype(np.intp), axis=0)
    if stored.photometric == PHOTOMETRIC.SEPARATED and samples.shape[2] >= 4:
        white = np.iinfo(samples.dtype).max if samples.dtype.kind == "u" else 1
        light = (white - samples[..., :3]) * (1 - samples[..., 3:4] / np.float32(white))
        return np.rint(light).astype(samples.dtype) if white > 1 else light
    # Mapping and microscope programs call three bands grey too.
    colour = samples[..., :3] if samples.shape[2] >= 3 else samples[..., 0]
    return negative(colour) if stored.photometric in (PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.SEPARATED) else colour
