"""Decoding a video stream into sound frames with their true numbers and times, past any damage.

FFmpeg skips what it cannot parse, conceals what it cannot decode, and raises little. So damage is known by its traces:
an error, a frame marked as concealed, or a leap in time where bytes were passed over. A leap alone is a variable rate.
"""

from collections.abc import Iterator
from typing import NamedTuple

import av
from av.container import InputContainer
from av.video.frame import PictureType
from av.video.reformatter import VideoReformatter

from lineament.storage.video_frames import Layout, VideoFrame
from lineament.storage.video_packets import PACKED, REORDERING, Packets

RESTART = 4
"""A clock that goes back by more than so many frames has started again, as where recordings were joined."""
LEAP = 1.75
"""A step of so many usual ones has room for a frame. Film on television has steps of 1.5."""
UNSTEADY = 0.02
"""A video's rate is steady while its frames are within this share of what its time has room for."""
STEADY_RUN = 5
"""So many frames at a steady rate are no chance."""


class Gap(NamedTuple):
    """Frames that could not be read."""

    after: int
    """The number of the last sound frame, or -1."""
    time: float
    before: int | None = None
    """The number of the next one, if there is one."""
    cause: str = "damaged"

    def __str__(self) -> str:
        where = f"after frame {self.after}, at {self.time:.2f} s" if self.after >= 0 else "from its start"
        if self.before is None:
            return f"{self.cause} {where}"
        first, last = self.after + 1, self.before - 1
        lost = f"frame {first} is" if first == last else f"frames {first} to {last} are"
        return f"{self.cause} {where}, and {lost} missing"


class Decoding:
    """One pass through a stream, which closes its container. `gaps` fills as it goes."""

    def __init__(self, container: InputContainer, stream: av.VideoStream) -> None:
        self._container, self._stream, self._packets = container, stream, Packets(container, stream)
        self.rate = self._packets.rate
        self.length = stream.frames or round(self._packets.duration * self.rate)
        self.gaps: list[Gap] = []
        self._index, self._time, self._step = -1, 0.0, float(1 / self.rate)
        """Of the last sound frame, and the usual time to the next."""

    def __iter__(self) -> Iterator[VideoFrame]:
        packets, converter = self._packets, VideoReformatter()
        origin, layout, is_broken = None, None, False
        with self._container:
            for frame in self._sound_frames():
                if frame is None:
                    is_broken = self._index >= 0 or packets.has_true_start
                    continue
                stamp = packets.stamp(frame)
                if is_broken and origin is None and packets.awaited:  # the first frames are lost
                    origin, self._time = packets.awaited[0], -self._step
                steps = 1.0 if stamp is None or origin is None else (stamp - origin - self._time) / self._step
                if is_broken := is_broken or (stamp is not None and steps > LEAP and self._has_lost_frames(stamp)):
                    if not frame.key_frame:  # it rests on what was lost
                        continue
                    if stamp is None or (missing := self._missing(stamp, steps)) is None:
                        break
                    if missing:
                        self.gaps.append(Gap(self._index, self._time, self._index + missing + 1))
                    self._index, is_broken = self._index + missing, False
                expected = self._time + self._step if self._index >= 0 else 0.0
                if stamp is not None and (origin is None or steps < -RESTART):
                    origin = stamp - expected
                self._time = expected if stamp is None or origin is None else max(stamp - origin, self._time, 0.0)
                self._index += 1
                packets.settle(stamp)
                layout = layout or Layout.of(frame, float(self._stream.sample_aspect_ratio or 1))
                yield VideoFrame(frame, self._index, self._time, layout, converter)
        if is_broken or packets.is_cut_short:
            self.gaps.append(Gap(self._index, self._time, cause="cut short" if packets.is_cut_short else "damaged"))

    @property
    def _is_steady(self) -> bool:
        return abs(self._time - self._index * self._step) <= self._step + UNSTEADY * abs(self._time)

    def _has_lost_frames(self, stamp: float) -> bool:
        """Whether a leap to this time is damage."""
        packets = self._packets
        if packets.format == "asf":  # what was passed over may be padding
            return packets.has_lost_bytes and self._is_steady and self._index >= STEADY_RUN
        # Other codecs have packets that hold no picture.
        is_dropped = self._stream.codec_context.name in ("h264", "hevc") and packets.overdue(stamp) > 0
        return packets.has_lost_bytes or is_dropped

    def _missing(self, stamp: float, steps: float) -> int | None:
        """How many frames a gap had: its packets if all were read, or else what fits its time, if that tells."""
        packets = self._packets
        if packets.is_indexed or (packets.format in PACKED and not packets.has_lost_bytes):
            return packets.overdue(stamp)
        return max(round(steps) - 1, 0) if self._is_steady and packets.format != "avi" else None

    def _sound_frames(self) -> Iterator[av.VideoFrame | None]:
        """Frames in the order of showing, with None for damage. B-frames wait for the later frame that they rest on."""
        waiting: list[av.VideoFrame] = []
        for frame in self._decoded():
            if frame is None or frame.is_corrupt:
                waiting.clear()
                yield None
                continue
            waiting.append(frame)
            if frame.pict_type != PictureType.B or len(waiting) > REORDERING:
                yield from waiting
                waiting.clear()
        yield from waiting

    def _decoded(self) -> Iterator[av.VideoFrame | None]:
        decoder = self._stream.codec_context
        if decoder.name == "h264":  # on threads, which few of its files can use, it does not mark damaged frames
            decoder.thread_count = 1
        try:
            for packet in self._packets:
                try:
                    yield from decoder.decode(packet)
                except av.FFmpegError:
                    yield from decoder.decode(None)
                    decoder.flush_buffers()
                    yield None
            yield from decoder.decode(None)
        except av.FFmpegError:
            yield None
