"""`lineament train`."""

import time
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option
from typer.core import TyperCommand

from lineament.cli.choices import reads_labels
from lineament.cli.messages import counted, in_plain_words, print_facts, say, working
from lineament.cli.options import Boxes, Force, ImageFolder, Jobs
from lineament.errors import LineamentError


class _ListingMethods(TyperCommand):
    """Looks the methods up only for this command's own help, as that loads NumPy."""

    def format_epilog(self, context: Any, formatter: Any) -> None:
        from lineament.methods import METHODS

        with formatter.section("Methods"):
            formatter.write_dl([(name, method.summary) for name, method in METHODS.items()])


COMMAND = {"context_settings": {"ignore_unknown_options": True}, "cls": _ListingMethods}


def show_settings(method: str | None) -> None:
    if method is not None:
        from lineament.cli.settings import settings_help

        in_plain_words(lambda: print_facts(settings_help(method)))()
        raise Exit


@reads_labels
def train(
    arguments: Annotated[list[str], Argument(metavar="DATA", help="Label files, or folders of them, in any format.")],
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL", help="The model file to write.")],
    boxes: Boxes = None,
    image_folder: ImageFolder = None,
    method: Annotated[str, Option(metavar="NAME", help="One of the methods below.")] = "fast",
    features: Annotated[
        str | None, Option(metavar="NAME", help="orientation, es or ni, for a method that has the choice.")
    ] = None,
    groups: Annotated[
        str | None,
        Option(
            metavar="HOW", help="Images to hold out together: folder, a CSV of image,group, or a regular expression."
        ),
    ] = None,
    keep_outliers: Annotated[
        bool, Option("--keep-outliers", help="Learn even from labels that are surely wrong.")
    ] = False,
    accept_fits: Annotated[bool, Option("--accept-fits", help="Count untouched fits as checked labels.")] = False,
    terms: Annotated[str, Option(metavar="TEXT", help="Terms of use, to keep in the model.")] = "",
    jobs: Jobs = None,
    seed: Annotated[int, Option(metavar="N", min=0, help="The same data and seed give the same model.")] = 0,
    force: Force = False,
    _settings: Annotated[
        str | None,
        Option(
            "--settings", metavar="METHOD", help="List a method's own options.", is_eager=True, callback=show_settings
        ),
    ] = None,
    *,
    choices: dict[str, Any],
) -> None:
    """Learn a model from labelled images.

    Prints the error to expect on new images, and names the labels that look wrong. Each method has options of its own,
    which --settings lists.
    """
    from lineament.cli.settings import split_settings
    from lineament.formats import inspect_dataset
    from lineament.methods import settings_of
    from lineament.storage.output import MODEL, Outputs
    from lineament.training import pipeline
    from lineament.training.groups import named_groups

    data, settings = split_settings([*arguments, *([] if features is None else ["--features", features])], method)
    chosen = settings_of(method, **settings)
    checkpoint = None
    if hasattr(chosen, "checkpoint") and "checkpoint" not in settings:
        checkpoint = Path(f"{output}.checkpoint")
        settings["checkpoint"] = str(checkpoint)

    reading = inspect_dataset(data, boxes=boxes, images=image_folder, **choices)
    dataset = reading.checked()
    if Path(settings.get("checkpoint", "")).resolve() == output.resolve():
        raise LineamentError(f"{output}: the checkpoint and the model cannot be one file")
    options: dict[str, Any] = {"keep_outliers": keep_outliers, "accept_fits": accept_fits, "terms": terms, "seed": seed}
    options["groups"] = named_groups(dataset, groups) if groups else None
    options |= settings
    with Outputs(reading.files, force=force) as outputs:
        outputs.claim(output, MODEL)
        for note in reading.notes:
            say(f"note: {note}")
        say(f"Training {method} on {counted(len(dataset), 'object')} of {counted(len(dataset[0].points), 'point')}")
        if checkpoint:
            checkpoint.parent.mkdir(parents=True, exist_ok=True)
        start = time.monotonic()
        with working() as progress:
            model = pipeline.train(dataset, method, jobs=jobs, progress=progress, **options)
        with outputs.writing(output) as temporary:
            model.save(temporary)
    if checkpoint:
        checkpoint.unlink(missing_ok=True)
    say(f"Wrote {output} in {time.monotonic() - start:.0f} s")

    record = model.record
    print(f"Held-out error: {record.held_out}")
    if record.unchecked:
        print(f"That leaves out {counted(record.unchecked, 'fit')} that nobody has checked; --accept-fits counts them.")
    if record.outliers:
        print(f"Check the labels of {counted(len(record.outliers), 'shape outlier')}:", *record.outliers, sep="\n  ")
