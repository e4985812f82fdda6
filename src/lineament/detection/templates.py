"""Linear templates that slide over an image and propose where objects may be."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lineament.core.matrices import ROW_BLOCK
from lineament.core.records import Record
from lineament.imaging.orientation import CHANNELS
from lineament.imaging.scanning import correlate, pyramid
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
    """The size of each window's cells, in pixels."""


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

    def scan(self, source: np.ndarray, smallest: float, largest: float = math.inf, least: float = 0.0) -> Candidates:
        """The windows that score above `least` and above their neighbours, for objects between two sizes."""
        found = [(np.empty(0, np.float32), np.empty(0, np.int64), np.empty(0, complex), np.empty(0))]
        window = self.weights.shape[1], self.weights.shape[2]
        for cells, (cell, _, left, top) in pyramid(source, window, smallest / ACROSS, largest / ACROSS):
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
        order = np.argsort(-peaks.scores, kind="stable")[:MOST_CANDIDATES]
        return Candidates(*(field[order] for field in peaks))

    def start(self, candidates: Candidates, number: int) -> np.ndarray:
        """The (n, 2) points that a candidate proposes."""
        return place(self.shapes[candidates.templates[number]], candidates.cells[number], candidates.corners[number])

    def places(self, candidates: Candidates) -> tuple[np.ndarray, np.ndarray]:
        """The complex centre and the size of the object that each candidate proposes."""
        centres = as_complex(self.shapes).mean(1)[candidates.templates]
        return centres * candidates.cells + candidates.corners, candidates.cells * ACROSS
