"""Sharing work between the processor's cores."""

import itertools
import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from lineament.core.progress import Progress
from lineament.errors import LineamentError

Item = TypeVar("Item")
Result = TypeVar("Result")


def core_count(jobs: int | None = None) -> int:
    """`jobs`, or else the number of cores that this process may use."""
    if jobs is not None and jobs < 1:
        raise LineamentError(f"jobs is at least 1, not {jobs}")
    return jobs or (len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1)


def map_on_threads(function: Callable[[Item], Result], items: Iterable[Item], jobs: int) -> list[Result]:
    if jobs == 1:
        return list(map(function, items))
    with ThreadPoolExecutor(jobs) as pool:
        return list(pool.map(function, items))


def problems_of(
    task: str, work: Callable[[Item], object], items: Sequence[Item], jobs: int, progress: Progress
) -> list[str]:
    """Do some work on every item, and return the message of each `LineamentError`."""
    done = itertools.count(1)

    def attempt(item: Item) -> str:
        try:
            work(item)
        except LineamentError as error:
            return str(error)
        progress(task, next(done), len(items))
        return ""

    return list(filter(None, map_on_threads(attempt, items, jobs)))
