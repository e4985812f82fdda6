"""Tasks handed to workers in chunks, with their results kept in order and only a few of them in memory."""

import itertools
import math
import os
import sys
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from lineament.batch.processes import WorkerPool
from lineament.batch.tasks import Done, Result, Task, Workers, perform_chunk, results_of
from lineament.core.threads import core_count
from lineament.model import Model

LARGEST_CHUNK = 64
LONG_RUN = 0.3
"""After this many seconds, processes are started to take over from all threads but one."""


def run(
    model: Model, tasks: Iterable[Task], *, jobs: int | None = None, scheduler: str | None = None
) -> Generator[list[Result], None, None]:
    """Yield each task's results."""
    jobs = core_count(jobs)
    if scheduler is not None:
        from lineament.batch.cluster import cluster

        team = cluster(model, scheduler)
    else:
        team = _threads(model, jobs)
    with team as workers:
        yield from _in_order(workers, iter(tasks))


@contextmanager
def _threads(model: Model, jobs: int) -> Iterator[Workers]:
    if jobs == 1:
        yield Workers(lambda chunk: partial(perform_chunk, model, chunk), lambda: 1, 0.03)
        return
    pool, processes = ThreadPoolExecutor(jobs, "lineament"), WorkerPool(partial(perform_chunk, model))
    chunks, begun = itertools.count(), math.inf

    def start(chunk: list[Task]) -> Callable[[], Done]:
        nonlocal begun
        if not isinstance(chunk[-1].image, str | os.PathLike):  # pixels cost more to send than to fit
            return pool.submit(perform_chunk, model, chunk).result
        if next(chunks) == 3 * jobs:  # the first chunk is done, and with it any compiling
            begun = time.perf_counter()
        # A frozen application cannot start a Python of its own.
        if not processes.executor and time.perf_counter() - begun >= LONG_RUN and not hasattr(sys, "frozen"):
            processes.start(jobs - 1, [replace(chunk[0], drawing=None)])
        return pool.submit(processes, chunk).result

    try:
        yield Workers(start, lambda: 3 * jobs, 0.05)
    finally:
        pool.shutdown(cancel_futures=True)
        processes.close()


def _in_order(workers: Workers, tasks: Iterator[Task]) -> Iterator[list[Result]]:
    under_way: deque[tuple[list[Task], Callable[[], Done]]] = deque()
    size = 1
    while True:
        while len(under_way) < workers.window() and (chunk := _take(tasks, size)):
            under_way.append((chunk, workers.start(chunk)))
        if not under_way:
            return
        chunk, wait = under_way.popleft()
        outcomes, seconds = wait()
        size = min(2 * size, LARGEST_CHUNK, 1 + int(workers.chunk_seconds * len(chunk) / (seconds + 1e-6)))
        yield from map(results_of, chunk, outcomes)


def _take(tasks: Iterator[Task], size: int) -> list[Task]:
    """Up to `size` tasks. An image that is in memory ends the chunk, so that few are held at once."""
    chunk = []
    for task in tasks:
        chunk.append(task)
        if len(chunk) == size or not isinstance(task.image, str | os.PathLike):
            break
    return chunk
