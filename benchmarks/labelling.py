"""Labelling: the share of points that a simulated labeller places, and how long the page makes its user wait.

python -m benchmarks.labelling effort [SET...]
python -m benchmarks.labelling waiting
python -m benchmarks.labelling opening
"""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from benchmarks.common import parser, read, show
from lineament import Dataset, synthetic
from lineament.formats import Reading
from lineament.labelling.documents import Annotation, Mark, Object, Scheme
from lineament.labelling.learner import Learner
from lineament.labelling.opening import Found, take_in
from lineament.labelling.session import Session
from lineament.labelling.work import Work, key_of
from lineament.shapes.boxes import size_of
from lineament.storage.paths import identity

TARGETS = {"wings": 0.035, "cephalograms": 0.12, "chests": 0.14}
TOLERANCE = 0.02
TIMED_IMAGES = 20
PATIENCE = 120_000  # milliseconds
ANSWER_TIMES = "performance.getEntriesByType('resource').filter((e) => e.name.endsWith('ask')).map((e) => e.duration)"


def whole_set(data: Path, name: str) -> Dataset:
    return read(data, f"{name}/train") + read(data, f"{name}/test")


def correct(session: Session, image: int, each: Object, truth: np.ndarray) -> Object:
    """Move the worst point while any is beyond the tolerance. With no proposal, begin as the page asks."""
    ids, judge = session.work.scheme.ids, session.learner.judge
    while True:
        errors = np.linalg.norm(each.points(ids) - truth, axis=1) / size_of(truth)
        if np.isnan(errors).any():  # the point that is furthest from those that are placed
            placed = truth[~np.isnan(errors)] if each.marks else truth
            errors = np.where(np.isnan(errors), 1 + np.linalg.norm(truth - placed.mean(0), axis=1), 0)
        if errors.max() <= TOLERANCE:
            return each
        worst = int(errors.argmax())
        each = Object(marks=each.marks | {ids[worst]: Mark(at=truth[worst].tolist(), placed=True)})
        if judge:
            each = judge.proposer.follow(session.picture(image), each)


def effort(data: Path, name: str, growth: float, jobs: int | None) -> list[object]:
    """Label a whole set from nothing. The model learns from what was accepted, and never sees the true labels."""
    truths = {identity(sample.image): sample.points for sample in whole_set(data, name)}
    count = len(next(iter(truths.values())))
    placed, risks, errors, start = [], [], [], time.process_time()
    with tempfile.TemporaryDirectory() as folder, Work(Path(folder)) as work:
        take_in(work, Found([*map(Path, truths)], Reading()))
        work.write({"scheme": Scheme.of(count)})
        session = Session(work, Learner(work, growth=growth, threads=jobs))
        while (image := session.next_image()) is not None:
            truth = truths[str(work.images[image])]
            proposal = session.sheet(image).annotation
            each = correct(session, image, next(iter(proposal.objects), Object()), truth)
            placed.append(sum(mark.placed for mark in each.marks.values()))
            risks.append(session.chance(proposal.shown.risk) if proposal.shown else 1)
            errors.append(np.linalg.norm(each.points(work.scheme.ids) - truth, axis=1).mean() / size_of(truth))
            objects = [Object(marks={id: Mark(at=m.at, placed=True) for id, m in each.marks.items()}, checked=True)]
            work.write({key_of(image): Annotation(objects=objects, verdict="accepted", shown=proposal.shown)})
            while work.pending() and session.learner.step():
                pass
            assert not session.learner.problem, session.learner.problem
    print(f"{name}, points placed in each image:", *placed, flush=True)
    share, target = sum(placed) / count / len(placed), TARGETS.get(name)
    corrected = f"{np.count_nonzero(placed)} of {len(placed)}"
    figures = [f"{share:.1%}", f"{target:.1%}" if target else "", corrected, f"{sum(risks):.0f}"]
    return [name, *figures, f"{np.mean(errors):.4f}", f"{time.process_time() - start:.0f} s"]


@contextmanager
def labelling(folder: Path) -> Iterator[tuple[Any, float]]:
    """The page on a folder, and the seconds from the command to its first image. The browser is running already."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--disable-component-update"]
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags).new_page()
        page.set_default_timeout(PATIENCE)
        start, command = time.perf_counter(), [sys.executable, "-m", "lineament", "label", folder, "--no-browser"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as program:
            try:
                page.goto(program.stdout.readline())
                until(page, "state.sheet")
                yield page, time.perf_counter() - start
            finally:
                program.send_signal(signal.SIGINT)


def until(page: Any, condition: str, key: str = "") -> float:
    """The seconds, by the page's own clock, from a key until the frame that shows a condition."""
    return page.evaluate(f"""async () => {{
        const {{ state }} = await import("./state.js");
        const [start, image] = [performance.now(), state.sheet?.id];
        if ("{key}") document.body.dispatchEvent(new KeyboardEvent("keydown", {{ key: "{key}", bubbles: true }}));
        do {{
            await new Promise(requestAnimationFrame);
            if (performance.now() > start + {PATIENCE}) throw new Error("the page did not get there");
        }} while (!({condition}));
        return (performance.now() - start) / 1000;
    }}""")


