"""Learning a cascade of regression stages.

Each step learns from errors that the steps before it made on held-out images, resampled onto all images. Steps
that learn from their own training errors see less and less to correct, most of all when the images are few.
"""

import functools
from typing import NamedTuple

import numpy as np

from lineament.core.matrices import quantise
from lineament.core.progress import Progress
from lineament.shapes.error_model import ErrorModel, frame_errors
from lineament.shapes.ppca import principal_axes
from lineament.shapes.similarity import as_complex, as_points, differences_in_frame, fit_poses, place
from lineament.stages.cascade.sites import SitePCA, Sites
from lineament.stages.cascade.stage import Regression
from lineament.stages.examples import Examples
from lineament.stages.ridge import CrossValidatedRidge, huber_roots
from lineament.stages.stage import Learned


class CascadeLevel(NamedTuple):
    across: int
    """Cells to the object's size."""
    sites: int
    rank: int


LEVELS = CascadeLevel(10, 16, 12), CascadeLevel(16, 30, 24), CascadeLevel(26, 48, 40), CascadeLevel(48, 68, 64)
"""Each level's descriptors reach about as far as the level before may be off."""
STEPS_A_LEVEL = 2
"""The second step reuses the first one's cells, which are most of the cost."""
FEWEST_DIMENSIONS, MOST_DIMENSIONS, DIMENSIONS_AN_EXAMPLE = 1_000, 2_000, 3
"""A step is solved in fewer dimensions than it has features: the strongest of each site's features."""
FEWEST_SAMPLES, MOST_SAMPLES, SAMPLES_AN_EXAMPLE = 4_000, 20_000, 9
"""Starts to learn from: several for each dimension, or the ridge would do all the work."""
VALIDATION_SAMPLES = 1_500
RIDGE_STEP, LEAST_RIDGE, MOST_RIDGE = 3.0, 0.1, 100
"""The search for the ridge, in units of the features' variance."""
CHUNK = 256
MOST_COORDINATES, DENSE_AXES = 400, 150
"""Steps for shapes of more coordinates are solved along so many principal axes, which saves memory and time."""
COVERED = (1, 20), (0.6, 0.3)
"""For so many objects, the share of samples in which a region's features are replaced, as if it were covered."""
COVER_RADII = 0.15, 0.4
CONSTANT = 100.0
"""The constant feature is this large, so that the ridge spares it."""


class Samples(NamedTuple):
    owners: np.ndarray
    """Which example each is of."""
    viewed: np.ndarray
    """The points at which the stage's cells are laid."""
    points: np.ndarray


def learn_cascade(examples: Examples, progress: Progress, levels: tuple[CascadeLevel, ...] = LEVELS[:2]) -> Learned:
    rng, folds, mean = np.random.default_rng(examples.seed), examples.held_folds(), examples.shape_model.mean
    count = examples.scaled(np.clip(SAMPLES_AN_EXAMPLE * len(examples.originals), FEWEST_SAMPLES, MOST_SAMPLES))
    samples = _first_samples(examples, np.arange(len(examples)), count, rng)
    validation = _first_samples(examples, examples.held(folds), examples.scaled(VALIDATION_SAMPLES), rng)
    versions: dict[int | None, list[Regression]] = {fold: [] for fold in (None, *folds)}
    ridge, done = 1.0, 0
    for level in levels:
        sites = Sites.covering(mean, level.across, level.sites)
        validation = validation._replace(viewed=validation.points)
        matrix = _DesignMatrix(examples, sites, validation)
        steps: dict[int | None, list[tuple[np.ndarray, np.ndarray]]] = {fold: [] for fold in versions}
        for _ in range(STEPS_A_LEVEL):
            progress("Learning the cascade", done, STEPS_A_LEVEL * len(levels))
            if done:
                samples = _resampled(examples, validation, samples.owners, rng)
            solutions, ridge, validation = _learn_step(examples, matrix, samples, validation, folds, level.rank, ridge)
            for fold, solution in solutions.items():
                steps[fold].append(solution)
            done += 1
        errors = ErrorModel.of_errors(
            examples.shape_model, frame_errors(mean, validation.points, examples.shapes[validation.owners])
        )
        for fold, stages in versions.items():
            weights, units = quantise(np.stack([matrix.expand(to_ranks) for to_ranks, _ in steps[fold]]))
            moves = np.zeros((*units.shape, mean.size))
            moves[:, : len(steps[fold][0][1])] = [directions for _, directions in steps[fold]]
            stages.append(Regression(sites, weights, moves * units[..., None], errors))
    progress("Learning the cascade", done, done)
    return Learned(tuple(versions[None]), {fold: tuple(versions[fold]) for fold in folds})


