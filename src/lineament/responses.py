"""The response maps of a model's local detectors, as arrays and as a picture."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from lineament.dataset import checked_shape
from lineament.errors import LineamentError
from lineament.imaging.sampling import as_source
from lineament.imaging.workspace import Workspace
from lineament.model import Model
from lineament.shapes.similarity import compose, fit_pose
from lineament.stages.clm.detectors import ResponseMaps
from lineament.stages.clm.strategies import WINDOW
from lineament.storage.images import ImageSource, Picture

DIMMING = 0.55
"""The image is this bright under the maps."""


def response_maps(model: Model, image: ImageSource | Picture, points: ArrayLike, *, level: int = -1) -> ResponseMaps:
    """What the local detectors of one level, the finest unless told, see around (n, 2) points of an image."""
    levels = [stage.detectors for stage in model.stages if hasattr(stage, "detectors")]
    if not levels:
        raise LineamentError(f"a model of the method {model.method} has no local detectors: train one with dbasm")
    if not -len(levels) <= level < len(levels):
        raise LineamentError(f"there is no level {level}: the levels are 0 to {len(levels) - 1}")
    shape = checked_shape(points, model.point_count, "response maps lie around")
    pixels, _ = Picture.of(image).pixels()
    return levels[level].respond(as_source(pixels), fit_pose(model.shape_model.mean, shape), shape)


def draw_responses(
    image: ImageSource | Picture, maps: ResponseMaps, *, landmarks: Iterable[int] | None = None, side: int = 600
) -> Image.Image:
    """An upright, square close-up of the object, glowing where all landmarks, or those listed, are likely to be."""
    from matplotlib import colormaps

    count = len(maps.values)
    chosen = range(count) if landmarks is None else list(landmarks)
    if not all(isinstance(landmark, int | np.integer) and 0 <= landmark < count for landmark in chosen):
        raise LineamentError(f"the landmarks are 0 to {count - 1}, not {landmarks}")
    if side < 1:
        raise LineamentError(f"a picture's side is at least 1 pixel, not {side}")
    low, high = maps.corners.min(0), maps.corners.max(0)
    span = int((high - low).max()) + WINDOW
    origin = low - (span - WINDOW - (high - low)) // 2
    heat = np.zeros((span, span), np.float32)
    for landmark in chosen:
        x, y = (maps.corners[landmark] - origin).astype(int)
        window = heat[y : y + WINDOW, x : x + WINDOW]
        np.maximum(window, maps.values[landmark], out=window)
    # The root shows a map's skirts and its lesser peaks too.
    enlarged = Image.fromarray(np.sqrt(heat / (heat.max() or 1))).resize((side, side), Image.Resampling.BICUBIC)
    glow = np.asarray(enlarged).clip(0, 1)

    pixel = span / side
    x, y = (origin + (pixel - 1) / 2).tolist()
    grey = Workspace(Picture.of(image).rgb()).frame(compose(maps.pose, (pixel, 0.0, x, y)), side, side)
    opacity = np.minimum(2 * glow, 1)[..., None]
    colours = (
        opacity * 255 * colormaps["inferno"](0.25 + 0.75 * glow)[..., :3] + (1 - opacity) * DIMMING * grey[..., None]
    )
    return Image.fromarray(colours.round().astype(np.uint8))
