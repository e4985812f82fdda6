"""Regression from compressed response maps to steps of the parameters (DRMF; Asthana et al., 2013)."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from lineament.compiled import kernel
from lineament.imaging.sampling import clamp
from lineament.imaging.workspace import Step, Workspace
from lineament.records import Record
from lineament.shapes.belief import Belief, move
from lineament.shapes.ppca import principal_axes
from lineament.shapes.shape_model import POSE_PARAMETERS, ShapeModel
from lineament.shapes.similarity import as_complex, as_points, fit_pose, fit_poses, invert, transform
from lineament.shapes.spread import Spread, frame_errors
from lineament.stages.examples import Examples
from lineament.stages.local_detectors import LocalDetectors
from lineament.stages.strategies import WINDOW

SIDE = WINDOW - 1
"""Of a map that is centred on its point."""
WORDS, MOST_WORDS = 12, 1_500
"""A map is compressed to this many numbers, and all maps together to this many at most."""
SHAPE_GAIN = 5.0
"""The shape is a feature too, from which a step learns its own prior. This weighs it against the words."""
SAMPLES, SAMPLES_AN_EXAMPLE, DICTIONARY_SAMPLES = 3_000, 40, 400
RIDGES = 0.05, 0.3, 2.0


@dataclass(frozen=True, eq=False)
class ResponseRegression(Record):
    """One step: each map is described in a dictionary of its own, and the step is linear in those words."""

    detectors: LocalDetectors
    dictionaries: np.ndarray
    """(n, 225, words)"""
    weights: np.ndarray
    """(n words + 2n + 1, parameters), from the words, the shape's offsets from the mean, and a one."""
    spread: Spread

    def check(self) -> None:
        self.require(isinstance(self.detectors, LocalDetectors), "local detectors")
        count, _, words = self.require_array("dictionaries", np.float32, len(self.detectors.filters), SIDE**2, None)
        self.require_array("weights", np.float32, count * (words + 2) + 1, None)

    def check_points(self, count: int, modes: int) -> None:
        self.require(self.weights.shape[1] <= POSE_PARAMETERS + modes, "the shape model's parameters")

    @property
    def summary(self) -> str:
        modes, words = self.weights.shape[1] - POSE_PARAMETERS, self.dictionaries.shape[2]
        return f"regression from response maps: {self.detectors.summary}, {words} numbers a map, {modes} modes"

    def apply(self, workspace: Workspace, belief: Belief) -> Belief:
        model, points = belief.shape_model, belief.points.copy()
        maps = _centred_maps(self.detectors, workspace.source, model, points)
        step = _features(model, self.dictionaries, maps, points) @ self.weights
        move(points, belief.pose, model.basis, step.astype(np.float64))
        if workspace.path is not None:
            workspace.path.append(Step("response regression", points, math.nan, "last step"))
        return self.spread.about(belief, points)


def _centred_maps(detectors: LocalDetectors, source: np.ndarray, model: ShapeModel, points: np.ndarray) -> np.ndarray:
    maps = detectors.respond(source, fit_pose(model.mean, points), points)
    return _centre(maps.values, maps.to_cells(points))


