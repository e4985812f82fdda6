"""Whole commands, timed from outside: start-up, cores, long runs, large training sets and large photos.

    python -m benchmarks.scale [PART...] [--data DIR] [--dlib-python PYTHON]

It needs Linux or macOS, two free cores, and for `photos` a Python that has dlib, and dlib's 68-point model.
"""

import argparse
import csv
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from importlib.util import find_spec
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

LINEAMENT = (sys.executable, "-m", "lineament")
PHOTO_SIZE = 4000, 3000
Boxes = dict[Path, list[float]]


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def cost(*command: object, **environment: str) -> Cost:
    """The wall time and peak memory of a process."""
    with tempfile.TemporaryFile() as log:
        start = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), stdout=log, stderr=log, env=os.environ | environment)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            log.seek(0)
            sys.exit(f"{' '.join(map(str, command))} failed:\n{log.read().decode()[-2000:]}")
    return Cost(seconds, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))


def report(measure: str, result: str, target: str) -> None:
    print(f"| {measure} | {result} | {target} |", flush=True)


def read_boxes(folder: Path) -> Boxes:
    with folder.with_suffix(".boxes.csv").open(newline="") as file:
        return {folder / name: list(map(float, box)) for name, *box in islice(csv.reader(file), 1, None)}


class Bench:
    def __init__(self, options: argparse.Namespace, scratch: Path) -> None:
        self.options, self.scratch = options, scratch
        self.faces = options.data.resolve() / "faces"
        self.photo = Path(find_spec("matplotlib").origin).parent / "mpl-data" / "sample_data" / "grace_hopper.jpg"
        self.model = ["-m", options.model] if options.model else []

    def linked(self, boxes: Boxes, count: int) -> tuple[Path, Path]:
        """A folder of that many links to the images, in turn, with any .pts beside them; and its box file."""
        folder = Path(tempfile.mkdtemp(dir=self.scratch))
        rows: list[Sequence[object]] = [("image", "x0", "y0", "x1", "y1")]
        for number, (image, box) in enumerate(islice(cycle(boxes.items()), count)):
            for source in filter(Path.exists, (image, image.with_suffix(".pts"))):
                (folder / f"{number:06}{source.suffix}").symlink_to(source)
            rows.append((f"{folder.name}/{number:06}{image.suffix}", *box))
        with folder.with_suffix(".csv").open("w", newline="") as file:
            csv.writer(file).writerows(rows)
        return folder, folder.with_suffix(".csv")

    def sized(self, count: int) -> int:
        return max(2, round(count * self.options.size))

    def fit(self, *arguments: object, **environment: str) -> Cost:
        return cost(*LINEAMENT, "fit", *arguments, *self.model, "-o", self.scratch / "fits.csv", **environment)

    def startup(self) -> None:
        seconds = statistics.median(cost(*LINEAMENT, "--help").seconds for _ in range(5))
        report("`lineament --help`, median of 5", f"{seconds:.2f} s", "at most 0.3 s")
        seconds = statistics.median(self.fit(self.photo).seconds for _ in range(5))
        report("`lineament fit photo.jpg`, median of 5", f"{seconds:.2f} s", "at most 1.5 s")

    def first(self) -> None:
        seconds = self.fit(self.photo, NUMBA_CACHE_DIR=str(self.scratch / "cache")).seconds
        report("The first `lineament fit photo.jpg`, which compiles", f"{seconds:.1f} s", "at most 15 s")

    def cores(self) -> None:
        for how, count in (("searched", self.sized(3000)), ("from boxes", self.sized(12_000))):
            folder, boxes = self.linked(read_boxes(self.faces / "helen-test"), count)
            start = ["--boxes", boxes] if how == "from boxes" else []
            one, two = (count / self.fit(folder, *start, "--jobs", jobs).seconds for jobs in (1, 2))
            result = f"{two / one:.2f} times: {two:,.0f} against {one:,.0f} images a second"
            report(f"`fit` on 2 cores against 1, {count:,} images {how}", result, "at least 1.7 times")

    def length(self) -> None:
        counts = self.sized(2000), self.sized(20_000)
        sets = [self.linked(read_boxes(self.faces / "helen-test"), count) for count in counts]
        few, many = (self.fit(folder, "--boxes", boxes) for folder, boxes in sets)
        self.compare(f"`fit` on {counts[1]:,} images against {counts[0]:,}", few, many, "11 times", "1.2 times")

    def training(self) -> None:
        counts = max(self.sized(800), 10), max(self.sized(8000), 100)
        sets = [self.linked(read_boxes(self.faces / "lfpw-train"), count) for count in counts]
        train = (*LINEAMENT, "train", "-o", self.scratch / "faces.lineament")
        folder, boxes = self.linked(read_boxes(self.faces / "lfpw-train"), 20)
        cost(*train, folder, "--boxes", boxes)  # compiles
        few, many = (cost(*train, folder, "--boxes", boxes) for folder, boxes in sets)
        self.compare(f"`train` on {counts[1]:,} images against {counts[0]:,}", few, many, "12 times", "4 GB")

    def compare(self, measure: str, few: Cost, many: Cost, time_limit: str, memory_limit: str) -> None:
        for what, unit, before, after, limit in zip(
            ("time", "memory"), ("s", "MB"), few, many, (time_limit, memory_limit), strict=True
        ):
            result = f"{after / before:.2f} times: {after:,.1f} against {before:,.1f} {unit}"
            report(f"{measure}, {what}", result, f"at most {limit}")

    def photos(self) -> None:
        photos = self.enlarged(self.sized(12))
        script = (self.options.dlib_python, Path(__file__).with_name("dlib_script.py"), self.options.dlib_model)
        few, _ = self.linked(photos, len(photos))
        many, boxes = self.linked(photos, 6 * len(photos))
        searching = cost(*script, few, self.scratch / "dlib.csv")
        from_boxes = cost(*script, many, self.scratch / "dlib.csv", boxes)
        for what, arguments, theirs in (
            (f"the best face in {len(photos)}", [few], searching),
            (f"every face in {len(photos)}", [few, "--all"], searching),
            (f"a box in each of {6 * len(photos)}", [many, "--boxes", boxes], from_boxes),
        ):
            ours = self.fit(*arguments, "--jobs", 1).seconds
            result = f"{theirs.seconds / ours:.1f} times as fast: {ours:.1f} against {theirs.seconds:.1f} s"
            report(f"`fit` against a dlib script, {what} 12-megapixel JPEGs", result, "at least 3 times")

    def enlarged(self, count: int) -> Boxes:
        """Test photos made as large as a phone's, with grain that gives their files a phone's size too."""
        import numpy as np
        from PIL import Image

        rng, photos = np.random.default_rng(0), {}
        for path, box in islice(read_boxes(self.faces / "helen-test").items(), count):
            with Image.open(path) as small:
                zoom = min(np.divide(PHOTO_SIZE, small.size))
                large = Image.new("RGB", PHOTO_SIZE, "grey")
                large.paste(small.resize((round(small.width * zoom), round(small.height * zoom))))
            grain = rng.integers(-4, 5, (*PHOTO_SIZE[::-1], 1), np.int16)
            Image.fromarray((np.asarray(large) + grain).clip(0, 255).astype(np.uint8)).save(
                self.scratch / path.name, quality=92
            )
            photos[self.scratch / path.name] = [side * zoom for side in box]
        return photos


# A child's peak memory is at least its parent's, so the part that makes this process large is the last.
PARTS = ("startup", "first", "cores", "length", "training", "photos")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}; by default all")
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--model", type=Path, help="a face model in place of the bundled one")
    parser.add_argument("--dlib-python", default=sys.executable)
    parser.add_argument("--dlib-model", type=Path, default="/usr/share/dlib/shape_predictor_68_face_landmarks.dat")
    parser.add_argument("--size", type=float, default=1, help="a factor on every number of images, for a trial")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part {min(unknown)}")
    if "photos" in (parts := options.parts or PARTS):
        cost(options.dlib_python, "-c", f"import dlib; open({str(options.dlib_model)!r})")
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(options, Path(scratch))
        bench.fit(bench.photo)  # compiles
        print("| Measure | Result | Target |\n|---|---|---|")
        for part in PARTS:
            if part in parts:
                getattr(bench, part)()


if __name__ == "__main__":
    main()
