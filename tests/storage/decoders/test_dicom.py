import imagecodecs
import numpy as np
import pytest
from pydicom import Dataset, FileMetaDataset, uid
from pydicom.encaps import encapsulate

from lineament.errors import LineamentError
from lineament.storage.images import Picture
from lineament.storage.paths import list_images
from lineament.storage.video import Video

ENCODERS = {
    uid.JPEGLosslessSV1: lambda a: imagecodecs.jpeg8_encode(a, lossless=True, bitspersample=12 if a.ndim == 2 else 8),
    uid.JPEGLSLossless: imagecodecs.jpegls_encode,
    uid.JPEG2000Lossless: lambda a: imagecodecs.jpeg2k_encode(a, codecformat="j2k", reversible=True, mct=False),
    uid.JPEGExtended12Bit: lambda a: imagecodecs.jpeg8_encode(a, level=100, bitspersample=12 if a.ndim == 2 else 8),
    uid.JPEGBaseline8Bit: lambda a: imagecodecs.jpeg8_encode(a, level=100),
}
PLAIN = uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian, uid.DeflatedExplicitVRLittleEndian
LOSSLESS = *PLAIN, uid.RLELossless, *list(ENCODERS)[:3]


def item(**attributes):
    dataset = Dataset()
    dataset.update(attributes)
    return dataset


def write(path, frames, photometric="MONOCHROME2", syntax=PLAIN[0], **attributes):
    dataset = item(SOPClassUID=uid.SecondaryCaptureImageStorage, SOPInstanceUID="1.2.3")
    dataset.file_meta = FileMetaDataset()
    pixels = np.stack(frames) if len(frames) > 1 else frames[0]
    dataset.set_pixel_data(pixels, photometric, 12 if pixels.dtype == np.uint16 else 8 * pixels.itemsize)
    if syntax == uid.RLELossless:
        dataset.compress(syntax, encoding_plugin="pydicom")
    elif syntax not in PLAIN:
        dataset.PixelData = encapsulate([bytes(ENCODERS.get(syntax, bytes)(frame)) for frame in frames])
        dataset["PixelData"].VR = "OB"
    dataset.file_meta.TransferSyntaxUID = syntax
    dataset.update(attributes)
    dataset.save_as(path, enforce_file_format=True)
    return path


@pytest.mark.parametrize("syntax", [*LOSSLESS, uid.JPEGExtended12Bit], ids=lambda syntax: syntax.keyword)
@pytest.mark.parametrize("count", [1, 12])  # twelve frames are enough to be left in the file
@pytest.mark.parametrize("photometric", ["MONOCHROME1", "MONOCHROME2"])
def test_every_frame_of_every_compression(tmp_path, grey, assert_shows, photometric, count, syntax):
    frames = [np.roll(grey, shift, 1) for shift in range(count)]
    stored = [(255 - frame if photometric == "MONOCHROME1" else frame).astype("u2") * 16 for frame in frames]
    write(tmp_path / "a.dcm", stored, photometric, syntax)
    for page, expected in zip(list_images(tmp_path), frames, strict=True):
        assert_shows(page, expected, 0 if syntax in LOSSLESS else 0.1)


@pytest.mark.parametrize("syntax", [*LOSSLESS, *list(ENCODERS)[3:]], ids=lambda syntax: syntax.keyword)
def test_colour(tmp_path, colour, assert_shows, syntax):
    stated = {} if syntax in LOSSLESS else {"PhotometricInterpretation": "YBR_FULL_422"}
    assert_shows(write(tmp_path / "a.dcm", [colour], "RGB", syntax, **stated), colour, 3 if stated else 0)


def test_rescaling_is_applied_and_a_window_is_not(tmp_path, grey, assert_shows):
    stored = 100 - grey.astype("i2")
    path = write(tmp_path / "a.dcm", [stored], RescaleSlope=-2, RescaleIntercept=-1000, WindowCenter=0, WindowWidth=9)
    np.testing.assert_array_equal(Picture(path).pixels()[0], -2.0 * stored - 1000)
    assert_shows(path, grey)


@pytest.mark.parametrize("photometric", ["MONOCHROME1", "MONOCHROME2"])
def test_an_inverse_presentation_inverts_once(tmp_path, grey, assert_shows, photometric):
    assert_shows(write(tmp_path / "a.dcm", [255 - grey], photometric, PresentationLUTShape="INVERSE"), grey)


@pytest.mark.parametrize(
    ("attributes", "scale"),
    [
        ({}, None),
        ({"PixelSpacing": [0, 0]}, None),
        ({"PixelSpacing": [0.1, 0.1], "ImagerPixelSpacing": [0.2, 0.2]}, 0.1),
        ({"PixelSpacing": None, "ImagerPixelSpacing": [0.2, 0.2]}, 0.2),
        ({"ImagerPixelSpacing": [0.2, 0.2], "EstimatedRadiographicMagnificationFactor": 1.25}, 0.16),
        ({"SharedFunctionalGroupsSequence": [item(PixelMeasuresSequence=[item(PixelSpacing=[0.3, 0.3])])]}, 0.3),
    ],
)
def test_the_scale(tmp_path, grey, attributes, scale):
    assert Picture(write(tmp_path / "a.dcm", [grey], **attributes)).scale == pytest.approx(scale)


def test_oblong_pixels_have_no_scale_and_say_so(tmp_path, grey):
    picture = Picture(write(tmp_path / "a.dcm", [grey], PixelSpacing=[0.2, 0.1]))
    with pytest.warns(UserWarning, match=r"a\.dcm: its pixels are 0\.1 by 0\.2 mm"):
        assert picture.scale is None


def test_an_ultrasound_loop_is_a_video_with_its_rate_and_scale(tmp_path, grey):
    region = item(PhysicalUnitsXDirection=3, PhysicalUnitsYDirection=3, PhysicalDeltaX=0.02, PhysicalDeltaY=0.02)
    video = Video(write(tmp_path / "a.dcm", [grey] * 3, FrameTime=20, SequenceOfUltrasoundRegions=[region]))
    assert video.scale == pytest.approx(0.2)
    assert [shot.time for shot in video] == [0, 0.02, 0.04]


def test_files_are_found_as_scanners_name_them(tmp_path, grey):
    for name in ("IM0001", "1.2.840.113619.2", "DICOMDIR"):
        write(tmp_path / name, [grey])
    (tmp_path / "README").write_text("words " * 50)
    assert [path.name for path in list_images(tmp_path)] == ["1.2.840.113619.2", "IM0001"]


def test_what_cannot_be_read_is_named(tmp_path, grey):
    with pytest.raises(LineamentError, match=r"a\.dcm: DICOM in the form .*MPEG.* export it"):
        Picture(write(tmp_path / "a.dcm", [grey], syntax=uid.MPEG4HP41)).pixels()
    data = write(path := tmp_path / "b.dcm", [grey]).read_bytes()
    for kept in (400, len(data) - 100):
        path.write_bytes(data[:kept])
        with pytest.raises(LineamentError, match=r"b\.dcm: "):
            Picture(path).pixels()
