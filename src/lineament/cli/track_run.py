"""One run of `lineament track`: the checks on its outputs, the way of its frames to them, and what it says."""

import io
import itertools
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TextIO

import numpy as np
from numpy.typing import ArrayLike

from lineament import drawing
from lineament.batch.tasks import NOT_FOUND, OK
from lineament.batch.writing import CSV_TEXT
from lineament.cli.messages import counted, say, working
from lineament.cli.options import check_writable, is_stream
from lineament.errors import LineamentError
from lineament.fitting import Fit
from lineament.formats import Guard
from lineament.formats.results import header, row
from lineament.formats.table import csv_text
from lineament.model import Model
from lineament.storage.atomic import atomic_write
from lineament.storage.video import ENCODERS, Video, comment_of, writing
from lineament.tracking import Frame, Tracker

LOST = "lost"


def check_outputs(output: Path | None, draw: Path | None, inputs: Sequence[Path | None], force: bool) -> None:
    if output and not is_stream(output) and output.suffix.lower() != ".csv":
        hint = "; a video is written with --draw" if output.suffix.lower() in ENCODERS else ""
        raise LineamentError(f"{output}: only CSV can hold tracks, so the name ends in .csv{hint}")
    if draw and (draw.suffix.lower() not in ENCODERS or is_stream(draw)):
        raise LineamentError(f"{draw}: a drawn video is a file whose name ends in {', '.join(ENCODERS)}")
    for path in (output, draw):
        check_writable(path)
        Guard(inputs, force).check(path)
    if draw and not force and _holds_data(draw) and comment_of(draw) != drawing.SIGNATURE:
        raise LineamentError(f"{draw}: this is no earlier drawing; choose another name, or replace it with --force")


def run(
    model: Model,
    video: Video,
    boxes: Sequence[ArrayLike],
    output: Path | None,
    draw: Path | None,
    *,
    covariance: bool,
    order: int,
) -> None:
    tracker, shots = Tracker(model, order=order), iter(video)
    first = next(shots)  # a video without frames leaves no file
    ids: set[int] = set()
    frames = empty = 0
    with ExitStack() as stack:
        add = draw and stack.enter_context(writing(stack.enter_context(_growing(draw)), video.rate, drawing.SIGNATURE))
        file = stack.enter_context(_table(output))
        progress = stack.enter_context(working(shown=not file.isatty()))
        try:
            for shot in itertools.chain([first], shots):
                frame = tracker.update(shot.grey(), shot.time, () if frames else boxes)
                columns = [] if frames else [header(model.point_count, covariance, tracking=True)]
                file.write(csv_text([*columns, *_rows(frame, model.point_count, covariance)]))
                frames, empty, time = frames + 1, empty + (not frame.fits), frame.time
                file.flush()
                ids.update(frame.fits)
                if add:
                    add(np.asarray(drawing.draw(shot.rgb(), frame.fits, outlines=model.outlines)), shot.time)
                progress("Tracking", frames, video.length and max(video.length, frames))
        except KeyboardInterrupt as interruption:
            if frames:
                interruption.add_note(f"stopped after frame {frames - 1}, at {time:.2f} s")
            raise
    summary = f"Tracked {counted(len(ids), 'object')} in {counted(frames, 'frame')}"
    written = " and ".join(str(path) for path in (output, draw) if path)
    say(summary + (f"; {empty:,} with no object" if empty else "") + (f". Wrote {written}" if written else ""))


def _rows(frame: Frame, point_count: int, covariance: bool) -> list[list[str]]:
    """One at least, so that every frame is in the file."""
    statuses = dict.fromkeys(frame.fits, OK) | dict.fromkeys(frame.lost, LOST) or {0: NOT_FOUND}
    return [
        row((frame.index, frame.time), number, status, frame.fits.get(number) or Fit.missing(point_count), covariance)
        for number, status in sorted(statuses.items())
    ]


@contextmanager
def _table(path: Path | None) -> Iterator[TextIO]:
    if path is None:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(**CSV_TEXT)
        yield sys.stdout
        return
    with ExitStack() as stack:
        place = path if is_stream(path) else stack.enter_context(_growing(path))
        yield stack.enter_context(place.open("w", **CSV_TEXT))


@contextmanager
def _growing(path: Path) -> Iterator[Path]:
    """Yield a new file that becomes `path`. What a broken run leaves is kept, but replaces no earlier result."""
    path.parent.mkdir(parents=True, exist_ok=True)
    names = (f"{path.stem}.partial{f'-{number}' if number > 1 else ''}{path.suffix}" for number in itertools.count(1))
    partial = next(place for place in map(path.with_name, names) if not place.exists())
    partial.touch(exist_ok=False)

    def settle() -> Path:
        with atomic_write(path) as temporary:
            shutil.move(partial, temporary)
        return path

    try:
        yield partial
    except BaseException as error:
        if _holds_data(partial):
            # After a failed write the file's end may be torn, and its name should say so.
            kept = partial if _holds_data(path) or isinstance(error, OSError) else settle()
            error.add_note(f"what was done is in {kept}")
        else:
            partial.unlink()
        raise
    settle()


def _holds_data(path: Path) -> bool:
    return path.exists() and path.stat().st_size > 0
