import numpy as np

from lineament.shapes.boxes import bounds
from lineament.shapes.similarity import align
from lineament.training.augmentation import bent_copy
from lineament.training.crops import Crop


def test_a_bent_copy_keeps_its_points_on_their_dots():
    points, image = np.array([(60.0, 70), (150, 60), (140, 160), (70, 140)]), np.zeros((220, 220), np.uint8)
    for x, y in points.astype(int):
        image[y - 1 : y + 2, x - 1 : x + 2] = 255
    crop = Crop(image, points, bounds(points), np.array([0, 0, 220, 220]), *np.ones((2, 4), bool))
    for seed in range(5):
        copy = bent_copy(crop, 1, np.random.default_rng(seed))
        assert abs(align(copy.points, points - points.mean(0)) - points + points.mean(0)).max() > 0.5
        for x, y in copy.points:
            rows, columns = np.mgrid[-5:6, -5:6] + np.array([round(y), round(x)])[:, None, None]
            light = np.maximum(copy.image[rows, columns] - 60.0, 0)
            assert np.hypot(np.average(columns, weights=light) - x, np.average(rows, weights=light) - y) < 0.6
