"""DeepLabCut CSV: a row for each image, under header rows for scorer, individuals, body parts and coordinates."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from lineament.errors import LineamentError
from lineament.formats.common.document import Document, NotLabels
from lineament.formats.common.format import Entry, Format, Holds, Item, image_groups
from lineament.formats.common.table import Table, as_path_text, as_text, cells_of, csv_text, from_text


def _table(document: Document) -> Table | None:
    return Table.find(document, lambda cells: cells[0] == "scorer" and len(cells) > 2)


def _holds_fits(document: Document) -> bool:
    return Table.find(document, lambda cells: cells[0] == "coords" and "likelihood" in cells) is not None


def _read(document: Document) -> Iterator[Entry]:
    table = _table(document)
    assert table
    rows = table.rows()
    headers = {}
    for _, cells in rows:
        headers[cells[0].lower()] = cells
        if "coords" in headers:
            break
    axes, parts = [cell.lower() for cell in headers["coords"]], headers["bodyparts"]
    animals: dict[str, dict[str, int]] = defaultdict(dict)
    for column, (axis, animal) in enumerate(zip(axes, headers.get("individuals", [""] * len(axes)), strict=True)):
        if axis == "x":
            if (part := from_text(parts[column])) in animals[animal]:
                raise LineamentError(f"two body parts are named {part!r}")
            if axes[column + 1 : column + 2] != ["y"] or "z" in axes:
                raise LineamentError("each body part has the columns x and y, and 3-D points cannot be used")
            animals[animal][part] = column
    if len(animals) > 1 and "single" in animals:
        del animals["single"]
        document.pass_over("unique body parts, which belong to no animal")
    is_predicted = "likelihood" in axes
    path_columns = axes.index("x")
    for line, cells in rows:
        image = "/".join(filter(None, cells[:path_columns]))
        if image.isdecimal() and is_predicted:
            raise NotLabels("these are DeepLabCut's results for the frames of a video, where labels name images")
        with document.at(line) as source:
            entries = []
            for columns in animals.values():
                values = table.numbers([cells[column + axis] for column in columns.values() for axis in (0, 1)], line)
                entries.append(
                    Entry(source, image, np.reshape(values, (-1, 2)), list(columns), checked=not is_predicted)
                )
            yield from [entry for entry in entries if not np.isnan(entry.points).all()] or entries[:1]


def _path_cell(item: Item) -> str:
    """Inside a DeepLabCut project, images are named from its root."""
    parts = Path(item.picture.name).absolute().parts[-3:]
    return "/".join(parts) if parts[0] == "labeled-data" and parts[-1] == item.image else as_path_text(item.image)


def _write(items: Sequence[Item], names: Sequence[str]) -> str:
    groups = image_groups(items)
    animals = max(map(len, groups))
    width = 2 * len(names)
    rows = [["scorer", *["lineament"] * width * animals]]
    if animals > 1:
        rows.append(["individuals", *(f"individual{animal + 1}" for animal in range(animals) for _ in range(width))])
    rows.append(["bodyparts", *[as_text(name) for name in names for _ in "xy"] * animals])
    rows.append(["coords", *"xy" * len(names) * animals])
    for group in groups:
        cells = [cell for item in group for cell in cells_of(item.points.ravel().tolist())]
        rows.append([_path_cell(group[0]), *cells, *[""] * width * (animals - len(group))])
    return csv_text(rows)


FORMAT = Format(
    "deeplabcut",
    "DeepLabCut CSV",
    ".csv",
    lambda document: _table(document) is not None,
    _read,
    _write,
    Holds.NAMES | Holds.MISSING | Holds.FRACTIONS,
    holds_fits=_holds_fits,
)
