"""`lineament demo`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from lineament.cli.messages import working
from lineament.cli.options import Force, check_writable
from lineament.errors import LineamentError

PHOTO = "grace_hopper.jpg"
HEIGHT, GAP = 600, 12


def demo(
    folder: Annotated[Path, Option("--output", "-o", metavar="DIR", help="Where to write.")] = Path("demo"),
    force: Force = False,
) -> None:
    """Mark the face in a sample photo, and write a picture and a CSV."""
    check_writable(folder, is_folder=True)

    from matplotlib.cbook import get_sample_data
    from PIL import Image

    from lineament.batch import fit_images
    from lineament.batch.writing import CSV_TEXT, write_rows
    from lineament.cli.fit_run import check_drawing
    from lineament.drawing import close_up, draw, save_drawing
    from lineament.formats import Guard
    from lineament.model import load
    from lineament.storage.atomic import atomic_write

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

    whole = draw(photo, fit, ellipses=False, outlines=model.outlines)
    both = Image.new("RGB", (whole.width + GAP + HEIGHT, HEIGHT), "white")
    both.paste(whole)
    both.paste(close_up(photo, fit, side=HEIGHT, outlines=model.outlines), (whole.width + GAP, 0))
    save_drawing(both, picture)
    with atomic_write(table) as temporary, temporary.open("w", **CSV_TEXT) as file:
        write_rows([result], file, table, model, covariance=True)
    print(f"Found a face in {PHOTO}: {model.point_count} points, with confidence {fit.confidence:.3f}")
    print(f"Wrote {picture} and {table}")
    print("Try a photo of your own: lineament fit photo.jpg --all --draw out")
