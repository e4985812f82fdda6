"""From landmarks to the numbers that users publish: distances, angles, areas, and Procrustes shape."""

from lineament.measuring.frames import to_dataframe
from lineament.measuring.measurements import Measurements, measure

__all__ = ["Measurements", "measure", "to_dataframe"]
