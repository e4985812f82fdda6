"""One image while a model works on it."""

import math

import numpy as np

from lineament.imaging.sampling import as_source, resample
from lineament.shapes.boxes import Box, bounds, rescale
from lineament.shapes.path import Step
from lineament.shapes.similarity import Pose


class Workspace:
    """The pixels as kernels read them, and the path of the fit if one is kept. It belongs to one thread.

    They may be a view of the image: reduced by a `factor`, mirrored, or inverted. Stages work in the view's pixels.
    """

    __slots__ = ("_pixels", "_views", "factor", "inverted", "mirrored", "path", "source")

    def __init__(self, pixels: np.ndarray, *, keep_path: bool = False, factor: int = 1) -> None:
        self._pixels, self.source, self.factor = pixels, as_source(pixels), factor
        self.mirrored = self.inverted = False
        self.path: list[Step] | None = [] if keep_path else None
        self._views: dict[tuple[bool, bool], Workspace] = {}

    @property
    def size(self) -> tuple[int, int]:
        return self._pixels.shape[1], self._pixels.shape[0]

    def view(self, mirrored: bool, inverted: bool = False) -> "Workspace":
        """The image with left and right exchanged, or light and dark. A model knows one side, and one polarity."""
        if (mirrored or inverted) and (mirrored, inverted) not in self._views:
            pixels = self._pixels[:, ::-1] if mirrored else self._pixels
            pixels = (-pixels if pixels.dtype.kind == "f" else ~pixels) if inverted else pixels
            view = Workspace(pixels.copy(), keep_path=self.path is not None, factor=self.factor)
            view.mirrored, view.inverted, self._views[mirrored, inverted] = mirrored, inverted, view
        return self._views.get((mirrored, inverted), self)

    def to_image(self, points: np.ndarray) -> np.ndarray:
        points = self._flipped(points)
        return points if self.factor == 1 else rescale(points, self.factor)

    def from_image(self, points: np.ndarray) -> np.ndarray:
        return self._flipped(points if self.factor == 1 else rescale(points, 1 / self.factor))

    def box_from_image(self, box: Box) -> Box:
        is_plain = self.factor == 1 and not self.mirrored
        return box if is_plain else tuple(bounds(self.from_image(np.reshape(box, (2, 2)))).tolist())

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

    def _flipped(self, points: np.ndarray) -> np.ndarray:
        return points * (-1, 1) + (self._pixels.shape[1] - 1, 0) if self.mirrored else points
