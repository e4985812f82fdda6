"""HEIC and HEIF files, through libheif. It turns and crops them itself, and leaves out thumbnails and depth maps."""

from typing import BinaryIO

import numpy as np
import pillow_heif

from lineament.storage.decoders.page import Header, Page


def count(file: BinaryIO) -> int:
    return len(pillow_heif.open_heif(file))


def page(file: BinaryIO, index: int) -> Page:
    images = pillow_heif.open_heif(file, convert_hdr_to_8bit=False)
    image = sorted(images, key=lambda each: not each.info["primary"])[index]
    return Page(Header(image.size), lambda: np.array(image))
