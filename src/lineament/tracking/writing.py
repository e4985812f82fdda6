"""A video's tracks as rows of CSV, and drawn on a copy of it."""

import itertools
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from lineament.core.progress import Progress, silent
from lineament.errors import LineamentError
from lineament.fit import Fit
from lineament.formats.common.table import csv_text
from lineament.formats.lineament_csv import LOST, NOT_FOUND, OK, header, row
from lineament.model import Model
from lineament.plotting import drawing
from lineament.storage.drawings import SIGNATURE
from lineament.storage.output import DRAWING, FITS, Outputs, holds_data, is_stream
from lineament.storage.sound import add_sound
from lineament.storage.video import ENCODERS, Video, writing
from lineament.tracking.tracker import Frame, Tracker


def claim_outputs(outputs: Outputs, output: Path | None, draw: Path | None) -> None:
    if output and not is_stream(output) and output.suffix.lower() != ".csv":
        hint = "; a video is written with --draw" if output.suffix.lower() in ENCODERS else ""
        raise LineamentError(f"{output}: only CSV can hold tracks, so the name ends in .csv{hint}")
    if draw and (draw.suffix.lower() not in ENCODERS or is_stream(draw)):
        raise LineamentError(f"{draw}: a drawn video is a file whose name ends in {', '.join(ENCODERS)}")
    outputs.claim(output, FITS)
    outputs.claim(draw, DRAWING)


def track_to_files(
    model: Model,
    video: Video,
    boxes: Sequence[ArrayLike],
    outputs: Outputs,
    output: Path | None,
    draw: Path | None,
    *,
    covariance: bool = False,
    order: int = 2,
    progress: Progress = silent,
) -> tuple[int, int, int]:
    """Write to `output`, or else the standard output. Return the numbers of objects, frames and frames with none."""
    tracker, shots = Tracker(model, order=order), iter(video)
    first = next(shots)  # a video without frames leaves no file
    ids: set[int] = set()
    frames = empty = 0
    scale = [str(video.scale)] if video.scale else []
    titles = header(model.point_count, covariance, tracking=True) + ["scale"] * len(scale)
    with ExitStack() as stack:
        add = None
        if draw:
            copy = stack.enter_context(outputs.growing(draw))
            stack.callback(lambda: add_sound(video.name, copy) if video.has_sound and holds_data(copy) else None)
            add = stack.enter_context(writing(copy, video.rate, SIGNATURE))
        file = stack.enter_context(outputs.table(output))
        try:
            for shot in itertools.chain([first], shots):
                frame = tracker.update(shot.pixels(bool(model.fitter.channels)), shot.time, () if frames else boxes)
                columns = [] if frames else [titles]
                rows = _rows(frame, shot.index, model.point_count, covariance)
                file.write(csv_text([*columns, *(cells + scale for cells in rows)]))
                frames, empty, last = frames + 1, empty + (not frame.fits), shot
                file.flush()
                ids.update(frame.fits)
                if add:
                    add(np.asarray(drawing.draw(shot.rgb(), frame.fits, outlines=model.outlines)), shot.time)
                progress("Tracking", frames, video.length and max(video.length, frames))
        except KeyboardInterrupt as interruption:
            if frames:
                interruption.add_note(f"stopped after frame {last.index}, at {last.time:.2f} s")
            raise
    return len(ids), frames, empty


def _rows(frame: Frame, index: int, point_count: int, covariance: bool) -> list[list[str]]:
    """One at least, so that every frame is in the file."""
    statuses = dict.fromkeys(frame.fits, OK) | dict.fromkeys(frame.lost, LOST) or {0: NOT_FOUND}
    return [
        row((index, frame.time), number, status, frame.fits.get(number) or Fit.missing(point_count), covariance)
        for number, status in sorted(statuses.items())
    ]
