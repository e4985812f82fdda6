"""Label files in and out. Nothing outside this package knows about formats."""

from lineament.formats.boxes import read_boxes
from lineament.formats.datasets.reading import Reading, inspect_dataset, read_dataset
from lineament.formats.datasets.registry import FORMATS, format_for
from lineament.formats.datasets.writing import write_dataset

__all__ = ["FORMATS", "Reading", "format_for", "inspect_dataset", "read_boxes", "read_dataset", "write_dataset"]
