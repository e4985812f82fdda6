"""A model measured against labelled images."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lineament.batch.running import run
from lineament.batch.tasks import Hint, Task
from lineament.core.progress import Progress, silent
from lineament.dataset import Dataset, Sample, by_image
from lineament.errors import LineamentError
from lineament.evaluation.errors import Accuracy, ellipse_levels, measure, nearest
from lineament.fit import Fit
from lineament.model import Model
from lineament.shapes.boxes import FAILURE
from lineament.storage.images import Picture


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(Accuracy):
    """The accuracy of a model's fits, and how well it judged them itself."""

    model: Model
    data: Dataset
    fits: tuple[Fit, ...]
    """One for each sample; missing for an object that was not found."""

    @property
    def found(self) -> int:
        return sum(fit.found for fit in self.fits)

    @property
    def confidences(self) -> np.ndarray:
        return np.array([fit.confidence for fit in self.fits])

    def coverage(self, levels: float | Sequence[float] | np.ndarray = 0.9) -> np.ndarray:
        """For each level, the share of found objects' true points that lie in the ellipse meant to hold that share."""
        found = [index for index, fit in enumerate(self.fits) if fit.found]
        if not found:
            return np.full(np.shape(levels), np.nan)
        offsets = np.array([self.data[index].points - self.fits[index].points for index in found])
        known = np.isfinite(offsets).all(axis=2)
        needed = ellipse_levels(offsets[known], np.array([self.fits[index].covariance for index in found])[known])
        return np.searchsorted(np.sort(needed), levels, side="right") / max(len(needed), 1)

    @property
    def auc(self) -> float:
        """The chance that a failed fit has less confidence than a good one. NaN unless there are both."""
        good, failed = np.sort(self.confidences[self.errors <= FAILURE]), self.confidences[self.errors > FAILURE]
        if not (len(good) and len(failed)):
            return math.nan
        below = (np.searchsorted(good, failed, side="left") + np.searchsorted(good, failed, side="right")) / 2
        return float(1 - below.mean() / len(good))

    def figures(self) -> dict[str, float]:
        own = {"found": self.found, "coverage": float(self.coverage()), "auc": self.auc}
        return super().figures() | {name: value for name, value in own.items() if not math.isnan(value)}


def evaluate(
    model: Model, data: Dataset, *, all: bool = False, jobs: int | None = None, progress: Progress = silent
) -> Evaluation:
    """Fit the images of `data`, and compare each labelled object with the nearest fit in its image.

    Fits start from the samples' boxes. An image with no boxes gives its best object, or every object that is found if
    it has several labelled. With `all`, boxes are ignored and every image is searched for every object.
    """
    if not isinstance(data, Dataset):
        raise LineamentError(f"expected a data set, such as read_dataset gives, not {type(data).__name__}")
    if not data:
        raise LineamentError("there are no labelled objects to evaluate on")
    if len(data[0].points) != model.point_count:
        where = f"{data[0].source}: " if data[0].source else ""
        raise LineamentError(f"{where}{len(data[0].points)} points, where the model has {model.point_count}")
    if data.names and sorted(data.names) == sorted(model.names) and data.names != model.names:
        data = _reordered(data, model.names)

    groups = by_image(sample.image for sample in data).values()
    tasks = (_task([data[index] for index in indices], all) for indices in groups)
    fits = [Fit.missing(model.point_count)] * len(data)
    problems: list[str] = []
    for done, (results, indices) in enumerate(zip(run(model, tasks, jobs=jobs), groups, strict=True), 1):
        problems += [f"{Picture(result.image).name}: {result.error}" for result in results if result.error]
        if found := [result.fit for result in results if result.fit.found]:
            for index in indices:
                fits[index] = found[nearest(np.array([fit.points for fit in found]), data[index].points)]
        progress("Fitting", done, len(groups))
    if problems:
        raise LineamentError("\n".join(dict.fromkeys(problems)))
    accuracy = measure([fit.points for fit in fits], data.points)
    # An object that was missed is scored with its neighbour's fit, but is not found by it.
    for indices in groups:
        closest_first = sorted(indices, key=accuracy.errors.__getitem__)
        owners = {id(fits[index]): index for index in reversed(closest_first)}
        for index in indices:
            if owners[id(fits[index])] != index and accuracy.errors[index] > FAILURE:
                fits[index] = Fit.missing(model.point_count)
    return Evaluation(accuracy.errors, accuracy.point_errors, accuracy.nme, model, data, tuple(fits))


def _task(samples: list[Sample], search: bool) -> Task:
    hints = [Hint(sample.box) for sample in samples if sample.box]
    if search or len(hints) < len(samples):
        return Task(samples[0].image, all=search or len(samples) > 1)
    return Task(samples[0].image, hints)


def _reordered(data: Dataset, names: Sequence[str]) -> Dataset:
    order = [data.names.index(name) for name in names]
    return Dataset((Sample(old.image, old.points[order], old.box, source=old.source) for old in data), names)
