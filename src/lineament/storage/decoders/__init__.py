"""A module for each family of image files, over the library that reads all of it. Each is imported when first needed.

A module has `count(file)`, the number of pages, and `page(file, index)`. What is sound and cannot be read raises
`LineamentError`. Any other error means that the file is damaged.
"""

import importlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import ModuleType
from typing import BinaryIO

from PIL import Image, UnidentifiedImageError

from lineament.errors import LineamentError
from lineament.storage.levels import TOO_LARGE

DICOM_SUFFIXES = ".dcm", ".dicom", ".ima"
_DICOM_PREAMBLE = 128
_HEAD = _DICOM_PREAMBLE + 4
_HEIF_BRANDS = b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1"


def _family_of(head: bytes) -> str:
    """Judged by the first bytes, as files are often misnamed."""
    if head[_DICOM_PREAMBLE:] == b"DICM":  # first, as its preamble may be a TIFF's
        return "dicom"
    if head.startswith((b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")):
        return "tiff"
    if head.startswith(b"\xff\xd8\xff"):
        return "jpeg"
    if head[4:8] == b"ftyp" and head[8:12] in _HEIF_BRANDS and b"avi" not in head[:64]:
        return "heif"
    is_bare_dicom = head.startswith((b"\2\0", b"\x08\0", b"\0\x08"))  # old files begin with their first group
    return "dicom" if is_bare_dicom else "photo"


def is_dicom(path: Path) -> bool:
    """Whether a file says that it is DICOM."""
    return _head_of(path)[_DICOM_PREAMBLE:] == b"DICM"


def is_stack(path: Path) -> bool:
    """Whether a file is of a family whose pages FFmpeg would not play."""
    return _family_of(_head_of(path)) in ("tiff", "dicom", "heif")


def _head_of(path: Path) -> bytes:
    with suppress(OSError):
        if path.is_file():  # reading would empty a pipe
            with path.open("rb") as file:
                return file.read(_HEAD)
    return b""


@contextmanager
def opened(path: str) -> Iterator[tuple[ModuleType, BinaryIO]]:
    """A file's decoder, and the file."""
    with open(path, "rb") as file:  # noqa: PTH123
        yield importlib.import_module(f"{__name__}.{_family_of(file.peek(_HEAD)[:_HEAD])}"), file


@contextmanager
def blaming(name: str) -> Iterator[None]:
    """Turn whatever goes wrong with an image into one plain error that names it."""
    try:
        yield
    except (MemoryError, ImportError):
        raise
    except LineamentError as error:
        raise LineamentError(f"{name}: {error}") from error
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise LineamentError(f"{name}: {TOO_LARGE}") from error
    except UnidentifiedImageError as error:
        raise LineamentError(f"{name}: not an image in a format that can be read") from error
    except Exception as error:  # parsers fail on damaged bytes in every way there is
        cause = getattr(error, "strerror", None) if isinstance(error, OSError) else None
        raise LineamentError(f"{name}: {cause or 'damaged image (' + ' '.join(str(error).split()) + ')'}") from error
