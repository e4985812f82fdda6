"""Video files, read and written a frame at a time, and stacks of images read as video."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.container import InputContainer
from av.video.reformatter import Colorspace, VideoReformatter

from lineament.errors import LineamentError
from lineament.storage.decoders import is_stack
from lineament.storage.images import Picture, page_count
from lineament.storage.pages import page_path
from lineament.storage.video_decoding import Decoding, Gap
from lineament.storage.video_frames import PageFrame, VideoFrame

H264 = "libx264", {"preset": "veryfast", "crf": "20"}
ENCODERS = {
    ".mp4": H264,
    ".mov": H264,
    ".mkv": H264,
    ".webm": ("libvpx-vp9", {"deadline": "realtime", "cpu-used": "6", "crf": "30", "b": "0"}),
}
TICKS = 90_000
"""A second, in a written file."""
GAPS_NAMED = 10
# With `sortdts` an AVI is read through its index, without which a lost frame would renumber those after it.
_CONTAINER_OPTIONS = {"protocol_whitelist": "file", "fflags": "+sortdts"}
_ANY_TITLE: dict[str, Any] = {"metadata_errors": "replace"} if int(av.__version__.split(".")[0]) < 19 else {}


class DamagedVideo(LineamentError):
    """Some frames could not be read. Those that were given are sound, and have their true numbers."""


class Video:
    """The frames of a file, to be gone through once. Damaged ones are left out, and named in an error at the end.

    The pages of a stack come `fps` a second, unless it states its own rate.
    """

    rate: Fraction
    """The usual number of frames a second."""
    length: int
    """About how many frames there are, or 0 if the file does not say."""
    has_sound = False
    scale: float | None = None
    """Millimetres a pixel, if a stack states it."""

    def __init__(self, path: str | os.PathLike[str], *, fps: float = 30.0) -> None:
        self.name = os.fspath(path)
        self._gaps: list[Gap] = []
        self._frames: Iterator[VideoFrame | PageFrame]
        if is_stack(Path(path)):
            first = Picture(path)
            self.rate = Fraction(1 / (first.header.interval or 1 / fps)).limit_denominator(10**6)
            self.length, self.scale, self._frames = page_count(path), first.scale, self._pages()
            return
        try:
            container = open_container(path)
        except av.FFmpegError as error:
            cause = error.strerror if isinstance(error, OSError) and error.errno in (2, 13, 20, 21) else None
            raise LineamentError(f"{self.name}: {cause or 'not a video that can be read, or a damaged one'}") from error
        stream = container.streams.best("video")
        if not isinstance(stream, av.VideoStream) or stream.codec_context is None:
            container.close()
            raise LineamentError(f"{self.name}: it holds no video that can be read")
        decoding = Decoding(container, stream)
        self.rate, self.length, self.has_sound = decoding.rate, decoding.length, bool(container.streams.audio)
        self._frames, self._gaps = iter(decoding), decoding.gaps

    def __iter__(self) -> Iterator[VideoFrame | PageFrame]:
        frame = None
        for frame in self._frames:
            yield frame
        if self._gaps:
            more = len(self._gaps) - GAPS_NAMED
            places = [*map(str, self._gaps[:GAPS_NAMED]), *[f"damaged in {more:,} more places"] * (more > 0)]
            raise DamagedVideo(f"{self.name}: the video is {'; '.join(places)}")
        if frame is None:
            raise LineamentError(f"{self.name}: it holds no frame that can be read")

    def _pages(self) -> Iterator[PageFrame]:
        last = None
        for index in range(self.length):
            frame = PageFrame(Picture(page_path(self.name, index)), index, float(index / self.rate))
            try:
                frame.picture.pixels()
            except LineamentError:
                if not index:
                    raise
                continue
            if last and index > last.index + 1:
                self._gaps.append(Gap(last.index, last.time, index))
            yield (last := frame)
        if last and last.index + 1 < self.length:
            self._gaps.append(Gap(last.index, last.time))


def comment_of(path: str | os.PathLike[str]) -> str:
    """The comment in a video file's metadata. Empty if there is none, or it is no video."""
    try:
        with open_container(path) as container:
            return {key.lower(): text for key, text in container.metadata.items()}.get("comment", "")
    except av.FFmpegError:
        return ""


@contextmanager
def writing(path: Path, rate: Fraction, comment: str) -> Iterator[Callable[[np.ndarray, float], None]]:
    """Yield a function that adds an RGB frame at a time in seconds. The file can be played however the block ends."""
    codec, options = ENCODERS[path.suffix.lower()]
    with av.open(f"file:{path}", "w") as container:
        container.metadata["comment"] = comment
        stream = container.add_stream(codec, rate.limit_denominator(1001), dict(options))
        assert isinstance(stream, av.VideoStream)
        encoder = stream.codec_context
        stream.time_base = encoder.time_base = Fraction(1, TICKS)
        encoder.colorspace = Colorspace.ITU601  # as frames are converted; players guess by size
        last, converter = -1, VideoReformatter()

        def add(pixels: np.ndarray, time: float) -> None:
            nonlocal last
            height, width, _ = pixels.shape
            even = np.pad(pixels, ((0, height % 2), (0, width % 2), (0, 0)), "edge")  # colour is kept for 2x2 blocks
            frame = converter.reformat(av.VideoFrame.from_ndarray(even, "rgb24"), format=encoder.pix_fmt, threads=1)
            if last < 0:
                encoder.width, encoder.height = frame.width, frame.height
            frame.pts = last = max(round(time * TICKS), last + 1)
            frame.time_base = Fraction(1, TICKS)
            container.mux(stream.encode(frame))

        try:
            yield add
        finally:
            if last >= 0:
                container.mux(stream.encode(None))


def open_container(path: str | os.PathLike[str]) -> InputContainer:
    """Open a local file, whatever its name looks like and whatever a playlist in it names."""
    return av.open(f"file:{os.fspath(path)}", container_options=_CONTAINER_OPTIONS, **_ANY_TITLE)
