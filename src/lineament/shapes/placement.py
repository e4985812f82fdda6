"""Where a fit starts: how the object lay in its box, and in its image, in training."""

import cmath
import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lineament.core.records import Record
from lineament.shapes.boxes import Box, bounds
from lineament.shapes.similarity import Pose, as_complex, as_points, fit_poses, place, scale_of

TURN = math.radians(45)
"""Starts are this far apart, where objects may be turned further than one start reaches."""
TURN_SHARE, NEXT_TURN_SHARE = 0.01, 0.05
"""A turn gets a start if more of the objects than this have it. The upright start reaches some in the next turn."""
FRAMING_FREEDOM, VAGUE_FRAMING = 3, (0.1, 0.1, 0.3)
"""The degrees of freedom of the t density of an object's place and size, and its spread before any image is seen."""
STANDARD_SPREAD = 0.15
"""Objects are in a standard position if their place and size vary less than this, in object sizes."""


@dataclass(frozen=True, eq=False)
class Placement(Record):
    mean: np.ndarray
    """(n, 2): the mean shape."""
    box_shift: tuple[float, float]
    """From the centre of a box to that of the start's own box, in box sizes."""
    box_scale: float
    angles: tuple[float, ...]
    """The turns at which fits start, the commonest first."""
    usual_box: Box | None
    """The box, in fractions of the image, if objects are in a standard position."""
    two_sided: bool = False
    """Whether training showed the object's mirror image too. Starts are always for the model's own side."""
    symmetric: bool = False
    framing: np.ndarray | None = None
    """(2, 3): the median and the spread of an object's x and y, as shares of its image, and of its log size there."""

    @property
    def sides(self) -> tuple[bool, ...]:
        """Whether the image is mirrored, for each side that training showed."""
        return (False, True) if self.two_sided else (False,)

    def check(self) -> None:
        self.require_array("mean", np.float64, None, 2)
        self.require(len(self.box_shift) == 2 and self.box_scale > 0, "a shift and a positive scale")
        self.require(1 <= len(self.angles) <= 16 and max(map(abs, self.angles)) < 7, "1 to 16 angles")
        self.require(self.framing is None or self.require_array("framing", np.float64, 2, 3), "a framing")
        self.require(self.usual_box is None or len(self.usual_box) == 4, "a box of four numbers")

    def check_points(self, count: int, modes: int) -> None:
        self.require_array("mean", np.float64, count, 2)

    @cached_property
    def _unit_starts(self) -> np.ndarray:
        """(angles, n) complex: the starts for a box of size 1 around the origin."""
        turned = as_complex(self.mean) * np.array([[cmath.rect(1, angle)] for angle in self.angles])
        centres, sizes = centre_and_size(bounds(as_points(turned)))
        return (turned - centres[:, None]) / sizes[:, None] * self.box_scale + complex(*self.box_shift)

    def starts(self, box: Box) -> np.ndarray:
        """(angles, n, 2): the mean shape in a box."""
        x0, y0, x1, y1 = box
        return as_points(self._unit_starts * ((x1 - x0 + y1 - y0) / 2) + complex(x0 + x1, y0 + y1) / 2)

    def standard_box(self, width: float, height: float) -> Box | None:
        if self.usual_box is None:
            return None
        x0, y0, x1, y1 = self.usual_box
        return x0 * width, y0 * height, x1 * width, y1 * height

    def typical_start(self, width: float, height: float) -> np.ndarray:
        """(1 or 0, n, 2): the mean shape as images usually frame it, if that is known."""
        if self.framing is None:
            return np.empty((0, *self.mean.shape))
        x, y, log_size = self.framing[0]
        size = math.exp(log_size) * math.sqrt(width * height)
        return place(self.mean[None], cmath.rect(size, self.angles[0]), complex(x * width, y * height))

    def log_prior(self, pose: Pose, width: float, height: float) -> float:
        """Of an object's place and size in its image, at most 0. Its tails are heavy, as framing may change."""
        if self.framing is None:
            return 0.0
        own = pose[2] / width, pose[3] / height, math.log(scale_of(pose) / math.sqrt(width * height))
        squares = sum(
            ((x - centre) / spread) ** 2 for x, centre, spread in zip(own, *self.framing.tolist(), strict=True)
        )
        return -(FRAMING_FREEDOM + len(own)) / 2 * math.log1p(squares / FRAMING_FREEDOM)

    def nearest_angle(self, angles: np.ndarray) -> np.ndarray:
        """For each true angle, the index of the nearest start."""
        return np.cos(np.asarray(angles)[..., None] - self.angles).argmax(-1)


def centre_and_size(boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Complex centres and sizes of (..., 4) boxes."""
    return as_complex(boxes[..., :2] + boxes[..., 2:]) / 2, (boxes[..., 2:] - boxes[..., :2]).mean(-1)


def learn_placement(mean: np.ndarray, shapes: np.ndarray, boxes: np.ndarray, image_sizes: np.ndarray) -> Placement:
    """Learn from (N, n, 2) shapes, their (N, 4) boxes, and the (N, 2) widths and heights of their images."""
    factors, shifts = fit_poses(mean, shapes)
    turns = np.round(np.angle(factors[:, 0]) / TURN).astype(int) % 8
    counts = np.bincount(turns, minlength=8)
    wanted = counts > np.where(np.isin(np.arange(8), (1, 7)), NEXT_TURN_SHARE, TURN_SHARE) * len(shapes)
    wanted |= wanted.sum() > len(wanted) / 2  # objects at most turns may come at any
    angles = [math.remainder(turn * TURN, math.tau) for turn in np.argsort(-counts, kind="stable") if wanted[turn]]

    centres, sizes = centre_and_size(bounds(place(mean, factors, shifts)))
    box_centres, box_sizes = centre_and_size(boxes)
    shift = np.median(as_points((centres - box_centres) / box_sizes), axis=0)

    extents = np.tile(image_sizes, 2)
    usual = np.median(boxes / extents, axis=0)
    spread = np.sqrt((((boxes - usual * extents) / box_sizes[:, None]) ** 2).mean())
    is_standard = spread < STANDARD_SPREAD
    framing = np.hstack(
        [as_points(shifts[:, 0]) / image_sizes, np.log(abs(factors) / np.sqrt(image_sizes.prod(1))[:, None])]
    )
    centre = np.median(framing, 0)
    variances = (((framing - centre) ** 2).sum(0) + 2 * np.square(VAGUE_FRAMING)) / (len(shapes) + 2)
    box_scale, usual_box = np.median(sizes / box_sizes), tuple(usual) if is_standard else None
    return Placement(
        mean, tuple(shift), box_scale, tuple(angles), usual_box, framing=np.array([centre, np.sqrt(variances)])
    )
