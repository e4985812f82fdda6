"""The frames of a video or a stack, as a player shows them."""

from dataclasses import dataclass
from typing import NamedTuple

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from lineament.storage.images import Picture

# Colour matrices, by their numbers in ITU-T H.273. FFmpeg converts only some; the others are nearest to BT.2020.
UNSPECIFIED, YCGCO, BT2020 = 2, 8, 9
CONVERTIBLE = frozenset({0, 1, UNSPECIFIED, 4, 5, 6, 7, BT2020})
FULL_RANGE = 2
LUMA = 0.299, 0.587, 0.114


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

    def __init__(self, frame: av.VideoFrame, index: int, time: float, layout: Layout, converter: VideoReformatter):
        self.index = index
        """Its number from 0, which counts the frames that were lost before it."""
        self.time = time
        """In seconds from the first frame."""
        self._frame, self._layout, self._converter = frame, layout, converter
        self._is_ycgco = frame.colorspace == YCGCO
        if frame.colorspace not in CONVERTIBLE:
            frame.colorspace = BT2020
        frame.color_trc = UNSPECIFIED  # levels are taken as they are, and FFmpeg would refuse some curves

    def pixels(self, colour: bool) -> np.ndarray:
        """What a model is given. Grey takes no conversion, so colour is only for a model that reads it."""
        return self.rgb() if colour else self.grey()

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
        if not self._is_ycgco:
            return self._converted("rgb24")
        planes = self._reformatted("yuv444p").to_ndarray().astype(np.float32)
        black, span = (0, 255) if self._frame.color_range == FULL_RANGE else (16, 219)
        luma, green, orange = (planes - np.reshape([black, 128, 128], (3, 1, 1))) * (255 / span)
        colours = np.dstack([luma - green + orange, luma + green, luma - green - orange])
        return self._layout.upright(np.rint(colours.clip(0, 255)).astype(np.uint8))

    def _converted(self, format: str) -> np.ndarray:
        return self._layout.upright(self._reformatted(format).to_ndarray())

    def _reformatted(self, format: str) -> av.VideoFrame:
        width = max(round(self._frame.width * self._layout.stretch), 1)
        # On threads, some versions of FFmpeg write past the end of one band of rows into the next.
        return self._converter.reformat(self._frame, width, format=format, threads=1)


@dataclass(frozen=True)
class PageFrame:
    """One page of a stack of images, as a frame."""

    picture: Picture
    index: int
    time: float

    def pixels(self, colour: bool) -> np.ndarray:
        return self.picture.pixels(colour=colour)[0]

    def grey(self) -> np.ndarray:
        """(height, width), in the page's own type and range."""
        pixels, _ = self.picture.pixels()
        return pixels if pixels.ndim == 2 else (pixels @ np.array(LUMA, np.float32)).astype(pixels.dtype)

    def rgb(self) -> np.ndarray:
        return self.picture.rgb()
