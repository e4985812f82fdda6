"""Finding objects without a box, and fitting from other detectors' boxes. Needs dlib and scikit-image."""

from collections import defaultdict
from pathlib import Path

import dlib
import numpy as np
from PIL import Image

import lineament as lm
from benchmarks import dlib_peer
from benchmarks.common import apart, decoded, faceless, parser, race, read, show, trained
from lineament.evaluation.errors import measure, nearest
from lineament.shapes.boxes import bounds

FOUND = 0.1


def share_found(objects: list[list[np.ndarray]], found: list[list[np.ndarray]]) -> str:
    """Of each image's true shapes, how many have a found shape close to them."""
    errors = [
        measure([shapes[nearest(np.array(shapes), truth)]], [truth]).mean if shapes else 1
        for truths, shapes in zip(objects, found, strict=True)
        for truth in truths
    ]
    return f"{np.mean(np.array(errors) < FOUND):.1%}"


def find_faces(model: lm.Model, data: lm.Dataset, predictor: dlib.shape_predictor) -> list[str]:
    by_image, detector = defaultdict(list), dlib.get_frontal_face_detector()
    for sample in data:
        by_image[id(sample.image)].append(sample)
    images = [samples[0].image for samples in by_image.values()]
    objects = [[sample.points for sample in samples] for samples in by_image.values()]
    (fits, ours), (shapes, theirs) = race(
        images, model.find, lambda image: [predictor(image, box) for box in detector(image)], rounds=2
    )
    return [
        share_found(objects, [[fit.points for fit in some] for some in fits]),
        share_found(objects, [[dlib_peer.points(shape) for shape in some] for some in shapes]),
        f"{ours.mean() * 1e3:.1f} ms, {ours.mean() / theirs.mean():.2f} of dlib's {theirs.mean() * 1e3:.1f} ms",
    ]


def other_boxes(model: lm.Model, data: lm.Dataset) -> list[list[str]]:
    rng, given = np.random.default_rng(0), np.array([sample.box for sample in data])
    centres, halves = (given[:, :2] + given[:, 2:]) / 2, (given[:, 2:] - given[:, :2]) / 2
    centres += 0.2 * halves * rng.choice([-1, 1], halves.shape)
    halves *= rng.choice([0.8, 1.2], (len(data), 1))
    kinds = {
        "given": given,
        "tight": bounds(data.points),
        "moved and resized": np.hstack([centres - halves, centres + halves]),
    }
    errors = {
        kind: measure([model.fit(s.image, box).points for s, box in zip(data, boxes, strict=True)], data.points).mean
        for kind, boxes in kinds.items()
    }
    return [
        [f"helen-test from {kind} boxes", f"{error:.4f}", "", f"{error / errors['given']:.2f}", "1.10"]
        for kind, error in errors.items()
    ]


def pasted(model: lm.Model, data: lm.Dataset, backgrounds: list[np.ndarray]) -> str:
    """Each image, at 0.4 to 1.2 times its size, somewhere on a larger photo."""
    rng, objects, found = np.random.default_rng(0), [], []
    for sample in [*data] * -(-100 // len(data)):
        canvas, image = (
            Image.fromarray(backgrounds[rng.integers(len(backgrounds))]).resize((1400, 1050)),
            Image.open(sample.image),
        )
        small = image.resize((np.array(image.size) * rng.uniform(0.4, 1.2)).astype(int).tolist())
        corner = rng.integers(np.subtract(canvas.size, small.size))
        canvas.paste(small, corner.tolist())
        objects.append([(sample.points + 0.5) * np.divide(small.size, image.size) - 0.5 + corner])
        found.append([model.fit(canvas).points])
    return share_found(objects, found)


def find_in_large_photo(path: Path) -> int:
    return len(lm.load().find(np.array(Image.open(path).convert("RGB").resize((6000, 4000)))))


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--predictor", default="/usr/share/dlib/shape_predictor_68_face_landmarks.dat")
    options = arguments.parse_args()
    model, predictor, empty = lm.load(), dlib.shape_predictor(options.predictor), faceless()
    helen, afw = decoded(read(options.data, "faces/helen-test")), read(options.data, "faces/afw-photos")
    rows = [
        ["Found in helen-test", *find_faces(model, helen, predictor), "99%"],
        ["Found in afw-photos", *find_faces(model, decoded(afw), predictor), "94%, in 0.4 of dlib's time"],
        [
            f"Faces in {len(empty)} pictures with none",
            sum(len(model.find(image)) for image in empty),
            "",
            "",
            "1 in 10",
        ],
        *other_boxes(model, helen),
        ["Peak MB for 24 megapixels", f"{apart(find_in_large_photo, afw[0].image)[1]:.0f}", "", "", "1,000"],
    ]
    for name in ("imm", "wings"):
        own = trained(options.data, f"{name}/train")
        rows.append(
            [f"Found: {name}, pasted", pasted(own, read(options.data, f"{name}/test"), empty[:-2]), "", "", "95%"]
        )
        rows.append(
            [f"{name} in {len(empty)} pictures with none", sum(len(own.find(image)) for image in empty), "", "", ""]
        )
    show(["", "Ours", "dlib's", "Ratio", "Target"], rows)


if __name__ == "__main__":
    main()
