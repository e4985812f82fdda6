"""`lineament demo`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from lineament.cli.messages import working
from lineament.cli.options import Force
from lineament.errors import LineamentError

PHOTO = "grace_hopper.jpg"


def demo(
    folder: Annotated[Path, Option("--output", "-o", metavar="DIR", help="Where to write.")] = Path("demo"),
    force: Force = False,
) -> None:
    """Mark the face in a sample photo, and write a picture and a CSV."""
    from matplotlib.cbook import get_sample_data

    from lineament.batch import fit_images
    from lineament.batch.planning import Plan
    from lineament.batch.writing import write_rows
    from lineament.model import load
    from lineament.plotting.drawing import beside_close_up
    from lineament.storage.drawings import save_drawing
    from lineament.storage.output import DRAWING, FITS, Outputs

    photo = Path(str(get_sample_data(PHOTO, asfileobj=False)))
    picture, table = folder / "demo.jpg", folder / "demo.csv"
    with Outputs(force=force) as outputs:
        outputs.claim(picture, DRAWING)
        outputs.claim(table, FITS)
        model = load()
        with working(shown=False):
            (result,) = fit_images(model, [photo])
        fit = result.fit
        if not fit.found:
            raise LineamentError(f"{photo}: {result.status}")
        save_drawing(beside_close_up(photo, fit, model.outlines), picture)
        with outputs.table(table) as file:
            write_rows([result], Plan([photo], names=model.names), file, table, covariance=True)
    print(f"Found a face in {PHOTO}: {model.point_count} points, with confidence {fit.confidence:.3f}")
    print(f"Wrote {picture} and {table}")
    print("Try a photo of your own: lineament fit photo.jpg --all --draw out")
