"""Accuracy, fit time, training time and peak memory of `deep`, beside those of `fast`."""

import time
from pathlib import Path

import lineament as lm
from benchmarks.common import FACE_TESTS, OUT, SMALL_SETS, apart, decoded, parser, race, read, show, trained
from lineament.evaluation.errors import measure

TASKS = {"faces": ("faces/lfpw-train", FACE_TESTS)} | {name: (f"{name}/train", [f"{name}/test"]) for name in SMALL_SETS}


def train(data: lm.Dataset, checkpoint: Path, jobs: int) -> tuple[lm.Model, float, float]:
    cpu, wall = time.process_time(), time.monotonic()
    model = lm.train(data, "deep", jobs=jobs, checkpoint=checkpoint)
    return model, time.process_time() - cpu, time.monotonic() - wall


def compare(name: str, models: list[lm.Model], test: lm.Dataset) -> list[str]:
    results = race(
        test, *(lambda sample, model=model: model.fit(sample.image, sample.box) for model in models), rounds=2
    )
    errors = [measure([fit.points for fit in fits], test.points) for fits, _ in results]
    texts = [f"{one.median:.4f} / {one.mean:.4f}" + (f" NME {one.nme:.2f}" if one.nme else "") for one in errors]
    return [name, *texts, *(f"{seconds.mean() * 1e6:.0f}" for _, seconds in results)]


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    arguments.add_argument("--jobs", type=int, default=2, help="threads for training")
    options = arguments.parse_args()
    fitting, training = [], []
    for task in options.tasks:
        source, tests = TASKS[task]
        checkpoint = OUT / f"deep-{task}.checkpoint"
        label = f"{task}, from its checkpoint" if checkpoint.exists() else task
        (model, cpu, wall), memory = apart(train, read(options.data, source), checkpoint, options.jobs)
        model.save(OUT / f"deep-{task}.lineament")
        training.append([label, f"{cpu:.0f}", f"{wall:.0f}", f"{memory:.0f}"])
        models = [model, trained(options.data, source)]
        for name in tests:
            fitting.append(compare(name, models, decoded(read(options.data, name))))
            if task == "faces":
                fitting.append(compare(f"{name}, grey", models, decoded(read(options.data, name), "L")))
    show(["Median / mean", "deep", "fast", "deep, us", "fast, us"], fitting)
    show(["Training", "CPU s", "Wall s", "Peak MB"], training)
    print("Targets on the faces: means of .0153, .0153 and .0200, an NME of 3.3, and training in 1,200 s and 4,000 MB.")


if __name__ == "__main__":
    main()
