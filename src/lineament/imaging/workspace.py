"""One image while a model works on it."""

import copy
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, TypeVar

import numpy as np

from lineament.imaging.sampling import as_source, resample
from lineament.shapes.similarity import Pose

Value = TypeVar("Value")


class Step(NamedTuple):
    """One entry of a fit's path."""

    stage: str
    points: np.ndarray
    cost: float
    """What the stage minimises, at these points. NaN for a stage that minimises nothing."""
    stop: str = ""
    """Why the stage stopped, on its last step."""


class Workspace:
    """The pixels, and what the stages of one fit share. It belongs to one thread."""

    __slots__ = ("_kept", "path", "source")

    def __init__(self, pixels: np.ndarray, *, keep_path: bool = False) -> None:
        self.source = as_source(pixels)
        self.path: list[Step] | None = [] if keep_path else None
        self._kept: dict[Hashable, Any] = {}

    def fresh(self) -> "Workspace":
        """The same pixels, with nothing kept."""
        other = copy.copy(self)
        other._kept = {}
        return other

    def frame(self, pose: Pose, height: int, width: int) -> np.ndarray:
        """(height, width) float32 grey levels, in the image's own range. `pose` takes their (x, y) to the image."""
        a, b, tx, ty = pose
        return resample(self.source, (float(a), float(b), float(tx), float(ty)), height, width)[:, :width]

    def keep(self, key: Hashable, make: Callable[[], Value]) -> Value:
        """What `make` returned when this key was first asked for."""
        if key not in self._kept:
            self._kept[key] = make()
        return self._kept[key]
