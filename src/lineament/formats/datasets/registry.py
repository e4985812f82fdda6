"""The formats, and which one a file is in or is to be written in."""

from pathlib import Path

from lineament.errors import LineamentError
from lineament.formats import asf, coco, cvat, deeplabcut, dlib, labelme, lineament_csv, ljson, pts, tps
from lineament.formats.common.document import Document
from lineament.formats.common.format import Format
from lineament.storage.paths import PathLike

# Of those that share an extension, the first is written unless another is asked for.
FORMATS: dict[str, Format] = {
    module.FORMAT.name: module.FORMAT
    for module in (coco, labelme, ljson, dlib, cvat, tps, lineament_csv, deeplabcut, pts, asf)
}
LABEL_SUFFIXES = frozenset(format.suffix for format in FORMATS.values())


def recognise(document: Document) -> Format | None:
    return next((format for format in FORMATS.values() if format.recognises(document)), None)


def format_for(path: PathLike, name: str | None = None) -> Format:
    """The format of that name, or else the one that the path asks for, as in `a.tps` or `a.cvat.xml`."""
    if name is not None:
        if name.lower() not in FORMATS:
            raise LineamentError(f"there is no format {name!r}; the formats are {', '.join(FORMATS)}")
        return FORMATS[name.lower()]
    file = Path(path).name.lower()
    formats = [format for format in FORMATS.values() if file.endswith(format.suffix)]
    if not formats:
        raise LineamentError(f"{path}: the extension names no format; use {', '.join(sorted(LABEL_SUFFIXES))}")
    return next((format for format in formats if f".{file}".endswith(f".{format.name}{format.suffix}")), formats[0])
