"""Learning the local detectors, and regressions from their response maps."""

import cmath
from collections.abc import Iterable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lineament.imaging.mosse import cross_power, solve_filter, taper
from lineament.shapes.error_model import ErrorModel, frame_errors
from lineament.shapes.ppca import principal_axes
from lineament.shapes.shape_model import POSE_PARAMETERS
from lineament.shapes.similarity import as_complex, compose, differences_in_frame, fit_pose, fit_poses, place
from lineament.stages.clm.detectors import FILTER_SPECS, Features, LocalDetectors, lay_out_patches
from lineament.stages.clm.response_regression import ResponseRegression, centred_maps, map_features
from lineament.stages.examples import Examples
from lineament.stages.ridge import CrossValidatedRidge, huber_roots

FEWEST_SAMPLES, MOST_SAMPLES = 300, 1_000
PATCHES_AT_ONCE = 4_000
JITTER = 2.0
"""A training view's scale and turn are wrong by this many cells in an object's size, as a standard deviation."""
RIDGE_EXAMPLES = 5.0
"""The ridge grows by this over the number of examples."""
WORDS, MOST_WORDS = 12, 1_500
"""A map is compressed to this many numbers, and all maps together to this many at most."""
SAMPLES, SAMPLES_AN_EXAMPLE, DICTIONARY_SAMPLES = 3_000, 40, 400
RIDGES = 0.05, 0.3, 2.0
"""Those that are tried, in units of a feature's mean energy."""


def learn_detectors(examples: Examples, features: Features, across: int) -> LocalDetectors:
    """Learn each landmark's filter from the patches around it, wherever it was labelled."""
    spec, rng, count = FILTER_SPECS[features], np.random.default_rng([examples.seed, across]), examples.shapes.shape[1]
    owners = np.resize(rng.permutation(len(examples)), np.clip(len(examples), FEWEST_SAMPLES, MOST_SAMPLES))
    jitters = rng.normal(0, JITTER / across, (len(owners), 4))
    window = taper(spec.patch)

    def cut(sample: int) -> np.ndarray:
        owner, (growth, turn, x, y) = owners[sample], jitters[sample]
        shape, factor = examples.shapes[owner], cmath.exp(complex(growth, turn))
        pose = compose(fit_pose(examples.shape_model.mean, shape), (factor.real, factor.imag, x, y))
        to_image, corners, rows, columns = lay_out_patches(pose, shape, across, spec.patch)
        planes = spec.planes(examples.sources[owner], to_image, rows, columns)
        patches = np.moveaxis(sliding_window_view(planes, window.shape, (1, 2)), 0, 2)[corners[:, 1], corners[:, 0]]
        patches -= patches.mean((2, 3), keepdims=True)
        patches *= window
        patches[~examples.visible[owner]] = 0
        return patches

    powers = means = np.zeros((), np.float32)
    for chunk in np.array_split(np.arange(len(owners)), min(-(-len(owners) * count // PATCHES_AT_ONCE), len(owners))):
        patches = np.stack(examples.map(cut, chunk), 1)
        powers, means = powers + np.array(examples.map(cross_power, patches)), means + patches.sum(1)

    line = np.exp(-((np.arange(spec.patch) - (spec.patch - spec.side) / 2) ** 2) / (2 * spec.peak**2))
    target, ridge = spec.gain * np.outer(line, line), spec.ridge + RIDGE_EXAMPLES / len(examples)
    filters = examples.map(lambda i: solve_filter(powers[i], means[i], target, spec.side, ridge), range(count))
    return LocalDetectors(features, across, np.array(filters, np.float32))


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
        return centred_maps(detectors, examples.sources[owners[sample]], model, shapes[sample])

    samples, words = range(len(owners)), min(WORDS, max(MOST_WORDS // len(model.mean), 2))
    seen = np.stack(examples.map(maps, samples[:DICTIONARY_SAMPLES]), 1)
    dictionaries = np.array(examples.map(lambda own: principal_axes(own.T @ own, words)[1].T, seen))
    design = np.array(examples.map(lambda i: map_features(model, dictionaries, maps(i), shapes[i]), samples))
    targets = differences_in_frame(model.mean, shapes, truth, shapes).reshape(len(shapes), -1) @ basis.T
    roots = huber_roots(targets := targets.astype(np.float32), medians=1)
    regression = CrossValidatedRidge(design * roots, targets * roots, folds, examples.jobs)
    penalties = [ridge * (regression.gram.diagonal().mean() + 1e-9) for ridge in RIDGES]
    predictions = {penalty: regression.predict(penalty, design, folds) for penalty in penalties}
    best = min(penalties, key=lambda penalty: np.linalg.norm(predictions[penalty] - targets, axis=1).mean())
    moves = (predictions[best] @ basis).reshape(shapes.shape)
    shapes = place(moves, fit_poses(model.mean, shapes)[0], as_complex(shapes))
    errors = ErrorModel.of_errors(model, frame_errors(model.mean, shapes, truth))
    return ResponseRegression(detectors, dictionaries, regression.solve(best, None), errors), shapes
