"""`lineament info`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from lineament.cli.messages import print_facts


def info(
    model_file: Annotated[Path | None, Argument(metavar="MODEL", help="[default: the bundled face model]")] = None,
) -> None:
    """Describe a model: its stages, points, training and terms of use."""
    from lineament.model import load

    print_facts(load(model_file).describe())
