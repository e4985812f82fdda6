"""The work on one image, which is the same wherever it runs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from lineament.dataset import Box
from lineament.errors import LineamentError
from lineament.model import Fit, Model
from lineament.storage.images import ImageSource, Picture

OK, NOT_FOUND = "ok", "not found"


@dataclass(frozen=True, slots=True)
class Hint:
    """What is known of one object beforehand."""

    box: Box | None = None
    pins: Mapping[int, tuple[float, float]] | None = None


@dataclass(frozen=True, eq=False, slots=True)
class Task:
    """An image, and what to do with it."""

    image: ImageSource
    hints: Sequence[Hint] = ()
    """One for each object to fit. With none, the image is searched."""
    all: bool = False
    """Whether a search gives every object, or only the best."""
    drawing: Path | None = None
    """Where to save the image with its fits drawn."""


@dataclass(frozen=True, eq=False, slots=True)
class Result:
    """One object of one image. An image without any has one result too, whose fit is missing."""

    image: ImageSource
    object: int
    fit: Fit
    error: str = ""
    """Why the image could not be read, or the hint not used."""

    @property
    def status(self) -> str:
        return self.error or (OK if self.fit.found else NOT_FOUND)


Outcome = tuple[Fit, str]
"""A fit and an error. Unlike a result it holds no image, so it is cheap to send back from another machine."""


def perform(model: Model, task: Task) -> list[Outcome]:
    picture = Picture.of(task.image)
    outcomes: list[Outcome] = []
    hints: Sequence[Hint | None] = task.hints or (None,)
    for hint in hints:
        try:
            if hint:
                fits = [model.fit(picture, hint.box, pins=hint.pins)]
            else:
                fits = model.find(picture) if task.all else [model.fit(picture)]
            outcomes += [(fit, "") for fit in fits or [Fit.missing(model.point_count)]]
        except (LineamentError, MemoryError) as error:
            cause = "out of memory" if isinstance(error, MemoryError) else str(error).removeprefix(f"{picture.name}: ")
            outcomes.append((Fit.missing(model.point_count), cause))
    if task.drawing and not all(error for _, error in outcomes):
        from lineament.drawing import draw, save_drawing

        save_drawing(draw(picture, [fit for fit, _ in outcomes], outlines=model.outlines), task.drawing)
    return outcomes


def results_of(task: Task, outcomes: Sequence[Outcome]) -> list[Result]:
    return [Result(task.image, number, fit, error) for number, (fit, error) in enumerate(outcomes)]
