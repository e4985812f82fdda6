"""A pydicom plugin over imagecodecs, for the compressions that pydicom would need further packages for."""

from functools import cache

import imagecodecs
from pydicom import uid
from pydicom.pixels import get_decoder
from pydicom.pixels.decoders.base import Decoder, DecodeRunner

from lineament.errors import LineamentError

_CODECS = {
    **dict.fromkeys([uid.JPEGExtended12Bit, uid.JPEGLossless, uid.JPEGLosslessSV1], "jpeg_decode"),
    **dict.fromkeys(uid.JPEGLSTransferSyntaxes, "jpegls_decode"),
    **dict.fromkeys(uid.JPEG2000TransferSyntaxes, "jpeg2k_decode"),
}


@cache
def decoder_for(syntax: uid.UID) -> Decoder:
    if syntax in _CODECS:
        decoder = Decoder(syntax)  # a new one, so that a program's own use of pydicom is as it was
        decoder.add_plugin("imagecodecs", (__name__, decode_frame.__name__))
        return decoder
    try:
        return get_decoder(syntax)
    except NotImplementedError:
        raise LineamentError(f"DICOM in the form {syntax.name!r} cannot be read; export it uncompressed") from None


def is_available(syntax: str) -> bool:
    """pydicom asks this of a plugin's module."""
    return syntax in _CODECS


def decode_frame(data: bytes, runner: DecodeRunner) -> bytes:
    codec, options = _CODECS[runner.transfer_syntax], {}
    if codec == "jpeg_decode" and runner.samples_per_pixel == 3:  # as stored: the dataset says what the colours are
        options = {"colorspace": "RGB", "outcolorspace": "RGB"}
    levels = getattr(imagecodecs, codec)(data, **options)
    if levels.ndim == 3:
        runner.set_option("planar_configuration", 0)
    runner.set_option("bits_allocated", 8 * levels.itemsize)
    return levels.tobytes()
