"""Training: a method's stages, then the appearance, the calibration and the detector that every model has."""

import dataclasses
import functools
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from lineament.core.progress import Progress, silent
from lineament.core.threads import core_count, map_on_threads
from lineament.dataset import Dataset, by_image
from lineament.detection.learning import learn_detector
from lineament.errors import LineamentError
from lineament.inference.fitter import Fitter
from lineament.methods import METHODS, settings_of
from lineament.model import Model, TrainingRecord
from lineament.shapes.boxes import FAILURE, size_of
from lineament.shapes.outliers import shape_outliers
from lineament.stages.cascade.learning import learn_cascade
from lineament.stages.cascade.recipe import CascadeSettings
from lineament.stages.examples import FEW
from lineament.stages.parts_aam.recipe import SCORE_ONLY
from lineament.storage.images import Picture
from lineament.training.calibration import calibrate
from lineament.training.colour import choose_channels
from lineament.training.folds import fingerprint
from lineament.training.held_out import HeldOut
from lineament.training.preparation import misplaced_mirror_images, prepare

FEWEST_POINTS, MOST_POINTS = 2, 1_000
FEWEST_HELD_OUT = 5
"""Independent objects. An error that is measured on fewer says next to nothing."""
DRAFT_EFFORT = 0.2


def train(
    data: Dataset,
    method: str = "fast",
    *,
    groups: Sequence[Hashable] | None = None,
    keep_outliers: bool = False,
    accept_fits: bool = False,
    draft: bool = False,
    jobs: int | None = None,
    seed: int = 0,
    progress: Progress = silent,
    terms: str = "",
    **settings: Any,
) -> Model:
    """Learn a model from one labelled object or more, on `jobs` threads or else all cores.

    `groups` has a value for each sample, such as its individual or its video: the held-out error is of unseen groups.
    `keep_outliers` learns even from what is surely a labelling error. Samples that are not `checked` are learned from
    but never measured on, unless `accept_fits`. A `draft` takes a fraction of the time, and is less accurate.
    The same data and seed give the same model. `terms` of use are kept in it. Other keywords are the method's settings.
    """
    import scipy.linalg  # noqa: F401  # its own BLAS must be loaded before it can be limited

    recipe, jobs = settings_of(method, **settings), core_count(jobs)
    if seed < 0:
        raise LineamentError(f"a seed must be at least 0, not {seed}")
    # Our own threads share the work, so that sums keep their order, and the model its bytes, on any number of cores.
    with threadpool_limits(1, "blas"):
        kept, outliers = usable_objects(data, keep_outliers, jobs)
        if groups is not None and len(groups) != len(data):
            raise LineamentError(f"there are {len(groups)} groups for {len(data)} objects")
        data = Dataset((replace(data[i], checked=True) if accept_fits else data[i] for i in kept), data.names)
        groups = None if groups is None else np.fromiter(groups, object)[kept].tolist()
        effort, channels = (DRAFT_EFFORT, None) if draft else (1.0, choose_channels(data, jobs))
        examples = prepare(
            data, groups=groups, channels=channels, effort=effort, jobs=jobs, seed=seed, progress=progress
        )
        shape_model, refines, is_cascade = (
            examples.shape_model,
            METHODS[method].refines,
            isinstance(recipe, CascadeSettings),
        )
        # The other families cost far more an example, or make variations of their own.
        needs_copies = is_cascade or examples.independent < FEW
        learned = recipe.learn(examples if needs_copies else examples.originals, progress)
        cascade = learned if is_cascade else learn_cascade(examples, progress)
        held_out = HeldOut(examples, learned, progress)
        tuning = held_out.best_tuning() if refines else SCORE_ONLY
        trials = held_out.trials(tuning)
        appearance = held_out.appearance(None, tuning)
        held_out.models.cache_clear()  # they are large where points are many, and their stages are now made
        calibration = calibrate(shape_model, trials, examples.independent)
        fitter = Fitter(shape_model, learned.stages, appearance, calibration, refines, channels)
        held_out_fits = {fold: functools.partial(held_out.fit, fold, tuning) for fold in learned.held_out}
        detector = learn_detector(
            replace(examples, effort=effort * METHODS[method].effort), cascade, held_out_fits, progress
        )
    errors = np.array(
        [trial.error for trial, case in zip(trials, held_out.plain, strict=False) if not examples.is_copy[case.example]]
    )
    median, mean, failed = (
        (np.median(errors), errors.mean(), (errors > FAILURE).mean())
        if examples.independent >= FEWEST_HELD_OUT
        else (None,) * 3
    )
    shown = tuple((name, str(value)) for name, value in dataclasses.asdict(recipe).items() if name != "checkpoint")
    images = [data[indices[0]].image for indices in by_image(sample.image for sample in data).values()]
    fingerprints, unchecked = tuple(map_on_threads(fingerprint, images, jobs)), sum(not each.checked for each in data)
    record = TrainingRecord(
        len(data), examples.placement.symmetric, median, mean, failed, outliers, shown, fingerprints, unchecked
    )
    return Model(method, fitter, examples.placement, detector, record, data.names, terms)


def usable_objects(data: Dataset, keep_outliers: bool, jobs: int) -> tuple[list[int], tuple[str, ...]]:
    """The indices of the objects to learn from, and a line on each that is left out or looks odd."""
    if not isinstance(data, Dataset):
        raise LineamentError(f"training takes a Dataset, such as read_dataset gives, not {type(data).__name__}")
    if not data:
        raise LineamentError("training takes at least one labelled object")
    shapes, where = data.points, f"{data[0].source}: " if data[0].source else ""
    if not FEWEST_POINTS <= shapes.shape[1] <= MOST_POINTS:
        raise LineamentError(f"{where}training takes {FEWEST_POINTS} to {MOST_POINTS:,} points, not {shapes.shape[1]}")
    shapeless = np.flatnonzero(((~np.isnan(shapes[..., 0])).sum(1) < 2) | ~(size_of(shapes) >= 1)).tolist()
    if len(shapeless) == len(data):
        raise LineamentError(f"{where}no object has two labelled points in different places")
    outliers = shape_outliers(shapes)
    causes = {each.index: each.cause for each in outliers} | dict.fromkeys(
        shapeless, "it has fewer than two points in different places"
    )
    left_out = {*shapeless, *(each.index for each in outliers if each.is_error and not keep_outliers)}
    kept = [index for index in range(len(data)) if index not in left_out]
    for index in () if keep_outliers else [kept[i] for i in misplaced_mirror_images(data[kept], jobs)]:
        kept.remove(index)
        causes[index] = "the shape is a mirror image of the others, and the picture is not: is y flipped?"

    def line(index: int) -> str:
        sample = data[index]
        name = sample.source or (
            f"object {index}" if isinstance(sample.image, np.ndarray) else Picture(sample.image).name
        )
        return f"{name}: {'kept' if index in kept else 'left out of training'}: {causes[index]}"

    return kept, tuple(map(line, causes))
