"""The training objects, as every stage learns from them."""

import dataclasses
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from lineament.core.threads import Item, Result, map_on_threads
from lineament.imaging.sampling import as_source
from lineament.shapes.placement import Placement
from lineament.shapes.shape_model import ShapeModel
from lineament.shapes.similarity import as_complex, fit_poses, place

START_SHIFT, START_LOG_SCALE, START_TURN = 0.085, 0.13, 0.17
"""Standard deviations of a start's errors, in object sizes and radians. They cover those of face detectors' boxes."""


FEW = 10
"""Fewer independent objects than this show too little of the shapes and the angles that others will have."""


class Scene(NamedTuple):
    """A whole training image, small and grey, with the (objects, n, 2) shapes that are labelled in it."""

    image: np.ndarray
    shapes: np.ndarray


@dataclass(frozen=True, eq=False)
class Examples:
    images: list[np.ndarray]
    """A grey crop of uint8 or uint16 around each object."""
    shapes: np.ndarray
    """(N, n, 2) in the crops' pixels. The shape model has filled in the points that were not labelled."""
    known: np.ndarray
    """(N, n): whether each point was labelled."""
    visible: np.ndarray
    """(N, n): whether it was, and not as hidden. Only these teach what a point looks like."""
    checked: np.ndarray
    """(N,): whether a person vouches for the labels. Only these are fit to measure errors on."""
    is_copy: np.ndarray
    """(N,): whether it is a bent copy of another."""
    boxes: np.ndarray
    """(N, 4): the box that was given, or else the box around the points."""
    folds: np.ndarray
    """(N,): from 0 to `fold_count` - 1. An object, its copies and its group share a fold."""
    shape_model: ShapeModel
    placement: Placement
    scenes: list[Scene]
    smallest_sought: float
    """The least size, in pixels, at which the detector is to look for the object."""
    independent: int
    """How many groups of near-identical objects have checked labels."""
    jobs: int
    seed: int
    effort: float = 1.0
    """A factor on the numbers of samples that stages draw."""

    def __len__(self) -> int:
        return len(self.images)

    @property
    def fold_count(self) -> int:
        return int(self.folds.max()) + 1

    def held_folds(self, examples: int = 600) -> list[int]:
        """The fewest folds that have this many examples, or else all."""
        return list(range(self.fold_count))[
            : np.searchsorted(np.bincount(self.folds, self.checked).cumsum(), examples) + 1
        ]

    @property
    def originals(self) -> "Examples":
        return self.select(np.flatnonzero(~self.is_copy))

    def held(self, folds: Iterable[int]) -> np.ndarray:
        """The indices of the examples in some folds on which errors can be measured."""
        return np.flatnonzero(np.isin(self.folds, list(folds)) & self.checked)

    def scaled(self, count: int) -> int:
        return math.ceil(count * self.effort)

    @cached_property
    def sources(self) -> list[np.ndarray]:
        """The images as kernels read them."""
        return [as_source(image) for image in self.images]

    def without(self, fold: int) -> "Examples":
        """The other folds, with the same shape model."""
        return self.select(np.flatnonzero(self.folds != fold))

    def select(self, indices: np.ndarray) -> "Examples":
        arrays = {
            name: getattr(self, name)[indices]
            for name in ("shapes", "known", "visible", "checked", "is_copy", "boxes", "folds")
        }
        return dataclasses.replace(self, images=[self.images[i] for i in indices], **arrays)

    def starts(self, count: int, rng: np.random.Generator, spread: float = 1.0) -> np.ndarray:
        """(N, count, n, 2): the mean shape as boxes place it. Half follow the given box, and half any detector's."""
        mean, size = self.shape_model.mean, (len(self), count)
        factors, shifts = fit_poses(mean, self.shapes)
        nearest = self.placement.nearest_angle(np.angle(factors[:, 0]))
        boxed = np.stack([self.placement.starts(box)[turn] for box, turn in zip(self.boxes, nearest, strict=True)])
        box_factors, box_shifts = fit_poses(mean, boxed)
        is_given = rng.random(size) < 0.5
        factors = np.where(is_given, box_factors, abs(factors) * box_factors / abs(box_factors))
        shifts = np.where(is_given, box_shifts, shifts)
        spreads = np.where(is_given, 0.5, 1.0) * spread
        shifts = shifts + factors * spreads * as_complex(rng.normal(0, START_SHIFT, (*size, 2)))
        factors = factors * np.exp(spreads * as_complex(rng.normal(0, (START_LOG_SCALE, START_TURN), (*size, 2))))
        return place(mean, factors[..., None], shifts[..., None])

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """Apply a function on `jobs` threads."""
        return map_on_threads(function, items, self.jobs)
