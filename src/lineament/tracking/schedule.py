"""When and where to search for objects, so that searching costs little a frame at any resolution."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from lineament.imaging.workspace import Workspace
from lineament.inference.search import PROMINENT, distinct
from lineament.model import Model
from lineament.shapes.boxes import size_of

OFTEN, SELDOM = 4, 16
"""Frames between searches for prominent objects: while one is missing, and otherwise."""
TILE, OVERLAP = 12, 3
"""Smaller objects are sought a tile at a time. These are in sizes of the tile's smallest object."""
RESIZED = 1.5
"""A lost object is sought down to this many times smaller than it was."""
THUMBNAIL = 16
CUT, ABRUPT = 0.15, 3.0
"""At a cut, thumbnails' correlation falls short of 1 by the first, plus the second times what it lately has."""


Found = list[tuple[np.ndarray, bool]]
"""Each object's points, and whether it is mirrored."""


class Tile(NamedTuple):
    left: int
    top: int
    side: int
    smallest: float
    largest: float


class SearchSchedule:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._shape: tuple[int, ...] = ()
        self._thumbnail = np.zeros(0)
        self._prominent = self._change = 0.0
        self._tiles: Iterator[Tile] = iter(())
        self._since_whole = self._since_sweep = self._since_tile = OFTEN
        self._owes_whole = False

    def sees_cut(self, workspace: Workspace) -> bool:
        """Take in the next frame, and tell whether it shows a new scene."""
        shape = height, width = workspace.source.shape[:2]
        step = math.sqrt(height * width) / THUMBNAIL
        rows, columns = (max(int(side / step), 1) for side in shape)
        thumbnail = workspace.frame((step, 0, step / 2, step / 2), rows, columns).astype(float).ravel()
        thumbnail -= thumbnail.mean()
        thumbnail /= np.linalg.norm(thumbnail) or 1
        if is_cut := shape != self._shape:
            self._prominent, tiles = plan(height, width, self._model.detector.smallest)
            self._shape, self._tiles = shape, itertools.cycle(tiles)
        elif thumbnail.any():
            change = 1 - float(thumbnail @ self._thumbnail)
            is_cut = change > CUT + ABRUPT * self._change
            self._change += (min(change, self._change + CUT / ABRUPT) - self._change) / 4
        self._thumbnail = thumbnail
        self._owes_whole |= is_cut
        return is_cut

    def search(
        self, workspace: Workspace, known: Sequence[np.ndarray], lost: Sequence[np.ndarray], at_once: bool
    ) -> Found:
        """This frame's share of the search: objects other than the `known` ones."""
        self._since_whole += 1
        self._since_sweep += 1
        self._since_tile += 1
        if self._owes_whole and self._since_whole >= OFTEN:
            self._owes_whole, self._since_whole = False, 0
            return self._sweep(workspace, known, 0.0)
        if at_once or self._since_sweep >= (OFTEN if lost or not known else SELDOM):
            return self._sweep(workspace, known, min([self._prominent, *(size_of(each) / RESIZED for each in lost)]))
        if self._since_tile >= OFTEN and (tile := next(self._tiles, None)):
            self._since_tile = 0
            return self._search_tile(workspace, known, tile)
        return []

    def _sweep(self, workspace: Workspace, known: Sequence[np.ndarray], smallest: float) -> Found:
        self._since_sweep = 0
        found = self._model.searcher.every(workspace, max(smallest, self._model.detector.smallest), known)
        return [(each.points, each.workspace.mirrored) for each in found]

    def _search_tile(self, workspace: Workspace, known: Sequence[np.ndarray], tile: Tile) -> Found:
        part, corner, searcher = (
            workspace.part(tile.left, tile.top, tile.side),
            np.array([tile.left, tile.top]),
            self._model.searcher,
        )
        found = searcher.objects(part, (tile.smallest, tile.largest), searcher.usual, [each - corner for each in known])
        return [(each.points + corner, each.workspace.mirrored) for each in distinct(found)]


def plan(height: int, width: int, smallest: float) -> tuple[float, list[Tile]]:
    """The least size of a prominent object, and tiles of which one holds any smaller object whole."""
    prominent = min(height, width) * PROMINENT
    octaves = round(math.log2(max(prominent / smallest, 1)))
    tiles = []
    for high, low in itertools.pairwise(np.geomspace(max(prominent, smallest), smallest, octaves + 1).tolist()):
        side = math.ceil(TILE * low)
        stride = side - OVERLAP * high / 2
        tops, lefts = (
            np.linspace(0, spare, math.ceil(spare / stride) + 1)
            for spare in (max(height - side, 0), max(width - side, 0))
        )
        tiles += [Tile(int(left), int(top), side, low, high) for top in tops for left in lefts]
    return prominent if octaves else smallest, tiles
