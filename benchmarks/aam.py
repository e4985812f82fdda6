"""The experiments of "Bayesian Active PartsAAM Models": Tables 1 and 2, Figures 3 to 6, our ablations, and speed."""

import dataclasses
import functools
import os
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

import lineament as lm
from benchmarks import common
from lineament.evaluation.curves import cumulative_curve, plot_curves
from lineament.evaluation.errors import Accuracy, measure
from lineament.evaluation.starts import sigma_noise_starts
from lineament.imaging.workspace import Workspace
from lineament.methods import settings_of
from lineament.plotting.charts import line_style, new_axes
from lineament.shapes.belief import Belief
from lineament.stages.holistic_aam.recipe import AAMSettings
from lineament.stages.stage import Stage, run_stages
from lineament.training.preparation import prepare

TRAIN = "faces/lfpw-train"
FITTERS = "prob", "aic", "sic", "pic"
PLAIN = {
    "sizes": (25, 50, 100),
    "margins": (0,),
    "shape_modes": (3, 6, 12),
    "texture_modes": (100,),
    "noise": "samples",
    "noise_scales": (1,),
    "iterations": (17,),
    "tolerance": 0.02,
    "longest_step": 1e6,
    "refresh": 1,
    "shape_prior": 0,
    "restarts": 0,
}
"""As near to the paper's own fitting as we know it, with none of our additions."""
TABLE_ROWS = {
    "SDM": ("sdm", {}),
    "DRMF": ("drmf", {}),
    "AIC-ES": ("aic", {"features": "es"}),
    "PROB-NI": ("prob", {"features": "ni"}),
    "PROB-ES": ("prob", {"features": "es"}),
    "PROB-orientation": ("prob", {}),
    "PROB-ES, forward": ("prob", {"features": "es", "composition": "forward", "refresh": 1}),
    "PROB-ES, no restarts": ("prob", {"features": "es", "restarts": 0}),
    "PROB-ES, plain, inverse": ("prob", {"features": "es", **PLAIN}),
    "PROB-ES, plain, forward": ("prob", {"features": "es", "composition": "forward", **PLAIN}),
}
ABLATIONS = [
    {},
    {"restarts": 0},
    {"margins": 0},
    {"noise_scales": 1},
    {"noise_scales": 1, "noise": "samples"},
    {"shape_modes": (3, 6, 12)},
    {"texture_modes": 100},
    {"shape_prior": 0},
    {"longest_step": 1e6},
    {"backtrack": True},
    {"refresh": 1},
    {"composition": "symmetric"},
    {"composition": "forward"},
    {"warp": "spline"},
    {"estimator": "em"},
    {"views": 3},
]
SIGMAS, DRAWS, FEWER_DRAWS = (0, 2, 4, 6, 8), 10, 2
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
STRAY_BOXES = "2805422179_4", "261068_2"
"""The faces of afw whose boxes are far off."""
BAND = np.linspace(0.025, 0.035, 11)


class Bench:
    """Methods' own stages, with no judge or detector. Fitters that can share their texture models do."""

    def __init__(self, data: Path, figures: Path) -> None:
        self.data, self.figures = data, figures
        self.examples = prepare(common.read(data, TRAIN), copies=False)
        self.test = functools.cache(lambda name: common.decoded(common.read(data, f"faces/{name}"), "L"))
        self._level = functools.cache(lambda settings, number: settings.learn_level(self.examples, number))
        self._other = functools.cache(lambda name: settings_of(name).learn(self.examples))

    def stages(self, method: str, **changes: object) -> tuple[Stage, ...]:
        if method not in FITTERS:
            return self._other(method).stages
        settings = settings_of(method, **changes)
        fitting = (
            "fitter",
            "composition",
            "restarts",
            "shape_prior",
            "tolerance",
            "longest_step",
            "backtrack",
            "refresh",
        )
        learning = dataclasses.replace(settings, **{name: getattr(AAMSettings, name) for name in fitting})
        levels = tuple(self._level(learning, number) for number in range(len(settings.sizes)))
        return (settings.assemble(self.examples, levels),)

    def fit(self, stages: tuple[Stage, ...], sample: lm.Sample, start: np.ndarray | None = None) -> np.ndarray:
        start = self.examples.placement.starts(sample.box)[0] if start is None else start
        return run_stages(stages, Workspace(sample.image), Belief.around(self.examples.shape_model, start)).points

    def from_boxes(self, stages: tuple[Stage, ...], name: str) -> Accuracy:
        return measure([self.fit(stages, sample) for sample in self.test(name)], self.test(name).points)

    def from_noise(self, stages: tuple[Stage, ...], sigma: float, draws: int) -> np.ndarray:
        data, draws = self.test("lfpw-test"), draws if sigma else 1
        starts = sigma_noise_starts(self.examples.shape_model.mean, data.points, sigma, draws=draws)
        found = [self.fit(stages, sample, start) for sample, some in zip(data, starts, strict=True) for start in some]
        return measure(found, data.points.repeat(draws, 0)).errors

    def save(self, figure: object, title: str, number: int) -> None:
        figure.suptitle(title, fontsize=11)
        self.figures.mkdir(parents=True, exist_ok=True)
        figure.savefig(self.figures / f"aam-figure-{number}.svg", metadata={"Date": None, "Creator": None})


