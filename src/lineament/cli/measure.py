"""`lineament measure`."""

import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from lineament.cli.choices import reads_labels
from lineament.cli.evaluate import Scale
from lineament.cli.messages import counted, say, working, wrote
from lineament.cli.options import Force, ImageFolder, Jobs, check_report
from lineament.errors import LineamentError
from lineament.storage.output import REPORT, Outputs, is_stream

Texts = list[str] | None
NAMED_TO_CHECK = 3


@reads_labels
def measure(
    data: Annotated[
        list[Path], Argument(metavar="DATA", help="Labels, fits or tracks; or images, or a video, to fit first.")
    ],
    model_file: Annotated[
        Path | None,
        Option("--model", "-m", metavar="MODEL", help="Fit the images, hold labelled points, and add 90% intervals."),
    ] = None,
    distance: Annotated[Texts, Option(metavar="NAME=A,B", help="From A to B.")] = None,
    angle: Annotated[
        Texts, Option(metavar="NAME=A,B,C[,D]", help="At B, or between the lines AB and CD: 0 to 180 degrees.")
    ] = None,
    area: Annotated[Texts, Option(metavar="NAME=A,B,C,...", help="Inside the polygon.")] = None,
    length: Annotated[Texts, Option(metavar="NAME=A,B,C,...", help="Along the outline. End on A to close it.")] = None,
    difference: Annotated[Texts, Option(metavar="NAME=M,N", help="The measure M less the measure N.")] = None,
    ratio: Annotated[Texts, Option(metavar="NAME=M,N", help="The measure M over the measure N.")] = None,
    measures: Annotated[Path | None, Option(metavar="TOML", help="A file of measures, outlines and pairs.")] = None,
    procrustes: Annotated[bool, Option("--procrustes", help="Add Procrustes coordinates: u_0, v_0, ...")] = False,
    pca: Annotated[int, Option(metavar="K", min=0, show_default=False, help="Add K principal components.")] = 0,
    slide: Annotated[
        Texts, Option(metavar="A,B,C,...", help="An outline of semilandmarks, or `curves` for a .tps file's.")
    ] = None,
    slide_by: Annotated[str, Option(metavar="WHAT", help="What sliding minimises: bending or distance.")] = "bending",
    symmetry: Annotated[bool, Option("--symmetry", help="Add the symmetric and asymmetric parts of shape.")] = False,
    pair: Annotated[Texts, Option(metavar="A,B", help="Mirror-image points. [default: found from the mean]")] = None,
    scale: Scale = None,
    groups: Annotated[
        str | None, Option(metavar="HOW", help="Each image's group: folder, your own CSV, or a pattern in its path.")
    ] = None,
    by: Annotated[str | None, Option(metavar="COLUMN", help="The column of that CSV which holds the groups.")] = None,
    all: Annotated[bool, Option("--all", help="With -m, measure every object found, not only the best.")] = False,
    image_folder: ImageFolder = None,
    long: Annotated[bool, Option("--long", help="A row for each value, not for each object.")] = False,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="CSV", help="Where to write the table. [default: printed]")
    ] = None,
    report: Annotated[
        Path | None, Option(metavar="HTML", help="Write a page with the PCA, distributions and specimens to check.")
    ] = None,
    jobs: Jobs = None,
    force: Force = False,
    *,
    choices: dict[str, Any],
) -> None:
    """Measure distances, angles, areas and shape.

    Give a point by its name, or by its number from 0 (tpsDig and geomorph count from 1). A..B is every point from A
    to B. Each option that names points can be repeated.
    """
    output = None if output == Path("-") else output
    if output and not is_stream(output) and output.suffix.lower() != ".csv":
        raise LineamentError(f"{output}: measures are written as CSV, so the name ends in .csv")
    check_report(report)
    options = {"distance": distance, "angle": angle, "area": area, "length": length}
    options |= {"difference": difference, "ratio": ratio}
    named: dict[str, Any] = {f"{kind}s": _named(kind, texts or []) for kind, texts in options.items()}
    named |= {"measures": measures, "slide": slide or (), "slide_by": slide_by, "pairs": pair or (), "by": by}

    from lineament.measuring import measurements
    from lineament.measuring.sources import open_source
    from lineament.model import load

    source = open_source(data, load(model_file) if model_file else None, all=all, images=image_folder, **choices)
    with Outputs([*source.files, model_file, measures, groups], force=force) as outputs:
        outputs.claim(output, measurements.MEASUREMENTS)
        outputs.claim(report, REPORT)
        with working(shown=bool(output) or not sys.stdout.isatty()) as progress:
            named |= {"procrustes": procrustes, "pca": pca, "symmetry": symmetry, "scale": scale, "groups": groups}
            result = measurements.measure(source, jobs=jobs, progress=progress, **named)
        try:
            with outputs.table(output) as file:
                result.table.write(file, None if output and is_stream(output) else output, long=long)
        finally:  # a reader such as `head` may close the output early
            for note in result.notes:
                say(f"note: {note}")
            if report:
                with outputs.writing(report) as temporary:
                    result.write_report(temporary, jobs=jobs)
    if result.shape and pca:
        shares = result.shape.variances[:pca] / result.shape.variances.sum()
        say(f"Shares of the variance: {', '.join(f'pc_{k} {share:.1%}' for k, share in enumerate(shares, 1))}")
    rows, doubts = result.specimens.rows, list(result.to_check().items())
    for index, reasons in doubts[:NAMED_TO_CHECK]:
        say(f"check: {rows[index].title}: {reasons}")
    others = f"; {len(doubts):,} to check{'' if report else ', which --report shows'}" * (len(doubts) > NAMED_TO_CHECK)
    say(f"Measured {counted(int(result.specimens.found.sum()), 'object')}{others}{wrote(output, report)}")
    if any(row.fit and row.has_error for row in rows):
        raise Exit(1)


def _named(kind: str, texts: list[str]) -> dict[str, str]:
    named = {}
    for text in texts:
        name, equals, points = map(str.strip, text.partition("="))
        if not (name and equals):
            raise LineamentError(f"--{kind} {text}: start with a name for its column, as in NAME={text.lstrip('=')}")
        if name in named:
            raise LineamentError(f"the {kind} {name}: another column has that name, so choose another")
        named[name] = points
    return named
