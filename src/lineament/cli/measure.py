"""`lineament measure`."""


def measure() -> None:
    """Measure landmarks."""