def cells(accuracy: Accuracy) -> list[str]:
    return [*(f"{value:.4f}" for value in (accuracy.median, accuracy.mean, accuracy.std)), f"{accuracy.failed:.1%}"]


def tables(bench: Bench) -> None:
    for number, name in enumerate(("helen-test", "afw"), 1):
        rows = {row: bench.from_boxes(bench.stages(method, **more), name) for row, (method, more) in TABLE_ROWS.items()}
        headings = [f"Table {number}: {name}", "Median", "Mean", "Std", "Above 0.05", "Above 0.1", "Mean of the rest"]
        tails = {row: [(a.errors > 0.1).sum(), f"{a.errors[a.errors <= 0.1].mean():.4f}"] for row, a in rows.items()}
        common.show(headings, [[row, *cells(accuracy), *tails[row]] for row, accuracy in rows.items()])
        curves = {row: accuracy.errors for row, accuracy in rows.items() if "," not in row}
        bench.save(plot_curves(curves), f"{name}, from the boxes", 4 + number)


def tail(bench: Bench) -> None:
    """How much of PROB-ES's mean on afw is down to the boxes."""
    stages, data = bench.stages("prob", features="es"), bench.test("afw")
    is_sound = [Path(sample.image).stem not in STRAY_BOXES for sample in common.read(bench.data, "faces/afw")]
    errors = bench.from_boxes(stages, "afw").errors
    starts = sigma_noise_starts(bench.examples.shape_model.mean, data.points, 0, draws=1)[:, 0]
    rows = {
        "From the boxes": errors,
        "Without the stray boxes": errors[is_sound],
        "From the true size and place": measure(
            list(map(functools.partial(bench.fit, stages), data, starts)), data.points
        ).errors,
    }
    common.show(
        ["PROB-ES on afw", "Faces", "Median", "Mean", "Above 0.1"],
        [[row, len(x), f"{np.median(x):.4f}", f"{x.mean():.4f}", (x > 0.1).sum()] for row, x in rows.items()],
    )


def noise(bench: Bench) -> None:
    """Each fit has one start, so that the fitters' own reach is what is measured."""
    ours = {f"{name.upper()}-NI": bench.stages(name, features="ni", restarts=0) for name in FITTERS}
    plain = {f"{name.upper()}-NI, plain": bench.stages(name, features="ni", **PLAIN) for name in FITTERS}
    for name, changes in (("PROB", {}), ("AIC", {"fitter": "aic"})):
        ours[f"{name}-NI, forward"] = bench.stages("prob", features="ni", restarts=0, composition="forward", **changes)
    plain["PROB-NI, plain, forward"] = bench.stages("prob", features="ni", composition="forward", **PLAIN)
    errors = {
        row: bench.from_noise(stages, 4, DRAWS if "," not in row else FEWER_DRAWS)
        for row, stages in (ours | plain).items()
    }
    shares = {row: cumulative_curve(values, BAND) for row, values in errors.items()}
    common.show(
        ["Figure 3: sigma_noise = 4", "Median", "Within 0.025", "Within 0.030", "Within 0.035", "Mean over the band"],
        [
            [row, f"{np.median(errors[row]):.4f}", *(f"{x:.1%}" for x in (*s[::5], s.mean()))]
            for row, s in shares.items()
        ],
    )
    shown = [row for row in errors if "," not in row]
    bench.save(plot_curves({row: errors[row] for row in shown}), "lfpw-test, sigma_noise = 4", 3)

    axes, rows = new_axes(), []
    for index, row in enumerate(shown):
        runs = [errors[row] if sigma == 4 else bench.from_noise(ours[row], sigma, FEWER_DRAWS) for sigma in SIGMAS]
        low, median, high = np.transpose([np.quantile(run, (0.25, 0.5, 0.75)) for run in runs])
        places = np.add(SIGMAS, 0.12 * (index - 1.5))
        axes.errorbar(places, median, (median - low, high - median), label=row, capsize=2, **line_style(index))
        rows.append([row, *(f"{value:.4f}" for value in median)])
    axes.set(xlabel="sigma_noise, in pixels", ylabel="Error: median and quartiles", xticks=SIGMAS, ylim=(0, None))
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="lower center", ncols=len(shown))
    bench.save(axes.figure, "lfpw-test, by the noise of the start", 4)
    common.show(["Figure 4: median", *(f"sigma_noise = {sigma}" for sigma in SIGMAS)], rows)


