"""Our own CSV: a row for each object, with its image and `x_0,y_0,...`. Fits and labels share it."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from lineament.errors import LineamentError
from lineament.fit import Fit
from lineament.formats.common.document import Document, number
from lineament.formats.common.format import Entry, Format, Holds, Item, image_groups
from lineament.formats.common.table import BOX_COLUMNS, Table, as_path_text, as_text, cells_of, csv_text

OK, NOT_FOUND, LOST = "ok", "not found", "lost"


def header(point_count: int, covariance: bool = False, tracking: bool = False) -> list[str]:
    """The columns of a file of fits."""
    columns = ["frame", "time"] if tracking else ["image"]
    columns += ["object", "status", "confidence", *_columns(point_count, "x", "y")]
    return columns + _columns(point_count, "sxx", "sxy", "syy", "hidden") * covariance + ["mirrored"]


def row(place: str | tuple[int, float], number: int, status: str, fit: Fit, covariance: bool = False) -> list[str]:
    """The cells under `header`. The place is an image's name, or a frame's index and time."""
    cells = [as_path_text(place)] if isinstance(place, str) else [str(place[0]), f"{place[1]:.6f}"]
    cells += [str(number), as_text(" ".join(status.split())), f"{fit.confidence:.4f}"]
    cells += cells_of(fit.points.ravel().tolist())
    if covariance:
        for (x, _), ((sxx, sxy), (_, syy)), hidden in zip(
            fit.points.tolist(), fit.covariance.tolist(), fit.hidden.tolist(), strict=True
        ):
            cells += [""] * 4 if math.isnan(x) else [*cells_of((sxx, sxy, syy), ".6g"), str(int(hidden))]
    return [*cells, str(int(fit.mirrored)) if fit.found else ""]


def holds_fits(document: Document) -> bool:
    """Whether a model wrote this file, as opposed to a person."""
    table = _table(document)
    return table is not None and {"object", "status", "confidence"} <= set(table.header)


def _columns(count: int, *kinds: str) -> list[str]:
    return [f"{kind}_{index}" for index in range(count) for kind in kinds]


def _table(document: Document) -> Table | None:
    return Table.find(document, lambda cells: "x_0" in cells or ("image" in cells and "x_1" in cells))


def _read(document: Document) -> Iterator[Entry]:
    table = _table(document)
    assert table
    column = {name: index for index, name in enumerate(table.header)}
    count = len({name[2:] for name in column if re.fullmatch(r"[xy]_\d+", name)})
    used = ["image", *_columns(count, "x", "y")]
    times = Counter(table.header)
    if wrong := [name for name in used if times[name] != 1]:
        raise document.fault(table.header_line, f"{times[wrong[0]] or 'no'} columns are named {wrong[0]!r}")
    coordinates = [column[name] for name in used[1:]]
    hidden = [column.get(name) for name in _columns(count, "hidden")]
    box = [column[name] for name in BOX_COLUMNS if name in column]
    for line, cells in table.rows():
        with document.at(line) as source:
            if not cells[column["image"]]:
                raise LineamentError("the row names no image")
            points = np.reshape(table.numbers([cells[index] for index in coordinates], line), (-1, 2))
            entry = Entry(source, cells[column["image"]], points)
            entry.hidden = [index is not None and cells[index].lower() in ("1", "1.0", "true") for index in hidden]
            if len(box) == 4 and any(cells[index] for index in box):
                entry.box = table.numbers([cells[index] for index in box], line)
            if "scale" in column and cells[column["scale"]]:
                entry.scale = number(cells[column["scale"]])
            yield entry


def _write(items: Sequence[Item], names: Sequence[str]) -> str:
    has_box, has_scale, has_hidden = (
        any(getattr(item.sample, part) is not None for item in items) for part in ("box", "scale", "hidden")
    )
    numbers = {id(item): index for group in image_groups(items) for index, item in enumerate(group)}
    columns = ["image", "object", *_columns(len(names), "x", "y")]
    rows = [columns + _columns(len(names), "hidden") * has_hidden + [*BOX_COLUMNS] * has_box + ["scale"] * has_scale]
    for item in items:
        cells = [as_path_text(item.image), str(numbers[id(item)]), *cells_of(item.sample.points.ravel().tolist())]
        cells += [str(int(flag)) for flag in item.hidden] * has_hidden
        cells += cells_of(item.sample.box or [math.nan] * 4) * has_box
        rows.append(cells + [str(item.sample.scale or "")] * has_scale)
    return csv_text(rows)


FORMAT = Format(
    "csv", "Lineament CSV", ".csv", lambda document: _table(document) is not None, _read, _write, ~Holds.NAMES
)
