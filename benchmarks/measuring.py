"""How `measure` scales, and how often its 90% intervals hold the values that the labels give."""

import itertools
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import lineament as lm
from benchmarks.common import parser, read, show, trained
from lineament.measuring import measure

POINTS, MOST_ANGLES = 20, 500
MEASURES = "--distance d=0,10 --angle a=0,5,10 --area inside=0..19 --procrustes --pca 5"


def write_fits(path: Path, count: int) -> None:
    """Noisy outlines at any angle, a third of them mirrored, with no side stated."""
    rng, angles = np.random.default_rng(0), np.arange(POINTS) * 2 * np.pi / POINTS
    shapes = (100 + 30 * np.cos(2 * angles) + 15 * np.sin(3 * angles)) * np.exp(1j * angles)
    shapes = (shapes + rng.normal(0, 2, (count, POINTS, 2)) @ (1, 1j)) * np.exp(2j * np.pi * rng.random((count, 1)))
    shapes[::3] = shapes[::3].conj()
    heading = "image,object,status,confidence," + ",".join(f"x_{i},y_{i}" for i in range(POINTS))
    rows = np.column_stack([np.arange(count), (shapes + 200 + 200j).view(float)])
    np.savetxt(path, rows, "photos/%d.jpg,0,ok,0.99" + ",%.3f" * 2 * POINTS, header=heading, comments="")


def scale(count: int) -> list[list[str]]:
    """The whole command, from a CSV of fits to a CSV of measures."""
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for size in (100, count):  # the first compiles what there is to compile
            write_fits(Path(folder, "fits.csv"), size)
            command = [sys.executable, "-m", "lineament", "measure", "fits.csv", *MEASURES.split(), "-o", f"{size}.csv"]
            before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
            subprocess.run(command, cwd=folder, check=True, capture_output=True)
        seconds, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu, megabytes = sum(after[:2]) - sum(before[:2]), after.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    rows.append([f"{count:,} objects of {POINTS} points", f"{seconds:.1f} s; {cpu:.1f} s of CPU", "10 s"])
    return [*rows, ["Its peak memory", f"{megabytes:.0f} MB", "1,000 MB"]]


def coverage(name: str, model: lm.Model, data: lm.Dataset) -> list[list[str]]:
    """Of every distance between two points, a random sample of the angles between three, and centroid size."""
    points, rng = range(model.point_count), np.random.default_rng(0)
    corners = rng.permutation([each for each in itertools.permutations(points, 3) if each[0] < each[2]])[:MOST_ANGLES]
    wanted = {
        "distances": {f"d{pair}": pair for pair in itertools.combinations(points, 2)},
        "angles": {f"a{corner}": corner for corner in corners},
    }
    truth, fitted, rows = measure(data, **wanted), measure([sample.image for sample in data], model, **wanted), []
    for kind, names in {**wanted, "centroid size": ["centroid_size"]}.items():
        held = [(fitted[f"{each}_low"] <= truth[each]) & (truth[each] <= fitted[f"{each}_high"]) for each in names]
        rows.append([f"In the 90% interval: {name}, {kind}", f"{np.mean(held):.1%}", "85-95%" * (kind in wanted)])
    return rows


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--objects", type=int, default=100_000)
    arguments.add_argument("--models", type=Path, help="a folder with NAME.lineament, to spare the training")
    options = arguments.parse_args()
    rows = scale(options.objects)
    for name in ("cephalograms", "wings"):
        model = (
            lm.load(options.models / f"{name}.lineament") if options.models else trained(options.data, f"{name}/train")
        )
        rows += coverage(name, model, read(options.data, f"{name}/test"))
    show(["", "Measured", "Target"], rows)


if __name__ == "__main__":
    main()
