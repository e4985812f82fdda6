"""The size of a TIFF's pixels and the time between its pages, where ImageJ or OME metadata state them."""

import math
from collections import defaultdict
from contextlib import suppress
from typing import NamedTuple

from defusedxml import ElementTree
from tifffile import TiffFile, TiffPage

_MICRONS = "µm", "μm", "\\u00b5m", "um", "micron", "microns", "micrometer", "micrometre"
_MILLIMETRES = {"nm": 1e-6, "mm": 1, "cm": 10, "m": 1000, "meter": 1000, "in": 25.4, "inch": 25.4, "inches": 25.4}
_MILLIMETRES |= dict.fromkeys(_MICRONS, 1e-3)
_SECONDS = {"µs": 1e-6, "us": 1e-6, "ms": 1e-3, "msec": 1e-3, "s": 1, "sec": 1, "min": 60, "h": 3600, "hr": 3600}
DEFAULT_DPI = 72, 96, 150, 180, 240, 300, 350
"""Cameras and editors write these whatever the subject, and ImageJ and Bio-Formats pass them on as calibrations."""


class Calibration(NamedTuple):
    spacings: dict[tuple[int, int], tuple[float, float]]
    """A pixel's width and height in millimetres, for the pages of each size."""
    interval: float | None = None


def calibration_of(tiff: TiffFile, first: TiffPage) -> Calibration:
    with suppress(ArithmeticError, LookupError, SyntaxError, TypeError, ValueError):  # the pixels are still good
        if tiff.is_ome:
            return _of_ome(tiff.ome_metadata or "")
        if tiff.is_imagej:
            return _of_imagej(tiff.imagej_metadata or {}, first)
    return Calibration({})


def _of_imagej(metadata: dict, first: TiffPage) -> Calibration:
    unit, spacing = metadata.get("unit"), None
    if "XResolution" in first.tags:
        across, down = first.resolution
        spacing = _spacing((1 / across, unit), (1 / down, metadata.get("yunit", unit)))
    interval = _interval(metadata.get("finterval", 0), metadata.get("tunit", "s"))
    is_film = metadata.get("frames") == metadata.get("images")
    spacings = {(first.imagewidth, first.imagelength): spacing} if spacing else {}
    return Calibration(spacings, interval if is_film else None)


def _of_ome(xml: str) -> Calibration:
    stated, interval = defaultdict(set), None
    for pixels in ElementTree.fromstring(xml).iterfind(".//{*}Pixels"):
        sides = [(float(pixels.get(f"PhysicalSize{a}", 0)), pixels.get(f"PhysicalSize{a}Unit", "µm")) for a in "XY"]
        stated[int(pixels.get("SizeX")), int(pixels.get("SizeY"))].add(_spacing(*sides))
        if pixels.get("SizeZ") == "1" and len(pixels.findall("{*}Channel")) <= 1:
            interval = _interval(pixels.get("TimeIncrement", 0), pixels.get("TimeIncrementUnit", "s"))
    agreed = {size: spacing for size, (spacing, *others) in stated.items() if spacing and not others}
    return Calibration(agreed, interval)


def _spacing(*sides: tuple[float, object]) -> tuple[float, float] | None:
    width, height = (length * _MILLIMETRES.get(str(unit).lower(), 0) for length, unit in sides)
    if not (0 < width < math.inf and 0 < height < math.inf):
        return None
    dpi = 25.4 / width
    printed = (round(dpi),) if str(sides[0][1]).startswith("in") else DEFAULT_DPI
    return None if any(math.isclose(dpi, each, rel_tol=2e-4) for each in printed) else (width, height)


def _interval(length: str | float, unit: str) -> float | None:
    seconds = float(length) * _SECONDS.get(unit, 0)
    return seconds if 0 < seconds < math.inf else None