def _first_samples(examples: Examples, among: np.ndarray, count: int, rng: np.random.Generator) -> Samples:
    """Starts as boxes give them, but of varied shapes, as the detector and restarts give them."""
    model, each = examples.shape_model, -(-count // len(among))
    kept = np.sort(rng.permutation(each * len(among))[:count])
    starts = examples.select(among).starts(each, rng).reshape(-1, *model.mean.shape)[kept]
    factors, shifts = fit_poses(model.mean, starts)
    weights = rng.normal(0, np.sqrt(model.variances), (count, len(model.variances))) * rng.random((count, 1))
    starts = place(model.shape(weights), factors, shifts)
    return Samples(among[kept // each], starts, starts)


def _resampled(examples: Examples, validation: Samples, owners: np.ndarray, rng: np.random.Generator) -> Samples:
    """Samples that are off their own true shapes as random validation samples are off theirs, or the opposite way."""
    mean, truth = examples.shape_model.mean, examples.shapes[owners]
    donors = rng.integers(len(validation.owners), size=len(owners))
    errors = as_complex(
        frame_errors(mean, np.stack([validation.viewed, validation.points]), examples.shapes[validation.owners])
    )
    factors = fit_poses(mean, truth)[0] * rng.choice([-1, 1], (len(owners), 1))
    return Samples(owners, *as_points(as_complex(truth) + errors[:, donors] * factors))


class _DesignMatrix:
    """Samples' features as a step is solved in them: compressed descriptors, the shape, and a constant."""

    def __init__(self, examples: Examples, sites: Sites, samples: Samples) -> None:
        self.examples, self.sites = examples, sites
        wanted = np.clip(DIMENSIONS_AN_EXAMPLE * len(examples.originals), FEWEST_DIMENSIONS, MOST_DIMENSIONS)
        dimensions = int(wanted * min(examples.effort, 1) ** 0.5)
        features = self._features(samples, slice(None))
        self.pca, self.shape_axes = SitePCA(sites.descriptors(features), dimensions), _axes(self._shapes(features))

    def _shapes(self, features: np.ndarray) -> np.ndarray:
        return features[:, self.sites.length : self.sites.length + self.examples.shape_model.mean.size]

    def _features(self, samples: Samples, chunk: slice) -> np.ndarray:
        sources, mean = self.examples.sources, self.examples.shape_model.mean
        rows = zip(*(column[chunk] for column in samples), strict=True)
        return np.array([self.sites.features(sources[owner], mean, viewed, points) for owner, viewed, points in rows])

    def _cover(self, descriptors: np.ndarray, rng: np.random.Generator) -> None:
        places = as_complex(self.examples.shape_model.mean[self.sites.pairs].mean(1))
        count = descriptors.shape[1]
        radii = rng.uniform(*COVER_RADII, count) * (rng.random(count) < np.interp(self.examples.independent, *COVERED))
        sites, rows = np.nonzero(abs(places[:, None] - rng.choice(places, count)) < radii)
        descriptors[sites, rows] = descriptors[rng.integers(len(places), size=len(rows)), rows - 1, ::-1]

    def design(self, samples: Samples, covers: int | None = None) -> np.ndarray:
        """The compressed features. `covers` seeds the covering of some samples."""

        def compressed(start: int) -> np.ndarray:
            features = self._features(samples, slice(start, start + CHUNK))
            descriptors = self.sites.descriptors(features)
            if covers is not None:
                self._cover(descriptors, np.random.default_rng((covers, start)))
            shape = self._shapes(features) @ self.shape_axes.T
            return np.hstack([self.pca.compress(descriptors), shape, np.full((len(shape), 1), CONSTANT, np.float32)])

        return np.concatenate(self.examples.map(compressed, range(0, len(samples.owners), CHUNK)))

    def expand(self, solution: np.ndarray) -> np.ndarray:
        """(rank, features) weights from a (compressed features, rank) solution."""
        of_components, of_shape, of_constant = np.split(solution, [-len(self.shape_axes) - 1, -1])
        of_descriptors, intercepts = self.pca.expand(of_components, CONSTANT * of_constant)
        return np.vstack([of_descriptors, self.shape_axes.T @ of_shape, intercepts]).T


def _axes(rows: np.ndarray) -> np.ndarray:
    """Orthonormal rows, along which these (samples, 2n) rows mostly lie."""
    if rows.shape[1] <= MOST_COORDINATES:
        return np.eye(rows.shape[1], dtype=np.float32)
    return principal_axes(rows.T @ rows, DENSE_AXES)[1].astype(np.float32)


def _learn_step(
    examples: Examples,
    matrix: _DesignMatrix,
    samples: Samples,
    validation: Samples,
    folds: list[int],
    rank: int,
    ridge: float,
) -> tuple[dict[int | None, tuple[np.ndarray, np.ndarray]], float, Samples]:
    """One step's two factors with all data and without each fold, its ridge, and the moved validation samples."""
    mean = examples.shape_model.mean

    def targets_of(some: Samples) -> np.ndarray:
        offsets = differences_in_frame(mean, some.points, examples.shapes[some.owners], some.viewed)
        return offsets.reshape(len(offsets), -1).astype(np.float32)

    design, targets = matrix.design(samples, examples.seed), targets_of(samples)
    design *= (roots := huber_roots(targets, medians=2))
    groups = np.minimum(examples.folds[samples.owners], len(folds))
    axes = _axes(targets)
    regression = CrossValidatedRidge(design, targets * roots @ axes.T, groups, examples.jobs)
    unseen, unseen_targets = (matrix.design(validation), examples.folds[validation.owners]), targets_of(validation)

    def penalty(ridge: float) -> float:
        return ridge * matrix.pca.variance * len(design)

    @functools.cache
    def loss(ridge: float) -> float:
        errors = regression.predict(penalty(ridge), *unseen) @ axes - unseen_targets
        return float(np.linalg.norm(errors.reshape(-1, 2), axis=1).mean())

    for factor in (RIDGE_STEP, 1 / RIDGE_STEP):
        while LEAST_RIDGE < ridge * factor < MOST_RIDGE and loss(round(ridge * factor, 6)) < loss(ridge):
            ridge = round(ridge * factor, 6)
    predicted = design[:: max(len(design) // 3000, 1)] @ regression.solve(penalty(ridge), None)
    directions = principal_axes(predicted.T @ predicted, rank)[1]
    moves = regression.predict(penalty(ridge), *unseen) @ directions.T @ directions @ axes
    points = place(
        moves.reshape(validation.points.shape), fit_poses(mean, validation.viewed)[0], as_complex(validation.points)
    )
    solutions = {
        fold: (regression.solve(penalty(ridge), fold) @ directions.T, directions @ axes) for fold in (None, *folds)
    }
    return solutions, ridge, validation._replace(points=points)
