"""Learning a cascade of regression stages.

Each step learns from errors that the steps before it made on held-out images, dealt out afresh to all images. Steps
that learn from their own training errors see less and less to correct, most of all when the images are few.
"""

import functools
from typing import NamedTuple

import numpy as np

from lineament.imaging.projection import quantise
from lineament.progress import Progress
from lineament.shapes.ppca import principal_axes
from lineament.shapes.similarity import as_complex, as_points, fit_poses
from lineament.shapes.spread import Spread, frame_errors
from lineament.stages import Learned
from lineament.stages.examples import Examples
from lineament.stages.regression import Regression, Sites


class Level(NamedTuple):
    across: int
    side: int
    sites: int
    rank: int
    steps: int


LEVELS = (Level(10, 4, 16, 12, 2), Level(16, 4, 30, 24, 2), Level(26, 4, 48, 40, 2), Level(48, 4, 68, 64, 2))
FEWEST_DIMENSIONS, MOST_DIMENSIONS, DIMENSIONS_AN_EXAMPLE = 1_000, 2_000, 3
"""A step is solved in fewer dimensions than it has features: the strongest of each site's features."""
FEWEST_SAMPLES, MOST_SAMPLES, SAMPLES_AN_EXAMPLE = 4_000, 20_000, 9
PROBES = 1_500
CHUNK = 256
COVERED = 0.3
"""The share of samples in which a region's features are replaced by other sites', as if it were covered."""
CONSTANT = 100.0
"""The constant feature is this large, so that the ridge spares it."""


class Samples(NamedTuple):
    owners: np.ndarray
    """Which example each is of."""
    viewed: np.ndarray
    """The points at which the stage's view is taken."""
    points: np.ndarray


def learn_cascade(examples: Examples, progress: Progress, levels: tuple[Level, ...] = LEVELS[:2]) -> Learned:
    rng, folds, mean = np.random.default_rng(examples.seed), examples.held_folds(), examples.shape_model.mean
    count = int(np.clip(SAMPLES_AN_EXAMPLE * len(examples), FEWEST_SAMPLES, MOST_SAMPLES))
    samples = _first_samples(examples, np.arange(len(examples)), count, rng)
    probes = _first_samples(examples, np.flatnonzero(np.isin(examples.folds, folds)), PROBES, rng)
    versions: dict[int | None, list[Regression]] = {fold: [] for fold in (None, *folds)}
    ridge, done = 1.0, 0
    for level in levels:
        sites = Sites.covering(mean, level.across, level.side, level.sites)
        probes = probes._replace(viewed=probes.points)
        compression = _Compression(examples, sites, probes)
        steps: dict[int | None, list[tuple[np.ndarray, np.ndarray]]] = {fold: [] for fold in versions}
        for _ in range(level.steps):
            progress("Learning the cascade", done, sum(level.steps for level in levels))
            if done:
                samples = _dealt(examples, probes, samples.owners, rng)
            solutions, ridge, probes = _learn_step(examples, compression, samples, probes, folds, level.rank, ridge)
            for fold, solution in solutions.items():
                steps[fold].append(solution)
            done += 1
        spread = Spread.of_errors(
            examples.shape_model, frame_errors(mean, probes.points, examples.shapes[probes.owners])
        )
        for fold, stages in versions.items():
            weights, units = quantise(np.stack([compression.expand(to_ranks) for to_ranks, _ in steps[fold]]))
            moves = np.zeros((*units.shape, mean.size))
            moves[:, : len(steps[fold][0][1])] = [directions for _, directions in steps[fold]]
            stages.append(Regression(sites, weights, moves * units[..., None], spread))
    progress("Learning the cascade", done, done)
    return Learned(tuple(versions[None]), {fold: tuple(versions[fold]) for fold in folds})


