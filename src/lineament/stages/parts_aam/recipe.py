"""The settings of the parts-based AAM, among which training chooses by held-out error."""

from typing import NamedTuple


class Detail(NamedTuple):
    across: int
    """Fine cells to the object's size."""
    sides: tuple[int, int]
    """Of the coarse and the fine descriptors."""


USUAL, FINE = Detail(48, (4, 6)), Detail(96, (6, 8))


class Tuning(NamedTuple):
    iterations: tuple[int, int]
    """Coarse and fine."""
    texture_weight: float = 0.5
    reach: float = 0.04
    """The standard deviation, in object sizes, of the anchor that holds each point."""
    detail: Detail = USUAL


SCORE_ONLY = Tuning((0, 0))
FAR_REACHING = Tuning((3, 2), 0.5, 0.04), Tuning((3, 2), 0.25, 0.04), Tuning((3, 2), 1.0, 0.015)
QUICK = Tuning((0, 2), 0.4, 0.015), Tuning((0, 2), 0.3, 0.005)
