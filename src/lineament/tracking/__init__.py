"""Following objects from frame to frame."""

from lineament.tracking.stream import track
from lineament.tracking.tracker import Frame, Tracker

__all__ = ["Frame", "Tracker", "track"]
