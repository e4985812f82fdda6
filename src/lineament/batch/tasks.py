"""The work on one image, which is the same wherever it runs."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from lineament.errors import LineamentError
from lineament.fit import Fit
from lineament.formats.lineament_csv import NOT_FOUND, OK
from lineament.model import Model
from lineament.plotting.drawing import draw
from lineament.shapes.boxes import Box
from lineament.storage.drawings import save_drawing
from lineament.storage.images import ImageSource, Picture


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
    everywhere: bool = False
    """Whether a search tries every side and turn."""


@dataclass(frozen=True, eq=False, slots=True)
class Result:
    """One object of one image. An image without any has one result too, whose fit is missing."""

    image: ImageSource
    object: int
    fit: Fit
    error: str = ""
    """Why the image could not be read, or the hint not used."""
    scale: float | None = None
    """Millimetres a pixel, if the file states it."""

    @property
    def status(self) -> str:
        return self.error or (OK if self.fit.found else NOT_FOUND)


class Outcome(NamedTuple):
    """Unlike a result it holds no image, so it is cheap to send back from another machine."""

    fit: Fit
    error: str = ""
    scale: float | None = None


def perform(model: Model, task: Task) -> list[Outcome]:
    picture = Picture.of(task.image)
    outcomes: list[Outcome] = []
    hints: Sequence[Hint | None] = task.hints or (None,)
    for hint in hints:
        try:
            if hint:
                fits = [model.fit(picture, hint.box, pins=hint.pins)]
            elif task.everywhere:
                fits = model.find(picture, everywhere=True)[: None if task.all else 1]
            else:
                fits = model.find(picture) if task.all else [model.fit(picture)]
            outcomes += [Outcome(fit, "", picture.scale) for fit in fits or [Fit.missing(model.point_count)]]
        except (LineamentError, MemoryError) as error:
            cause = "out of memory" if isinstance(error, MemoryError) else str(error).removeprefix(f"{picture.name}: ")
            outcomes.append(Outcome(Fit.missing(model.point_count), cause))
    if task.drawing and not all(each.error for each in outcomes):
        save_drawing(draw(picture, [each.fit for each in outcomes], outlines=model.outlines), task.drawing)
    return outcomes


def results_of(task: Task, outcomes: Sequence[Outcome]) -> list[Result]:
    return [Result(task.image, number, *outcome) for number, outcome in enumerate(outcomes)]


Done = tuple[list[list[Outcome]], float]
"""The outcomes of a chunk's tasks, and the seconds that they took."""


@dataclass(frozen=True)
class Workers:
    start: Callable[[list[Task]], Callable[[], Done]]
    """Starts on a chunk, and returns the function that waits for it."""
    window: Callable[[], int]
    """How many chunks to keep under way."""
    chunk_seconds: float
    """Long enough to make up for handing a chunk over, and short enough to share the work evenly."""


def perform_chunk(model: Model, tasks: list[Task]) -> Done:
    start = time.perf_counter()
    return [perform(model, task) for task in tasks], time.perf_counter() - start
