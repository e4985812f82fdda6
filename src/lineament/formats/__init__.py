"""Label files in and out. Nothing outside this package knows about formats."""

from lineament.formats import results
from lineament.formats.boxes import read_boxes
from lineament.formats.guard import Guard
from lineament.formats.paths import image_name, list_images
from lineament.formats.reading import Reading, inspect_dataset, read_dataset
from lineament.formats.registry import FORMATS, format_for
from lineament.formats.writing import write_dataset

__all__ = [
    "FORMATS",
    "Guard",
    "Reading",
    "format_for",
    "image_name",
    "inspect_dataset",
    "list_images",
    "read_boxes",
    "read_dataset",
    "results",
    "write_dataset",
]
