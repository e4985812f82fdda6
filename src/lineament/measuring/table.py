"""Measured values laid out wide or long, as CSV or as columns."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple, TextIO

import numpy as np

from lineament.formats.common.table import as_path_text, as_text, csv_text, image_name

NUMBER = "%.10g"
ROWS_AT_ONCE = 2_000


class Variable(NamedTuple):
    """One number for each object."""

    measure: str
    values: np.ndarray
    point: int | None = None
    interval: np.ndarray | None = None
    """(2, N): its low and high ends."""

    @property
    def columns(self) -> dict[str, np.ndarray]:
        name = self.measure if self.point is None else f"{self.measure}_{self.point}"
        ends = {} if self.interval is None else {f"{name}_low": self.interval[0], f"{name}_high": self.interval[1]}
        return {name: self.values} | ends


@dataclass(frozen=True, eq=False)
class Table:
    first: Mapping[str, np.ndarray]
    """The columns that say which object a row is."""
    variables: Sequence[Variable]
    last: Mapping[str, np.ndarray]
    names: Sequence[str]

    def wide(self) -> dict[str, np.ndarray]:
        """A row for each object."""
        return {**self.first, **{key: each for one in self.variables for key, each in one.columns.items()}, **self.last}

    def long(self) -> dict[str, np.ndarray]:
        """A row for each variable of each object."""
        objects, count = len(self.first["object"]), len(self.variables)
        measures, points, names = np.tile(np.array(self._keys(), object).T, objects)
        numbers = zip(self._number_headings(), self._numbers(slice(None)).reshape(objects * count, -1).T, strict=True)
        keys = {"measure": measures, "point": np.where(points == "", "nan", points).astype(float), "name": names}
        return {name: each.repeat(count) for name, each in {**self.first, **self.last}.items()} | keys | dict(numbers)

    def write(self, file: TextIO, path: Path | None = None, *, long: bool = False) -> None:
        """Images are named by the way to them from `path`, as in a file of fits."""
        if not long:
            columns = self.wide()
            numbers = [column for one in self.variables for column in one.columns.values()]
            file.write(csv_text([list(map(as_text, columns))]))
            for rows, first, last in self._lots(path):
                lines = _lines(np.column_stack([column[rows] for column in numbers]))
                file.write("".join(map("{},{}{}\n".format, first, lines, last)))
            return
        headings = self._number_headings()
        file.write(csv_text([[*self.first, *self.last, "measure", "point", "name", *headings]]))
        keys = (",".join(map(_text, key)).replace("{", "{{").replace("}", "}}") for key in self._keys())
        template = "".join(f"{{object}},{key}{',{}' * len(headings)}\n" for key in keys)
        for rows, first, last in self._lots(path):
            for start, end, line in zip(first, last, _lines(self._numbers(rows)), strict=True):
                file.write(template.format(*line.split(","), object=start + end))

    def _keys(self) -> list[tuple[str, str, str]]:
        return [
            (measure, "", "") if point is None else (measure, str(point), self.names[point] if self.names else "")
            for measure, _, point, _ in self.variables
        ]

    def _number_headings(self) -> list[str]:
        return ["value", "low", "high"] if any(one.interval is not None for one in self.variables) else ["value"]

    def _numbers(self, rows: slice) -> np.ndarray:
        """(objects, variables * headings)"""
        numbers = np.full((len(self.first["object"][rows]), len(self.variables), len(self._number_headings())), np.nan)
        for index, variable in enumerate(self.variables):
            for end, column in enumerate(variable.columns.values()):
                numbers[:, index, end] = column[rows]
        return numbers.reshape(len(numbers), -1)

    def _lots(self, path: Path | None) -> Iterator[tuple[slice, list[str], list[str]]]:
        """Some rows, with the text of their first columns and, after a comma, of their last."""
        way_to = cache(lambda folder: image_name(Path(folder, "_"), path).removeprefix("./")[:-1])

        def cells(name: str, values: np.ndarray) -> list[str]:
            if name == "image":
                images = map(os.path.split, values)
                return [_quoted(file and as_path_text(way_to(folder) + file)) for folder, file in images]
            return _lines(values[:, None]) if values.dtype.kind in "fi" else list(map(cache(_text), values))

        for start in range(0, len(self.first["object"]), ROWS_AT_ONCE):
            rows = slice(start, start + ROWS_AT_ONCE)
            first = [cells(name, values[rows]) for name, values in self.first.items()]
            last = [[""] * len(first[0]), *(cells(name, values[rows]) for name, values in self.last.items())]
            yield rows, *(list(map(",".join, zip(*part, strict=True))) for part in (first, last))  # type: ignore[misc]


def _lines(numbers: np.ndarray) -> list[str]:
    line = ",".join([NUMBER] * numbers.shape[1])
    return ("\n".join([line] * len(numbers)) % tuple(numbers.ravel().tolist())).replace("nan", "").split("\n")


def _text(cell: str) -> str:
    return _quoted(as_text(cell))


def _quoted(cell: str) -> str:
    return cell if set(cell).isdisjoint(',"\r\n') else '"{}"'.format(cell.replace('"', '""'))
