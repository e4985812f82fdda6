"""IMM .asf: one object a file, in fractions of the image's width and height."""

from collections.abc import Iterator, Sequence

import numpy as np

from lineament.dataset import Scheme
from lineament.errors import LineamentError
from lineament.formats.common.checksum import THOUSANDTHS, Checksums, checksum
from lineament.formats.common.coordinates import Coordinates
from lineament.formats.common.document import Document
from lineament.formats.common.format import Entry, Format, Holds, Item, edges_among

_OPEN = 4  # the flag in a path's type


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
    points, edges = [], set()
    for index, (number, line) in enumerate(rows):
        if not _is_row(line):
            raise document.fault(number, "a point's row is path, type, x, y, index, from and to")
        points.append(document.numbers(line.split()[2:4], number))
        edges |= {(index, to)} if (to := int(line.split()[6])) != index else set()
    entry = Entry(document.place(), image, points)
    entry.checked = not Checksums(document.text).match(np.multiply(points, THOUSANDTHS))
    if edges != _edges([(0, len(points) - 1, False)]):  # one open path is what is written for no paths at all
        entry.scheme = Scheme(edges=edges_among(sorted(edges), len(points)))
    yield entry


def _is_row(line: str) -> bool:
    cells = line.split()
    return len(cells) >= 7 and cells[0].isdecimal() and cells[6].lstrip("-").isdecimal()


def _paths(item: Item) -> list[tuple[int, int, bool]]:
    """The first and last point of each run of joined points, and whether it is closed."""
    count, edges = len(item.points), set(map(frozenset, item.scheme.edges))
    starts = [index for index in range(count) if not index or (edges and {index - 1, index} not in edges)]
    ends = [start - 1 for start in [*starts[1:], count]]
    return [
        (first, last, last - first > 1 and {first, last} in edges) for first, last in zip(starts, ends, strict=True)
    ]


def _edges(paths: list[tuple[int, int, bool]]) -> set[tuple[int, int]]:
    steps = {(index, index + 1) for first, last, _ in paths for index in range(first, last)}
    return steps | {(last, first) for first, last, is_closed in paths if is_closed}


def _write(items: Sequence[Item], names: Sequence[str]) -> str:
    item, rows = items[0], ""
    for path, (first, last, is_closed) in enumerate(_paths(item)):
        ring = [last if is_closed else first, *range(first, last + 1), first if is_closed else last]
        for before, index, after in zip(ring, ring[1:], ring[2:], strict=False):
            x, y = item.points[index]
            rows += f"{path}\t{0 if is_closed else _OPEN}\t{x:.8f}\t{y:.8f}\t{index}\t{before}\t{after}\n"
    comment = f"# {checksum(item.points * THOUSANDTHS)}\n" * item.is_fit
    return f"# AAM Shape File\n{comment}\n{len(names)}\n\n# path, type, x, y, index, from, to\n{rows}\n{item.image}\n"


def _caveats(items: Sequence[Item]) -> Iterator[str]:
    if set(map(frozenset, items[0].scheme.edges)).difference(map(frozenset, _edges(_paths(items[0])))):
        yield "IMM .asf cannot hold the lines of the skeleton that do not run along the points in order"


FORMAT = Format(
    "asf",
    "IMM .asf",
    ".asf",
    _recognises,
    _read,
    _write,
    Holds.FRACTIONS | Holds.UNCHECKED | Holds.EDGES,
    "object",
    Coordinates(extent=1),
    states_size=True,
    caveats=_caveats,
)
