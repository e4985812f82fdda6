"""Many images: fitted on this machine's cores or on a Dask cluster, and returned in order as they are done."""

import os
from collections.abc import Collection, Generator, Iterable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from lineament.batch.running import run
from lineament.batch.snapshots import on_snapshots
from lineament.batch.tasks import Hint, Result, Task
from lineament.errors import LineamentError
from lineament.model import Model
from lineament.storage.drawings import is_drawing
from lineament.storage.images import ImageSource, is_one_image
from lineament.storage.paths import list_images, pages_of

__all__ = ["Hint", "Result", "Task", "fit_images"]


def fit_images(
    model: Model,
    images: ImageSource | Task | Iterable[ImageSource | Task],
    *,
    all: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Generator[Result, None, None]:
    """Yield a result for each image's best object, or with `all` for every object, in the order of `images`.

    `images` is a folder, an image, or any iterable, which is read only a little ahead and may reuse its buffer.
    A `Task` among them brings boxes or pins. A file named without one is fitted page by page.
    An image that cannot be read has a result that says why. The work is done on `jobs` cores, by default all,
    or by the workers of the Dask scheduler at the given address.
    """
    sources: Iterable
    if isinstance(images, str | os.PathLike):
        sources = [image for image in list_images([images]) if image == Path(images) or not is_drawing(image)]
        if not sources:
            raise LineamentError(f"{os.fspath(images)}: the images in this folder are all drawings of fits")
    elif isinstance(images, Task) or is_one_image(images):
        sources = [images]
    elif isinstance(images, Iterable):
        sources = _page_by_page(images)
    else:
        raise LineamentError(f"images are a folder, an image or an iterable of them, not {type(images).__name__}")
    tasks: Iterator[Task] = (source if isinstance(source, Task) else Task(source, all=all) for source in sources)
    perform = partial(run, model, jobs=jobs, scheduler=scheduler)
    may_change = (jobs != 1 or scheduler) and not isinstance(images, str | os.PathLike | list | tuple | np.ndarray)
    for results in on_snapshots(tasks, perform) if may_change else perform(tasks):
        yield from results


def _page_by_page(sources: Iterable[ImageSource | Task]) -> Iterator[ImageSource | Task]:
    further: Collection[Path] = ()
    for source in sources:
        if not isinstance(source, str | os.PathLike):
            yield source
        elif Path(source) not in further:  # a list of pages names them again
            further = dict.fromkeys(pages_of(Path(source))[1:])
            yield from (source, *further)
