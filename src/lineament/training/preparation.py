"""From a data set to the examples that stages learn from. Images stream through, and only small crops are kept."""

import math

import numpy as np

from lineament.core.progress import Progress, silent
from lineament.core.threads import problems_of
from lineament.dataset import Dataset, by_image
from lineament.errors import LineamentError
from lineament.imaging.sampling import as_source, resample
from lineament.shapes.boxes import bounds, checked_box, size_of
from lineament.shapes.mirror import Mirror, find_mirror
from lineament.shapes.placement import learn_placement
from lineament.shapes.shape_model import ShapeModel, learn_shape_model, procrustes_mean
from lineament.stages.cascade.sites import Sites
from lineament.stages.examples import Examples, Scene
from lineament.storage.images import Picture

FOLDS = 5
CROP_MARGIN = 0.75
"""A crop reaches this many object sizes beyond the points."""
CROP_PIXELS = 1_000_000_000
"""All crops together hold about this many pixels at most."""
LARGEST_OBJECT = 512
"""In a crop's pixels. No stage reads an object at half of this."""
SMALLEST_SOUGHT = 40.0
"""In pixels. Below it, an object has too few for the detector's cells."""
MOST_MIRRORED = 4_000
"""A larger set gains too little from mirror images to pay for their memory."""
SCENES, SCENE_OBJECT, SCENE_SIDE = 200, 64, 400
"""So many whole images give the detector its negatives, shrunk until the object or the long side has so many pixels."""


def prepare(data: Dataset, *, jobs: int = 1, seed: int = 0, progress: Progress = silent) -> Examples:
    """Read the images, learn the shape model, and add mirror images if the object is symmetric."""
    labels = data.points
    if unplaced := np.flatnonzero(np.isnan(procrustes_mean(labels)[:, 0])).tolist():
        point = data.names[unplaced[0]] if data.names else unplaced[0]
        raise LineamentError(f"{data[0].source or 'the data set'}: point {point} is labelled in no image")
    shape_model = learn_shape_model(labels)
    shapes = shape_model.complete(labels)
    boxes = np.array([sample.box or box for sample, box in zip(data, bounds(shapes), strict=True)])
    images, origins, scales, image_sizes, scenes = _read_crops(data, shapes, jobs, progress)

    def cropped(points: np.ndarray) -> np.ndarray:
        return ((points.reshape(len(data), -1, 2) - origins[:, None]) / scales[:, None, None]).reshape(points.shape)

    # Neighbours in a data set often show one individual, so folds are dealt in runs.
    folds = np.arange(len(data)) * min(3 * FOLDS, len(data)) // len(data) % FOLDS
    crop_labels, crop_boxes = cropped(labels), cropped(boxes)
    mirror = find_mirror(shape_model.mean) if len(data) <= MOST_MIRRORED else None
    if mirror and not _looks_symmetric(images, cropped(shapes), shape_model, mirror):
        mirror = None
    if mirror:
        crop_sizes = np.array([image.shape[::-1] for image in images])
        images += [_flipped(image, mirror) for image in images]
        crop_labels, crop_boxes = _with_reflections(crop_labels, crop_boxes, crop_sizes, mirror)
        shapes, boxes = _with_reflections(shapes, boxes, image_sizes, mirror)
        folds, image_sizes = np.tile(folds, 2), np.tile(image_sizes, (2, 1))
        shape_model = learn_shape_model(crop_labels)
    placement = learn_placement(shape_model.mean, shapes, boxes, image_sizes)
    filled, known = shape_model.complete(crop_labels), ~np.isnan(crop_labels[..., 0])
    least = float(size_of(shapes).min())
    smallest = max(least / 8, min(0.7 * least, SMALLEST_SOUGHT), 12.0)
    return Examples(
        images, filled, known, crop_boxes, folds, shape_model, placement, scenes, smallest, bool(mirror), jobs, seed
    )


