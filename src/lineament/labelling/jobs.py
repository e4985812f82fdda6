"""What the worker does. Models come and go as files. The engine is imported late, as the page opens without it."""

import functools
import time
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import numpy as np

from lineament.dataset import Dataset
from lineament.errors import LineamentError
from lineament.labelling.documents import Annotation, Object
from lineament.labelling.proposer import Proposer
from lineament.labelling.variety import SIDE, look_of
from lineament.shapes.boxes import bounds, size_of
from lineament.storage.images import Picture

if TYPE_CHECKING:
    from lineament.model import Model

Item = TypeVar("Item")
TURN_SECONDS = 0.3
"""A survey stops after so long, so that training can go first."""
COMPARED = 50
"""Two models are compared on at most so many objects."""


class Judge(NamedTuple):
    """All that a proposal depends on, beside the image."""

    file: Path
    ids: tuple[str, ...]
    tolerance: float
    several: bool

    @property
    def key(self) -> str:
        return f"{self.file.name} {self.tolerance} {self.several}"

    @property
    def proposer(self) -> Proposer:
        return Proposer(model_in(self.file), *self[1:])


class Assessment(NamedTuple):
    """An `Outlook` that takes little memory, and what it was made from."""

    judge: Judge
    revision: int
    worst: float
    risk: float
    body: str
    problem: str = ""

    @property
    def objects(self) -> list[Object]:
        return Annotation.model_validate_json(self.body).objects


@functools.lru_cache(maxsize=3)
def model_in(file: Path) -> "Model":
    from lineament.model import load

    return load(file)


def assess(judge: Judge, picture: Picture, revision: int, annotation: Annotation) -> Assessment:
    try:
        objects, worst, risk = judge.proposer.outlook(picture, annotation.objects)
    except LineamentError as error:
        return Assessment(judge, revision, 0.0, 0.0, annotation.model_dump_json(), str(error))
    return Assessment(judge, revision, worst, risk, Annotation(objects=objects).model_dump_json(exclude_defaults=True))


def survey(judge: Judge, images: Mapping[int, tuple[Path, int, Annotation]]) -> dict[int, Assessment]:
    """Assess the first few of the images."""
    return {
        image: assess(judge, Picture(path), revision, annotation)
        for image, (path, revision, annotation) in _for_a_turn([*images.items()])
    }


def glance(images: Mapping[int, Path]) -> dict[int, np.ndarray | None]:
    """The looks of the first few of the images. None for one that cannot be read."""
    looks: dict[int, np.ndarray | None] = {}
    for image, path in _for_a_turn([*images.items()]):
        looks[image], picture = None, Picture(path)
        with suppress(LineamentError):
            looks[image] = look_of(picture.pixels(min(picture.size) / SIDE)[0])
    return looks


def learn(data: Dataset, file: Path, draft: bool, jobs: int | None, rival: Path | None) -> bool:
    """Train and save a model. Return whether its held-out error is less than a rival's error on the same labels."""
    from lineament.training.pipeline import train

    with warnings.catch_warnings(action="ignore"):  # they would come again with every image
        model = train(data, draft=draft, jobs=jobs)
    model.save(file)
    own_error = model.record.held_out_mean
    return rival is not None and own_error is not None and own_error < _mean_error(model_in(rival), data)


def rehearse(file: Path, jobs: int | None) -> None:
    """Load the kernels, or compile them, while the user is busy with the first image."""
    from lineament import synthetic

    learn(synthetic.objects(1), file, True, jobs, None)
    try_out(file)


def try_out(file: Path) -> None:
    """Run a model as the page will."""
    from lineament.imaging.clutter import clutter

    model, image = model_in(file), clutter(160, 160, np.random.default_rng(0))
    start = model.shape_model.mean * 80 + 80
    model.fit(image)
    model.fit(image, start=start, pins={0: start[0]}).within(1.0)


def _mean_error(model: "Model", data: Dataset) -> float:
    errors = []
    for sample in data[:: len(data) // COMPARED + 1]:
        with suppress(LineamentError):
            fit = model.fit(sample.image, bounds(sample.points))
            errors.append(np.nanmean(np.linalg.norm(fit.points - sample.points, axis=1)) / size_of(sample.points))
    return float(np.mean(errors or [0]))


def _for_a_turn(items: Sequence[Item]) -> Iterator[Item]:
    end = time.monotonic() + TURN_SECONDS
    for item in items:
        yield item
        if time.monotonic() > end:
            return