def spots(page: Any, places: str) -> list[list[float]]:
    """Where some places of the image are in the window."""
    return page.evaluate(f"""async () => {{
        const [{{ state }}, {{ view }}] = await Promise.all([import("./state.js"), import("./stage.js")]);
        const {{ left, top }} = view.canvas.getBoundingClientRect();
        return {places}.map((place) => view.toScreen(place)).map(([x, y]) => [x + left, y + top]);
    }}""")


def waiting(data: Path, name: str, scratch: Path) -> list[list[object]]:
    """Label a first image, then correct and accept others. Only what happens during a training counts."""
    truths = {sample.image.name: sample for sample in whole_set(data, name)}
    (folder := scratch / name).mkdir()
    for file, sample in truths.items():
        shutil.copy(sample.image, folder / file)
    proposed = "state.sheet.id !== image && state.sheet.model"
    with labelling(folder) as (page, _):
        for spot in spots(page, str(truths[page.inner_text("#image-name")].points.tolist())):
            page.mouse.click(*spot)
            page.wait_for_timeout(1000)  # a quick person's pace
        first, turns, drags = until(page, proposed, "Enter"), [], []
        for _ in range(len(truths) - 3):
            page.wait_for_timeout(700)  # a glance at the image
            page.evaluate("performance.clearResourceTimings()")
            was_training = page.inner_text("#activity") == "Learning"
            for x, y in spots(page, "Object.values(state.sheet.document.objects[0]?.marks ?? {}).map((m) => m.at)")[:1]:
                page.mouse.move(x, y)
                page.mouse.down()
                for offset in (2, 4, 6, 4, 2, 0):
                    page.mouse.move(x + offset, y)
                    page.wait_for_timeout(50)
                page.mouse.up()
            answers = page.evaluate(ANSWER_TIMES)
            turn = 1000 * until(page, proposed, "Enter" if page.is_visible("footer .primary") else "s")
            if was_training:
                turns, drags = [*turns, turn], drags + answers
            if len(turns) == TIMED_IMAGES:
                break

    def spread(times: list[float]) -> str:
        return f"median {np.median(times):.0f} ms, 90% under {np.quantile(times, 0.9):.0f} ms, of {len(times)}"

    return [
        ["From the first accepted image to a proposal on the second", f"{first:.1f} s", "3 s"],
        ["The next image with its proposal, while it retrains", spread(turns), "150 ms"],
        ["The others' answer to a drag, while it retrains", spread(drags), "50 ms"],
    ]


def opening(scratch: Path) -> list[list[object]]:
    leaf, many, large = Image.fromarray(synthetic.objects(1, size=640)[0].image), scratch / "many", scratch / "large"
    many.mkdir(), large.mkdir()
    leaf.save(many / "0.jpg")
    for number in range(1, 10_000):
        os.link(many / "0.jpg", many / f"{number}.jpg")
    grain = np.random.default_rng(0).integers(0, 12, (5774, 8660, 3), np.uint8)  # so that it is as large as a photo
    Image.fromarray(np.minimum(leaf.resize((8660, 5774)), 243) + grain).save(large / "0.jpg", quality=92)
    rows = []
    for title, folder in (("Opening a folder of 10,000 photos", many), ("Opening a photo of 50 megapixels", large)):
        with labelling(folder) as (_, seconds):
            rows.append([title, f"{seconds:.1f} s", "2 s"])
    return rows


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("part", choices=["effort", "waiting", "opening"])
    arguments.add_argument("sets", nargs="*", help="by default all three for effort, and wings for waiting")
    arguments.add_argument("--growth", type=float, default=0.5, help="the share of new labels that starts a training")
    arguments.add_argument("--jobs", type=int)
    options = arguments.parse_args()
    if options.part == "effort":
        rows = [effort(options.data, name, options.growth, options.jobs) for name in options.sets or TARGETS]
        return show(["Set", "Points placed", "Target", "Images corrected", "Forecast", "Error left", "CPU"], rows)
    with tempfile.TemporaryDirectory() as scratch:
        name = (options.sets or ["wings"])[0]
        rows = opening(Path(scratch)) if options.part == "opening" else waiting(options.data, name, Path(scratch))
    show(["", "Measured", "Target"], rows)


if __name__ == "__main__":
    main()
