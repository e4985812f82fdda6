"""A small neural network that moves the points, and says how far off it expects each to remain.

A whole-object network reads one patch that holds the object, and places the points afresh. A local network reads a
patch around each point, from which it makes a vote, a doubt and a message. A joint head then weighs all the messages,
so that a point whose patch shows nothing follows the others.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lineament.compiled import kernel
from lineament.imaging.convolution import Layer, Program, assemble, cut_patches, run
from lineament.imaging.sampling import LANES, clamp, resample
from lineament.imaging.workspace import Step, Workspace
from lineament.records import Record
from lineament.shapes.belief import Belief
from lineament.shapes.similarity import Pose, fit_pose

OUTPUTS = 3
"""For each point: a step in x and y, and the logarithm of the distance that is expected to remain."""
LARGEST_FRAME = 2048.0


@dataclass(frozen=True, eq=False)
class Network(Record):
    mean: np.ndarray
    """(n, 2): the centred mean shape, of size 1, whose pose sets the frame."""
    local: bool
    size: float
    """The object's size in the frame, in pixels."""
    side: int
    """A patch's, in pixels."""
    unit: float
    """Of the steps, in object sizes."""
    trunk: tuple[Layer, ...]
    head: tuple[Layer, ...]
    precision: np.ndarray
    """(m, m): of the shape model's parameters after this stage."""
    doubt_unit: float
    """The distance, in object sizes, that an output of 0 stands for. Real images are easier than the lessons."""
    passes: int = 1
    """The most times that it is applied."""
    settled: float = 0.0
    """A pass that moves the points by less than this, in object sizes, is the last."""

    def check(self) -> None:
        count, _ = self.require_array("mean", np.float64, None, 2)
        parameters, _ = self.require_array("precision", np.float64, None, None)
        self.require_array("precision", np.float64, parameters, parameters)
        self.require(isinstance(self.side, int) and self.side in range(LANES, 129, LANES), "patches of 16 to 128 px")
        self.require(1 <= self.size <= 1024 and min(self.unit, self.doubt_unit) > 0, "1 to 1024 px, and positive units")
        self.require(isinstance(self.passes, int) and 1 <= self.passes <= 16, "1 to 16 passes")
        self.require(self._programs and self.head[-1].biases.shape[1] == OUTPUTS * count, "three outputs a point")
        self.require(not self.local or self.trunk[-1].biases.shape[1] == LANES, f"messages of {LANES} numbers")

    def check_points(self, count: int, modes: int) -> None:
        self.require_array("mean", np.float64, count, 2)
        self.require(4 <= len(self.precision) <= 4 + modes, "no more modes than the shape model has")

    @property
    def summary(self) -> str:
        kind = f"local network on {self.side} px patches" if self.local else "whole-object network"
        weights = sum(layer.weights.size for layer in self.trunk + self.head)
        passes = f", up to {self.passes} passes" if self.passes > 1 else ""
        return f"{kind}, object {self.size:.0f} px across, {weights:,} weights{passes}"

    @cached_property
    def _programs(self) -> tuple[Program, Program]:
        patches = len(self.mean) if self.local else 1
        trunk = assemble(self, self.trunk, patches, self.side, 1)
        return trunk, assemble(self, self.head, 1, 1, patches * int(trunk.table[-1, 7]))

    @cached_property
    def _view(self) -> tuple[bool, float, int, float, float]:
        return bool(self.local), float(self.size), self.side, *middle(self.mean)

    def outputs(self, patches: np.ndarray) -> np.ndarray:
        """Flat (n, `OUTPUTS`), and some padding, for flat patches."""
        trunk, head = self._programs
        features = run(*trunk, patches)
        if not self.local:
            return run(*head, features)
        _mute_doubtful(features)
        outputs = run(*head, features)
        _add_votes(outputs, features)
        return outputs

    def apply(self, workspace: Workspace, belief: Belief) -> Belief:
        points = belief.points
        for _ in range(self.passes):
            pose, frame_pose, height, width, corners = _look(self.mean, points, *self._view)
            patches = cut_patches(resample(workspace.source, frame_pose, height, width), corners, self.side)
            points, doubt, residual, moved = _move(
                self.mean, points, pose, self._view[0], float(self.unit), float(self.doubt_unit), self.outputs(patches)
            )
            if workspace.path is not None:
                workspace.path.append(Step("network", points.copy(), math.nan))
            if moved < self.settled:
                break
        return Belief(belief.shape_model, points, self.precision, residual, belief.evidence, doubt)


