"""The detector's candidates from several views of an image, as one queue with the best first."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from lineament.detection.detector import Detector
from lineament.detection.templates import ACROSS
from lineament.imaging.workspace import Workspace
from lineament.shapes.boxes import Box
from lineament.shapes.overlap import SAME_OBJECT, Footprint
from lineament.shapes.similarity import as_complex, as_points

CLOSE, ALIKE = 0.2, 0.3
"""Candidates within the first share of their size, whose poses differ by less than the second, end in one fit."""
NESTED = 3.0
"""A candidate on a known object may still be another one, if it is this many times larger or smaller."""


class Scan(NamedTuple):
    """One view of the image, and the turns at which the templates slide over it."""

    mirrored: bool
    inverted: bool
    turns: tuple[float, ...]


class CandidateQueue:
    """Sizes, points and the region are in the image's own pixels."""

    def __init__(
        self,
        detector: Detector,
        workspace: Workspace,
        scans: Sequence[Scan],
        sizes: tuple[float, float],
        region: Box | None,
    ) -> None:
        self._templates, sizes = detector.templates, (sizes[0] / workspace.factor, sizes[1] / workspace.factor)
        self._found, columns = [], []
        for number, scan in enumerate(scans):
            view = workspace.view(scan.mirrored, scan.inverted)
            found = self._templates.scan(
                view.source, sizes, scan.turns, detector.least_score, region and view.box_from_image(region)
            )
            centres, poses = self._templates.places(found)
            centres, ranks = as_complex(view.to_image(as_points(centres))), np.arange(len(poses))
            self._found.append((view, found))
            columns.append((found.scores, centres, poses * view.factor, np.full_like(ranks, number), ranks))
        self._scores, self._centres, self._poses, self._scans, self._ranks = map(
            np.concatenate, zip(*columns, strict=True)
        )
        self._axes = abs(self._poses) * abs(Footprint.of(self._templates.shapes[0]).axis) / ACROSS

    def __iter__(self) -> Iterator[tuple[Workspace, np.ndarray]]:
        """Each candidate's view, and its points there."""
        while len(self._scores) and self._scores[best := self._scores.argmax()] > -np.inf:
            is_alike = (self._scans == self._scans[best]) & (abs(self._poses / self._poses[best] - 1) < ALIKE)
            self._scores[
                is_alike & (abs(self._centres - self._centres[best]) < CLOSE * abs(self._poses[best]))
            ] = -np.inf
            view, found = self._found[self._scans[best]]
            yield view, self._templates.start(found, self._ranks[best])

    def drop_on(self, points: np.ndarray) -> None:
        """Drop the candidates that lie on this object."""
        footprint = Footprint.of(points)
        is_near = footprint.deviations(self._centres - footprint.centre) < SAME_OBJECT
        self._scores[is_near & (abs(np.log(self._axes / abs(footprint.axis))) < math.log(NESTED))] = -np.inf