@kernel
def _centre(maps: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """(n, 225): the square root of each map, interpolated so that its point is in the middle."""
    centred = np.empty((len(maps), SIDE * SIDE), np.float32)
    for i in range(len(maps)):
        x, y = (
            np.float32(clamp(cells[i, 0] - SIDE // 2, 0.0, 1.0)),
            np.float32(clamp(cells[i, 1] - SIDE // 2, 0.0, 1.0)),
        )
        for row in range(SIDE):
            for k in range(SIDE):
                upper = maps[i, row, k] + (maps[i, row, k + 1] - maps[i, row, k]) * x
                lower = maps[i, row + 1, k] + (maps[i, row + 1, k + 1] - maps[i, row + 1, k]) * x
                centred[i, row * SIDE + k] = np.sqrt(abs(upper + (lower - upper) * y))
    return centred


def _features(model: ShapeModel, dictionaries: np.ndarray, maps: np.ndarray, points: np.ndarray) -> np.ndarray:
    offsets = transform(invert(fit_pose(model.mean, points)), points) - model.mean
    return np.hstack([(maps[:, None] @ dictionaries).ravel(), SHAPE_GAIN * offsets.ravel(), 1], dtype=np.float32)


def learn_regressions(
    examples: Examples, levels: Iterable[LocalDetectors], modes: tuple[int, ...]
) -> tuple[ResponseRegression, ...]:
    """A step for each level. Each starts where the last, learned without a sample's own fold, left that sample."""
    model, rng = examples.shape_model, np.random.default_rng(examples.seed)
    each = min(-(-SAMPLES // len(examples)), SAMPLES_AN_EXAMPLE)
    chosen = rng.permutation(each * len(examples))[:SAMPLES]
    owners, shapes = chosen // each, examples.starts(each, rng).reshape(-1, *model.mean.shape)[chosen]
    stages = []
    for detectors, count in zip(levels, modes, strict=True):
        stage, shapes = _learn_step(examples, detectors, model.basis[: POSE_PARAMETERS + count], owners, shapes)
        stages.append(stage)
    return tuple(stages)


def _learn_step(
    examples: Examples, detectors: LocalDetectors, basis: np.ndarray, owners: np.ndarray, shapes: np.ndarray
) -> tuple[ResponseRegression, np.ndarray]:
    model, truth, folds = examples.shape_model, examples.shapes[owners], examples.folds[owners]

    def maps(sample: int) -> np.ndarray:
        return _centred_maps(detectors, examples.sources[owners[sample]], model, shapes[sample])

    samples, words = range(len(owners)), min(WORDS, max(MOST_WORDS // len(model.mean), 2))
    seen = np.stack(examples.map(maps, samples[:DICTIONARY_SAMPLES]), 1)
    dictionaries = np.array(examples.map(lambda own: principal_axes(own.T @ own, words)[1].T, seen))
    design = np.array(examples.map(lambda i: _features(model, dictionaries, maps(i), shapes[i]), samples))
    factors = fit_poses(model.mean, shapes)[0]
    wanted = as_points((as_complex(truth) - as_complex(shapes)) / factors).reshape(len(shapes), -1) @ basis.T
    weights, predicted = _ridge(design, wanted.astype(np.float32), folds)
    shapes = as_points(as_complex(shapes) + as_complex((predicted @ basis).reshape(shapes.shape)) * factors)
    spread = Spread.of_errors(model, frame_errors(model.mean, shapes, truth))
    return ResponseRegression(detectors, dictionaries, weights, spread), shapes


def _ridge(design: np.ndarray, wanted: np.ndarray, folds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weights whose ridge does best in cross-validation, and what each row is given by the other folds."""
    from scipy.linalg import cho_factor, cho_solve

    # The measure is a mean distance, not a mean square: samples that are far off count for less.
    lengths = np.linalg.norm(wanted, axis=1, keepdims=True) + 1e-9
    roots = np.sqrt(np.minimum(1, np.median(lengths) / lengths))
    rows, targets = design * roots, wanted * roots
    masks = [folds == fold for fold in np.unique(folds)]
    grams, crosses = [rows[mask].T @ rows[mask] for mask in masks], [rows[mask].T @ targets[mask] for mask in masks]
    gram, cross = np.sum(grams, 0), np.sum(crosses, 0)
    unit = np.eye(len(gram), dtype=np.float32) * (gram.diagonal().mean() + 1e-9)
    predicted = np.empty((len(RIDGES), *wanted.shape), np.float32)
    for number, ridge in enumerate(RIDGES):
        for mask, own_gram, own_cross in zip(masks, grams, crosses, strict=True):
            factor = cho_factor(gram - own_gram + ridge * unit)
            predicted[number, mask] = design[mask] @ cho_solve(factor, cross - own_cross)
    best = int(np.linalg.norm(predicted - wanted, axis=2).mean(1).argmin())
    return cho_solve(cho_factor(gram + RIDGES[best] * unit), cross), predicted[best]
