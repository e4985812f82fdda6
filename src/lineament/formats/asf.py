"""IMM .asf: one object a file, in fractions of the image's width and height."""

from collections.abc import Iterator, Sequence

import numpy as np

from lineament.errors import LineamentError
from lineament.formats.common.document import Document
from lineament.formats.common.format import Entry, Format, Holds, Item


def _recognises(document: Document) -> bool:
    return document.path.suffix.lower() == ".asf" or "AAM Shape File" in document.text[:300]


def _read(document: Document) -> Iterator[Entry]:
    lines = [(number, line) for number, line in document.lines if not line.startswith("#")]
    if not lines or not lines[0][1].isdecimal():
        raise LineamentError("an .asf file starts with its number of points")
    (first, count), *rows = lines
    image = rows.pop()[1] if rows and not _is_row(rows[-1][1]) else ""
    if len(rows) != int(count):
        raise document.fault(first, f"{count} points are stated, but {len(rows)} follow")
    points = []
    for number, line in rows:
        if not _is_row(line):
            raise document.fault(number, "a point's row is path, type, x, y, index, from and to")
        points.append(document.numbers(line.split()[2:4], number))
    yield Entry(document.place(), image, points, to_pixels=np.multiply)


def _is_row(line: str) -> bool:
    cells = line.split()
    return len(cells) >= 7 and cells[0].isdecimal() and cells[6].lstrip("-").isdecimal()


def _write(items: Sequence[Item], names: Sequence[str]) -> str:
    item, last = items[0], len(names) - 1
    rows = "".join(
        f"0\t4\t{x:.8f}\t{y:.8f}\t{index}\t{max(index - 1, 0)}\t{min(index + 1, last)}\n"
        for index, (x, y) in enumerate(item.sample.points / item.picture.size)
    )
    return f"# AAM Shape File\n\n{len(names)}\n\n# path, type, x, y, index, from, to\n{rows}\n{item.image}\n"


FORMAT = Format("asf", "IMM .asf", ".asf", _recognises, _read, _write, Holds.FRACTIONS, "object", states_size=True)
