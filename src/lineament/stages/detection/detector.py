"""The detector: templates propose places, and each is aligned by the cascade and verified on the aligned features."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lineament.imaging.orientation import CHANNELS
from lineament.imaging.projection import ROW_BLOCK
from lineament.imaging.scanning import correlate, levels
from lineament.imaging.workspace import Workspace
from lineament.records import Record
from lineament.shapes.belief import Belief
from lineament.shapes.similarity import as_complex, as_points
from lineament.stages.appearance import CLUES
from lineament.stages.logistic import log_odds
from lineament.stages.regression import Regression, Sites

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
        for cells, (cell, _, left, top) in levels(source, window, smallest / ACROSS, largest / ACROSS):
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
        fields = [np.concatenate(field) for field in zip(*found, strict=True)]
        order = np.argsort(-fields[0], kind="stable")[:MOST_CANDIDATES]
        return Candidates(*(field[order] for field in fields))

    def start(self, candidates: Candidates, number: int) -> np.ndarray:
        """The (n, 2) points that a candidate proposes."""
        shape = as_complex(self.shapes[candidates.templates[number]])
        return as_points(shape * candidates.cells[number] + candidates.corners[number])

    def places(self, candidates: Candidates) -> tuple[np.ndarray, np.ndarray]:
        """The complex centre and the size of the object that each candidate proposes."""
        centres = as_complex(self.shapes).mean(1)[candidates.templates]
        return centres * candidates.cells + candidates.corners, candidates.cells * ACROSS


@dataclass(frozen=True, eq=False)
class Verifier(Record):
    """A linear classifier of the features at aligned points."""

    sites: Sites
    coefficients: np.ndarray

    def check(self) -> None:
        self.require_array("coefficients", np.float32, None)

    def check_points(self, count: int, modes: int) -> None:
        self.require_array("coefficients", np.float32, self.sites.width(count) + 1)

    def odds(self, workspace: Workspace, belief: Belief) -> float:
        points = belief.points
        return log_odds(
            self.coefficients, self.sites.features(workspace.source, belief.shape_model.mean, points, points)
        )


@dataclass(frozen=True, eq=False)
class Gate(Record):
    """A stage that aligns a candidate, and the verifier's odds that it must then reach."""

    stage: Regression
    verifier: Verifier
    least: float


@dataclass(frozen=True, eq=False)
class Detector(Record):
    templates: Templates
    gates: tuple[Gate, ...]
    present: np.ndarray
    """Logistic coefficients of a finished fit's `evidence`, for whether the object is there."""
    smallest: float
    """The least size, in pixels, of the objects that are looked for."""

    def check(self) -> None:
        self.require(self.gates and all(isinstance(gate, Gate) for gate in self.gates), "a gate")
        self.require_array("present", np.float64, CLUES + 2)
        self.require(self.smallest >= 8, "objects of at least 8 pixels")

    @property
    def summary(self) -> str:
        count = int((self.templates.biases > UNUSED / 2).sum())
        return f"{count} templates and {len(self.gates)} verifiers, for objects from {self.smallest:.0f} px"

    def screen(self, workspace: Workspace, belief: Belief) -> Belief | None:
        """A candidate after the gates' stages, or None if a gate turns it away."""
        for gate in self.gates:
            belief = gate.stage.apply(workspace, belief)
            if not gate.verifier.odds(workspace, belief) > gate.least:
                return None
        return belief

    def odds(self, workspace: Workspace, belief: Belief, clues: np.ndarray) -> float:
        """The log odds that a finished fit is on an object."""
        return log_odds(self.present, evidence(self.gates[-1].verifier, workspace, belief, clues))


def evidence(verifier: Verifier, workspace: Workspace, belief: Belief, clues: np.ndarray) -> np.ndarray:
    """The verifier's odds of a finished fit, and its own clues."""
    return np.append(verifier.odds(workspace, belief), clues)
