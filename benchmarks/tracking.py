"""Tracking: steadiness, accuracy and lag on moving clips, recovery, and CPU time beside MediaPipe and dlib.

python -m benchmarks.tracking [video] [clips] [recovery] [speed] [--dlib-python PYTHON] [--mediapipe-python PYTHON]
"""

import argparse
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import islice
from pathlib import Path

import numpy as np

import lineament as lm
from benchmarks import clips, common
from lineament.evaluation.errors import measure
from lineament.evaluation.faces import FACE_INTERIOR
from lineament.imaging.clutter import clutter
from lineament.shapes.boxes import bounds, size_of
from lineament.storage.video import Video
from lineament.tracking import Frame

VIDEO = "video/talking-face.mp4"
PATHS = {
    "still": (0.0, False),
    "1%": (0.01, False),
    "4%": (0.04, False),
    "10%": (0.1, False),
    "10%, bouncing": (0.1, True),
}
CLIP_LENGTH = 24
Rows = Iterator[tuple[str, str, str]]


def jitter(shapes: np.ndarray) -> float:
    """The median over frames of the interior points' mean second difference, over the face's size."""
    lengths = np.linalg.norm(np.diff(shapes[:, FACE_INTERIOR], 2, axis=0), axis=2)
    return float(np.nanmedian(lengths.mean(1) / size_of(shapes[1:-1])))


def on_object(frame: Frame, truth: np.ndarray) -> tuple[int, np.ndarray]:
    """The id and points of the fit that lies on the true object, however badly; -1 and NaN if none does."""
    distances = {number: np.linalg.norm(fit.points - truth, axis=1).mean() for number, fit in frame.fits.items()}
    best = min(distances, key=distances.get, default=None)
    if best is None or distances[best] > size_of(truth) / 2:
        return -1, truth * np.nan
    return best, frame.fits[best].points


def video(model: lm.Model, options: argparse.Namespace) -> Rows:
    trackers = lm.Tracker(model), lm.Tracker(model, order=1)
    tracked, first_order, unsmoothed, fresh, ids = [], [], [], [], set()
    missing = lm.Fit.missing(model.point_count)
    for index, shot in enumerate(Video(options.data / VIDEO)):
        image = shot.grey()
        fits = trackers[0].update(image, shot.time).fits
        ids.update(fits)
        tracked.append(fits.get(0, missing).points)
        if index < 1000:
            first_order.append(trackers[1].update(image, shot.time).fits.get(0, missing).points)
            unsmoothed.append(model.fit(image, fits.get(0, missing).box).points)
        if index % 10 == 0:
            fresh.append(model.fit(image).points)
    tracked = np.array(tracked)
    yield "Jitter, first 1,000 frames", f"{jitter(tracked[:1000]):.5f}", "at most 0.0015"
    yield "  with the first-order update", f"{jitter(np.array(first_order)):.5f}", ""
    yield "  fitting each frame alone", f"{jitter(np.array(unsmoothed)):.5f}", ""
    for name, shapes in (("second", tracked[:1000]), ("first", first_order)):
        yield f"Distance from those fits, {name} order", f"{measure(shapes, unsmoothed).mean:.4f}", ""
    yield f"Frames lost, of {len(tracked):,}", f"{np.isnan(tracked[:, 0, 0]).sum()}, with {len(ids)} id", "none"
    distances = measure(tracked[::10], fresh).errors
    fifths = " ".join(f"{np.nanmean(part):.4f}" for part in np.array_split(distances, 5))
    yield "Distance from a fresh fit, by fifths", f"{fifths}; largest {np.nanmax(distances):.4f}", "no drift"


