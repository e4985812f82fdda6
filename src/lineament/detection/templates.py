"""Linear templates that slide over an image and propose where objects may be."""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lineament.core.matrices import ROW_BLOCK
from lineament.core.records import Record
from lineament.imaging.orientation import CHANNELS
from lineament.imaging.scanning import correlate, pyramid
from lineament.shapes.boxes import Box
from lineament.shapes.similarity import as_complex, place

ACROSS = 6.5
"""Cells to the object's size."""
MOST_CANDIDATES = 20_000
UNUSED = -1e30
"""The bias of a template that only fills up a block."""


class Candidates(NamedTuple):
    """Windows, best first."""

    scores: np.ndarray
    templates: np.ndarray
    corners: np.ndarray
    """Complex: the centre of each window's top left cell."""
    cells: np.ndarray
    """Complex: the step from one of a window's cells to the next along a row, in pixels."""


@dataclass(frozen=True, eq=False)
class Templates(Record):
    """One linear template for each turn and view of the object. A score above 0 makes a candidate."""

    weights: np.ndarray
    biases: np.ndarray
    shapes: np.ndarray
    """(templates, n, 2): the mean shape of each, in cells from the window's top left cell."""

    def check(self) -> None:
        count, rows, columns, _ = self.require_array("weights", np.float32, None, None, None, CHANNELS)
        self.require_array("biases", np.float32, count)
        self.require_array("shapes", np.float64, count, None, 2)
        self.require(count % ROW_BLOCK == 0 and columns % 2 == 0, "whole blocks of templates and of cells")
        self.require(0 < count <= 64 and 0 < min(rows, columns) <= max(rows, columns) <= 32, "small templates")

    def check_points(self, count: int, modes: int) -> None:
        self.require(self.shapes.shape[1] == count, "shapes with the model's points")

    def scan(
        self,
        source: np.ndarray,
        sizes: tuple[float, float],
        turns: Iterable[float],
        least: float = 0.0,
        region: Box | None = None,
    ) -> Candidates:
        """The windows, at each turn, that score above `least` and their neighbours, for objects between two sizes."""
        found = [(np.empty(0, np.float32), np.empty(0, np.int64), np.empty(0, complex), np.empty(0, complex))]
        window, cell_sizes = (self.weights.shape[1], self.weights.shape[2]), (sizes[0] / ACROSS, sizes[1] / ACROSS)
        for cells, (a, b, left, top) in itertools.chain(
            *(pyramid(source, window, cell_sizes, turn, region) for turn in turns)
        ):
            cell = complex(a, b)
            scores, chosen = correlate(cells, self.weights, self.biases)
            rows, columns = np.nonzero(scores > least)
            if len(rows):
                around = np.arange(-1, 2)
                near_rows = np.minimum(np.maximum(rows[:, None] + around, 0), len(scores) - 1)
                near_columns = np.minimum(np.maximum(columns[:, None] + around, 0), scores.shape[1] - 1)
                is_peak = scores[rows, columns] >= scores[near_rows[:, :, None], near_columns[:, None]].max((1, 2))
                rows, columns = rows[is_peak], columns[is_peak]
                corners = complex(left, top) + cell * (columns + 1j * rows)
                found.append((scores[rows, columns], chosen[rows, columns], corners, np.full(len(rows), cell)))
        peaks = Candidates(*map(np.concatenate, zip(*found, strict=True)))
        centres, _ = self.places(peaks)
        x0, y0, x1, y1 = region or (0, 0, source.shape[1], source.shape[0])
        inside = np.flatnonzero(
            (x0 <= centres.real) & (centres.real <= x1) & (y0 <= centres.imag) & (centres.imag <= y1)
        )
        order = inside[np.argsort(-peaks.scores[inside], kind="stable")[:MOST_CANDIDATES]]
        return Candidates(*(field[order] for field in peaks))

    def start(self, candidates: Candidates, number: int) -> np.ndarray:
        """The (n, 2) points that a candidate proposes."""
        return place(self.shapes[candidates.templates[number]], candidates.cells[number], candidates.corners[number])

    def places(self, candidates: Candidates) -> tuple[np.ndarray, np.ndarray]:
        """The centre, and the size and the scan's turn, both complex, of the object that each candidate proposes."""
        centres = as_complex(self.shapes).mean(1)[candidates.templates]
        return centres * candidates.cells + candidates.corners, candidates.cells * ACROSS
