"""Whether ellipses, confidence and the flags of covered points can be trusted."""

import numpy as np
from scipy.stats import mannwhitneyu

import lineament as lm
from benchmarks.common import FACE_TESTS, SMALL_SETS, decoded, parser, read, show, trained
from lineament.evaluation.errors import measure
from lineament.shapes.boxes import FAILURE, bounds


def coverage(fits: list[lm.Fit], data: lm.Dataset) -> str:
    errors, covariances = [fit.points for fit in fits] - data.points, np.array([fit.covariance for fit in fits])
    distances = np.einsum("sia,siab,sib->si", errors, np.linalg.inv(covariances), errors)
    return f"{(distances < -2 * np.log(0.1)).mean():.1%}"


def occlusion(model: lm.Model, data: lm.Dataset) -> list[list[str]]:
    """A square of half the face's width and height, anywhere on it, is replaced by a corner of another photo."""
    rng, clean_errors, errors, is_covered, is_flagged, clean_flags = np.random.default_rng(0), [], [], [], [], []
    for number, sample in enumerate(data):
        box, image = bounds(sample.points), sample.image.copy()
        half = (box[2:] - box[:2]) / 2
        corner = np.maximum(box[:2] + rng.random(2) * half, 0)
        (left, top), (right, bottom) = corner.astype(int), (corner + half).astype(int)
        piece = image[top:bottom, left:right]
        piece[:] = np.pad(data[number - 1].image, ((0, 200), (0, 200), (0, 0)), "reflect")[
            : len(piece), : piece.shape[1]
        ]
        clean, covered = model.fit(sample.image, sample.box), model.fit(image, sample.box)
        for fit, kept in ((clean, clean_errors), (covered, errors)):
            kept.append(np.linalg.norm(fit.points - sample.points, axis=1) / half.sum())
        is_covered.append(((sample.points >= corner) & (sample.points < corner + half)).all(1))
        is_flagged.append(covered.hidden)
        clean_flags.append(clean.hidden)
    under, flagged = np.array(is_covered), np.array(is_flagged)
    ratio = np.array(errors)[~under].mean() / np.array(clean_errors)[~under].mean()
    return [
        ["A quarter covered: error of the other points over the clean one", f"{ratio:.2f}", "1.25"],
        [
            "Flagged: covered points, the others, and clean faces' points",
            f"{flagged[under].mean():.0%}, {flagged[~under].mean():.0%}, {np.mean(clean_flags):.0%}",
            "",
        ],
    ]


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--model", help="a face model other than the bundled one")
    options = arguments.parse_args()
    model, rows, confidences, errors = lm.load(options.model), [], [], []
    for name in FACE_TESTS:
        data = read(options.data, name)
        fits = [model.fit(sample.image, sample.box) for sample in data]
        rows.append([f"Inside the 90% ellipse: {name}", coverage(fits, data), "80%" if "afw" in name else "85-95%"])
        confidences += [fit.confidence for fit in fits]
        errors += list(measure([fit.points for fit in fits], data.points).errors)
    confidence, failed = np.array(confidences), np.array(errors) > FAILURE
    auc = mannwhitneyu(confidence[~failed], confidence[failed]).statistic / failed.sum() / (~failed).sum()
    rows.append([f"AUC of confidence for the {failed.sum()} failures in {len(failed)}", f"{auc:.3f}", "0.97"])
    rows.append(
        [f"Failed, of the {(confidence > 0.9).sum()} above 0.9", f"{failed[confidence > 0.9].mean():.1%}", "2%"]
    )
    rows += occlusion(model, decoded(read(options.data, "faces/helen-test"), "RGB"))
    for name in SMALL_SETS:
        own, data = trained(options.data, f"{name}/train"), read(options.data, f"{name}/test")
        rows.append([f"Inside the 90% ellipse: {name}", coverage([own.fit(s.image) for s in data], data), "85-95%"])
    show(["", "Measured", "Target"], rows)


if __name__ == "__main__":
    main()
