"""DICOM files, through pydicom. Levels keep their whole range: no window is applied, as it would clip them."""

import math
from functools import partial
from typing import Any, BinaryIO

import numpy as np
from pydicom import Dataset, dcmread
from pydicom.pixels import apply_color_lut, apply_modality_lut, as_pixel_options
from pydicom.uid import ExplicitVRBigEndian, ExplicitVRLittleEndian, ImplicitVRLittleEndian

from lineament.errors import LineamentError
from lineament.storage.decoders.dicom_codecs import decoder_for
from lineament.storage.decoders.page import Header, Page
from lineament.storage.decoders.remembering import once_a_file
from lineament.storage.levels import negative

_PIXEL_KEYWORDS = "PixelData", "FloatPixelData", "DoubleFloatPixelData"
_DEFERRED = 1 << 16
"""Values of more bytes are left in the file."""
_CENTIMETRES = 3
"""An ultrasound region's code for that unit."""


def count(file: BinaryIO) -> int:
    return int(_dataset(file).get("NumberOfFrames") or 1)


def page(file: BinaryIO, index: int) -> Page:
    dataset = _dataset(file)
    interval = _positive(dataset.get("FrameTime"))
    header = Header((dataset.Columns, dataset.Rows), 1, _spacing(dataset, index), interval and interval / 1000)
    return Page(header, partial(_decode, file, dataset, index))


@once_a_file
def _dataset(file: BinaryIO) -> Dataset:
    dataset = dcmread(file, defer_size=_DEFERRED, force=True)
    if not any(keyword in dataset for keyword in _PIXEL_KEYWORDS):
        raise LineamentError("this DICOM file holds no image, or is cut short")
    if "TransferSyntaxUID" not in dataset.file_meta:
        is_implicit, is_little_endian = dataset.original_encoding
        explicit = ExplicitVRLittleEndian if is_little_endian else ExplicitVRBigEndian
        dataset.file_meta.TransferSyntaxUID = ImplicitVRLittleEndian if is_implicit else explicit
    return dataset


def _decode(file: BinaryIO, dataset: Dataset, index: int) -> np.ndarray:
    syntax = dataset.file_meta.TransferSyntaxUID
    decoder, keyword = decoder_for(syntax), next(keyword for keyword in _PIXEL_KEYWORDS if keyword in dataset)
    element: Any = dataset.get_item(keyword, keep_deferred=True)
    if element.value is None and not syntax.is_deflated:  # only this frame is read
        file.seek(element.value_tell)
        options = as_pixel_options(dataset, transfer_syntax_uid=syntax, pixel_keyword=keyword, pixel_vr=element.VR)
        levels, _ = decoder.as_array(file, index=index, **options)
    else:
        levels, _ = decoder.as_array(dataset, index=index)
    if dataset.PhotometricInterpretation == "PALETTE COLOR":
        return apply_color_lut(levels, dataset)
    if levels.ndim == 3:
        return levels
    levels = apply_modality_lut(levels, _of_frame(dataset, index, "PixelValueTransformationSequence"))
    is_negative = dataset.PhotometricInterpretation == "MONOCHROME1" or dataset.get("PresentationLUTShape") == "INVERSE"
    return negative(levels) if is_negative else levels


def _of_frame(dataset: Dataset, index: int, group: str) -> Dataset:
    """Where a frame's attributes are: in its own functional group, in the shared one, or at the top."""
    own, shared = (dataset.get(f"{whose}FunctionalGroupsSequence") or [] for whose in ("PerFrame", "Shared"))
    return next((each.get(group)[0] for each in [*own[index : index + 1], *shared] if each.get(group)), dataset)


def _spacing(dataset: Dataset, index: int) -> tuple[float, float] | None:
    """In the patient where the file says so, and otherwise on the detector or the film."""
    magnification = _positive(dataset.get("EstimatedRadiographicMagnificationFactor")) or 1
    regions = {
        (region.get("PhysicalDeltaY"), region.get("PhysicalDeltaX"))
        for region in dataset.get("SequenceOfUltrasoundRegions") or ()
        if region.get("PhysicalUnitsXDirection") == region.get("PhysicalUnitsYDirection") == _CENTIMETRES
    }
    for stated, factor in (
        (_of_frame(dataset, index, "PixelMeasuresSequence").get("PixelSpacing"), 1),
        (_of_frame(dataset, index, "FramePixelDataPropertiesSequence").get("ImagerPixelSpacing"), 1 / magnification),
        (dataset.get("NominalScannedPixelSpacing"), 1),
        (regions.pop() if len(regions) == 1 else None, 10),
    ):
        sides = [_positive(side) for side in np.ravel(stated or ())]  # between rows, then between columns
        if sides and (height := sides[0]) and (width := sides[-1]):
            return width * factor, height * factor
    return None


def _positive(value: Any) -> float | None:
    try:
        return float(value) if 0 < float(value) < math.inf else None
    except (TypeError, ValueError):
        return None
