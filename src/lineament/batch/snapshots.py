"""Work on copies of images in memory, since a camera or a reader may fill its buffer again while they wait."""

import copy
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import replace

import numpy as np
from PIL import Image

from lineament.batch.tasks import Result, Task
from lineament.errors import LineamentError
from lineament.storage.images import ImageSource, Picture


def on_snapshots(
    tasks: Iterable[Task], run: Callable[[Iterator[Task]], Generator[list[Result], None, None]]
) -> Iterator[list[Result]]:
    """Yield each task's results. They have the image that was given or, if that has changed since, its copy."""
    waiting: deque[ImageSource] = deque()

    def snapshot(task: Task) -> Task:
        waiting.append(task.image)
        return replace(task, image=_copy(task.image), hints=copy.deepcopy(task.hints))

    with closing(run(map(snapshot, tasks))) as stream:
        for results in stream:
            given, kept = waiting.popleft(), results[0].image
            is_unchanged = given is kept or _bytes(given) == _bytes(kept)
            yield [replace(result, image=given) for result in results] if is_unchanged else results


def _copy(image: ImageSource) -> ImageSource:
    if isinstance(image, Image.Image):
        with suppress(LineamentError):  # a damaged image gets a result that says so
            return Picture(image).pixels()[0]
    return image.copy() if isinstance(image, np.ndarray) else image


def _bytes(image: ImageSource) -> bytes:
    pixels = _copy(image) if isinstance(image, Image.Image) else image
    return pixels.tobytes() if isinstance(pixels, np.ndarray) else b""
