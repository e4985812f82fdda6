"""Video files, read and written a frame at a time."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
from av.container import InputContainer
from av.video.reformatter import Colorspace, VideoReformatter

from lineament.errors import LineamentError

H264 = "libx264", {"preset": "veryfast", "crf": "20"}
ENCODERS = {
    ".mp4": H264,
    ".mov": H264,
    ".mkv": H264,
    ".webm": ("libvpx-vp9", {"deadline": "realtime", "cpu-used": "6", "crf": "30", "b": "0"}),
}
TICKS = 90_000
"""A second, in a written file."""
RESTART = 4
"""A clock that goes back by more than so many frames has started again, as where recordings were joined."""
SHORTFALL = 0.1
"""A file is cut short if it ends more than two frames and this many seconds before it says."""


class Layout(NamedTuple):
    """How stored frames are to be shown."""

    stretch: float = 1.0
    """A pixel's width over its height."""
    swaps_axes: bool = False
    x_step: int = 1
    y_step: int = 1

    @staticmethod
    def of(frame: av.VideoFrame, stretch: float) -> "Layout":
        if (matrix := frame.side_data.get("DISPLAYMATRIX")) is None:
            return Layout(stretch)
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
        swaps_axes = abs(b) > abs(a)
        return Layout(stretch, swaps_axes, *(-1 if step < 0 else 1 for step in ((c, b) if swaps_axes else (a, d))))

    def upright(self, pixels: np.ndarray) -> np.ndarray:
        turned = pixels.swapaxes(0, 1) if self.swaps_axes else pixels
        return np.ascontiguousarray(turned[:: self.y_step, :: self.x_step])


class VideoFrame:
    """One decoded frame. Its pixels come as a player shows them: upright, and square."""

    def __init__(self, frame: av.VideoFrame, time: float, layout: Layout, converter: VideoReformatter) -> None:
        self.time = time
        """In seconds from the first frame."""
        self._frame, self._layout, self._converter = frame, layout, converter

    def grey(self) -> np.ndarray:
        """(height, width) uint8, or uint16 if the video is deeper."""
        frame, format = self._frame, self._frame.format
        first = format.components[0]
        if format.is_planar and first.is_luma and first.bits == 8 and self._layout.stretch == 1:
            plane = np.frombuffer(frame.planes[0], np.uint8).reshape(frame.height, -1)  # type: ignore[call-overload]
            return self._layout.upright(plane[:, : frame.width])
        return self._converted("gray16le" if first.bits > 8 else "gray")

    def rgb(self) -> np.ndarray:
        """(height, width, 3) uint8."""
        return self._converted("rgb24")

    def _converted(self, format: str) -> np.ndarray:
        width = max(round(self._frame.width * self._layout.stretch), 1)
        return self._layout.upright(self._converter.reformat(self._frame, width, format=format).to_ndarray())


class Video:
    """The frames of a file, to be gone through once. Damage raises `LineamentError` after the last good frame."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.name = os.fspath(path)
        try:
            self._container = _open(path)
        except (av.FFmpegError, UnicodeError) as error:
            cause = error.strerror if isinstance(error, OSError) and error.errno in (2, 13, 20, 21) else None
            raise LineamentError(f"{self.name}: {cause or 'not a video that can be read, or a damaged one'}") from error
        stream = self._container.streams.best("video")
        if not isinstance(stream, av.VideoStream) or stream.codec_context is None:
            self._container.close()
            raise LineamentError(f"{self.name}: it holds no video that can be read")
        self._stream = stream
        rate = stream.guessed_rate or stream.average_rate or 25
        self.rate = Fraction(rate.numerator, rate.denominator)
        """The usual number of frames a second."""
        self._duration = (self._container.duration or 0) / av.time_base
        self.length = stream.frames or round(self._duration * self.rate)
        """About how many frames there are, or 0 if the file does not say."""

    def __iter__(self) -> Iterator[VideoFrame]:
        count, time, origin, step = 0, 0.0, None, float(1 / self.rate)
        layout, converter = Layout(), VideoReformatter()
        with self._container:
            try:
                for frame in self._frames():
                    if not count:
                        layout = Layout.of(frame, float(self._stream.sample_aspect_ratio or 1))
                    expected, stamp = time + step if count else 0.0, self._stamp(frame)
                    if stamp is not None and (origin is None or stamp - origin < time - RESTART * step):
                        origin = stamp - expected
                    time = expected if stamp is None or origin is None else max(stamp - origin, time)
                    yield VideoFrame(frame, time, layout, converter)
                    count += 1
            except (av.FFmpegError, EOFError) as error:
                cause = "cut short" if isinstance(error, EOFError) else "damaged"
                where = f"after frame {count - 1}, at {time:.2f} s" if count else "before its first frame"
                raise LineamentError(f"{self.name}: the video is {cause} {where}") from error
        if not count:
            raise LineamentError(f"{self.name}: it holds no frame that can be read")

    def _stamp(self, frame: av.VideoFrame) -> float | None:
        # AVI records only the order of decoding, and the times of showing that FFmpeg guesses from it are shuffled.
        ticks = frame.dts if self._container.format.name == "avi" else frame.pts
        return None if ticks is None or not self._stream.time_base else float(ticks * self._stream.time_base)

    def _frames(self) -> Iterator[av.VideoFrame]:
        """Raises `EOFError` if the file ends before it should, which FFmpeg often passes over."""
        decoder, end, packets, is_whole, has_begun = self._stream.codec_context, None, 0, True, False
        for packet in self._container.demux():
            if packet.pts is not None and packet.time_base:  # of any stream, as sound may outlast the pictures
                end = max(end or 0.0, float((packet.pts + (packet.duration or 0)) * packet.time_base))
            if not packet.size:
                continue
            is_whole = not packet.is_corrupt
            if packet.stream_index == self._stream.index:
                packets += 1
                try:
                    frames = decoder.decode(packet)
                except av.InvalidDataError:
                    if not has_begun:  # a recording may begin between key frames
                        continue
                    yield from decoder.decode(None)
                    raise
                has_begun |= bool(frames)
                yield from frames
        yield from decoder.decode(None)
        is_early = end is not None and end + SHORTFALL + 2 / self.rate < self._duration
        if not is_whole or (is_early and not 0 < self._stream.frames <= packets):
            raise EOFError


def comment_of(path: str | os.PathLike[str]) -> str:
    """The comment in a video file's metadata. Empty if there is none, or it is no video."""
    try:
        with _open(path) as container:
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
        last = -1

        def add(pixels: np.ndarray, time: float) -> None:
            nonlocal last
            height, width, _ = pixels.shape
            even = np.pad(pixels, ((0, height % 2), (0, width % 2), (0, 0)), "edge")  # colour is kept for 2x2 blocks
            frame = av.VideoFrame.from_ndarray(even, "rgb24")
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


def _open(path: str | os.PathLike[str]) -> InputContainer:
    """Open a local file, whatever its name looks like and whatever a playlist in it names."""
    return av.open(f"file:{os.fspath(path)}", options={"protocol_whitelist": "file"})
