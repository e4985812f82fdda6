"""What the benchmarks share: the data sets, models trained on them, timing and tables."""

import argparse
import functools
import multiprocessing
import resource
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from rich.console import Console
from rich.table import Table

import lineament as lm

OUT = Path(__file__).parent / "out"
FACE_TESTS = "faces/lfpw-test", "faces/helen-test", "faces/afw"
SMALL_SETS = "wings", "cephalograms", "imm", "hands"


def parser(description: str | None) -> argparse.ArgumentParser:
    arguments = argparse.ArgumentParser(description=description)
    arguments.add_argument("--data", type=Path, default="../shared/data", help="the folder of data sets")
    return arguments


def read(data: Path, name: str) -> lm.Dataset:
    """A data set, with its boxes if it has any."""
    boxes = data / f"{name}.boxes.csv"
    return lm.read_dataset(data / name, boxes=boxes if boxes.exists() else None)


def decoded(data: lm.Dataset, mode: str | None = None) -> lm.Dataset:
    """The same samples with their images in memory, so that decoding is not timed."""
    decode = functools.cache(lambda path: np.array(Image.open(path).convert(mode)))
    return lm.Dataset(lm.Sample(decode(sample.image), sample.points, sample.box) for sample in data)


def spread_over(data: lm.Dataset, count: int) -> lm.Dataset:
    """So many objects from all over a set, or with 0 the whole set."""
    return data[[int((i + 0.5) * len(data) / count) for i in range(count)]] if count else data


@functools.cache
def trained(data: Path, name: str, count: int = 0) -> lm.Model:
    """A `fast` model. It is kept in benchmarks/out/models between runs: delete that folder when the code changes."""
    if not (path := OUT / "models" / f"{name.replace('/', '-')}-{count}.lineament").exists():
        lm.train(spread_over(read(data, name), count)).save(path)
    return lm.load(path)


def race(items: Sequence[Any], *runners: Callable[[Any], Any], rounds: int = 3) -> list[tuple[list[Any], np.ndarray]]:
    """Each runner's results and CPU seconds for each item. Runners take turns, and an item's best round counts."""
    results: list[list[Any]] = [[None] * len(items) for _ in runners]
    seconds = np.empty((len(runners), rounds, len(items)))
    for turn in range(rounds):
        for number, run in enumerate(runners):
            run(items[0])
            for index, item in enumerate(items):
                start = time.thread_time()
                results[number][index] = run(item)
                seconds[number, turn, index] = time.thread_time() - start
    return list(zip(results, seconds.min(1), strict=True))


def apart(function: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    """A function's result and the peak memory, in MB, of a new process that runs it."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        return pool.submit(_with_peak, function, *arguments).result()


def _with_peak(function: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    result = function(*arguments)
    return result, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def show(headings: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    table = Table(*headings, box=None)
    for row in rows:
        table.add_row(*map(str, row))
    Console(width=160).print(table, "")


WITH_FACES = "astronaut", "camera"


def faceless() -> list[np.ndarray]:
    """scikit-image's own sample photos that show no face, noise, and flat colour."""
    import skimage.data

    paths = sorted(path for path in Path(skimage.data.data_dir).iterdir() if path.suffix in (".png", ".jpg"))
    photos = [np.array(Image.open(path).convert("RGB")) for path in paths if path.stem not in WITH_FACES]
    noise = np.random.default_rng(0).integers(256, size=(480, 640, 3), dtype=np.uint8)
    return [*photos, noise, np.full_like(noise, 128)]
