"""Plain wide tables: a row for each object, with columns such as `X1,Y1` or `nose_x,nose_y`."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from lineament.errors import LineamentError
from lineament.formats.common.document import Document, NotLabels, number
from lineament.formats.common.format import Entry, Format, plain
from lineament.formats.common.table import BOX_COLUMNS, Table, pass_over_columns
from lineament.storage.images import IMAGE_SUFFIXES
from lineament.storage.paths import file_of, suffix_of

_SPELLINGS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"(?P<axis>[xyz])[\s._-]*(?P<point>\d+)",
        r"(?P<point>.*\d)(?P<axis>[xyz])",
        r"(?P<point>.+?)[\s._-]+(?P<axis>[xyz])",
        r"(?P<axis>[xyz])[\s._-]+(?P<point>.+)",
    )
]
_IMAGE_TITLES = ("image", "file", "filename", "file_name", "photo", "id", "specimen", "name", "label")


def _points(titles: Sequence[str]) -> dict[str, dict[str, int]]:
    """The column of each axis of each point."""
    points: dict[str, dict[str, int]] = defaultdict(dict)
    for column, title in enumerate(titles):
        if match := next(filter(None, (spelling.fullmatch(title) for spelling in _SPELLINGS)), None):
            axes, axis = points[plain(match["point"])], match["axis"].lower()
            axes[axis + "'" * (axis in axes)] = column
    return points


def _table(document: Document) -> Table | None:
    def is_header(cells: list[str]) -> bool:
        count = sum({"x", "y"} <= axes.keys() for axes in _points(cells).values())
        return count > 2 or (count == 2 and not set(BOX_COLUMNS) <= set(cells))

    return Table.find(document, is_header)


def _read(document: Document) -> Iterator[Entry]:
    table = _table(document)
    assert table
    points, rows = _points(table.titles), list(table.rows())
    for name, axes in points.items():
        if "z" in axes:
            raise NotLabels("3-D points cannot be used")
        if axes.keys() != {"x", "y"}:
            raise document.fault(table.header_line, f"the point {name!r} needs one column for x and one for y")
    columns = [axes[axis] for axes in points.values() for axis in "xy"]
    image = _image_column(table, rows[0][1] if rows else [], columns)
    scale = [table.header.index("scale")] if "scale" in table.header else []
    pass_over_columns(table, [image, *columns, *scale])
    names = () if all(map(str.isdecimal, points)) else list(points)
    order = slice(None) if names else np.argsort([int(name) for name in points])
    for line, cells in rows:
        with document.at(line) as source:
            if not cells[image]:
                raise LineamentError("the row names no image")
            values = np.reshape(table.numbers([cells[column] for column in columns], line), (-1, 2))
            factor = next((number(cells[column]) for column in scale), np.nan)
            yield Entry(source, cells[image], values[order], names, scale=None if np.isnan(factor) else factor)


def _image_column(table: Table, first_row: Sequence[str], taken: Sequence[int]) -> int:
    files = [column for column, cell in enumerate(first_row) if suffix_of(file_of(cell).name) in IMAGE_SUFFIXES]
    titled = [table.header.index(title) for title in _IMAGE_TITLES if title in table.header]
    if len(files) > 1 and not set(files) & set(titled):
        raise LineamentError(
            f"{' and '.join(table.titles[column] for column in files)} both name images: call one 'image'"
        )
    if not (columns := [column for column in titled if column in files] or files or titled or [0] * (0 not in taken)):
        raise NotLabels("no column names the images: add one that is called 'image'")
    return columns[0]


FORMAT = Format(
    "wide",
    "wide table",
    ".csv",
    lambda document: _table(document) is not None,
    _read,
    is_export=True,
    may_be_scaled=True,
)
