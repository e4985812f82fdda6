"""Label files in and out. Nothing outside this package knows about formats."""

from lineament.formats.boxes import read_boxes
from lineament.formats.datasets.choices import Choices, names_from
from lineament.formats.datasets.reading import Reading, inspect_dataset, read_dataset
from lineament.formats.datasets.registry import FORMATS, format_for
from lineament.formats.datasets.writing import label_files, label_texts, write_dataset, write_labels

__all__ = [
    "FORMATS",
    "Choices",
    "Reading",
    "format_for",
    "inspect_dataset",
    "label_files",
    "label_texts",
    "names_from",
    "read_boxes",
    "read_dataset",
    "write_dataset",
    "write_labels",
]
