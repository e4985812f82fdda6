"""The workers of a Dask cluster. They read the images, and write the drawings, at the same paths as this machine."""

import errno
import os
import pickle
import secrets
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import cast

from lineament.batch.tasks import Done, Task, Workers, perform_chunk
from lineament.errors import LineamentError
from lineament.model import Model
from lineament.storage.paths import file_of

try:
    from distributed import Client, KilledWorker, WorkerPlugin, get_worker
except ImportError:
    raise LineamentError('a scheduler needs Dask: install Lineament with its "dask" extra') from None


class _Resident(WorkerPlugin):
    """The scheduler sends a plugin once to each worker, also to one that joins or restarts later."""

    def __init__(self, model: Model) -> None:
        self.model = model


@contextmanager
def cluster(model: Model, address: str) -> Iterator[Workers]:
    name = f"lineament-{secrets.token_hex(8)}"
    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise LineamentError(f"{address}: no Dask scheduler answers there ({error})") from error

    @contextmanager
    def asking() -> Iterator[None]:
        try:
            yield
        except KilledWorker as error:
            raise LineamentError(f"{address}: the same images ended several workers; see the workers' logs") from error
        except ImportError as error:
            raise LineamentError(f"{address}: the scheduler and its workers need Lineament too ({error})") from error
        except Exception as error:
            if client.status == "running" and not isinstance(error, OSError | CancelledError):
                raise
            raise LineamentError(f"{address}: the connection to the scheduler was lost") from error

    def start(chunk: list[Task]) -> Callable[[], Done]:
        with asking():
            # Dask would take a list apart in search of futures.
            future = client.submit(_perform_there, name, pickle.dumps([*map(_portable, chunk)]), pure=False)

        def wait() -> Done:
            with asking():
                done = future.result()
            _check_shared_disk(chunk, done)
            return done

        return wait

    @lru_cache(maxsize=1)
    def window(second: int) -> int:
        with asking():
            return 4 + 4 * sum(client.nthreads().values())

    with client:
        with asking():
            client.register_plugin(_Resident(model), name=name)
            if not client.nthreads():
                warnings.warn(f"{address} has no workers yet, so the run waits for one", stacklevel=1)
        try:
            yield Workers(start, lambda: window(int(time.monotonic())), chunk_seconds=0.25)
        finally:
            if client.status == "running":
                with suppress(OSError):
                    client.unregister_worker_plugin(name)


def _perform_there(name: str, chunk: bytes) -> Done:
    return perform_chunk(cast(_Resident, get_worker().plugins[name]).model, pickle.loads(chunk))


def _portable(task: Task) -> Task:
    """The task with absolute paths, as a worker has a working directory of its own."""
    image = Path(task.image).absolute() if isinstance(task.image, str | os.PathLike) else task.image
    return replace(task, image=image, drawing=task.drawing and task.drawing.absolute())


def _check_shared_disk(chunk: list[Task], done: Done) -> None:
    for task, outcomes in zip(chunk, done[0], strict=True):
        missing = outcomes[0].error == os.strerror(errno.ENOENT)
        if missing and isinstance(task.image, str | os.PathLike) and file_of(task.image).exists():
            raise LineamentError(f"{Path(task.image).absolute()}: a worker has no such file; it needs a shared disk")
