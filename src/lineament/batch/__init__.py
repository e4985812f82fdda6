"""Many images: fitted on this machine's cores or on a Dask cluster, and returned in order as they are done."""

import os
from collections.abc import Generator, Iterable

from lineament.batch.running import run
from lineament.batch.tasks import Hint, Result, Task
from lineament.model import Model
from lineament.storage.images import ImageSource
from lineament.storage.paths import list_images

__all__ = ["Hint", "Result", "Task", "fit_images"]


def fit_images(
    model: Model,
    images: str | os.PathLike[str] | Iterable[ImageSource | Task],
    *,
    all: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Generator[Result, None, None]:
    """Yield a result for each image's best object, or with `all` for every object, in the order of `images`.

    `images` is a folder, or any iterable, which is read only a little ahead. A `Task` among them brings boxes or pins.
    An image that cannot be read has a result that says why. The work is done on `jobs` cores, by default all,
    or by the workers of the Dask scheduler at the given address.
    """
    sources = list_images([images]) if isinstance(images, str | os.PathLike) else images
    tasks = (source if isinstance(source, Task) else Task(source, all=all) for source in sources)
    for results in run(model, tasks, jobs=jobs, scheduler=scheduler):
        yield from results
