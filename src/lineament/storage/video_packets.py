"""A video stream's packets, and what their container tells of those that are lost."""

import heapq
import math
from collections.abc import Iterator
from fractions import Fraction

import av
from av.container import InputContainer

SHORTFALL = 0.1
"""A file is cut short if it ends more than two frames and this many seconds before it says."""
REORDERING = 17
"""A frame is shown at most so many packets after its own."""
PACKED = "matroska,webm", "flv"
"""These containers have under `FRAMING` bytes from one packet to the next."""
FRAMING = 64
BLOCK_FRAMING = 17
"""The bytes before each packet in a block of a Windows Media file."""
TRANSPORT_SIZES = 188, 192, 204
"""A transport stream does not say how long it is, but is made of packets of one of these sizes."""


class Packets:
    """One pass through a stream, without decoding."""

    def __init__(self, container: InputContainer, stream: av.VideoStream) -> None:
        self._container, self._stream, self.format = container, stream, container.format.name
        rate = stream.guessed_rate or stream.average_rate or 25
        self.rate = Fraction(rate.numerator, rate.denominator)
        self.duration = (container.duration or 0) / av.time_base
        # FFmpeg shortens an AVI's duration to suit what is left of the file, whose end held the index.
        is_whole_avi = self.format == "avi" and 0 < stream.frames <= (stream.duration or 0)
        self.is_indexed = is_whole_avi or self.format.startswith("mov")
        """Whether every frame gives a packet, however damaged."""
        self.has_true_start = self.is_indexed
        """A recording of a broadcast may begin between key frames, which is no damage."""
        self.is_cut_short = False
        self.awaited: list[float] = []
        """A heap of the times of the packets whose frames have not come."""
        self._count, self._last_settled, self._last_loss = 0, 0, -math.inf
        """How many packets have been read: by now, by the last sound frame, and when bytes were last lost."""

    def __iter__(self) -> Iterator[av.Packet]:
        stream, ledger = self._stream, _Ledger(self.format, self._stream)
        end, last_tick, is_whole = None, 0, True
        for packet in self._container.demux():
            if packet.pts is not None and packet.time_base:  # of any stream, as sound may outlast the pictures
                end = max(end or 0.0, float((packet.pts + (packet.duration or 0)) * packet.time_base))
            if not packet.size:
                continue
            is_whole = not packet.is_corrupt
            if ledger.skips_to(packet) or not is_whole:
                self._last_loss = self._count
            if packet.stream_index == stream.index:
                self.has_true_start |= not self._count and packet.is_keyframe
                self._count, last_tick = self._count + 1, packet.dts or 0
                if (stamp := self.stamp(packet)) is not None and not packet.is_discard:
                    heapq.heappush(self.awaited, stamp)
                yield packet
        is_early = end is not None and end + SHORTFALL + 2 / self.rate < self.duration
        is_early |= self.format == "avi" and not self.is_indexed and last_tick + 1 < stream.frames
        is_early |= self.format == "mpegts" and all((self._container.size or 0) % size for size in TRANSPORT_SIZES)
        self.is_cut_short = not is_whole or (is_early and not 0 < stream.frames <= self._count)

    @property
    def has_lost_bytes(self) -> bool:
        """Whether bytes were passed over since the last sound frame."""
        return self._last_loss >= self._last_settled - REORDERING

    def stamp(self, item: av.VideoFrame | av.Packet) -> float | None:
        """When a packet or a frame is to be shown, in seconds on the file's own clock."""
        # AVI records only the order of decoding, and the times of showing that FFmpeg guesses from it are shuffled.
        ticks = item.dts if self.format == "avi" else item.pts
        if ticks is None or not self._stream.time_base:
            return None
        if self.format == "avi" and isinstance(item, av.VideoFrame):  # it has the time of the packet that let it out
            ticks -= self._stream.codec_context.reorder_depth
        return float(ticks * self._stream.time_base)

    def overdue(self, stamp: float) -> int:
        """How many packets before that of the frame at this time have given no sound frame."""
        return max(sum(each <= stamp for each in self.awaited) - 1, 0)

    def settle(self, stamp: float | None) -> None:
        """Note a sound frame. One without a time is the next packet's."""
        self._last_settled = self._count
        if stamp is None and self.awaited:
            stamp = self.awaited[0]
        while self.awaited and stamp is not None and self.awaited[0] <= stamp:
            heapq.heappop(self.awaited)


class _Ledger:
    """Accounts for a file's bytes, in the containers that have little else than packets."""

    def __init__(self, format: str, stream: av.VideoStream) -> None:
        has_alpha = "alpha_mode" in map(str.lower, stream.metadata)  # it lies between the packets
        self._is_in_blocks = format == "asf"  # a packet then has the place of the block in which it begins
        self._allowance = FRAMING if (format in PACKED and not has_alpha) or self._is_in_blocks else math.inf
        self._end = 0

    def skips_to(self, packet: av.Packet) -> bool:
        """Whether bytes were passed over on the way to this packet."""
        if packet.pos is None:
            return False
        spare = packet.pos - self._end if self._end else 0
        self._end = max(self._end, packet.pos) + packet.size + BLOCK_FRAMING * self._is_in_blocks
        skips = spare > self._allowance
        if self._is_in_blocks:  # some writers pad them
            self._allowance = max(self._allowance, spare)
        return skips
