"""How well the posterior holds: pins, the doubt of each point, intervals, ellipses, and following real moves."""

import numpy as np
from scipy.stats import mannwhitneyu, norm

import lineament as lm
from benchmarks.common import parser, read, show, trained
from lineament.evaluation.following import follow_moves
from lineament.shapes.boxes import bounds, size_of
from lineament.shapes.ellipses import ELLIPSE
from lineament.shapes.similarity import as_complex
from lineament.storage.images import Picture

SETS = "wings", "cephalograms", "imm", "chests", "butterflies", "mice", "hands", "faces/helen-test"
HEADINGS = "1 pin", "3 pins", "AUC", "Near", "Far", "Ellipses", "Followed", "Moved by 10%", "Mean error"


def figures(model: lm.Model, data: lm.Dataset) -> list[str]:
    """Fits start from the tight true box."""
    pictures, boxes, truths = [Picture(sample.image) for sample in data], bounds(data.points), data.points
    fits = [model.fit(picture, box) for picture, box in zip(pictures, boxes, strict=True)]
    misses, sizes = truths - [fit.points for fit in fits], size_of(truths)
    errors, known = np.linalg.norm(misses, axis=2) / sizes[:, None], ~np.isnan(truths[..., 0])

    def after_pins(count: int) -> float:
        """The other points' summed error once the worst are pinned, over that before."""
        before = after = 0.0
        for picture, box, truth, own, size in zip(pictures, boxes, truths, errors, sizes, strict=True):
            worst, others = np.split(np.argsort(-np.nan_to_num(own)), [count])
            fit = model.fit(picture, box, pins={point: truth[point] for point in worst})
            before += np.nansum(own[others])
            after += np.nansum(np.linalg.norm(fit.points - truth, axis=1)[others]) / size
        return after / before

    limit = np.nanquantile(errors, 0.95)
    within = np.array([fit.within(limit * size) for fit, size in zip(fits, sizes, strict=True)])
    good, bad = within[errors <= limit], within[errors > limit]
    squares = np.einsum("sia,siab,sib->si", misses, np.linalg.inv([fit.covariance for fit in fits]), misses)
    far = follow_moves(model, data, move=0.1, jobs=1)
    shares = *intervals(model, fits, truths), (squares[known] < ELLIPSE).mean()
    return [
        *(f"{value:.3f}" for value in (after_pins(1), after_pins(3))),
        f"{mannwhitneyu(good, bad).statistic / len(good) / len(bad):.2f}",
        *(f"{share:.1%}" for share in shares),
        f"{follow_moves(model, data, jobs=1).share:.2f}",
        f"{((abs(far.shares - 1) < 0.2) | far.inside).mean():.0%}",
        f"{np.nanmean(errors, 1).mean():.4f}",
    ]


def intervals(model: lm.Model, fits: list[lm.Fit], truths: np.ndarray) -> list[float]:
    """The share of true distances within their 90% intervals: from each point to its nearest, and to its farthest."""
    mean = as_complex(model.shape_model.mean)
    first, order, shares = np.arange(len(mean)), abs(mean[:, None] - mean).argsort(1), []
    for second in (order[:, 1], order[:, -1]):
        scores = []
        for fit, truth in zip(fits, truths, strict=True):
            joint, spans = (
                fit.joint_covariance.reshape(len(mean), 2, len(mean), 2),
                fit.points[first] - fit.points[second],
            )
            blocks = (
                joint[first, :, first] + joint[second, :, second] - joint[first, :, second] - joint[second, :, first]
            )
            lengths = np.linalg.norm(spans, axis=1)
            deviations = np.sqrt(np.einsum("ia,iab,ib->i", spans, blocks, spans)) / lengths
            scores += [*abs(np.linalg.norm(truth[first] - truth[second], axis=1) - lengths) / deviations]
        shares.append(float(np.mean([score < norm.ppf(0.95) for score in scores if not np.isnan(score)])))
    return shares


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--sets", nargs="+", choices=SETS, default=SETS)
    arguments.add_argument("--labelled", type=int, default=0, help="train on so many objects, and not on all")
    options, rows = arguments.parse_args(), []
    for name in options.sets:
        source, test = ("faces/lfpw-train", name) if "/" in name else (f"{name}/train", f"{name}/test")
        rows.append([name, *figures(trained(options.data, source, options.labelled), read(options.data, test))])
    show(["Set", *HEADINGS], rows)


if __name__ == "__main__":
    main()
