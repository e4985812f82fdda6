"""Accuracy, fit time, training time and peak memory of `fast`, beside dlib's. One thread."""

import json
import time
from pathlib import Path

import dlib
import numpy as np

import lineament as lm
from benchmarks import dlib_peer
from benchmarks.common import FACE_TESTS, OUT, SMALL_SETS, apart, decoded, parser, race, read, show
from lineament.evaluation.errors import measure
from lineament.shapes.mirror import find_mirror
from lineament.shapes.shape_model import procrustes_mean

# What is trained on, how many of its objects, and the mean error to reach on each test set.
TASKS = {
    "faces": ("faces/lfpw-train", None, dict(zip(FACE_TESTS, (0.0162, 0.0168, 0.0265), strict=True))),
    "50-faces": ("faces/lfpw-train", 50, {"faces/helen-test": 0.0255}),
} | {
    name: (f"{name}/train", None, {f"{name}/test": target})
    for name, target in zip(SMALL_SETS, (0.0050, 0.0105, 0.0230, 0.035), strict=True)
}
BUNDLED = dict(zip(FACE_TESTS, (0.0148, 0.0140, 0.0185), strict=True))


def train_ours(data: lm.Dataset) -> tuple[lm.Model, float]:
    start = time.process_time()
    return lm.train(data, jobs=1), time.process_time() - start


def train_dlib(data: lm.Dataset, path: Path) -> float:
    start, data, mirror = time.process_time(), decoded(data, "L"), find_mirror(procrustes_mean(data.points))
    images, boxes = [sample.image for sample in data], [sample.box for sample in data]
    dlib_peer.train(images, list(data.points), boxes, mirror and mirror.twins).save(str(path))
    return time.process_time() - start


def kept_dlib(task: str, data: lm.Dataset) -> tuple[dlib.shape_predictor, float, float]:
    """dlib takes minutes to train, so its model, CPU seconds and peak memory are kept between runs."""
    model, figures = OUT / f"dlib-{task}.dat", OUT / f"dlib-{task}.json"
    if not figures.exists():
        OUT.mkdir(exist_ok=True)
        figures.write_text(json.dumps(apart(train_dlib, data, model)))
    return dlib.shape_predictor(str(model)), *json.loads(figures.read_text())


def compare(name: str, model: lm.Model, predictor: dlib.shape_predictor, test: lm.Dataset, target: float) -> list[str]:
    items = [(sample, dlib_peer.rectangle(sample.box, sample.image)) for sample in test]
    (fits, our_times), (shapes, dlib_times) = race(
        items, lambda item: model.fit(item[0].image, item[0].box), lambda item: predictor(item[0].image, item[1])
    )
    ours = measure([fit.points for fit in fits], test.points)
    theirs = measure([dlib_peer.points(shape) for shape in shapes], test.points)
    errors = [
        f"{one.median:.4f} / {one.mean:.4f}" + (f" NME {one.nme:.2f}" if one.nme else "") for one in (ours, theirs)
    ]
    times = [f"{np.median(one) * 1e6:.0f} / {one.mean() * 1e6:.0f}" for one in (our_times, dlib_times)]
    return [name, *errors, f"{target:.4f}", *times, f"{our_times.mean() / dlib_times.mean():.2f}"]


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    options = arguments.parse_args()
    fitting, training = [], []
    for task in options.tasks:
        source, count, targets = TASKS[task]
        data = read(options.data, source)[:count]
        predictor, dlib_seconds, dlib_memory = kept_dlib(task, data)
        (model, seconds), memory = apart(train_ours, data)
        costs = (
            f"{seconds:.1f}",
            f"{dlib_seconds:.0f}",
            f"{seconds / dlib_seconds:.3f}",
            f"{memory:.0f}",
            f"{dlib_memory:.0f}",
        )
        training.append([task, *costs])
        for name, target in targets.items():
            test = decoded(read(options.data, name))
            fitting.append(compare(f"{task}: {name}", model, predictor, test, target))
            if task == "faces":
                fitting.append(compare(f"bundled: {name}", lm.load(), predictor, test, BUNDLED[name]))
    show(["Median / mean", "Error", "dlib's", "Target", "Fit, us", "dlib's", "Ratio of means"], fitting)
    show(["Training", "CPU s", "dlib's", "Ratio", "Peak MB", "dlib's"], training)
    print("Targets: a fit in 0.5 of dlib's time (bundled: 1), and training on the faces in 0.1 of it and 2,000 MB.")


if __name__ == "__main__":
    main()