def _first_samples(examples: Examples, among: np.ndarray, count: int, rng: np.random.Generator) -> Samples:
    """Starts as boxes give them, but of varied shapes, as the detector and restarts give them."""
    model, each = examples.shape_model, -(-count // len(among))
    kept = np.sort(rng.permutation(each * len(among))[:count])
    starts = examples.select(among).starts(each, rng).reshape(-1, *model.mean.shape)[kept]
    factors, shifts = fit_poses(model.mean, starts)
    weights = rng.normal(0, np.sqrt(model.variances), (count, len(model.variances))) * rng.random((count, 1))
    starts = as_points(as_complex(model.shape(weights)) * factors + shifts)
    return Samples(among[kept // each], starts, starts)


def _dealt(examples: Examples, probes: Samples, owners: np.ndarray, rng: np.random.Generator) -> Samples:
    """Samples that are off their own true shapes as randomly chosen probes are off theirs, or the opposite way."""
    mean, truth = examples.shape_model.mean, examples.shapes[owners]
    donors = rng.integers(len(probes.owners), size=len(owners))
    errors = as_complex(frame_errors(mean, np.stack([probes.viewed, probes.points]), examples.shapes[probes.owners]))
    factors = fit_poses(mean, truth)[0] * rng.choice([-1, 1], (len(owners), 1))
    return Samples(owners, *as_points(as_complex(truth) + errors[:, donors] * factors))


class _Compression:
    """Principal components of each site's features. A solution in them expands to one in the features."""

    def __init__(self, examples: Examples, sites: Sites, samples: Samples) -> None:
        self.examples, self.sites = examples, sites
        self.extras = slice(sites.length, sites.length + examples.shape_model.mean.size)
        local = self._local(self._features(samples, slice(None)))
        self.centre = local.mean(1, keepdims=True)
        local = local - self.centre
        values, vectors = np.linalg.eigh(local.transpose(0, 2, 1) @ local)
        dimensions = int(np.clip(DIMENSIONS_AN_EXAMPLE * len(examples), FEWEST_DIMENSIONS, MOST_DIMENSIONS))
        self.axes = np.ascontiguousarray(vectors[..., -max(dimensions // len(sites.pairs), 1) :])
        self.variance = max(float(values.mean()) / local.shape[1], 1e-6)

    def _features(self, samples: Samples, chunk: slice) -> np.ndarray:
        sources, mean = self.examples.sources, self.examples.shape_model.mean
        rows = zip(*(column[chunk] for column in samples), strict=True)
        return np.array([self.sites.features(sources[owner], mean, viewed, points) for owner, viewed, points in rows])

    def _local(self, features: np.ndarray) -> np.ndarray:
        return features[:, : self.sites.length].reshape(len(features), len(self.sites.pairs), -1).transpose(1, 0, 2)

    def _cover(self, local: np.ndarray, rng: np.random.Generator) -> None:
        places = as_complex(self.examples.shape_model.mean[self.sites.pairs].mean(1))
        count = local.shape[1]
        radii = rng.uniform(0.15, 0.4, count) * (rng.random(count) < COVERED)
        sites, rows = np.nonzero(abs(places[:, None] - rng.choice(places, count)) < radii)
        local[sites, rows] = local[rng.integers(len(places), size=len(rows)), rows - 1, ::-1]

    def design(self, samples: Samples, covers: int | None = None) -> np.ndarray:
        """The compressed features. `covers` seeds the covering of some samples."""

        def compressed(start: int) -> np.ndarray:
            features = self._features(samples, slice(start, start + CHUNK))
            local = self._local(features)
            if covers is not None:
                self._cover(local, np.random.default_rng((covers, start)))
            local = ((local - self.centre) @ self.axes).transpose(1, 0, 2).reshape(len(features), -1)
            return np.hstack([local, features[:, self.extras], np.full((len(features), 1), CONSTANT, np.float32)])

        return np.concatenate(self.examples.map(compressed, range(0, len(samples.owners), CHUNK)))

    def expand(self, solution: np.ndarray) -> np.ndarray:
        """(rank, features) weights from a (compressed features, rank) solution."""
        sites, _, kept = self.axes.shape
        local = self.axes @ solution[: sites * kept].reshape(sites, kept, -1)
        constant = CONSTANT * solution[-1] - (self.centre @ local).sum((0, 1))
        return np.vstack([local.reshape(self.sites.length, -1), solution[sites * kept : -1], constant]).T


def _learn_step(
    examples: Examples,
    compression: _Compression,
    samples: Samples,
    probes: Samples,
    folds: list[int],
    rank: int,
    ridge: float,
) -> tuple[dict[int | None, tuple[np.ndarray, np.ndarray]], float, Samples]:
    """One step's two factors with all data and without each fold, its ridge, and the probes after it."""
    from scipy.linalg import cho_factor, cho_solve

    mean = examples.shape_model.mean

    def wanted(of: Samples) -> np.ndarray:
        offsets = (as_complex(examples.shapes[of.owners]) - as_complex(of.points)) / fit_poses(mean, of.viewed)[0]
        return as_points(offsets).reshape(len(offsets), -1).astype(np.float32)

    design, targets = compression.design(samples, examples.seed), wanted(samples)
    # The measure is a mean distance, not a mean square: samples that are far off count for less.
    lengths = np.linalg.norm(targets, axis=1, keepdims=True) + 1e-9
    roots = np.sqrt(np.minimum(1, 2 * np.median(lengths) / lengths))
    design *= roots
    targets *= roots
    groups = np.minimum(examples.folds[samples.owners], len(folds))
    parts = [(design[groups == group], targets[groups == group]) for group in range(len(folds) + 1)]
    grams, crosses = zip(*examples.map(lambda part: (part[0].T @ part[0], part[0].T @ part[1]), parts), strict=True)
    gram, cross = functools.reduce(np.add, grams), functools.reduce(np.add, crosses)
    probe_design, probe_targets, probe_folds = compression.design(probes), wanted(probes), examples.folds[probes.owners]

    @functools.cache
    def solve(fold: int | None, ridge: float) -> np.ndarray:
        system = gram.copy() if fold is None else gram - grams[fold]
        system[np.diag_indices_from(system)] += ridge * compression.variance * len(design)
        factor = cho_factor(system.T, overwrite_a=True, check_finite=False)
        return cho_solve(factor, cross if fold is None else cross - crosses[fold], check_finite=False)

    def predict(ridge: float) -> np.ndarray:
        predicted = np.empty_like(probe_targets)
        solutions = examples.map(lambda fold: solve(fold, ridge), folds)
        for fold, solution in zip(folds, solutions, strict=True):
            predicted[probe_folds == fold] = probe_design[probe_folds == fold] @ solution
        return predicted

    @functools.cache
    def loss(ridge: float) -> float:
        return float(np.linalg.norm((predict(ridge) - probe_targets).reshape(-1, 2), axis=1).mean())

    for factor in (3.0, 1 / 3):
        while 0.1 < ridge * factor < 100 and loss(round(ridge * factor, 6)) < loss(ridge):
            ridge = round(ridge * factor, 6)
    predicted = design[:: max(len(design) // 3000, 1)] @ solve(None, ridge)
    directions = principal_axes(predicted.T @ predicted, rank)[1]
    moves = (predict(ridge) @ directions.T @ directions).reshape(probes.points.shape)
    points = as_points(as_complex(probes.points) + as_complex(moves) * fit_poses(mean, probes.viewed)[0])
    solutions = {fold: (solve(fold, ridge) @ directions.T, directions) for fold in (None, *folds)}
    return solutions, ridge, probes._replace(points=points)
