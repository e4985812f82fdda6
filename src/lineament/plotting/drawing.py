"""Fits drawn on their images: a dot for each point, inside the ellipse that holds the true point 9 times in 10."""

import math
from collections.abc import Iterable, Mapping

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

from lineament.plotting.ellipses import Fitted, Outlines, ellipse_outlines
from lineament.storage.drawings import SIGNATURE
from lineament.storage.images import ImageSource, Picture

Colour = tuple[int, int, int]

OBJECT_COLOURS = ((46, 242, 200), (255, 222, 89), (110, 190, 255), (232, 140, 255), (176, 255, 96))
HIDDEN_COLOUR = (255, 70, 96)
LABEL_COLOUR = (255, 255, 255)
SHADOW_COLOUR = (8, 14, 22)
CLOSE_UP_MARGIN, DIMMED = 1.3, 0.8
"""A close-up spans so many times its points, and is this bright, so that light marks show on a white ground."""


def draw(
    image: ImageSource | Picture,
    fits: Fitted | Iterable[Fitted] | Mapping[int, Fitted],
    *,
    ellipses: bool = True,
    outlines: Outlines = (),
) -> Image.Image:
    """A copy of `image` with the fits on it, each object in a colour of its own and hidden points in red.

    The keys of a mapping are objects' ids, which choose the colours and are written beside them. Each of `outlines`
    lists points to join with a line.
    """
    canvas = Image.fromarray(Picture.of(image).rgb())
    canvas.info["comment"] = SIGNATURE  # a JPEG keeps it, and is then not taken for a photo
    fits = fits if isinstance(fits, Iterable) else [fits]
    for number, fit in fits.items() if isinstance(fits, Mapping) else enumerate(fits):
        if fit.found:
            colour = OBJECT_COLOURS[number % len(OBJECT_COLOURS)]
            _mark(canvas, fit.points, fit.covariance if ellipses else None, fit.hidden, colour, outlines)
            if isinstance(fits, Mapping):
                _caption(canvas, str(number), fit.points, colour)
    return canvas


def close_up(
    image: ImageSource | Picture,
    fit: Fitted,
    *,
    truth: np.ndarray | None = None,
    side: int = 360,
    ellipses: bool = True,
    outlines: Outlines = (),
) -> Image.Image:
    """A square picture of one fit, over its object, dimmed a little. Points of `truth` are white, and tied to it."""
    whole = Image.fromarray(Picture.of(image).rgb())
    shown = fit.points if truth is None else np.vstack([fit.points, truth])
    shown = shown[np.isfinite(shown).all(axis=1)]
    if len(shown):
        span = max(CLOSE_UP_MARGIN * np.ptp(shown, axis=0).max(), 16)
        centre = (shown.min(axis=0) + shown.max(axis=0)) / 2
    else:
        span, centre = max(whole.size), (np.array(whole.size) - 1) / 2
    zoom = side / span
    corner = centre + 0.5 - span / 2
    canvas = _view(whole, corner, zoom, side).point(lambda level: round(level * DIMMED))

    def placed(points: np.ndarray) -> np.ndarray:
        return (points + 0.5 - corner) * zoom - 0.5

    if truth is not None:
        layer = _Layer(canvas, np.array([[0, 0], [side, side]]), margin=0)
        for true, fitted in zip(placed(truth), placed(fit.points), strict=True):
            layer.line(np.array([true, fitted]), 1)
            layer.dot(true, 1.6)
        layer.paint(LABEL_COLOUR, 0.9)
    if fit.found:
        covariance = fit.covariance * zoom**2 if ellipses else None
        _mark(canvas, placed(fit.points), covariance, fit.hidden, OBJECT_COLOURS[0], outlines)
    return canvas


def _view(whole: Image.Image, corner: np.ndarray, zoom: float, side: int) -> Image.Image:
    """The square of `whole` that starts at `corner`, resized. It may reach past the edges."""
    canvas = Image.new("RGB", (side, side), SHADOW_COLOUR)
    start = np.ceil(-corner * zoom).clip(0, side)
    stop = np.floor((whole.size - corner) * zoom).clip(0, side)
    if (stop > start).all():
        box = (corner + np.array([start, stop]) / zoom).clip(0, whole.size)
        part = whole.resize(tuple((stop - start).astype(int)), Image.Resampling.LANCZOS, tuple(box.ravel()))
        canvas.paste(part, tuple(start.astype(int)))
    return canvas


