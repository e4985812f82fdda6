"""Our drawings as files: marked, so that they are never taken for photos."""

from pathlib import Path

from PIL import Image, PngImagePlugin

from lineament.storage.output import DRAWING, atomic_write
from lineament.storage.receipts import remember

SIGNATURE = "Drawn by Lineament"


def save_drawing(drawing: Image.Image, path: Path) -> None:
    """Write a PNG or else a JPEG. Any worker may, once the run has claimed the path."""
    with atomic_write(path) as temporary:
        if path.suffix.lower() == ".png":
            text = PngImagePlugin.PngInfo()
            text.add_text("comment", SIGNATURE)
            drawing.save(temporary, "PNG", pnginfo=text, compress_level=3)
        else:
            drawing.save(temporary, "JPEG", comment=SIGNATURE, quality=92, subsampling=0)
        remember(temporary, DRAWING)


def is_drawing(path: Path) -> bool:
    if not path.name.lower().endswith((".jpg", ".jpeg", ".png")) or not path.is_file():  # reading would empty a pipe
        return False
    try:
        with path.open("rb", buffering=0) as file:
            return SIGNATURE.encode() in file.read(256)
    except OSError:
        return False
