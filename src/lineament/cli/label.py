"""`lineament label`."""


def label() -> None:
    """Label images in the browser."""
