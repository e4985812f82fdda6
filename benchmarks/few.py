"""Accuracy with no box from 1, 5 and all labelled objects; sides and turns; false objects; and 1,000 points."""

import itertools

import numpy as np
from PIL import Image

import lineament as lm
from benchmarks.common import apart, decoded, faceless, parser, read, show, trained
from lineament import synthetic
from lineament.evaluation.errors import measure
from lineament.shapes.boxes import bounds
from lineament.shapes.similarity import as_complex, as_points

TARGETS = {
    "wings": (0.0066, 0.0058, 0.0052),
    "cephalograms": (0.0190, 0.0128, 0.0094),
    "chests": (0.036, 0.025, 0.0125),
    "imm": (0.070, 0.035, 0.0220),
    "mice": (0.10, 0.035, 0.0195),
    "butterflies": (0.045, 0.023, 0.0145),
    "tongues": (None, 0.070, 0.042),
    "trilobites": (None, None, 0.15),
}


def errors(model: lm.Model, data: lm.Dataset, every: bool = False) -> np.ndarray:
    """None counts for more than 1, which is the error of an object that was not found."""
    return np.minimum(lm.evaluate(model, data, all=every, jobs=1).errors, 1)


def few(options) -> None:
    rows = []
    for name in options.sets:
        test, row = read(options.data, f"{name}/test"), [name]
        for count, target in zip((1, 5, 0), TARGETS[name], strict=True):
            if target and count in options.labelled:
                found = errors(trained(options.data, f"{name}/train", count), test, name == "butterflies")
                row.append(f"{found.mean():.4f} ({target})")
            else:
                row.append("")
        rows.append(row)
    show(["Mean error (target)", "1", "5", "All"], rows)


def scrambled(data: lm.Dataset, seed: int) -> lm.Dataset:
    """Every second object mirrored, and all at any angle, on a ground like the image's border."""
    rng, samples = np.random.default_rng(seed), []
    for number, sample in enumerate(decoded(data, "L")):
        image, points, angle = Image.fromarray(sample.image), as_complex(sample.points), rng.uniform(0, 360)
        points = points - complex(image.width - 1, image.height - 1) / 2
        if number % 2:
            image, points = image.transpose(Image.Transpose.FLIP_LEFT_RIGHT), -points.conj()
        image = image.rotate(angle, Image.Resampling.BICUBIC, expand=True, fillcolor=int(np.median(sample.image[0])))
        points = points * np.exp(-1j * np.radians(angle)) + complex(image.width - 1, image.height - 1) / 2
        samples.append(lm.Sample(np.array(image), as_points(points)))
    return lm.Dataset(samples)


def sides(options) -> None:
    test, plain = read(options.data, "wings/test"), trained(options.data, "wings/train")
    turned, rows = scrambled(test, 0), []
    usual, both = errors(plain, test).mean(), lm.train(scrambled(read(options.data, "wings/train"), 1), jobs=1)
    for name, model in (("plain", plain), ("mirrored and turned", both)):
        fits = [model.fit(sample.image) for sample in turned]
        right = sum(fit.mirrored == number % 2 for number, fit in enumerate(fits))
        found = measure([fit.points for fit in fits], turned.points).errors
        rows.append([name, f"{(found < 0.1).sum()} of {len(fits)}", right, f"{found.mean() / usual:.2f}"])
    show(["Wings trained on", "Found", "Sides right", "Error over the plain one's"], rows)


def rods(options) -> None:
    tubes = errors(trained(options.data, "tubes/train"), read(options.data, "tubes/test"), every=True)
    mice, model = read(options.data, "mice/test"), trained(options.data, "mice/train")
    boxed = measure([model.fit(sample.image, bounds(sample.points)).points for sample in mice], mice.points)
    show(["Tubes found", "Mice that fail from true boxes"], [[f"{(tubes < 0.1).mean():.1%}", f"{boxed.failed:.1%}"]])


def false(options) -> None:
    pictures, rows = faceless(), []
    for name, count in itertools.product(options.sets, options.labelled):
        model = trained(options.data, f"{name}/train", count)
        best = [fit.confidence for fit in map(model.fit, pictures) if fit.found]
        rows.append(
            [
                name,
                count or "all",
                len(best),
                f"{max(best, default=0):.2f}",
                sum(len(model.find(each)) for each in pictures),
            ]
        )
    show([f"In {len(pictures)} pictures of other things", "Labelled", "By fit", "Most confidence", "By find"], rows)


def _train_dense() -> float:
    test = synthetic.objects(10, 1000, seed=1, size=320)
    return errors(
        lm.train(synthetic.objects(39, 1000, size=320)), lm.Dataset(lm.Sample(s.image, s.points) for s in test)
    ).mean()


def dense(options) -> None:
    error, megabytes = apart(_train_dense)
    show(["Error with 1,000 points on 39 leaves", "Peak MB"], [[f"{error:.4f}", f"{megabytes:.0f}"]])


def whole_face(options) -> None:
    model = lm.train(read(options.data, "faces/lfpw-train"), "prob", features="es")
    show(["prob with es on afw"], [[lm.evaluate(model, read(options.data, "faces/afw"))]])


if __name__ == "__main__":
    parts = {part.__name__: part for part in (few, sides, rods, false, dense, whole_face)}
    arguments = parser(__doc__)
    arguments.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    arguments.add_argument("--sets", nargs="+", choices=TARGETS, default=list(TARGETS))
    arguments.add_argument("--labelled", nargs="+", type=int, default=[1, 5, 0], help="0 is all")
    chosen = arguments.parse_args()
    for part in chosen.parts:
        parts[part](chosen)
