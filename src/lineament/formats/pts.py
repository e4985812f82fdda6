"""iBUG .pts: one object a file, named after its image, in 1-based pixels."""

import re
from collections.abc import Iterator, Sequence

from lineament.errors import LineamentError
from lineament.formats.common.coordinates import Coordinates
from lineament.formats.common.document import Document
from lineament.formats.common.format import Entry, Format, Holds, Item

_HEADER = re.compile(r"(version|n_points|image_size_[xy])\s*:\s*(\S*)\s*\{?", re.IGNORECASE)


def _recognises(document: Document) -> bool:
    return document.path.suffix.lower() == ".pts" or bool(re.search(r"(?im)^\s*n_points\s*:", document.text[:200]))


def _read(document: Document) -> Iterator[Entry]:
    points, stated = [], None
    for number, line in document.lines:
        if header := _HEADER.fullmatch(line):
            if header[1].lower() == "n_points":
                stated = number, header[2]
        elif not line.startswith(("#", "//")) and (row := line.strip("{} \t")):
            points.append(document.point(row, number))
    if stated and stated[1].lstrip("0") != str(len(points)).lstrip("0"):
        raise document.fault(stated[0], f"n_points is {stated[1]}, but {len(points)} points follow")
    if not points:
        raise LineamentError("there are no points in it")
    yield Entry(document.place(), "", points)


def _write(items: Sequence[Item], names: Sequence[str]) -> str:
    rows = "".join(f"{x:.3f} {y:.3f}\n" for x, y in items[0].points)
    return f"version: 1\nn_points: {len(names)}\n{{\n{rows}}}\n"


FORMAT = Format(
    "pts",
    "iBUG .pts",
    ".pts",
    _recognises,
    _read,
    _write,
    Holds.MISSING | Holds.FRACTIONS,
    "object",
    Coordinates(first_centre=1),
)