def _read_crops(
    data: Dataset, shapes: np.ndarray, jobs: int, progress: Progress
) -> tuple[list[np.ndarray], np.ndarray, np.ndarray, np.ndarray, list[Scene]]:
    """Each object's crop, that crop's origin and pixel size in its image, the image's size, and some whole scenes."""
    groups, sizes = list(by_image(sample.image for sample in data).values()), size_of(shapes)
    crop_count = len(data) * (2 if len(data) <= MOST_MIRRORED else 1)
    largest = min(LARGEST_OBJECT, math.sqrt(CROP_PIXELS / crop_count) / (1 + 2 * CROP_MARGIN))
    scales = np.maximum(sizes / largest, 1)
    scene_groups = set(np.linspace(0, len(groups) - 1, SCENES).astype(int))
    crops: dict[int, np.ndarray] = {}
    scenes: dict[int, Scene] = {}
    origins, image_sizes = np.empty((2, len(data), 2))

    def read(number: int) -> None:
        group = groups[number]
        picture = Picture(data[group[0]].image)
        pixels, factor = picture.pixels(scales[group].min())
        image_sizes[group] = picture.size
        for index in group:
            if data[index].box:
                _require_on_image(data[index].box, picture, data[index].source, "the box")
            box = bounds(shapes[index])
            _require_on_image(np.add(box, (0, 0, 1, 1)), picture, data[index].source, "the shape")
            origins[index] = np.maximum(np.floor(box[:2] - CROP_MARGIN * sizes[index]), 0)
            end = np.minimum(box[2:] + CROP_MARGIN * sizes[index], picture.size)
            crops[index] = _crop(pixels, factor, origins[index], end, scales[index])
        if number in scene_groups:
            scale = max(np.median(sizes[group]) / SCENE_OBJECT, max(picture.size) / SCENE_SIDE, 1)
            scenes[number] = Scene(_crop(pixels, factor, np.zeros(2), picture.size, scale), shapes[group] / scale)

    if problems := problems_of("Reading images", read, range(len(groups)), jobs, progress):
        raise LineamentError("\n".join(problems))
    return [crops[i] for i in range(len(data))], origins, scales, image_sizes, [scenes[i] for i in sorted(scenes)]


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


def _flipped(image: np.ndarray, mirror: Mirror) -> np.ndarray:
    return np.flip(image, 1 - mirror.axis).copy()


def _reflected(points: np.ndarray, image_sizes: np.ndarray, axis: int) -> np.ndarray:
    points = points.copy()
    points[..., axis] = image_sizes[..., None, axis] - 1 - points[..., axis]
    return points


def _with_reflections(
    shapes: np.ndarray, boxes: np.ndarray, image_sizes: np.ndarray, mirror: Mirror
) -> tuple[np.ndarray, np.ndarray]:
    reflected_shapes = _reflected(shapes[:, mirror.twins], image_sizes, mirror.axis)
    reflected_boxes = bounds(_reflected(boxes.reshape(-1, 2, 2), image_sizes, mirror.axis))
    return np.concatenate([shapes, reflected_shapes]), np.concatenate([boxes, reflected_boxes])


def _looks_symmetric(images: list[np.ndarray], shapes: np.ndarray, shape_model: ShapeModel, mirror: Mirror) -> bool:
    """Whether objects differ less from their mirror images, on average, than they do from each other.

    The corners of a card are symmetric, and what is printed on it is not.
    """
    sites = Sites.covering(shape_model.mean, across=16, count=40)

    def features(image: np.ndarray, shape: np.ndarray) -> np.ndarray:
        return sites.features(as_source(image), shape_model.mean, shape, shape)[: sites.length]

    chosen = np.unique(np.linspace(0, len(images) - 1, 100).astype(int))
    twins = _reflected(shapes[chosen][:, mirror.twins], np.array([images[i].shape[::-1] for i in chosen]), mirror.axis)
    plain = np.array([features(images[i], shapes[i]) for i in chosen])
    flipped = np.array([features(_flipped(images[i], mirror), twin) for i, twin in zip(chosen, twins, strict=True)])
    difference = plain - flipped
    asymmetry = (difference.mean(0) ** 2).sum() - difference.var(0, ddof=1).sum() / len(chosen)
    return bool(asymmetry < 0.5 * plain.var(0, ddof=1).sum())
