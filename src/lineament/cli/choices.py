"""The options that settle what label files leave open, for every command that reads labels."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

from typer import Option

_OPTIONS = {
    "category": Annotated[
        list[str] | None, Option(metavar="NAME", help="The kind of object to read, if there are several. Repeatable.")
    ],
    "y_axis": Annotated[str | None, Option(metavar="down|up", help="Which way y runs in a plain table of X1,Y1,...")],
    "missing": Annotated[
        list[str] | None, Option(metavar="X,Y", help="What stands for a missing point: 0,0, -1,-1 or none. Repeatable.")
    ],
    "point_names": Annotated[
        str | None, Option(metavar="A,B,...|FILE", help="Names for the points, with commas or a line each in a file.")
    ],
}


def reads_labels(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command these options in place of its parameter `choices`, which gets them as `read_dataset` keywords."""

    @functools.wraps(command)
    def run(**options: Any) -> None:
        choices = {name: options.pop(name) for name in _OPTIONS}
        command(**options, choices=choices)

    own = [each for each in inspect.signature(command).parameters.values() if each.name != "choices"]
    added = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        for name, annotation in _OPTIONS.items()
    ]
    run.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in [*own, *added]}
    return run
