"""A small neural network that moves the points, and says how far off it expects each to remain.

A whole-object network reads one patch that holds the object, and places the points afresh. A local network reads a
patch around each point, from which it makes a vote, an expected error and a message. A joint head then weighs all the
messages, so that a point whose patch shows nothing follows the others.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lineament.core.kernels import clamp, kernel
from lineament.core.records import Record
from lineament.core.simd import LANES
from lineament.imaging.convolution import Layer, Program, assemble, cut_patches, run
from lineament.imaging.sampling import resample
from lineament.imaging.workspace import Workspace
from lineament.shapes.belief import Belief
from lineament.shapes.similarity import Pose, compose, fit_pose, invert, map_point

STEP_X, STEP_Y, LOG_ERROR, OUTPUTS = range(4)
"""For each point: a step in x and y, and the logarithm of the distance that is expected to remain."""
MAX_LOG_ERROR, LARGEST_FRAME = 4.0, 2048.0
"""Limits that keep a fit finite, and its frame small, whatever the image and the start."""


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
    error_unit: float
    """The distance, in object sizes, that an output of 0 stands for. Real images are easier than augmented ones."""
    passes: int = 1
    """The most times that it is applied."""
    tolerance: float = 0.0
    """A pass that moves the points by less than this, in object sizes, is the last."""

    def check(self) -> None:
        count, _ = self.require_array("mean", np.float64, None, 2)
        self.require_array("precision", np.float64, len(self.precision), len(self.precision))
        self.require_range("side", range(LANES, 129, LANES))
        self.require(1 <= self.size <= 1024 and min(self.unit, self.error_unit) > 0, "1 to 1024 px, and positive units")
        self.require_range("passes", range(1, 17))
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
        return trunk, assemble(self, self.head, 1, 1, patches * int(trunk.layers[-1]["output_channels"]))

    @cached_property
    def _layout(self) -> tuple[bool, float, int, float, float]:
        return bool(self.local), float(self.size), self.side, *middle(self.mean)

    def outputs(self, patches: np.ndarray) -> np.ndarray:
        """Flat (n, `OUTPUTS`), and some padding, for flat patches."""
        trunk, head = self._programs
        features = run(trunk, patches)
        if not self.local:
            return run(head, features)
        _mute_uncertain(features)
        outputs = run(head, features)
        _add_votes(outputs, features)
        return outputs

    def apply(self, workspace: Workspace, belief: Belief) -> Belief:
        points = belief.points
        for _ in range(self.passes):
            pose, frame_pose, height, width, corners = _patch_layout(self.mean, points, *self._layout)
            patches = cut_patches(resample(workspace.source, frame_pose, height, width), corners, self.side)
            points, expected_error, residual, moved = _move(
                self.mean,
                points,
                pose,
                bool(self.local),
                float(self.unit),
                float(self.error_unit),
                self.outputs(patches),
            )
            workspace.record("network", points)
            if moved < self.tolerance:
                break
        return Belief(belief.shape_model, points, self.precision, residual, expected_error)


def middle(mean: np.ndarray) -> tuple[float, float]:
    """Where, in the object's frame, a whole-object network looks."""
    x, y = (mean.min(0) + mean.max(0)) / 2
    return float(x), float(y)


@kernel
def _patch_layout(
    mean: np.ndarray, points: np.ndarray, local: bool, size: float, side: int, middle_x: float, middle_y: float
) -> tuple[Pose, Pose, int, int, np.ndarray]:
    """The object's pose; the pose, height and width of the least frame that holds the patches; their corners in it."""
    pose = fit_pose(mean, points)
    to_image = pose[0] / size, pose[1] / size, pose[2], pose[3]
    to_frame, corners = invert(to_image), np.empty((len(points) if local else 1, 2))
    left = top = np.inf
    right = bottom = -np.inf
    for i in range(len(corners)):
        x, y = map_point(to_frame, points[i, 0], points[i, 1]) if local else (middle_x * size, middle_y * size)
        x = clamp(x, -LARGEST_FRAME / 2, LARGEST_FRAME / 2) - (side - 1) / 2
        y = clamp(y, -LARGEST_FRAME / 2, LARGEST_FRAME / 2) - (side - 1) / 2
        left, right = x if x < left else left, x if x > right else right
        top, bottom = y if y < top else top, y if y > bottom else bottom
        corners[i, 0], corners[i, 1] = x, y
    for i in range(len(corners)):
        corners[i, 0] -= left
        corners[i, 1] -= top
    frame_pose = compose(to_image, (1.0, 0.0, left, top))
    return pose, frame_pose, int(bottom - top) + side + 1, int(right - left) + side + 1, corners


@kernel
def _mute_uncertain(messages: np.ndarray) -> None:
    """Scale each point's vote and message by 2 / (1 + error^2), as a Wiener filter would."""
    for start in range(0, len(messages), LANES):
        log_error = messages[start + LOG_ERROR]
        gain = 2 / (1 + math.exp(2 * log_error))
        for k in range(start, start + LANES):
            messages[k] *= gain
        messages[start + LOG_ERROR] = log_error


@kernel
def _add_votes(outputs: np.ndarray, messages: np.ndarray) -> None:
    for i in range(len(messages) // LANES):
        for k in range(OUTPUTS):
            outputs[OUTPUTS * i + k] += messages[LANES * i + k]


@kernel
def _move(
    mean: np.ndarray, points: np.ndarray, pose: Pose, local: bool, unit: float, error_unit: float, outputs: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
    """The new points, their expected errors and residual covariances, and their mean move in object sizes."""
    a, b, tx, ty = pose
    count, distance = len(points), 0.0
    moved, expected_error, residual = np.empty((count, 2)), np.empty(count), np.empty((count, 2, 2))
    for i in range(count):
        x, y = unit * outputs[OUTPUTS * i + STEP_X], unit * outputs[OUTPUTS * i + STEP_Y]
        if not abs(x) + abs(y) < 1e3:  # grey levels so large that they overflow
            x = y = 0.0
        origin_x, origin_y = points[i, 0], points[i, 1]
        if not local:
            x, y, origin_x, origin_y = x + mean[i, 0], y + mean[i, 1], tx, ty
        moved[i, 0], moved[i, 1] = map_point((a, b, origin_x, origin_y), x, y)
        distance += math.sqrt((moved[i, 0] - points[i, 0]) ** 2 + (moved[i, 1] - points[i, 1]) ** 2)
        expected_error[i] = error_unit * math.exp(
            clamp(float(outputs[OUTPUTS * i + LOG_ERROR]), -MAX_LOG_ERROR, MAX_LOG_ERROR)
        )
        # A mean distance d is a variance of 2 d^2 / pi, and the parameters account for about half of that.
        residual[i, 0, 0] = residual[i, 1, 1] = expected_error[i] * expected_error[i] / math.pi
        residual[i, 0, 1] = residual[i, 1, 0] = 0.0
    return moved, expected_error, residual, distance / count / math.sqrt(a * a + b * b)
