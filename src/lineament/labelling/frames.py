"""Varied frames of a video, saved as images to label."""

import itertools
import warnings
from pathlib import Path

import numpy as np
from PIL import Image

from lineament.core.progress import Progress
from lineament.labelling.variety import look_of, most_varied
from lineament.storage.output import atomic_write
from lineament.storage.video import DamagedVideo, Video

CANDIDATES = 1_000
"""About so many frames, evenly spaced, are compared with each other."""


def pick_frames(path: Path, folder: Path, count: int, progress: Progress) -> list[Path]:
    """Save `count` frames, named by their numbers as `track` counts them. A larger count gives the same ones first."""
    video = Video(path)
    step = max(video.length // max(CANDIDATES, count), 1)
    looks: dict[int, np.ndarray] = {}
    try:
        for frame in video:
            progress("Comparing frames", frame.index, video.length)
            if frame.index >= step * len(looks):
                looks[frame.index] = look_of(frame.grey())
    except DamagedVideo as error:
        if not looks:
            raise
        warnings.warn(str(error), stacklevel=1)
    numbers = list(looks)
    chosen = sorted(numbers[index] for index in itertools.islice(most_varied(list(looks.values())), count))
    files = {number: folder / f"{path.stem}-{number:06}.png" for number in chosen}
    for frame in Video(path):
        progress("Saving frames", frame.index, chosen[-1])
        if (file := files.get(frame.index)) and not file.exists():
            with atomic_write(file) as temporary:
                grey = frame.grey()  # only this keeps the depth of a deep video
                Image.fromarray(frame.rgb() if grey.dtype == np.uint8 else grey).save(temporary, compress_level=1)
        if frame.index >= chosen[-1]:
            break
    return list(files.values())