def moving(model: lm.Model, options: argparse.Namespace) -> Rows:
    """Each image makes one clip. The tracker gets no box, and errors are of the frames in which it has the face."""
    rng, kinds, truths, results = np.random.default_rng(0), [], [], []
    for number, sample in enumerate(common.read(options.data, options.images)[: options.clips]):
        kinds.append(list(PATHS)[number % len(PATHS)])
        speed, bounces = PATHS[kinds[-1]]
        frames, truth = clips.moving(sample, speed, CLIP_LENGTH, rng, bounces=bounces)
        tracked = [
            [on_object(frame, truth[frame.index])[1] for frame in lm.track(model, frames, order=order)]
            for order in (2, 1)
        ]
        boxed = [model.fit(frame, box).points for frame, box in zip(frames, bounds(truth), strict=True)]
        truths.append(truth)
        results.append([*tracked, boxed])
    kinds, truth, shapes = np.array(kinds), np.array(truths), np.array(results).swapaxes(0, 1)
    is_found = ~np.isnan(shapes[0, ..., 0, 0])
    is_shared = ~np.isnan(shapes[..., 0, 0]).any(0)
    for kind in (*PATHS, "all"):
        chosen = is_shared & ((kinds == kind) | (kind == "all"))[:, None]
        second, first, boxed = (measure(each[chosen], truth[chosen]).mean for each in shapes)
        target = f"at most {boxed:.5f}, from true boxes: {second / boxed:.3f} times"
        yield f"Mean error, speed {kind}", f"{second:.5f} (first order {first:.5f})", target
    gaps = [
        measure(shapes[0, clip, kept], truth[clip, kept]).mean - measure(shapes[2, clip, kept], truth[clip, kept]).mean
        for clip, kept in enumerate(is_shared)
        if kept.any()
    ]
    yield "  standard error of that ratio, over clips", f"{np.std(gaps) / np.sqrt(len(gaps)) / boxed:.3f}", ""
    for kind in ("1%", "4%", "10%"):
        second, first, boxed = (lag(each[kinds == kind], truth[kinds == kind]) for each in shapes)
        yield f"Lag in frames, speed {kind}", f"{second:.3f} (first order {first:.3f}, from true boxes {boxed:.3f})", ""
    was_found = np.maximum.accumulate(is_found, axis=1)
    yield "Frames before the detector found the face", f"{(~was_found).mean():.1%}", ""
    yield "Frames lost after that", f"{(was_found & ~is_found).sum()} of {was_found.sum():,}", ""


def lag(shapes: np.ndarray, truth: np.ndarray) -> float:
    """The delay that best explains the errors of (clips, frames, n, 2) shapes by the velocity, in the median clip."""
    is_whole = ~np.isnan(shapes).any((1, 2, 3))
    velocities, errors = np.gradient(truth[is_whole], axis=1), (truth - shapes)[is_whole]
    velocities -= velocities.mean(1, keepdims=True)  # so that an error that never changes is not taken for lag
    return float(np.median((errors * velocities).sum((1, 2, 3)) / (velocities**2).sum((1, 2, 3))))


