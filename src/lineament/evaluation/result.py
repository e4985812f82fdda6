"""What an evaluation finds, in object sizes and in the field's own units."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from lineament.dataset import Dataset
from lineament.evaluation.errors import Accuracy, ellipse_levels, known_mean
from lineament.evaluation.following import TRIALS, follow_moves
from lineament.fit import Fit
from lineament.model import Model
from lineament.shapes.boxes import FAILURE


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(Accuracy):
    """The accuracy of a model's fits, and how well it judged them itself."""

    model: Model
    """After cross-validation, that of the first fold."""
    data: Dataset
    """An unchecked fit is no truth, so it has no points here, and is in no figure."""
    fits: tuple[Fit, ...]
    """One for each sample; missing for an object that was not found."""
    scales: np.ndarray | None = None
    """(objects,): physical units a pixel, if any object has a scale. One that has NaN is then in no distance."""
    tolerance: float | None = None
    trained_on: int = 0
    """How many of the objects are in images that the model was trained on."""
    notes: tuple[str, ...] = ()
    folds: tuple[tuple[Model, Dataset], ...] = ()
    """After cross-validation, each model with the objects that it had not seen."""
    jobs: int | None = None

    @property
    def found(self) -> int:
        return sum(fit.found for fit in self.fits)

    @property
    def confidences(self) -> np.ndarray:
        return np.array([fit.confidence for fit in self.fits])

    @property
    def names(self) -> tuple[str, ...]:
        return self.model.names or self.data.names

    @cached_property
    def distances(self) -> np.ndarray:
        """(objects, points): from each label to its fit, in physical units if there are scales, or else in pixels.

        It is infinite where the object was not found, and NaN where there is no label.
        """
        truth = self.data.points
        pixels = np.linalg.norm(
            np.nan_to_num([fit.points for fit in self.fits], nan=np.inf, posinf=np.inf) - truth, axis=2
        )
        return pixels if self.scales is None else pixels * self.scales[:, None]

    def within(self, tolerance: float) -> float:
        """The share of labelled points whose `distances` are at most this. Those of an object not found are not."""
        return _share_within(self.distances, tolerance)

    @cached_property
    def followed(self) -> float:
        """The share of a small real move of one point that its fit follows. It takes about 200 more fits."""
        parts = self.folds or [(self.model, self.data)]
        runs = [
            follow_moves(*part, trials=TRIALS // len(parts) or 1, seed=i, jobs=self.jobs)
            for i, part in enumerate(parts)
        ]
        return float(known_mean(np.concatenate([run.shares for run in runs]), axis=0))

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
        own |= self._in_units(self.distances) | {"followed": self.followed, "trained_on": self.trained_on}
        return super().figures() | _known(own)

    def landmarks(self) -> list[dict[str, Any]]:
        """Each point's number from 0, its name, and its figures over the objects that were found."""
        means = known_mean(self.point_errors[[fit.found for fit in self.fits]], axis=0)
        return [
            {"point": point, "name": self.names[point] if self.names else str(point)}
            | _known({"mean": float(mean)} | self._in_units(self.distances[:, point]))
            for point, mean in enumerate(means)
        ]

    def _in_units(self, distances: np.ndarray) -> dict[str, float]:
        found = distances[np.isfinite(distances)]
        figures = {"distance": float(found.mean()), "distance_std": float(found.std())} if len(found) else {}
        return figures | ({"within": _share_within(distances, self.tolerance)} if self.tolerance else {})


def _share_within(distances: np.ndarray, tolerance: float) -> float:
    labelled = distances[~np.isnan(distances)]
    return float(np.mean(labelled <= tolerance)) if len(labelled) else math.nan


def _known(figures: dict[str, float]) -> dict[str, float]:
    return {name: value for name, value in figures.items() if not math.isnan(value)}