def middle(mean: np.ndarray) -> tuple[float, float]:
    """Where, in the object's frame, a whole-object network looks."""
    x, y = (mean.min(0) + mean.max(0)) / 2
    return float(x), float(y)


@kernel
def _look(
    mean: np.ndarray, points: np.ndarray, local: bool, size: float, side: int, middle_x: float, middle_y: float
) -> tuple[Pose, Pose, int, int, np.ndarray]:
    """The object's pose; the pose, height and width of the least frame that holds the patches; their corners in it."""
    pose = fit_pose(mean, points)
    a, b, tx, ty = pose[0] / size, pose[1] / size, pose[2], pose[3]
    corners = np.empty((len(points) if local else 1, 2))
    left = top = np.inf
    right = bottom = -np.inf
    for i in range(len(corners)):
        u, v = (points[i, 0] - tx) / (a * a + b * b), (points[i, 1] - ty) / (a * a + b * b)
        x = clamp(a * u + b * v if local else middle_x * size, -LARGEST_FRAME / 2, LARGEST_FRAME / 2) - (side - 1) / 2
        y = clamp(a * v - b * u if local else middle_y * size, -LARGEST_FRAME / 2, LARGEST_FRAME / 2) - (side - 1) / 2
        left, right = x if x < left else left, x if x > right else right
        top, bottom = y if y < top else top, y if y > bottom else bottom
        corners[i, 0], corners[i, 1] = x, y
    for i in range(len(corners)):
        corners[i, 0] -= left
        corners[i, 1] -= top
    frame_pose = a, b, tx + a * left - b * top, ty + b * left + a * top
    return pose, frame_pose, int(bottom - top) + side + 1, int(right - left) + side + 1, corners


@kernel
def _mute_doubtful(messages: np.ndarray) -> None:
    """Scale each point's vote and message by 2 / (1 + doubt^2), as a Wiener filter would."""
    for start in range(0, len(messages), LANES):
        log_doubt = messages[start + 2]
        gain = 2 / (1 + math.exp(2 * log_doubt))
        for k in range(start, start + LANES):
            messages[k] *= gain
        messages[start + 2] = log_doubt


@kernel
def _add_votes(outputs: np.ndarray, messages: np.ndarray) -> None:
    for i in range(len(messages) // LANES):
        for k in range(OUTPUTS):
            outputs[OUTPUTS * i + k] += messages[LANES * i + k]


@kernel
def _move(
    mean: np.ndarray, points: np.ndarray, pose: Pose, local: bool, unit: float, doubt_unit: float, outputs: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
    """The new points, their doubts and residual covariances, and how far they moved on average, in object sizes."""
    a, b, tx, ty = pose
    count, distance = len(points), 0.0
    moved, doubt, residual = np.empty((count, 2)), np.empty(count), np.empty((count, 2, 2))
    for i in range(count):
        x, y = unit * outputs[OUTPUTS * i], unit * outputs[OUTPUTS * i + 1]
        if not abs(x) + abs(y) < 1e3:  # grey levels so large that they overflow
            x = y = 0.0
        origin_x, origin_y = points[i, 0], points[i, 1]
        if not local:
            x, y, origin_x, origin_y = x + mean[i, 0], y + mean[i, 1], tx, ty
        moved[i, 0], moved[i, 1] = origin_x + a * x - b * y, origin_y + b * x + a * y
        distance += math.sqrt((moved[i, 0] - points[i, 0]) ** 2 + (moved[i, 1] - points[i, 1]) ** 2)
        doubt[i] = doubt_unit * math.exp(clamp(float(outputs[OUTPUTS * i + 2]), -4.0, 4.0))
        # A mean distance d is a variance of 2 d^2 / pi, and the parameters account for about half of that.
        residual[i, 0, 0] = residual[i, 1, 1] = doubt[i] * doubt[i] / math.pi
        residual[i, 0, 1] = residual[i, 1, 0] = 0.0
    return moved, doubt, residual, distance / count / math.sqrt(a * a + b * b)