def recovery(model: lm.Model, options: argparse.Namespace) -> Rows:
    """Of faces that `find` sees in each of the frames after the event, so that the detector's misses are left out."""
    rng, data = np.random.default_rng(1), common.read(options.data, options.images)[: options.clips // 5]
    delays, kept, frozen, mistaken, previous = {"cut": [], "occlusion": []}, [], [], [], None
    for number, sample in enumerate(data):
        frames, truth = clips.moving(sample, 0.02 if number % 3 else 0.08, 24, rng)
        start, end = 6, 12 + number % 4
        if not all(map(_is_found, [model] * 9, [frames[0], *frames[end : end + 8]], [truth[0], *truth[end : end + 8]])):
            continue
        x0, y0, x1, y1 = (bounds(truth.reshape(-1, 2)).astype(int) + np.array([-15, -15, 15, 15])).clip(0)
        cover, covered = clutter(clips.WIDTH, clips.HEIGHT, rng), [frame.copy() for frame in frames]
        for frame in covered[start:end]:
            frame[y0:y1, x0:x1] = cover[y0:y1, x0:x1]
        tracked = list(lm.track(model, covered))
        ids = [on_object(frame, truth[frame.index])[0] for frame in tracked]
        delays["occlusion"].append(_delay(ids[end:]))
        kept.append(ids[-1] == ids[0])
        frozen += [ids[0] in frame.fits for frame in tracked[start:end]]

        if previous:
            # To another face, and back to the first in another place.
            shift = 60 if number % 2 else -60
            elsewhere = [np.roll(frame, shift, 1) for frame in frames[end : end + 8]]
            scenes = [*frames[:start], *previous.frames[: end - start], *elsewhere]
            shapes = [*truth[:start], *previous.truth[: end - start], *truth[end : end + 8] + np.array([shift, 0])]
            ids = [on_object(frame, shapes[frame.index])[0] for frame in lm.track(model, scenes)]
            delays["cut"].append(_delay(ids[start:end]))
            mistaken.append(ids[end - 1] == ids[0])
            if all(map(_is_found, [model] * 8, elsewhere, shapes[end:])):
                delays["cut"].append(_delay(ids[end:]))
                kept.append(ids[-1] == ids[0])
        previous = clips.Clip(frames[end:], truth[end:])
    for event, counts in delays.items():
        result = (
            f"mean {np.mean(counts):.1f}, most {max(counts):g}; {sum(n > 5 for n in counts)} of {len(counts)} above 5"
        )
        yield f"Frames to recover after a {'full ' * (event == 'occlusion')}{event}", result, "at most 5"
    yield "Returns under the same id", f"{sum(kept)} of {len(kept)}", ""
    yield "Other faces given that id", f"{sum(mistaken)} of {len(mistaken)}", ""
    yield "Covered frames not reported as lost", f"{sum(frozen)} of {len(frozen)}", ""


def _is_found(model: lm.Model, frame: np.ndarray, truth: np.ndarray) -> bool:
    return any(measure([fit.points], [truth]).mean < 0.05 for fit in model.find(frame))


def _delay(ids: list[int]) -> float:
    return next((count for count, number in enumerate(ids) if number >= 0), np.inf)


def speed(model: lm.Model, options: argparse.Namespace) -> Rows:
    """The three take turns on the same RGB frames, so that a busy machine slows them alike."""
    count, turn = 480, 48
    frames = np.array([shot.rgb() for shot in islice(Video(options.data / VIDEO), count)])
    list(lm.track(model, frames[:turn]))
    peers = {
        "MediaPipe Face Mesh": (options.mediapipe_python, ["mediapipe"], 1 / 2),
        "dlib's detect and fit": (options.dlib_python, ["dlib", options.dlib_model], 1 / 5),
    }
    with ExitStack() as stack:
        file = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "frames.npy"
        np.save(file, frames)
        script, running = Path(__file__).with_name("tracking_peers.py"), {}
        for name, (python, (peer, *arguments), _) in peers.items():
            if python:
                pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
                running[name] = stack.enter_context(subprocess.Popen([python, script, peer, file, *arguments], **pipes))
        ours, theirs, tracked = 0.0, dict.fromkeys(running, 0.0), lm.track(model, frames)
        for first in range(0, count, turn):
            for name, process in running.items():
                print(first, first + turn, file=process.stdin, flush=True)
                theirs[name] += float(process.stdout.readline())
            start = time.process_time()
            list(islice(tracked, turn))
            ours += time.process_time() - start
    yield "CPU time a frame", f"{1e3 * ours / count:.2f} ms", ""
    for name, (*_, share) in peers.items():
        result = f"{ours / theirs[name]:.3f} of {1e3 * theirs[name] / count:.2f} ms" if name in theirs else "not run"
        yield f"  over that of {name}", result, f"at most {share}"


PARTS = {"video": video, "clips": moving, "recovery": recovery, "speed": speed}


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}; by default all")
    parser.add_argument("--model", type=Path, help="a face model; by default the bundled one")
    parser.add_argument("--images", default="faces/helen-test", help="the set from which clips are made")
    parser.add_argument("--clips", type=int, default=330, help="how many of its images to use")
    parser.add_argument("--mediapipe-python", help="a Python that has MediaPipe 0.10")
    parser.add_argument("--dlib-python", help="a Python that has dlib")
    parser.add_argument("--dlib-model", default="/usr/share/dlib/shape_predictor_68_face_landmarks.dat")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()}")
    model = lm.load(options.model)
    for part in options.parts or PARTS:
        common.show(("Measure", "Result", "Target"), list(PARTS[part](model, options)))


if __name__ == "__main__":
    main()
