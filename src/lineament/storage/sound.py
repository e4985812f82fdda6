"""A video's sound, put on a copy that was made from its frames."""

import heapq
import itertools
import os
import warnings
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import Literal, cast

import av
import av.filter

from lineament.errors import LineamentError
from lineament.storage.output import atomic_write
from lineament.storage.video import open_container

RATE = 48_000
"""Samples a second, which both encoders take."""


def add_sound(source: str | os.PathLike[str], copy: Path) -> None:
    """Give `copy` each sound track of `source`, as far as its frames go. If that fails, it stays as it is."""
    try:
        with (
            atomic_write(copy) as temporary,
            av.open(f"file:{temporary}", "w") as container,
            open_container(copy) as silent,
        ):
            container.metadata.update(silent.metadata)
            picture = container.add_stream_from_template(silent.streams.video[0])
            with open_container(source) as original:
                count = len(original.streams.audio)
            codec: Literal["libopus", "aac"] = "libopus" if copy.suffix.lower() == ".webm" else "aac"
            seconds = (silent.duration or 0) / av.time_base
            tracks = [_encoded(source, n, container.add_stream(codec, RATE), seconds) for n in range(count)]
            frames = (packet for packet in silent.demux() if packet.size)
            for packet in heapq.merge(frames, *tracks, key=lambda packet: (packet.pts or 0) * packet.time_base):
                if isinstance(packet.stream, av.VideoStream):
                    packet.stream = picture
                container.mux(packet)
    except (av.FFmpegError, LineamentError) as error:
        warnings.warn(f"{source}: its sound could not be copied: {error}", stacklevel=2)


def _encoded(
    source: str | os.PathLike[str], number: int, stream: av.AudioStream, seconds: float
) -> Iterator[av.Packet]:
    """One track, timed from the first picture. Where it starts late or has a gap, there is silence."""
    with open_container(source) as container:
        track, picture = container.streams.audio[number], container.streams.best("video")
        start = (picture.start_time or 0) * (picture.time_base or Fraction()) if picture else 0
        graph = av.filter.Graph()
        graph.link_nodes(
            graph.add_abuffer(template=track),
            graph.add("asetpts", f"PTS-({float(start)})/TB"),
            graph.add("aresample", f"{RATE}:async=1:first_pts=0"),
            graph.add("atrim", f"end={seconds}"),
            graph.add("abuffersink"),
        ).configure()
        for frame in itertools.chain(container.decode(track), [None]):
            graph.push(frame)
            try:
                while True:
                    yield from stream.encode(cast(av.AudioFrame, graph.pull()))
            except av.BlockingIOError:
                continue
            except av.EOFError:
                break
        yield from stream.encode(None)
