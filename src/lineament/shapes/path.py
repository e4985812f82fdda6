"""The way that a fit took."""

from typing import NamedTuple

import numpy as np


class Step(NamedTuple):
    """One entry of a fit's path."""

    stage: str
    points: np.ndarray
    cost: float
    """What the stage minimises, at these points. NaN for a stage that minimises nothing."""
    stop: str = ""
    """Why the stage stopped, on its last step."""
