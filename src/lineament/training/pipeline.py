"""Training: a method's stages, then the appearance, the calibration and the detector that every model has."""

import dataclasses
import functools
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from lineament.core.progress import Progress, silent
from lineament.core.threads import core_count
from lineament.dataset import Dataset
from lineament.detection.learning import learn_detector
from lineament.errors import LineamentError
from lineament.inference.fitter import Fitter
from lineament.methods import METHODS, settings_of
from lineament.model import Model, TrainingRecord
from lineament.shapes.boxes import FAILURE, size_of
from lineament.shapes.outliers import shape_outliers
from lineament.stages.cascade.learning import learn_cascade
from lineament.stages.cascade.recipe import CascadeSettings
from lineament.stages.parts_aam.recipe import SCORE_ONLY
from lineament.storage.images import Picture
from lineament.training.calibration import calibrate
from lineament.training.held_out import HeldOut
from lineament.training.preparation import prepare

FEWEST_OBJECTS = 5
FEWEST_POINTS, MOST_POINTS = 3, 1_000


def train(
    data: Dataset,
    method: str = "fast",
    *,
    jobs: int | None = None,
    seed: int = 0,
    progress: Progress = silent,
    terms: str = "",
    **settings: Any,
) -> Model:
    """Learn a model from labelled objects, on `jobs` threads or else all cores.

    The same data and seed give the same model. `terms` of use are kept in it. Other keywords are the method's settings.
    """
    import scipy.linalg  # noqa: F401  # its own BLAS must be loaded before it can be limited

    chosen = settings_of(method, **settings)
    if seed < 0:
        raise LineamentError(f"a seed must be at least 0, not {seed}")
    data, outliers = _usable(data)
    # Our own threads share the work, so that sums keep their order, and the model its bytes, on any number of cores.
    with threadpool_limits(1, "blas"):
        examples = prepare(data, jobs=core_count(jobs), seed=seed, progress=progress)
        shape_model, refines = examples.shape_model, METHODS[method].refines
        learned = chosen.learn(examples, progress)
        cascade = learned if isinstance(chosen, CascadeSettings) else learn_cascade(examples, progress)
        held_out = HeldOut(examples, learned, progress)
        tuning = held_out.best_tuning() if refines else SCORE_ONLY
        trials = held_out.trials(tuning)
        appearance = held_out.appearance(None, tuning)
        fitter = Fitter(shape_model, learned.stages, appearance, calibrate(shape_model, trials), refines)
        held_out_fits = {fold: functools.partial(held_out.fit, fold, tuning) for fold in learned.held_out}
        detector = learn_detector(examples, cascade, held_out_fits, METHODS[method].effort, progress)
    errors = np.array([trial.error for trial in trials if trial.weight == 1])
    summary = np.median(errors), errors.mean(), (errors > FAILURE).mean()
    shown = tuple((name, str(value)) for name, value in dataclasses.asdict(chosen).items() if name != "checkpoint")
    record = TrainingRecord(len(data), examples.mirrored, *summary, outliers, shown)
    return Model(method, fitter, examples.placement, detector, record, data.names, terms)


def _usable(data: Dataset) -> tuple[Dataset, tuple[str, ...]]:
    """The objects to learn from, and a line on each that is left out."""
    if not isinstance(data, Dataset):
        raise LineamentError(f"training takes a Dataset, such as read_dataset gives, not {type(data).__name__}")
    shapes = data.points
    where = f"{data[0].source}: " if len(data) and data[0].source else ""
    if len(data) and not FEWEST_POINTS <= shapes.shape[1] <= MOST_POINTS:
        raise LineamentError(f"{where}training takes {FEWEST_POINTS} to {MOST_POINTS:,} points, not {shapes.shape[1]}")
    causes = {}
    if len(data):
        is_shapeless = ((~np.isnan(shapes[..., 0])).sum(1) < 2) | ~(size_of(shapes) >= 1)
        causes = dict.fromkeys(
            np.flatnonzero(is_shapeless).tolist(), "it has fewer than two points in different places"
        )
        causes |= {outlier.index: outlier.cause for outlier in shape_outliers(shapes)}
    kept = data[[index for index in range(len(data)) if index not in causes]]
    if len(kept) < FEWEST_OBJECTS:
        raise LineamentError(
            f"{where}training takes at least {FEWEST_OBJECTS} labelled objects, and there are {len(kept)}"
        )

    def name(index: int) -> str:
        sample = data[index]
        return sample.source or (
            f"object {index}" if isinstance(sample.image, np.ndarray) else Picture(sample.image).name
        )

    return kept, tuple(f"{name(index)}: left out of training: {cause}" for index, cause in causes.items())
