"""The one error that bad input raises."""


class LineamentError(ValueError):
    """Bad input. The message names the file or value and the cause, one problem a line."""
