"""Our own CSV: a row for each object, with its image and `x_0,y_0,...`. Fits and labels share it."""

import csv
import functools
import io
import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Literal

import numpy as np

from lineament.errors import LineamentError
from lineament.fit import Fit
from lineament.formats.common.checksum import Checksums, checksum
from lineament.formats.common.document import Document, NotLabels, number
from lineament.formats.common.format import Entry, Format, Holds, Item, image_groups, numbered
from lineament.formats.common.table import (
    BOX_COLUMNS,
    Table,
    as_path_text,
    as_text,
    cells_of,
    csv_text,
    from_text,
    pass_over_columns,
)
from lineament.shapes.boxes import Box

OK, NOT_FOUND, LOST = "ok", "not found", "lost"

_BETWEEN_NAMES = "|"
_NO_BOX = [math.nan] * 4


def header(
    point_count: int, covariance: bool = False, tracking: bool = False, *, hidden: bool = False, box: bool = False
) -> list[str]:
    """The columns of a file of fits."""
    columns = ["frame", "time"] if tracking else ["image"]
    columns += ["object", "status", "confidence", *_columns(point_count, "x", "y")]
    columns += _columns(point_count, "sxx", "sxy", "syy", "hidden") * covariance + ["mirrored"]
    columns += ["names"] if tracking else ["scale", "names", "checksum"]
    return columns + _columns(point_count, "hidden") * (hidden and not covariance) + [*BOX_COLUMNS] * box


def row(
    place: str | tuple[int, float],
    number: int,
    status: str,
    fit: Fit,
    covariance: bool = False,
    *,
    hidden: bool = False,
    box: Box | Literal[False] | None = False,
    scale: float | None = None,
    checked: bool = False,
) -> list[str]:
    """The cells under `header`. The place is an image's name, or a frame's index and time. A box of None is empty."""
    cells = [as_path_text(place)] if isinstance(place, str) else [str(place[0]), f"{place[1]:.6f}"]
    cells += [str(number), as_text(" ".join(status.split())), f"{fit.confidence:.4f}"]
    cells += (coordinates := cells_of(fit.points.ravel().tolist()))
    if covariance:
        for (x, _), ((sxx, sxy), (_, syy)), is_hidden in zip(
            fit.points.tolist(), fit.covariance.tolist(), fit.hidden.tolist(), strict=True
        ):
            cells += [""] * 4 if math.isnan(x) else [*cells_of((sxx, sxy, syy), ".6g"), str(int(is_hidden))]
    cells.append(str(int(fit.mirrored)) if fit.found else "")
    if isinstance(place, str):
        mark = checksum([float(cell or "nan") for cell in coordinates]) if any(coordinates) and not checked else ""
        cells += [str(scale or ""), _names_cell(fit.names), mark]
    else:
        cells.append(_names_cell(fit.names))
    if hidden and not covariance:
        cells += [str(int(flag)) for flag in fit.hidden]
    return cells if box is False else cells + cells_of(box or _NO_BOX)


def holds_fits(document: Document) -> bool:
    table = _table(document)
    return table is not None and {"object", "status", "confidence"} <= set(table.header)


def _columns(count: int, *kinds: str) -> list[str]:
    return [f"{kind}_{index}" for index in range(count) for kind in kinds]


@functools.lru_cache(maxsize=1)
def _names_cell(names: tuple[str, ...]) -> str:
    csv.writer(text := io.StringIO(), delimiter=_BETWEEN_NAMES, lineterminator="\n").writerow(names)
    return as_text(text.getvalue()[:-1])


@functools.lru_cache(maxsize=1)
def names_in(cell: str) -> tuple[str, ...]:
    """The names of the points, from a cell of the column `names`."""
    return tuple(next(csv.reader(io.StringIO(from_text(cell)), delimiter=_BETWEEN_NAMES), ()))


