"""dlib's shape predictor, trained and run as its documentation advises."""

import dlib
import numpy as np
from numpy.typing import NDArray

Box = tuple[float, float, float, float]


def rectangle(box: Box | None, image: NDArray) -> dlib.rectangle:
    """The box as dlib wants it; the whole image without one."""
    return dlib.rectangle(*(round(side) for side in box or (0, 0, image.shape[1] - 1, image.shape[0] - 1)))


def train(
    images: list[NDArray], shapes: list[NDArray], boxes: list[Box | None], mirror: NDArray | None
) -> dlib.shape_predictor:
    """Train on one thread. `mirror` gives each point's twin, and adds the mirror images."""
    options = dlib.shape_predictor_training_options()
    options.oversampling_translation_jitter = 0.05
    options.num_threads = 1
    if len(images) < 400:
        options.oversampling_amount, options.nu, options.tree_depth, options.cascade_depth = 100, 0.05, 3, 12
    objects = list(zip(images, shapes, boxes, strict=True))
    if mirror is not None:
        for image, shape, box in objects[:]:
            right = image.shape[1] - 1
            flipped = box and (right - box[2], box[1], right - box[0], box[3])
            objects.append((np.ascontiguousarray(image[:, ::-1]), shape[mirror] * (-1, 1) + (right, 0), flipped))
    labels = [
        [dlib.full_object_detection(rectangle(box, image), [dlib.point(round(x), round(y)) for x, y in shape])]
        for image, shape, box in objects
    ]
    return dlib.train_shape_predictor([image for image, _, _ in objects], labels, options)


def points(detection: dlib.full_object_detection) -> NDArray:
    return np.array([(part.x, part.y) for part in detection.parts()], float)
