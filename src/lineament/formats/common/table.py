"""CSV as spreadsheets save it, and as they can safely open it."""

import csv
import io
import itertools
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from lineament.formats.common.document import HEAD, Document, number
from lineament.storage.paths import PathLike, identity

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")
BOX_COLUMNS = ("x0", "y0", "x1", "y1")

_SHOWN = 6  # names of columns in a message
_HEADER_WITHIN = 20  # rows, which leaves room for a title


@dataclass(frozen=True)
class Table:
    document: Document
    delimiter: str
    header: list[str]
    """In lower case."""
    header_line: int
    titles: list[str]
    """The header as it is written."""

    @staticmethod
    def find(document: Document, is_header: Callable[[list[str]], bool]) -> "Table | None":
        """The table under the first row that `is_header` accepts. Its cells are given in lower case."""
        for delimiter in ",;\t":
            try:
                for line, cells in itertools.islice(_rows(document.text[:HEAD], delimiter), _HEADER_WITHIN):
                    if is_header(header := [cell.lower() for cell in cells]):
                        return Table(document, delimiter, header, line, cells)
            except csv.Error:
                continue
        return None

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """The rows under the header, with their line numbers. Those of another length are recorded as problems."""
        width = len(self.header)
        needed = max(index for index, name in enumerate(self.header, 1) if name)
        for line, cells in _rows(self.document.text, self.delimiter):
            if line <= self.header_line or (
                cells[0].lower() == self.header[0] and [*map(str.lower, cells)] == self.header
            ):
                continue
            if len(cells) >= needed and not any(cells[width:]):
                yield line, cells + [""] * (width - len(cells))
                continue
            cause = f"{len(cells)} cells, where the header has {width}"
            if len(cells) > width and self.delimiter == ",":
                cause += "; decimal commas are ambiguous between commas, so use decimal points or semicolons"
            self.document.problems.append(f"{self.document.place(line)}: {cause}")

    def numbers(self, cells: Sequence[str], line: int) -> list[float]:
        if self.delimiter == ",":
            for cell in cells:
                if cell[-4:-3] == "," and abs(number(cell)) >= 1:
                    raise self.document.fault(line, f"{cell!r} is ambiguous: use decimal points, and no separators")
        return self.document.numbers(cells, line)


def _rows(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    for row in reader:
        if any(cells := [cell.strip() for cell in row]):
            yield reader.line_num, cells


def as_text(cell: str) -> str:
    """A cell that no spreadsheet runs as a formula."""
    return f"'{cell}" if cell.lstrip("' ").startswith(FORMULA_STARTS) else cell


def from_text(cell: str) -> str:
    """Undo `as_text`."""
    return cell[1:] if cell.startswith("'") and as_text(cell[1:]) == cell else cell


def cells_of(values: Iterable[float], style: str = ".3f") -> list[str]:
    return [format(value, style) if value == value else "" for value in values]


def csv_text(rows: Iterable[Sequence[str]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()


def image_name(image: PathLike, label_file: PathLike | None = None) -> str:
    """What a label file calls an image so that it reads back: the way there from its folder. With no file, as given."""
    name = os.fspath(image)
    if label_file is not None:
        try:
            name = os.path.relpath(identity(image), Path(identity(label_file)).parent)
        except ValueError:  # on another drive
            name = identity(image)
    return as_path_text(Path(name).as_posix())


def as_path_text(name: str) -> str:
    """The same path, spelled so that no spreadsheet runs it as a formula and no reader trims it."""
    return f"./{name}" if name.startswith((*FORMULA_STARTS, " ", "#")) else name


def pass_over_columns(table: Table, used: Iterable[int]) -> None:
    taken = set(used)
    if others := [title for index, title in enumerate(table.titles) if title and index not in taken]:
        table.document.pass_over(f"the columns {', '.join(others[:_SHOWN])}{', ...' * (len(others) > _SHOWN)}")
