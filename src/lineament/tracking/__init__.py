"""Following objects from frame to frame."""

from lineament.tracking.tracker import Frame, Tracker, track

__all__ = ["Frame", "Tracker", "track"]
