"""A model, or a method by cross-validation, measured against labelled images."""

import ast
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from lineament.batch.running import run
from lineament.batch.tasks import Hint, Task
from lineament.core.progress import Progress, silent
from lineament.core.threads import core_count, map_on_threads
from lineament.dataset import Dataset, Sample, by_image
from lineament.errors import LineamentError
from lineament.evaluation.errors import measure, nearest
from lineament.evaluation.result import Evaluation
from lineament.evaluation.units import check_positive, scales_of
from lineament.fit import Fit
from lineament.methods import settings_of
from lineament.model import Model
from lineament.shapes.boxes import FAILURE
from lineament.storage.images import Picture
from lineament.training.folds import deal_folds, fingerprint
from lineament.training.pipeline import train


def evaluate(
    model: Model,
    data: Dataset,
    *,
    all: bool = False,
    tolerance: float | None = None,
    scale: float | None = None,
    jobs: int | None = None,
    progress: Progress = silent,
) -> Evaluation:
    """Fit the images of `data`, and compare each labelled object with the nearest fit in its image.

    Fits start from the samples' boxes. An image with no boxes gives its best object, or every object that is found if
    it has several labelled. With `all`, boxes are ignored and every image is searched for every object.
    `scale` replaces that of the labels and the images. A `tolerance` is in its units, or with no scale in pixels.
    """
    data = for_model(_truths(data, tolerance, scale), model)
    evaluation = _scored(model, data, _fits(model, data, all, jobs, progress), tolerance, scale, jobs)
    known, labelled = set(model.record.fingerprints), [sample for sample in data if sample.checked]
    groups = list(by_image(sample.image for sample in labelled).values()) if known else []
    prints = map_on_threads(lambda indices: fingerprint(labelled[indices[0]].image), groups, core_count(jobs))
    seen = sum(len(indices) for indices, each in zip(groups, prints, strict=True) if each in known)
    note = f"{seen:,} of the objects were in the training set, so the errors are too low: use other images, or --folds"
    return replace(evaluation, trained_on=seen, notes=evaluation.notes + (note,) * bool(seen))


def cross_validate(
    data: Dataset,
    folds: int = 5,
    method: str = "fast",
    *,
    groups: Sequence[Hashable] | None = None,
    all: bool = False,
    tolerance: float | None = None,
    scale: float | None = None,
    jobs: int | None = None,
    progress: Progress = silent,
    **settings: Any,
) -> Evaluation:
    """As `evaluate`, with each fold fitted by a model of the others. Other keywords are those of `train`.

    The objects of one image, of near-identical images, and of one of `groups` share a fold.
    """
    data = _truths(data, tolerance, scale)
    if groups is not None and len(groups) != len(data):
        raise LineamentError(f"there are {len(groups):,} groups for {len(data):,} objects")
    if folds < 2:
        raise LineamentError(f"cross-validation takes at least 2 folds, not {folds}")

    def groups_of(indices: np.ndarray) -> list[Hashable] | None:
        return None if groups is None else [groups[index] for index in indices]

    labelled = np.flatnonzero(np.isfinite(data.points).any(axis=(1, 2)))
    dealt = deal_folds(data[labelled], folds, groups_of(labelled))
    if (count := len(set(dealt.tolist()))) < folds:
        raise LineamentError(f"{folds} folds take as many different images or groups, and there are {count}")
    fits, parts = [Fit.missing(len(data[0].points))] * len(data), []
    for fold in range(folds):

        def told(task: str, done: int, total: int, fold: int = fold) -> None:
            progress(f"Fold {fold + 1} of {folds}, {task[0].lower()}{task[1:]}", done, total)

        seen, unseen = labelled[dealt != fold], labelled[dealt == fold]
        model = train(data[seen], method, groups=groups_of(seen), jobs=jobs, progress=told, **settings)
        parts.append((model, data[unseen]))
        for index, fit in zip(unseen, _fits(*parts[-1], all, jobs, told), strict=True):
            fits[index] = fit
    return replace(_scored(parts[0][0], data, fits, tolerance, scale, jobs), folds=tuple(parts))


def recipe_of(model: Model) -> dict[str, Any]:
    """The keywords with which `train` makes a model as this one was made."""
    defaults, settings = settings_of(model.method), {}
    for name, text in model.record.settings:
        if text != str(getattr(defaults, name, text)):
            try:
                settings[name] = ast.literal_eval(text)
            except (ValueError, SyntaxError):
                settings[name] = text
    return {"method": model.method} | settings


