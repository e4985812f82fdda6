"""`lineament demo`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from lineament.cli.messages import working
from lineament.cli.options import Force
from lineament.errors import LineamentError
from lineament.storage.output import check_writable

PHOTO = "grace_hopper.jpg"


def demo(
    folder: Annotated[Path, Option("--output", "-o", metavar="DIR", help="Where to write.")] = Path("demo"),
    force: Force = False,
) -> None:
    """Mark the face in a sample photo, and write a picture and a CSV."""
    check_writable(folder, is_folder=True)

    from matplotlib.cbook import get_sample_data

    from lineament.batch import fit_images
    from lineament.batch.writing import write_rows
    from lineament.formats.datasets.guard import Guard
    from lineament.model import load
    from lineament.plotting.drawing import beside_close_up, check_drawing, save_drawing

    photo = Path(str(get_sample_data(PHOTO, asfileobj=False)))
    picture, table = folder / "demo.jpg", folder / "demo.csv"
    check_drawing(picture, force)
    Guard(force=force).check(table)
    model = load()
    with working(shown=False):
        (result,) = fit_images(model, [photo])
    fit = result.fit
    if not fit.found:
        raise LineamentError(f"{photo}: {result.status}")

    save_drawing(beside_close_up(photo, fit, model.outlines), picture)
    write_rows([result], table, model, covariance=True)
    print(f"Found a face in {PHOTO}: {model.point_count} points, with confidence {fit.confidence:.3f}")
    print(f"Wrote {picture} and {table}")
    print("Try a photo of your own: lineament fit photo.jpg --all --draw out")
