"""Tracking through a video file or any iterable of frames."""

import itertools
import math
import operator
import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TypeAlias

from numpy.typing import ArrayLike

from lineament.core.progress import Progress, silent
from lineament.errors import LineamentError
from lineament.model import Model
from lineament.storage.images import ImageSource, is_one_image
from lineament.tracking.tracker import Frame, Tracker

Frames: TypeAlias = Iterable[ImageSource | tuple[float, ImageSource]]


def track(
    model: Model,
    frames: str | os.PathLike[str] | Frames,
    *,
    boxes: Iterable[ArrayLike] = (),
    fps: float = 30.0,
    order: int = 2,
    progress: Progress = silent,
) -> Iterator[Frame]:
    """Follow every object through a video file or any iterable of frames, yielding each frame's as it is read.

    An iterable gives images, which are taken to come `fps` a second, or pairs of a time in seconds and an image.
    `boxes` point out objects in the first frame. A file may be a stack of images too. Its damaged frames are left out,
    and named by a `LineamentError` after the last good one.
    """
    tracker = Tracker(model, order=order)
    if not 0 < fps < math.inf:
        raise LineamentError(f"fps must be above 0, not {fps}")

    def run(items: Iterable[tuple[int, float, ImageSource]], length: int) -> Iterator[Frame]:
        for count, (index, time, image) in enumerate(items):
            frame = tracker.update(image, time, () if count else boxes)
            progress("Tracking", index + 1, length)
            yield replace(frame, index=index)

    def timed(index: int, item: ImageSource | tuple[float, ImageSource]) -> tuple[int, float, ImageSource]:
        return (index, *item) if isinstance(item, tuple) and len(item) == 2 else (index, index / fps, item)

    if isinstance(frames, str | os.PathLike):
        from lineament.storage.video import Video

        video, colour = Video(frames, fps=fps), bool(model.fitter.channels)
        return run(((shot.index, shot.time, shot.pixels(colour)) for shot in video), video.length)
    if is_one_image(frames) or not isinstance(frames, Iterable):
        what = "one image" if is_one_image(frames) else type(frames).__name__
        raise LineamentError(f"tracking takes a video's path or an iterable of frames, not {what}")
    return run(itertools.starmap(timed, enumerate(frames)), operator.length_hint(frames))