def for_model(data: Dataset, model: Model) -> Dataset:
    """The same objects with their points in the model's order."""
    if data and len(data[0].points) != model.point_count:
        where = f"{data[0].source}: " if data[0].source else ""
        raise LineamentError(f"{where}{len(data[0].points)} points, where the model has {model.point_count}")
    if sorted(data.names) != sorted(model.names) or data.names == model.names:
        return data
    order = [data.names.index(name) for name in model.names]
    samples = (
        replace(old, points=old.points[order], hidden=None if old.hidden is None else old.hidden[order]) for old in data
    )
    return Dataset(samples, model.names, data.scheme.picked(order))


def _truths(data: Dataset, tolerance: float | None, scale: float | None) -> Dataset:
    """The data without the points of unchecked fits, once it and the options prove sound."""
    check_positive(tolerance, "a tolerance")
    check_positive(scale, "a scale")
    if not isinstance(data, Dataset):
        raise LineamentError(f"expected a data set, such as read_dataset gives, not {type(data).__name__}")
    if not data:
        raise LineamentError("there are no labelled objects to evaluate on")
    if not any(sample.checked for sample in data):
        where = f"{data[0].source}: " if data[0].source else ""
        raise LineamentError(
            f"{where}these are a model's fits that nobody has checked, so they are no truth to judge by"
        )
    samples = (one if one.checked else replace(one, points=one.points * np.nan) for one in data)
    return Dataset(samples, data.names, data.scheme)


def _fits(model: Model, data: Dataset, all: bool, jobs: int | None, progress: Progress) -> list[Fit]:
    """For each labelled object, the nearest fit in its image."""
    fits, problems = [Fit.missing(model.point_count)] * len(data), []
    work = [
        (indices, tasks)
        for indices in by_image(sample.image for sample in data).values()
        if (tasks := _tasks([data[index] for index in indices], all))
    ]
    outcomes = run(model, (task for _, tasks in work for task in tasks), jobs=jobs)
    for done, (indices, tasks) in enumerate(work, 1):
        results = [result for _ in tasks for result in next(outcomes)]
        problems += [f"{Picture(result.image).name}: {result.error}" for result in results if result.error]
        if found := [result.fit for result in results if result.fit.found]:
            for index in (index for index in indices if data[index].checked):
                fits[index] = found[nearest(np.array([fit.points for fit in found]), data[index].points)]
        progress("Fitting", done, len(work))
    outcomes.close()
    if problems:
        raise LineamentError("\n".join(dict.fromkeys(problems)))
    return fits


def _tasks(samples: list[Sample], search: bool) -> list[Task]:
    """A fit from each box of an image, and a search if some of its objects have none."""
    image, labelled = samples[0].image, [sample for sample in samples if sample.checked]
    hints = [] if search else [Hint(sample.box) for sample in labelled if sample.box]
    searches = [Task(image, all=search or len(samples) > 1)] * (len(hints) < len(labelled))
    return [Task(image, hints)] * bool(hints) + searches


def _scored(
    model: Model, data: Dataset, fits: list[Fit], tolerance: float | None, scale: float | None, jobs: int | None
) -> Evaluation:
    accuracy = measure([fit.points for fit in fits], data.points)
    # An object that was missed is scored with its neighbour's fit, but is not found by it.
    for indices in by_image(sample.image for sample in data).values():
        closest_first = np.array(indices)[np.argsort(accuracy.errors[indices], kind="stable")].tolist()
        owners = {id(fits[index]): index for index in reversed(closest_first)}
        for index in indices:
            if owners[id(fits[index])] != index and accuracy.errors[index] > FAILURE:
                fits[index] = Fit.missing(model.point_count)
    stated, checked = np.array([one.scale or np.nan for one in data]), np.array([one.checked for one in data])
    scales, notes = scales_of([sample.image for sample in data], stated, scale)
    if not checked.all():
        notes.append(f"{(~checked).sum():,} of the objects are fits that nobody has checked, so they are left out")
    unscaled = np.flatnonzero(np.isnan(scales) & checked)
    if (is_scaled := len(unscaled) < checked.sum()) and len(unscaled):
        example = Picture(data[int(unscaled[0])].image).name
        notes.append(f"{len(unscaled):,} of the objects, such as {example}, have no scale, so they are in no distance")
    errors = accuracy.errors, accuracy.point_errors, accuracy.nme
    units = scales if is_scaled else None
    return Evaluation(*errors, model, data, tuple(fits), units, tolerance, notes=tuple(notes), jobs=jobs)
