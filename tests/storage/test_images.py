import struct
import zlib

import av
import numpy as np
import pytest
from PIL import Image, ImageOps

from lineament.errors import LineamentError
from lineament.storage.images import Picture

COLOUR = np.random.default_rng(0).integers(0, 256, (24, 40, 3), dtype=np.uint8)
GREY = COLOUR[..., 0].copy()


def exif(orientation):
    tags = Image.Exif()
    tags[0x0112] = orientation
    return tags


@pytest.mark.parametrize("array", [COLOUR, GREY, GREY.astype(np.uint16), COLOUR.astype(np.float32)])
def test_a_ready_array_is_not_copied(array):
    picture = Picture(array)
    assert picture.pixels(8)[0] is array
    assert picture.pixels(8)[1] == 1
    assert picture.size == (40, 24)
    assert Picture.of(picture) is picture


@pytest.mark.parametrize(
    ("array", "expected"),
    [
        (np.dstack([COLOUR, np.full_like(GREY, 255)]), COLOUR),
        (GREY[..., None], GREY),
        (GREY > 99, (GREY > 99) * np.uint8(255)),
        (GREY / 255, (GREY / 255).astype(np.float32)),
        (GREY.astype(np.int32) * 1000 - 5, GREY.astype(np.float32) * 1000 - 5),
        (GREY.astype(">u2"), GREY.astype(np.uint16)),
        (COLOUR[::2, ::-1], COLOUR[::2, ::-1]),
        (np.array([[np.nan, 3.0], [5.0, np.inf]]), np.float32([[4, 3], [5, 4]])),
    ],
)
def test_other_arrays_are_converted_without_loss(array, expected):
    pixels, _ = Picture(array).pixels()
    np.testing.assert_array_equal(pixels, expected, strict=True)
    assert pixels.flags.c_contiguous


@pytest.mark.parametrize(
    "source", [np.zeros((0, 5)), np.zeros(5), np.zeros((3, 9, 9)), np.zeros((2, 9, 9, 3)), np.array([["a"]]), None]
)
def test_what_is_no_image_is_refused(source):
    with pytest.raises(LineamentError, match="image"):
        Picture(source)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("suffix", ["png", "tif", "webp"])
@pytest.mark.parametrize("array", [GREY, COLOUR])
def test_orientation_is_applied(tmp_path, array, suffix, orientation):
    stored = Image.fromarray(array)
    stored.save(path := tmp_path / f"a.{suffix}", exif=exif(orientation), lossless=True)
    stored.info["exif"] = exif(orientation).tobytes()
    shown = ImageOps.exif_transpose(stored)
    for source in (path, stored):
        assert Picture(source).size == shown.size
        np.testing.assert_array_equal(Picture(source).rgb(), shown.convert("RGB"))


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("size", [(320, 240), (323, 245), (324, 242)])
def test_a_reduced_jpeg_keeps_its_geometry(tmp_path, size, orientation):
    y, x = np.mgrid[: size[1], : size[0]]
    blob = 250 * np.exp(-((x - 120.3) ** 2 + (y - 90.6) ** 2) / 800)
    Image.fromarray(blob.astype(np.uint8)).convert("RGB").save(tmp_path / "a.jpg", quality=98, exif=exif(orientation))

    def centre(array):
        weights = np.maximum(array - 10.0, 0)
        return (np.indices(array.shape) * weights).sum(axis=(1, 2)) / weights.sum()

    with Image.open(tmp_path / "a.jpg") as image:
        expected = centre(np.array(ImageOps.exif_transpose(image).convert("L")))
    for shrink, most in [(0.5, 1), (2, 2), (7.9, 4), (20, 8)]:
        pixels, factor = Picture(tmp_path / "a.jpg").pixels(shrink)
        assert factor == most if size == (320, 240) or orientation == 1 else factor <= most
        np.testing.assert_allclose(factor * (centre(pixels) + 0.5) - 0.5, expected, atol=0.1)


def test_a_decoded_jpeg_is_kept_while_it_is_fine_enough(tmp_path):
    Image.fromarray(COLOUR).save(tmp_path / "a.jpg")
    picture = Picture(tmp_path / "a.jpg")
    half, _ = picture.pixels(2)
    assert picture.pixels(8)[0] is half
    assert picture.pixels(1)[0].shape == (24, 40)
    assert picture.rgb().std(axis=2).mean() > 5


def test_the_callers_image_is_left_as_it_was(tmp_path):
    Image.fromarray(COLOUR).save(tmp_path / "a.jpg")
    with Image.open(tmp_path / "a.jpg") as image:
        assert Picture(image).pixels(4)[1] == 1
        assert (image.mode, image.size) == ("RGB", (40, 24))


@pytest.mark.parametrize(("mode", "suffix"), [("P", "png"), ("RGBA", "png"), ("LA", "png"), ("CMYK", "tif")])
def test_colour_modes(tmp_path, mode, suffix):
    image = Image.fromarray(COLOUR).convert(mode)
    image.save(tmp_path / f"a.{suffix}")
    np.testing.assert_array_equal(Picture(tmp_path / f"a.{suffix}").rgb(), image.convert("RGB"))


@pytest.mark.parametrize(
    ("array", "suffix"),
    [(GREY * np.uint16(16), "png"), (GREY * np.uint16(257), "tif"), (GREY / np.float32(255), "tif")],
)
def test_deep_grey_files_keep_their_values(tmp_path, array, suffix):
    Image.fromarray(array).save(tmp_path / f"a.{suffix}")
    picture = Picture(tmp_path / f"a.{suffix}")
    np.testing.assert_array_equal(picture.pixels()[0], array, strict=True)
    np.testing.assert_array_equal(picture.rgb()[..., 1], GREY)


@pytest.mark.parametrize("codec", ["png", "tiff"])
def test_twelve_bits_in_a_colour_file_survive(tmp_path, codec):
    deep = COLOUR * np.uint16(16)
    encoder = av.CodecContext.create(codec, "w")
    encoder.width, encoder.height, encoder.pix_fmt = 40, 24, "rgb48be" if codec == "png" else "rgb48le"
    packets = encoder.encode(av.VideoFrame.from_ndarray(deep, format="rgb48le")) + encoder.encode(None)
    (path := tmp_path / f"a.{codec}").write_bytes(bytes(packets[0]))
    np.testing.assert_array_equal(Picture(path).pixels()[0], deep, strict=True)


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "bmp"])
@pytest.mark.parametrize("kept", [0, 20, 700])
def test_a_truncated_file_is_named(tmp_path, suffix, kept):
    Image.fromarray(COLOUR).save(path := tmp_path / f"cut.{suffix}")
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(LineamentError, match=f"cut.{suffix}: "):
        Picture(path).pixels()


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(LineamentError, match=r"gone\.jpg: No such file"):
        Picture(tmp_path / "gone.jpg").pixels()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("side", "accepted"), [(14_200, True), (17_000, False), (90_000, False)])
def test_the_pixel_limit_is_judged_from_the_header(tmp_path, side, accepted):
    Image.fromarray(GREY).save(path := tmp_path / "a.png")
    data = path.read_bytes()
    header = b"IHDR" + struct.pack(">II", side, side) + data[24:29]
    path.write_bytes(data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:])
    if accepted:
        assert Picture(path).size == (side, side)
    else:
        with pytest.raises(LineamentError, match="limit of 250,000,000 pixels"):
            Picture(path).pixels()
