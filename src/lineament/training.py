"""Training: a method's stages, then the appearance, the calibration and the detector that every model has."""

import dataclasses
import functools
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from lineament.calibration import RIGHT, calibrate
from lineament.cores import core_count
from lineament.dataset import Dataset
from lineament.errors import LineamentError
from lineament.fitting import Fitter
from lineament.methods import METHODS, module_of, settings_of
from lineament.model import Model, TrainingRecord
from lineament.preparation import prepare
from lineament.progress import Progress, silent
from lineament.shapes.outliers import shape_outliers
from lineament.shapes.similarity import size_of
from lineament.stages.cascade import learn_cascade
from lineament.stages.detection.learning import learn_detector
from lineament.stages.parts_learning import JUDGE
from lineament.storage.images import Picture
from lineament.trials import HeldOut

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
        learned = module_of(method).learn(examples, chosen, progress)
        cascade = learned if METHODS[method].module == "cascade" else learn_cascade(examples, progress)
        held_out = HeldOut(examples, learned, progress)
        tuning = held_out.best_tuning() if refines else JUDGE
        trials = held_out.trials(tuning)
        appearance = held_out.appearance(None, tuning)
        fitter = Fitter(shape_model, learned.stages, appearance, calibrate(shape_model, trials), refines)
        judges = {fold: functools.partial(held_out.fit, fold, tuning) for fold in learned.held_out}
        detector = learn_detector(examples, cascade, judges, METHODS[method].effort, progress)
    errors = np.array([trial.error for trial in trials if trial.weight == 1])
    summary = np.median(errors), errors.mean(), (errors > RIGHT).mean()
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
