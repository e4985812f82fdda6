"""The formats, and which one a file is in or is to be written in."""

from pathlib import Path

from lineament.errors import LineamentError
from lineament.formats import (
    asf,
    coco,
    cvat,
    deeplabcut,
    dlib,
    imagej,
    label_studio,
    labelme,
    lineament_csv,
    ljson,
    pts,
    stereomorph,
    tps,
    wide,
    yolo,
)
from lineament.formats.common.document import Document, NotLabels
from lineament.formats.common.format import Format
from lineament.formats.common.table import Table
from lineament.storage.paths import PathLike

FORMATS: dict[str, Format] = {
    module.FORMAT.name: module.FORMAT
    for module in (coco, labelme, ljson, dlib, cvat, tps, lineament_csv, deeplabcut, pts, asf, yolo)
}
"""Those that are written. Of those that share an extension, the first is written unless another is asked for."""
# StereoMorph comes before the XML that it is not, and the tables that have fewest marks of their own come last.
READERS = (stereomorph.FORMAT, *FORMATS.values(), label_studio.FORMAT, imagej.FORMAT, wide.FORMAT)
LABEL_SUFFIXES = frozenset(format.suffix for format in READERS)

_SLEAP = "SLEAP's labels cannot be read: save them with sleap-io as COCO or Ultralytics YOLO"
_VIA = "VIA's labels cannot be read: put each image's cx and cy in one row of a CSV with the columns image,x_0,y_0,..."
_IMAGEJ = "ImageJ's selections cannot be read: open them, and use File > Save As > XY Coordinates"
BINARY_FORMATS = {
    ".slp": _SLEAP,
    ".h5": "DeepLabCut's HDF5 cannot be read: use the CSV beside it, or write one with pandas' read_hdf and to_csv",
    ".roi": _IMAGEJ,
}
"""By extension, the formats that are not read, each with the way on."""


def recognise(document: Document) -> Format | None:
    """The file's format. One that is known and cannot be read raises `NotLabels`, which tells the way on."""
    name = document.path.name.lower()
    if cause := BINARY_FORMATS.get(document.path.suffix.lower()) or (name == "roiset.zip" and _IMAGEJ):
        raise NotLabels(_SLEAP if name.endswith(".analysis.h5") else cause)
    format = next((format for format in READERS if format.recognises(document)), None)
    if format in (None, wide.FORMAT):
        if Table.find(document, {"track", "frame_idx"}.issubset):
            raise NotLabels(_SLEAP)
        if "region_shape_attributes" in document.text or '"shape_attributes"' in document.text:
            raise NotLabels(_VIA)
        if {"project", "file", "metadata"} <= document.json.keys():  # its third version
            raise NotLabels(_VIA)
    return format


def format_for(path: PathLike, name: str | None = None) -> Format:
    """The format of that name, or else the one that the path asks for, as in `a.tps` or `a.cvat.xml`."""
    if name is not None:
        if name.lower() not in FORMATS:
            raise LineamentError(f"there is no format {name!r} to write; the formats are {', '.join(FORMATS)}")
        return FORMATS[name.lower()]
    file, files = Path(path).name.lower(), [format for format in FORMATS.values() if format is not yolo.FORMAT]
    formats = [format for format in files if file.endswith(format.suffix)]
    if not formats:
        suffixes = ", ".join(sorted({format.suffix for format in files}))
        raise LineamentError(f"{path}: the extension names no format; use {suffixes}, or name one with --to")
    return next((format for format in formats if f".{file}".endswith(f".{format.name}{format.suffix}")), formats[0])
