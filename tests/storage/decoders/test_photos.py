import subprocess
import sys

import imagecodecs
import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageOps

from lineament.errors import LineamentError
from lineament.storage.images import Picture
from lineament.storage.paths import list_images


def netpbm(array, top):
    return b"P%d %d %d %d\n" % (3 + array.ndim, *array.shape[1::-1], top) + array.astype(">u2").tobytes()


DEEP = {
    "png": imagecodecs.png_encode,
    "jp2": lambda a: imagecodecs.jpeg2k_encode(a, reversible=True),
    "j2k": lambda a: imagecodecs.jpeg2k_encode(a, reversible=True, codecformat="j2k", bitspersample=12),
    "jpg": lambda a: imagecodecs.jpeg8_encode(a, lossless=True, bitspersample=16),
    "ppm": lambda a: netpbm(a, 65535),
    "pnm": lambda a: netpbm(a, 4095),
}


@pytest.mark.parametrize("suffix", DEEP)
def test_twelve_bits_in_a_deep_file_survive(tmp_path, colour, grey, assert_shows, suffix):
    for expected in (grey, colour):
        (path := tmp_path / f"a.{suffix}").write_bytes(DEEP[suffix](expected.astype("u2") * 16))
        assert_shows(path, expected)


@pytest.mark.parametrize("options", [{"lossless": True}, {"bitspersample": 12, "level": 100}], ids=str)
def test_a_jpeg_that_cannot_be_reduced_is_not_taken_to_be(tmp_path, colour, grey, assert_shows, options):
    tags = Image.Exif()
    tags[274] = 3
    segment = b"\xff\xe1" + (len(tags.tobytes()) + 2).to_bytes(2) + tags.tobytes()
    for expected in (grey, colour):
        stored = expected[::-1, ::-1].copy()
        data = imagecodecs.jpeg8_encode(stored if "lossless" in options else stored.astype("u2") * 16, **options)
        (path := tmp_path / "a.jpg").write_bytes(data[:2] + segment + data[2:])
        pixels, factor = Picture(path).pixels(2)
        assert (pixels.shape, factor) == (expected.shape, 1)
        assert_shows(path, expected, 2)
        path.write_bytes(data[:-50])
        with pytest.raises(LineamentError, match="cut short"):
            Picture(path).pixels()


def test_a_reduced_jpeg_keeps_its_colours_on_request(tmp_path, colour):
    Image.fromarray(colour).save(tmp_path / "a.jpg", quality=98, subsampling=0)
    picture = Picture(tmp_path / "a.jpg")
    assert picture.pixels(2)[0].shape == (24, 35)
    pixels, factor = picture.pixels(2, colour=True)
    assert factor == 2
    np.testing.assert_allclose(pixels, colour.reshape(24, 2, 35, 2, 3).mean(axis=(1, 3)), atol=4)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("suffix", ["heic", "avif"])
def test_phone_photos_are_turned_once(tmp_path, colour, assert_shows, suffix, orientation):
    image, path = Image.fromarray(colour), tmp_path / f"a.{suffix}"
    image.getexif()[274] = orientation
    expected = np.array(ImageOps.exif_transpose(image))
    if suffix == "heic":
        photo = pillow_heif.from_bytes("RGB", image.size, image.tobytes())
        photo.save(path, quality=95, exif=image.getexif().tobytes(), thumbnails=[16])
    else:
        image.save(path, quality=95, exif=image.getexif())
    assert list_images(tmp_path) == [path]
    assert_shows(path, expected, 3)


def test_a_deep_heic_file_keeps_its_depth_and_its_pages(tmp_path, colour, assert_shows):
    photos = pillow_heif.HeifFile()
    for each in (colour, 255 - colour):
        photos.add_frombytes("RGB;16", (70, 48), (each.astype("u2") * 257).tobytes())
    photos.save(tmp_path / "a.heic", quality=95, chroma=444, primary_index=1)
    for page, expected in zip(list_images(tmp_path), (255 - colour, colour), strict=True):
        assert Picture(page).pixels()[0].dtype == np.uint16
        assert_shows(page, expected, 3)


@pytest.mark.parametrize("suffix", ["gif", "png", "webp"])
def test_an_animation_has_pages(tmp_path, grey, assert_shows, suffix):
    first, *others = frames = [Image.fromarray(np.roll(grey, shift, 1)) for shift in range(3)]
    first.save(tmp_path / f"a.{suffix}", save_all=True, append_images=others, lossless=True)
    pages = list(zip(list_images(tmp_path), frames, strict=True))
    for page, expected in pages + pages[::-1]:
        assert_shows(page, np.array(expected))


@pytest.mark.parametrize("kind", ["RGBA.png", "LA.png", "P.png", "RGBA.webp", "RGBA.jp2", "deep", "pillow", "u1", "f4"])
def test_a_drawing_on_a_transparent_ground_lies_on_white(tmp_path, grey, assert_shows, kind):
    ink = np.dstack([0 * grey] * 3 + [255 - grey])
    source, mode = tmp_path / f"a.{kind}", kind.split(".")[0]
    if mode == "P":
        image = Image.fromarray(grey)
        image.putpalette(bytes(768))
        image.save(source, transparency=bytes(range(255, -1, -1)))
    elif "." in kind:
        Image.fromarray(ink).convert(mode).save(source, lossless=True)
    elif kind == "deep":
        source.write_bytes(imagecodecs.png_encode(ink[..., 2:].astype("u2") * 257))
    else:
        source = {"pillow": Image.fromarray(ink), "u1": ink, "f4": ink / np.float32(255)}[kind]
    assert_shows(source, grey)


def test_a_white_drawing_lies_on_black_and_an_empty_alpha_hides_nothing(colour, grey, assert_shows):
    assert_shows(np.dstack([np.full_like(colour, 255), grey]), grey)
    assert_shows(np.dstack([colour, 0 * grey]), colour)


def test_a_misnamed_file_is_read_by_its_contents(tmp_path, colour, assert_shows):
    for format in ("PNG", "TIFF", "WEBP"):
        Image.fromarray(colour).save(tmp_path / "a.jpg", format, lossless=True)
        assert_shows(tmp_path / "a.jpg", colour)


def test_ordinary_photos_load_no_other_decoder(tmp_path, colour):
    for name in ("a.jpg", "a.png"):
        Image.fromarray(colour).save(tmp_path / name)
    script = (
        "import sys; from lineament.storage.images import Picture; from lineament.storage.paths import list_images;"
        "[(Picture(p).pixels(2), Picture(p).scale) for p in list_images(sys.argv[1])]; print(*sys.modules)"
    )
    modules = subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True).split()
    assert "lineament.storage.decoders.jpeg" in modules
    assert not {"av", "imagecodecs", "pillow_heif", "pydicom", "scipy", "tifffile"} & set(modules)
