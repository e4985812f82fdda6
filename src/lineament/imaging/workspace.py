"""One image while a model works on it."""

import math

import numpy as np

from lineament.imaging.sampling import as_source, resample
from lineament.shapes.path import Step
from lineament.shapes.similarity import Pose


class Workspace:
    """The pixels as kernels read them, and the path of the fit if one is kept. It belongs to one thread."""

    __slots__ = ("_pixels", "path", "source")

    def __init__(self, pixels: np.ndarray, *, keep_path: bool = False) -> None:
        self._pixels, self.source = pixels, as_source(pixels)
        self.path: list[Step] | None = [] if keep_path else None

    def record(self, stage: str, points: np.ndarray, stop: str = "") -> None:
        """Add a step that minimises nothing to the path, if one is kept."""
        if self.path is not None:
            self.path.append(Step(stage, points, math.nan, stop))

    def part(self, left: int, top: int, side: int) -> "Workspace":
        """A square of the image, as an image of its own."""
        return Workspace(self._pixels[top : top + side, left : left + side].copy())

    def frame(self, pose: Pose, height: int, width: int) -> np.ndarray:
        """(height, width) float32 grey levels, in the image's own range. `pose` takes their (x, y) to the image."""
        a, b, tx, ty = pose
        return resample(self.source, (float(a), float(b), float(tx), float(ty)), height, width)[:, :width]
