"""The DBASM poster's comparison: every global update with every local strategy, on the same detectors. One thread."""

import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from threadpoolctl import threadpool_limits

import lineament as lm
from benchmarks.common import FACE_TESTS, OUT, apart, decoded, parser, race, read, show
from lineament.evaluation.curves import plot_curves
from lineament.evaluation.errors import measure
from lineament.imaging.workspace import Workspace
from lineament.methods import settings_of
from lineament.shapes.belief import Belief
from lineament.shapes.boxes import bounds
from lineament.stages.clm.learning import learn_detectors, learn_regressions
from lineament.stages.clm.recipe import FEW_MODES
from lineament.stages.examples import Examples
from lineament.stages.stage import Stage, run_stages
from lineament.training.preparation import prepare

TASKS = {"faces/lfpw-train": FACE_TESTS, "imm/train": ("imm/test",)}
TESTS = [test for tests in TASKS.values() for test in tests]
FEATURES = {"orientation": "Orientation channels", "ni": "Grey levels"}
STRATEGIES = "wpr", "gr", "kde"
DBASM = settings_of("dbasm")
POSTER = replace(DBASM, modes=FEW_MODES, shape_prior="none")
UPDATES = {name: settings_of(name) for name in ("asm", "cqf", "bclm", "scms")} | {
    "first order": replace(POSTER, dynamics="first-order"),
    "second order": POSTER,
    "first order, anchored": replace(DBASM, dynamics="first-order"),
    "second order, anchored": DBASM,
}

Errors = dict[tuple[str, ...], dict[str, np.ndarray]]
"""For each way of fitting, each test set's errors."""


def errors_of(stages: tuple[Stage, ...], examples: Examples, test: lm.Dataset) -> np.ndarray:
    """From each object's box or, in a set without boxes, from the box around its points."""
    placement, shapes = examples.placement, []
    for sample in test:
        start = placement.starts(sample.box or tuple(bounds(sample.points)))[0]
        shapes.append(run_stages(stages, Workspace(sample.image), Belief.around(examples.shape_model, start)).points)
    return measure(shapes, test.points).errors


def compare(data: Path) -> Errors:
    errors: Errors = {}
    for source, names in TASKS.items():
        examples = prepare(read(data, source), copies=False)
        ways = {("sdm",): settings_of("sdm").learn(examples).stages}
        for features in FEATURES:
            detectors = [learn_detectors(examples, features, size) for size in DBASM.sizes]
            if features == settings_of("drmf").features:
                ways["drmf",] = learn_regressions(examples, detectors, settings_of("drmf").modes)
            for update, settings in UPDATES.items():
                for strategy in STRATEGIES:
                    ways[features, update, strategy] = replace(settings, strategy=strategy).searches(detectors)
        for name in names:
            test = decoded(read(data, name))
            for way, stages in ways.items():
                errors.setdefault(way, {})[name] = errors_of(stages, examples, test)
    return errors


def tabulate(errors: Errors) -> None:
    def cells(*way: str) -> list[str]:
        return [f"{np.median(errors[way][test]):.4f} / {errors[way][test].mean():.4f}" for test in TESTS]

    for features, title in FEATURES.items():
        rows = [[update, local, *cells(features, update, local)] for update in UPDATES for local in STRATEGIES]
        show([f"{title}: median / mean", "Local", *TESTS], rows)
    show(["Regression", *TESTS], [[method, *cells(method)] for method in ("drmf", "sdm")])

    def gain(features: str, anchor: str, local: str) -> str:
        first, second = (pooled(errors[features, order + anchor, local]) for order in ("first order", "second order"))
        return f"{(second - first).mean():+.5f} ± {1.96 * (second - first).std(ddof=1) / np.sqrt(len(first)):.5f}"

    rows = [
        [title + anchor, *(gain(features, anchor, local) for local in STRATEGIES)]
        for features, title in FEATURES.items()
        for anchor in ("", ", anchored")
    ]
    show(["Second less first order: mean error, 95% interval", *STRATEGIES], rows)


def pooled(by_test: dict[str, np.ndarray]) -> np.ndarray:
    return np.concatenate(list(by_test.values()))


def plot(errors: Errors, folder: Path) -> None:
    """A panel for each test set, and a curve for each method with its own local strategy."""
    folder.mkdir(parents=True, exist_ok=True)
    shown = {"dbasm": "second order, anchored", "dbasm, no anchor": "second order"}
    shown |= {name: name for name in ("asm", "cqf", "bclm", "scms")}
    for features, title in FEATURES.items():
        figure = Figure(figsize=(9, 6.4), layout="constrained")
        for axes, test in zip(figure.subplots(2, 2).flat, TESTS, strict=True):
            curves = {name: errors[features, update, UPDATES[update].strategy][test] for name, update in shown.items()}
            plot_curves(curves, limit=0.06, axes=axes)
            axes.set_title(f"{title}: {test.removeprefix('faces/')}", loc="left")
            axes.get_legend().set_visible(test == TESTS[0])
        figure.savefig(folder / f"dbasm-{features}.png", dpi=100)


def train_dbasm(data: lm.Dataset) -> tuple[lm.Model, float]:
    start = time.process_time()
    return lm.train(data, "dbasm", jobs=1), time.process_time() - start


def time_it(data: Path) -> None:
    """The whole method, with its judge, calibration and detector."""
    from benchmarks.dlib_peer import rectangle
    from benchmarks.fitting import kept_dlib

    train, test = read(data, "faces/lfpw-train"), decoded(read(data, "faces/helen-test"))
    predictor, *_ = kept_dlib("faces", train)
    (model, seconds), memory = apart(train_dbasm, train)
    items = [(sample, rectangle(sample.box, sample.image)) for sample in test]
    (fits, ours), (_, theirs) = race(
        items, lambda item: model.fit(item[0].image, item[0].box), lambda item: predictor(item[0].image, item[1])
    )
    accuracy = measure([fit.points for fit in fits], test.points)
    rows = [
        ["Error on helen-test", f"{accuracy.median:.4f} / {accuracy.mean:.4f}", "0.0185 / 0.0210"],
        ["Fit, and dlib's, us", f"{ours.mean() * 1e6:.0f}, {theirs.mean() * 1e6:.0f}", ""],
        ["Ratio", f"{ours.mean() / theirs.mean():.1f}", "8"],
        ["Training, CPU s", f"{seconds:.0f}", "120"],
        ["Training, peak MB", f"{memory:.0f}", "2000"],
    ]
    show(["dbasm", "Measured", "Target"], rows)


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--figures", type=Path, default=OUT, help="the folder for the error curves")
    arguments.add_argument("--speed", action="store_true", help="time training and fitting instead; needs dlib")
    options = arguments.parse_args()
    if options.speed:
        time_it(options.data)
        return
    with threadpool_limits(1):
        errors = compare(options.data)
    tabulate(errors)
    plot(errors, options.figures)


if __name__ == "__main__":
    main()
