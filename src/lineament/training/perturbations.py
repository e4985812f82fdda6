"""Cases that are made to be hard, from which calibration learns what a fit in trouble looks like."""

import cmath
import enum
import math
from typing import NamedTuple

import numpy as np

from lineament.imaging.bending import Push
from lineament.imaging.clutter import clutter
from lineament.imaging.workspace import Workspace
from lineament.shapes.boxes import bounds, size_of
from lineament.shapes.similarity import as_points, place
from lineament.stages.examples import Examples

PERTURBED_WEIGHT = 0.15
"""Fits that are made to fail are far commoner here than in use."""
MOVES, MOVE_WIDTH = (0.03, 0.12), 0.1
"""In object sizes: how far a point is moved from where the shape prior expects it, and the deviation of that bend."""


class Perturbation(enum.Enum):
    """Each with its share of the cases."""

    POOR_START = 0.2
    WILD_START = 0.12
    SCRAMBLED_START = 0.04
    TURNED = 0.07
    COVERED = 0.24
    MOVED_POINT = 0.19
    UPSIDE_DOWN = 0.05
    OTHER_SIDE = 0.03
    NO_OBJECT = 0.06


START_SPREADS = {Perturbation.POOR_START: 2.5, Perturbation.WILD_START: 4.0}


class Case(NamedTuple):
    example: int
    workspace: Workspace
    start: np.ndarray
    truth: np.ndarray | None
    """None if the object is not there."""
    weight: float = PERTURBED_WEIGHT
    moved: int | None = None


def perturbed(examples: Examples, perturbation: Perturbation, index: int, rng: np.random.Generator) -> Case:
    image, truth, is_there, moved = examples.images[index], examples.shapes[index], True, None
    start = examples.select(np.array([index])).starts(1, rng, START_SPREADS.get(perturbation, 1.0))[0, 0]
    match perturbation:
        case Perturbation.SCRAMBLED_START:
            start += rng.normal(0, rng.uniform(0.1, 0.4) * size_of(start), start.shape)
        case Perturbation.TURNED:
            start = place(start - start.mean(0), np.exp(1j * rng.uniform(0.5, 1.5) * np.pi), complex(*start.mean(0)))
        case Perturbation.COVERED:
            image = cover(image, bounds(truth), examples.images[rng.integers(len(examples))], rng)
        case Perturbation.MOVED_POINT:
            size = float(size_of(truth))
            move = as_points(np.array([cmath.rect(rng.uniform(*MOVES) * size, rng.uniform(0, math.tau))]))[0]
            moved = int(rng.integers(len(truth)))
            push = Push(truth[moved] + move, move, MOVE_WIDTH * size)
            image, truth = push.picture(image), push.points(truth)
        case Perturbation.UPSIDE_DOWN:
            image, is_there = np.roll(image[::-1], rng.integers(image.shape), (0, 1)), False
        case Perturbation.OTHER_SIDE if not examples.placement.symmetric:
            image, is_there = image[:, ::-1], False
            start[:, 0] += image.shape[1] - 1 - 2 * start[:, 0].mean()
        case Perturbation.NO_OBJECT:
            flat_or_noise = rng.integers(rng.choice([1, 256]), size=(160, 160), dtype=np.uint8)
            image, is_there = clutter(160, 160, rng) if rng.random() < 0.5 else flat_or_noise, False
            start = examples.shape_model.mean * 90 + 80
    return Case(index, Workspace(np.ascontiguousarray(image)), start, truth if is_there else None, moved=moved)


def cover(image: np.ndarray, box: np.ndarray, other: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A copy of an image with a tenth to a half of a box in it replaced by a piece of another image, upside down."""
    extent = (box[2:] - box[:2]) * rng.uniform(0.3, 0.7, 2)
    corner = box[:2] + rng.random(2) * (box[2:] - box[:2] - extent)
    (left, top), (right, bottom) = np.maximum([corner, corner + extent], 0).astype(int)
    covered = image.copy()
    rows, columns = (np.arange(length) + rng.integers(1000) for length in covered[top:bottom, left:right].shape)
    piece = other[::-1].take(rows, 0, mode="wrap").take(columns, 1, mode="wrap")
    covered[top:bottom, left:right] = piece * (np.iinfo(image.dtype).max / np.iinfo(other.dtype).max)
    return covered
