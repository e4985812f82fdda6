"""Tracking through a video file or any iterable of frames."""

import math
import operator
import os
from collections.abc import Iterable, Iterator
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from lineament.core.progress import Progress, silent
from lineament.errors import LineamentError
from lineament.model import Model
from lineament.storage.images import ImageSource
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
    `boxes` point out objects in the first frame. A damaged file raises `LineamentError` after its last good frame.
    """
    tracker = Tracker(model, order=order)
    if not 0 < fps < math.inf:
        raise LineamentError(f"fps must be above 0, not {fps}")

    def run(items: Frames, length: int) -> Iterator[Frame]:
        for index, item in enumerate(items):
            time, image = item if isinstance(item, tuple) and len(item) == 2 else (index / fps, item)
            frame = tracker.update(image, time, () if index else boxes)
            progress("Tracking", index + 1, length)
            yield frame

    if isinstance(frames, str | os.PathLike):
        from lineament.storage.video import Video

        video = Video(frames)
        return run(((shot.time, shot.grey()) for shot in video), video.length)
    is_image = isinstance(frames, np.ndarray) and (frames.ndim < 3 or (frames.ndim == 3 and frames.shape[2] <= 4))
    if is_image or not isinstance(frames, Iterable):
        what = "one image" if is_image else type(frames).__name__
        raise LineamentError(f"tracking takes a video's path or an iterable of frames, not {what}")
    return run(frames, operator.length_hint(frames))