def _table(document: Document) -> Table | None:
    return Table.find(document, lambda cells: "x_0" in cells or {"image", "y_0", "x_1"} <= set(cells))


def _read(document: Document) -> Iterator[Entry]:
    table = _table(document)
    assert table
    column = {name: index for index, name in enumerate(table.header)}
    if "image" not in column and {"frame", "time"} <= column.keys():
        raise NotLabels("these are tracks through the frames of a video, where labels name images")
    count = len({name[2:] for name in column if re.fullmatch(r"[xy]_\d+", name)})
    used = ["image", *_columns(count, "x", "y")]
    times = Counter(table.header)
    if wrong := [name for name in used if times[name] != 1]:
        raise document.fault(table.header_line, f"{times[wrong[0]] or 'no'} columns are named {wrong[0]!r}")
    hidden, box = _columns(count, "hidden"), BOX_COLUMNS if column.keys() >= set(BOX_COLUMNS) else ()
    rows = list(table.rows())
    # A table of the user's own may have a column of that title for other names.
    lengths = {len(names_in(values[column["names"]])) for _, values in rows} if "names" in column else {0}
    has_names = "names" in column and (count in lengths or lengths == {0})
    others = ["object", "scale", "checksum", "specimen", *["names"] * has_names, *hidden, *box]
    pass_over_columns(table, (column[name] for name in used + others if name in column))
    # Fits with no checksums may have been corrected or not, and must not flatter the error of a model.
    is_unmarked = "checksum" not in column and holds_fits(document)
    for line, values in rows:
        cells = dict(zip(table.header, values, strict=True))
        with document.at(line) as source:
            if not cells["image"]:
                raise LineamentError("the row names no image")
            points = np.reshape(table.numbers([cells[name] for name in used[1:]], line), (-1, 2))
            entry = Entry(source, cells["image"], points, specimen=from_text(cells.get("specimen", "")))
            entry.names = names_in(cells["names"]) if has_names else ()
            entry.hidden = [cells.get(name, "").lower() in ("1", "1.0", "1,0", "true") for name in hidden]
            entry.box = table.numbers([cells[name] for name in box], line) if any(map(cells.get, box)) else None
            entry.scale = None if math.isnan(scale := number(cells.get("scale", ""))) else scale
            entry.checked = not is_unmarked and not Checksums(cells.get("checksum", "")).match(points)
            yield entry


def _write(items: Sequence[Item], names: Sequence[str]) -> str:
    has_box, has_hidden = (any(getattr(item.sample, part) is not None for item in items) for part in ("box", "hidden"))
    extras = {
        "scale": [str(item.sample.scale or "") for item in items],
        "names": ["" if list(names) == numbered(len(names)) else _names_cell(tuple(names))] * len(items),
        "checksum": [item.checksum for item in items],
        "specimen": [as_text(item.sample.specimen) for item in items],
    }
    extras = {title: cells for title, cells in extras.items() if any(cells)}
    numbers = {id(item): index for group in image_groups(items) for index, item in enumerate(group)}
    columns = ["image", "object", *_columns(len(names), "x", "y")]
    rows = [columns + _columns(len(names), "hidden") * has_hidden + [*BOX_COLUMNS] * has_box + list(extras)]
    for index, item in enumerate(items):
        cells = [as_path_text(item.image), str(numbers[id(item)]), *cells_of(item.points.ravel().tolist())]
        cells += [str(int(flag)) for flag in item.hidden] * has_hidden
        cells += cells_of(item.sample.box or _NO_BOX) * has_box
        rows.append(cells + [column[index] for column in extras.values()])
    return csv_text(rows)


FORMAT = Format(
    "csv",
    "Lineament CSV",
    ".csv",
    lambda document: _table(document) is not None,
    _read,
    _write,
    ~(Holds.CATEGORY | Holds.EDGES | Holds.CURVES | Holds.TWINS),
    holds_fits=holds_fits,
)