def ablations(bench: Bench) -> None:
    common.show(
        ["PROB-ES on helen-dev", "Median", "Mean", "Std", "Above 0.05"],
        [
            [change or "defaults", *cells(bench.from_boxes(bench.stages("prob", features="es", **change), "helen-dev"))]
            for change in ABLATIONS
        ],
    )


def speed(bench: Bench, python: Path, count: int = 10) -> None:
    """Fitters take turns on each image. The peer learns from fewer faces, which leaves its fit's time as it is."""
    samples, examples = bench.test("helen-test")[:count], bench.examples
    rows = {
        f"{name}, {features}": bench.stages(name, features=features)
        for features in ("orientation", "es", "ni")
        for name in FITTERS
    }
    rows |= {f"prob, orientation, {name}": bench.stages("prob", composition=name) for name in ("symmetric", "forward")}
    rows["prob, es, forward, refresh=1"] = bench.stages("prob", features="es", composition="forward", refresh=1)
    images = {f"train{i}": examples.images[i] for i in range(160)} | {
        f"test{i}": s.image for i, s in enumerate(samples)
    }
    with tempfile.TemporaryDirectory() as folder:
        np.savez(
            path := Path(folder) / "faces.npz", shapes=examples.shapes[:160], boxes=[s.box for s in samples], **images
        )
        command = [python, "-W", "ignore", Path(__file__).with_name("menpofit_peer.py"), path]
        with subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=os.environ | ONE_THREAD
        ) as peer:
            runners, seconds = [functools.partial(bench.fit, stages) for stages in rows.values()], []
            for index, sample in enumerate(samples):
                print(index, index, sep="\n", file=peer.stdin, flush=True)
                theirs = min(float(peer.stdout.readline()) for _ in range(2))
                seconds.append([theirs, *(took[0] for _, took in common.race([sample], *runners, rounds=2))])
    means = np.mean(seconds, 0)
    named = zip(["menpofit", *rows], means, strict=True)
    common.show(["Fit", "CPU ms", "Times faster"], [[row, f"{1e3 * x:.1f}", f"{means[0] / x:.0f}"] for row, x in named])


def _training_seconds(data: Path, method: str) -> float:
    start = time.process_time()
    lm.train(common.read(data, TRAIN), method, jobs=1)
    return time.process_time() - start


def training(data: Path) -> None:
    """All of `train`, for the default fitter and the slowest. The others learn the same textures."""
    runs = {method: common.apart(_training_seconds, data, method) for method in ("prob", "sic")}
    common.show(["Training", "CPU s", "Peak MB"], [[name, f"{s:.0f}", f"{mb:.0f}"] for name, (s, mb) in runs.items()])


def main() -> None:
    import matplotlib
    import scipy.linalg  # noqa: F401  # its own BLAS must be loaded before it can be limited

    parts = {"tables": tables, "tail": tail, "noise": noise, "ablations": ablations}
    parser = common.parser(__doc__)
    parser.add_argument(
        "--only", nargs="+", choices=[*parts, "speed", "training"], default=[*parts, "speed", "training"]
    )
    parser.add_argument("--figures", type=Path, default=common.OUT, help="the folder for Figures 3 to 6")
    parser.add_argument("--menpofit", type=Path, help="a Python that has menpofit, without which speed is not measured")
    arguments = parser.parse_args()
    if arguments.only == ["speed"] and not arguments.menpofit:
        parser.error("speed needs --menpofit")
    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "aam", "path.simplify_threshold": 0.3})
    with threadpool_limits(1, "blas"):
        bench = Bench(arguments.data, arguments.figures)
        for name, part in parts.items():
            if name in arguments.only:
                part(bench)
        if "speed" in arguments.only and arguments.menpofit:
            speed(bench, arguments.menpofit)
    if "training" in arguments.only:
        training(arguments.data)


if __name__ == "__main__":
    main()
