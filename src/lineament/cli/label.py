"""`lineament label`."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from lineament.cli.choices import reads_labels
from lineament.cli.messages import counted, progress_bar, say, wrote
from lineament.cli.options import Force, ImageFolder, Jobs


@reads_labels
def label(
    source: Annotated[
        Path, Argument(metavar="FOLDER|VIDEO|LABELS", help="Images to label, or labels or fits to review.")
    ],
    model_file: Annotated[
        Path | None, Option("--model", "-m", metavar="MODEL", help="A model to propose points from the start.")
    ] = None,
    output: Annotated[
        Path | None,
        Option(
            "--output",
            "-o",
            metavar="FILE",
            help="The labels. The model and the work go beside them. [default: SOURCE-labels.csv]",
        ),
    ] = None,
    to: Annotated[str | None, Option(metavar="FORMAT", help="The format to write, as for convert.")] = None,
    image_folder: ImageFolder = None,
    frames: Annotated[
        int | None, Option(metavar="N", min=1, help="How many frames of a video to pick. [default: 100]")
    ] = None,
    port: Annotated[int | None, Option(metavar="N", min=0, max=65535, help="[default: a free one]")] = None,
    no_browser: Annotated[bool, Option("--no-browser", help="Only print the page's address.")] = False,
    jobs: Jobs = None,
    force: Force = False,
    *,
    choices: dict[str, Any],
) -> None:
    """Label images in the browser, with a model that learns as you go.

    Prints the page's address, and serves it until Ctrl-C. Every edit is kept at once, and the same command goes on
    where you were.
    """
    import threading
    import webbrowser

    from lineament.formats import names_from
    from lineament.labelling.address import listen
    from lineament.labelling.api import Api
    from lineament.labelling.jobs import model_in
    from lineament.labelling.learner import Learner
    from lineament.labelling.opening import inspect_source, oddness, take_in
    from lineament.labelling.places import Places
    from lineament.labelling.saving import check_outputs, save_on_leaving
    from lineament.labelling.server import application, learning, serve
    from lineament.labelling.session import Session
    from lineament.labelling.work import Work
    from lineament.labelling.worker import Worker

    places = Places.of(source, output, to)
    model = model_in(model_file.resolve()) if model_file else None
    names = (model.names or model.point_count) if model else ()
    with progress_bar(shown=sys.stderr.isatty()) as progress:
        found = inspect_source(places, frames=frames, progress=progress, names=names, images=image_folder, **choices)
    if not places.work.exists():
        check_outputs(places, found, force)
    listener, address = listen(places.work, port)
    with listener, Work(places.work) as work:
        given = take_in(work, found, model_file, names_from(choices["point_names"]))
        address.keep(work.folder)
        print(address.url, flush=True)
        for note in [*found.reading.notes, *found.reading.unused]:
            say(f"note: {note}")
        if output and (usual := Places.of(source).work).exists() and usual.resolve() != work.folder:
            say(f"note: other work on these images is in {usual}; leave out -o to go on with that")
        say(f"Labelling {counted(len(work.images), 'image')}. Every edit is kept in {places.work}. Ctrl-C stops.")
        worker = Worker()
        learner = Learner(work, given, run=worker, threads=jobs)
        session = Session(work, learner, oddness(work, found.reading.everything))
        if not no_browser:  # a browser in the terminal does not return
            threading.Thread(target=webbrowser.open, args=[address.url], daemon=True).start()
        with learning(learner, worker.close) as changed, suppress(KeyboardInterrupt):
            serve(application(Api(session, places, changed, force), address.token), listener)
        files = save_on_leaving(session, places, force, say)
        checked = sum(state == "checked" for state in work.states().values())
        say(f"Checked {checked:,} of {counted(len(work.images), 'image')}{wrote(*files)}. The same command goes on.")
