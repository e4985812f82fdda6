"""One image while a model works on it."""

from typing import NamedTuple

import numpy as np

from lineament.imaging.sampling import as_source, resample
from lineament.shapes.similarity import Pose


class Step(NamedTuple):
    """One entry of a fit's path."""

    stage: str
    points: np.ndarray
    cost: float
    """What the stage minimises, at these points. NaN for a stage that minimises nothing."""
    stop: str = ""
    """Why the stage stopped, on its last step."""


class Workspace:
    """The pixels as kernels read them, and the path of the fit if one is kept. It belongs to one thread."""

    __slots__ = ("_pixels", "path", "source")

    def __init__(self, pixels: np.ndarray, *, keep_path: bool = False) -> None:
        self._pixels, self.source = pixels, as_source(pixels)
        self.path: list[Step] | None = [] if keep_path else None

    def part(self, left: int, top: int, side: int) -> "Workspace":
        """A square of the image, as an image of its own."""
        return Workspace(self._pixels[top : top + side, left : left + side].copy())

    def frame(self, pose: Pose, height: int, width: int) -> np.ndarray:
        """(height, width) float32 grey levels, in the image's own range. `pose` takes their (x, y) to the image."""
        a, b, tx, ty = pose
        return resample(self.source, (float(a), float(b), float(tx), float(ty)), height, width)[:, :width]
