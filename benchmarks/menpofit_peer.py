"""menpofit's whole-face AAM, as a program for menpofit's own Python, which cannot import Lineament.

It trains on an .npz of grey images, shapes and boxes. Then, for each index that it reads, it fits that test image and
prints the CPU seconds that this took.
"""

import sys
import time

import numpy as np
from menpo.feature import fast_dsift
from menpo.image import Image
from menpo.shape import PointCloud, bounding_box
from menpofit.aam import HolisticAAM, LucasKanadeAAMFitter, WibergInverseCompositional


def cropped(grey: np.ndarray, landmarks: PointCloud) -> Image:
    image = Image(grey[None] / 255.0)
    image.landmarks["own"] = landmarks
    return image.crop_to_landmarks_proportion(0.3)


def main(path: str) -> None:
    data = np.load(path)
    images = [cropped(data[f"train{i}"], PointCloud(shape[:, ::-1])) for i, shape in enumerate(data["shapes"])]
    model = HolisticAAM(
        images,
        holistic_features=fast_dsift,
        diagonal=150,
        scales=(0.5, 1.0),
        max_shape_components=20,
        max_appearance_components=150,
    )
    fitter = LucasKanadeAAMFitter(model, WibergInverseCompositional, n_shape=[5, 20], n_appearance=[30, 150])
    for line in sys.stdin:
        x0, y0, x1, y1 = data["boxes"][int(line)]
        image = cropped(data[f"test{int(line)}"], bounding_box((y0, x0), (y1, x1)))
        start = time.process_time()
        fitter.fit_from_bb(image, image.landmarks["own"], max_iters=[15, 5])
        print(time.process_time() - start, flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
