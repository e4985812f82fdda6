"""The `lineament` command.

Each command is the function of its name in the module of its name. Those modules import the library inside the
function, so that `--help` loads no NumPy.
"""

import atexit
import gc
import logging
import os
from collections.abc import Sequence
from importlib import import_module

import typer

import lineament
from lineament.cli.messages import in_plain_words, open_closed_streams

COMMANDS = ["label", "train", "fit", "track", "measure", "evaluate", "check", "convert", "info", "demo"]

app = typer.Typer(
    help="Learn the landmarks of any object from a few labelled images, then find them in photos and video.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for name in COMMANDS:
    module = import_module(f"{__name__}.{name}")
    app.command(name, **getattr(module, "COMMAND", {}))(in_plain_words(getattr(module, name)))


def show_version(wanted: bool) -> None:
    if wanted:
        print(f"lineament {lineament.__version__}", flush=True)
        raise typer.Exit


@app.callback()
def options(
    version: bool = typer.Option(False, "--version", help="Show the version.", is_eager=True, callback=show_version),
) -> None:
    pass


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command, by default the process's own, and raise `SystemExit` with its status."""
    if arguments is None:
        _tune_process()
    open_closed_streams()
    in_plain_words(app)(args=arguments, prog_name="lineament")  # for --help; each command tells its own


def _tune_process() -> None:
    # Searching Numba's many objects for garbage, as it loads and at the exit, would be a third of a short run.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    # Dask logs tracebacks of what we recover from, or tell in a line.
    logging.getLogger("distributed.client").disabled = True
    # The work is shared among our own threads, which those of BLAS would only get in the way of.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
