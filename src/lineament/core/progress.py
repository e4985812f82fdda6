"""How long jobs report their progress. The library itself never prints."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]
"""Called with the present task, the steps of it that are done, and its steps in all."""


Notify = Callable[[str], object]
"""Called with a line for the user."""


def silent(task: str, done: int, total: int) -> None:
    """Report nothing."""
