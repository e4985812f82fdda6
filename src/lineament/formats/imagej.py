"""ImageJ's points: rows of x and y in a text file named after the image, or a Results table."""

import itertools
import re
from collections.abc import Iterator

from lineament.formats.common.coordinates import Coordinates
from lineament.formats.common.document import Document
from lineament.formats.common.format import Entry, Format
from lineament.formats.common.table import Table, pass_over_columns
from lineament.storage.pages import page_path

_NUMBER = r"(?:-?\d[\d.,]*(?:e[-+]?\d+)?|nan)"
_PAIR = re.compile(rf"{_NUMBER}\s*[\s,;]\s*{_NUMBER}", re.IGNORECASE)


def _table(document: Document) -> Table | None:
    def is_header(cells: list[str]) -> bool:
        is_results = not cells[0] or "label" in cells or len(cells) == 2  # the column of row numbers has no title
        return is_results and {"x", "y"} <= set(cells) and not {"image", "file", "filename", "id", "z"} & set(cells)

    return Table.find(document, is_header)


def _is_list(document: Document) -> bool:
    is_text = document.path.suffix.lower() == ".txt"
    return is_text and len(document.lines) > 1 and all(_PAIR.fullmatch(line) for _, line in document.lines[:2])


def _read(document: Document) -> Iterator[Entry]:
    if not (table := _table(document)):
        yield Entry(document.place(), "", [document.point(text, line) for line, text in document.lines])
        return
    used = {name: table.header.index(name) for name in ("x", "y", "label", "slice") if name in table.header}
    pass_over_columns(table, used.values())

    def image(row: tuple[int, list[str]]) -> str:
        # A label is the image's title, and after colons the names of the selection and the slice.
        title = row[1][used["label"]].partition(":")[0] if "label" in used else ""
        page = int(row[1][used["slice"]] or 1) if "slice" in used else 1
        return str(page_path(title or document.path.stem, page - 1)) if page > 1 else title

    for name, group in itertools.groupby(table.rows(), image):
        rows = list(group)
        with document.at(rows[0][0]) as source:
            yield Entry(
                source, name, [table.numbers([cells[used["x"]], cells[used["y"]]], line) for line, cells in rows]
            )


FORMAT = Format(
    "imagej",
    "ImageJ points",
    ".txt",
    lambda document: _is_list(document) or _table(document) is not None,
    _read,
    coordinates=Coordinates(first_centre=0.5, ignores_exif=True),
    is_export=True,
    may_be_scaled=True,
)