def _mark(
    canvas: Image.Image,
    points: np.ndarray,
    covariance: np.ndarray | None,
    hidden: np.ndarray,
    colour: Colour,
    outlines: Outlines,
) -> None:
    size = np.ptp(points, axis=0).max()
    # A dot must leave its neighbours, and a precise fit's ellipse, in view.
    radius = max(1.1, min(0.062 * size / math.sqrt(len(points)), 1 + 0.004 * size))
    stroke = max(0.6, radius / 2.5)
    rings = points[:, None] if covariance is None else ellipse_outlines(points, covariance)
    layer = _Layer(canvas, rings.reshape(-1, 2), margin=2 * radius + 2)
    for outline in outlines:
        layer.line(points[list(outline)], 1.3 * stroke)
    layer.paint(LABEL_COLOUR, 0.85)
    for chosen, ink in ((~hidden, colour), (hidden, HIDDEN_COLOUR)):
        if covariance is not None:
            for ring in rings[chosen]:
                layer.area(ring)
            layer.paint(ink, 0.1)
            for ring in rings[chosen]:
                layer.line(ring, stroke)
            layer.paint(ink, 0.6)
        for width, paint, opacity in ((radius + stroke, SHADOW_COLOUR, 0.55), (radius, ink, 1.0)):
            for point in points[chosen]:
                layer.dot(point, width)
            layer.paint(paint, opacity)


def _caption(canvas: Image.Image, text: str, points: np.ndarray, colour: Colour) -> None:
    height = max(12, np.ptp(points, axis=0).max() / 8)
    place = points.min(axis=0).clip((0, height), canvas.size)
    font = ImageFont.load_default(round(min(height, canvas.height)))
    ImageDraw.Draw(canvas).text(
        tuple(place), text, colour, font, anchor="ls", stroke_width=round(height / 12), stroke_fill=SHADOW_COLOUR
    )


class _Layer:
    """A mask over the part of a canvas around some points. Pillow's shapes are jagged, so it has finer pixels."""

    FINEST, LONGEST_SIDE = 6, 1600

    def __init__(self, canvas: Image.Image, around: np.ndarray, *, margin: float) -> None:
        self.canvas = canvas
        self.corner = np.floor(around.min(axis=0) - margin).clip(0, canvas.size).astype(int)
        extent = (np.ceil(around.max(axis=0) + margin).clip(0, canvas.size).astype(int) - self.corner).clip(min=1)
        self.fineness = int(np.clip(self.LONGEST_SIDE // extent.max(), 2, self.FINEST))
        self.mask = Image.new("L", tuple(extent * self.fineness))
        self.pen = ImageDraw.Draw(self.mask)

    def dot(self, centre: np.ndarray, radius: float) -> None:
        if np.isfinite(centre).all():
            self.pen.circle(self._fine(centre), radius * self.fineness, fill=255)

    def line(self, points: np.ndarray, width: float) -> None:
        if np.isfinite(points).all():
            self.pen.line(self._fine(points), fill=255, width=round(width * self.fineness))

    def area(self, points: np.ndarray) -> None:
        self.pen.polygon(self._fine(points), fill=255)

    def paint(self, colour: Colour, opacity: float) -> None:
        """Colour the canvas through what was drawn, and start afresh."""
        if drawn := self.mask.getbbox():
            mask = self.mask.reduce(self.fineness).point(lambda value: round(value * opacity))
            self.canvas.paste(colour, tuple(self.corner), mask)
            self.mask.paste(0, drawn)

    def _fine(self, points: np.ndarray) -> list[float]:
        # Pillow rounds down, and counts from a pixel's corner where we count from its centre.
        return ((points + 0.5 - self.corner) * self.fineness).ravel().tolist()


def beside_close_up(image: ImageSource, fit: Fitted, outlines: Outlines, gap: int = 12) -> Image.Image:
    """The whole image with a fit's points, and to its right a close-up with the ellipses."""
    whole = draw(image, fit, ellipses=False, outlines=outlines)
    both = ImageOps.expand(whole, (0, 0, gap + whole.height, 0), "white")
    both.paste(close_up(image, fit, side=whole.height, outlines=outlines), (whole.width + gap, 0))
    return both
