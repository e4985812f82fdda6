"""Each labelled object cut out of its image. Images stream through, and only small crops are kept."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from lineament.core.progress import Progress
from lineament.core.threads import problems_of
from lineament.dataset import Dataset, by_image
from lineament.errors import LineamentError
from lineament.imaging.channels import Channels, mixed
from lineament.imaging.sampling import as_source, resample
from lineament.shapes.boxes import bounds, checked_box, size_of
from lineament.shapes.shape_model import learn_shape_model, procrustes_mean
from lineament.shapes.sides import find_sides, reflected
from lineament.stages.cascade.sites import Sites
from lineament.stages.examples import Scene
from lineament.storage.images import Picture

CROP_MARGIN = 0.75
"""A crop reaches this many object sizes beyond the points."""
CROP_PIXELS = 1_000_000_000
"""All crops together hold about this many pixels at most."""
LARGEST_OBJECT = 512
"""In a crop's pixels. No stage reads an object at half of this."""
SCENES, SCENE_OBJECT, SCENE_SIDE = 200, 64, 400
"""So many whole images give the detector its negatives, shrunk until the object or the long side has so many pixels."""


class Crop(NamedTuple):
    """Points and boxes are in the crop's pixels."""

    image: np.ndarray
    """Grey uint8 or uint16."""
    points: np.ndarray
    """(n, 2), with a likely place for those that have no label."""
    box: np.ndarray
    """The box that was given, or else the one around the points."""
    frame: np.ndarray
    """The whole image's box."""
    known: np.ndarray
    visible: np.ndarray

    def flipped(self, axis: int = 0, order: np.ndarray | slice = slice(None)) -> "Crop":
        """Its mirror image, with the coordinate `axis` reversed, and the points in another order if they have twins."""
        last, is_reversed = self.image.shape[1 - axis] - 1, np.arange(2) == axis
        points, *boxes = (
            np.where(is_reversed, last - each, each)
            for each in (self.points, self.box.reshape(2, 2), self.frame.reshape(2, 2))
        )
        box, frame = map(bounds, boxes)
        return Crop(
            np.flip(self.image, 1 - axis).copy(), points[order], box, frame, self.known[order], self.visible[order]
        )


def read_crops(
    data: Dataset,
    shapes: np.ndarray,
    mirrored: np.ndarray,
    jobs: int,
    progress: Progress,
    channels: Channels = None,
    largest: float = LARGEST_OBJECT,
) -> tuple[list[Crop], list[Scene]]:
    """A crop around each of the objects' complete shapes, flipped if it is `mirrored`, and some whole images."""
    groups, sizes = list(by_image(sample.image for sample in data).values()), size_of(shapes)
    largest = min(largest, math.sqrt(CROP_PIXELS / max(len(data), min(2 * len(data), 8_000))) / (1 + 2 * CROP_MARGIN))
    scales, scene_groups = np.maximum(sizes / largest, 1), set(np.linspace(0, len(groups) - 1, SCENES).astype(int))
    crops: dict[int, Crop] = {}
    scenes: dict[int, Scene] = {}

    def read(number: int) -> None:
        group = groups[number]
        picture = Picture(data[group[0]].image)
        pixels, factor = picture.pixels(scales[group].min(), colour=bool(channels))
        pixels = mixed(pixels, channels)
        for index in group:
            sample, box = data[index], bounds(shapes[index])
            if sample.box:
                _require_on_image(sample.box, picture, sample.source, "the box")
            _require_on_image(np.add(box, (0, 0, 1, 1)), picture, sample.source, "the shape")
            origin = np.maximum(np.floor(box[:2] - CROP_MARGIN * sizes[index]), 0)
            image = _crop(
                pixels, factor, origin, np.minimum(box[2:] + CROP_MARGIN * sizes[index], picture.size), scales[index]
            )
            box, frame = (np.array([sample.box or box, (0, 0, *picture.size)]) - np.tile(origin, 2)) / scales[index]
            known = ~np.isnan(sample.points[:, 0])
            visible = known if sample.hidden is None else known & ~sample.hidden
            crops[index] = Crop(image, (shapes[index] - origin) / scales[index], box, frame, known, visible)
        if number in scene_groups:
            scale = max(np.median(sizes[group]) / SCENE_OBJECT, max(picture.size) / SCENE_SIDE, 1)
            scenes[number] = Scene(_crop(pixels, factor, np.zeros(2), picture.size, scale), shapes[group] / scale)

    if problems := problems_of("Reading images", read, range(len(groups)), jobs, progress):
        raise LineamentError("\n".join(problems))
    return [crops[i].flipped() if flip else crops[i] for i, flip in enumerate(mirrored)], [
        scenes[i] for i in sorted(scenes)
    ]


def completed(data: Dataset) -> tuple[np.ndarray, np.ndarray]:
    """The shapes with their missing points filled in, and whether each is of the other side."""
    mirrored = find_sides(data.points)
    labels = reflected(data.points, mirrored)
    if unplaced := np.flatnonzero(np.isnan(procrustes_mean(labels)[:, 0])).tolist():
        point = data.names[unplaced[0]] if data.names else unplaced[0]
        raise LineamentError(f"{data[0].source or 'the data set'}: point {point} is labelled in no image")
    return reflected(learn_shape_model(labels).complete(labels), mirrored), mirrored


def signatures(crops: Iterable[Crop], mean: np.ndarray) -> np.ndarray:
    """(N, length): coarse descriptors all over each object, less what any picture has, and of length 1."""
    sites = Sites.covering(mean, across=16, count=24)
    rows = np.array(
        [sites.features(as_source(crop.image), mean, crop.points, crop.points)[: sites.length] for crop in crops]
    )
    rows -= rows.mean(1, keepdims=True)
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-9)


def _require_on_image(box: object, picture: Picture, source: str, what: str) -> None:
    try:
        checked_box(box, picture.size)  # type: ignore[arg-type]
    except LineamentError as error:
        raise LineamentError(f"{source or picture.name}: {str(error).replace('the box', what, 1)}") from None


def _crop(pixels: np.ndarray, factor: int, start: np.ndarray, end: object, scale: float) -> np.ndarray:
    """Grey integers from `start` to `end`, one each `scale` full-size pixels, of pixels reduced by `factor`."""
    width, height = np.maximum(np.ceil((end - start) / scale), 1).astype(int).tolist()
    x, y = ((start + 0.5) / factor - 0.5).tolist()
    grey = resample(as_source(pixels), (float(scale / factor), 0.0, x, y), height, width)[:, :width]
    if pixels.dtype == np.uint8:
        return np.rint(grey).astype(np.uint8)
    return np.rint((grey - grey.min()) / (np.ptp(grey) or 1) * 65535).astype(np.uint16)
