import itertools

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

from lineament.errors import LineamentError
from lineament.storage.images import Picture
from lineament.storage.paths import file_of, list_images

DEPTHS = {
    "u1": lambda a: a,
    "i1": lambda a: (a.astype(int) - 128).astype("i1"),
    "u2": lambda a: a.astype("u2") * 257,
    "12 in 16": lambda a: a.astype("u2") * 16,
    "i2": lambda a: a.astype("i2") * 100 - 9000,
    "u4": lambda a: a.astype("u4") * 0x01010101,
    "f2": lambda a: a.astype("f2"),
    "f4": lambda a: a.astype("f4") / 255,
    "f8": lambda a: a / 255,
}
LAYOUTS = [{}, {"rowsperstrip": 7, "byteorder": ">"}, {"tile": (32, 32), "bigtiff": True}]
COMPRESSIONS = [None, "lzw", "zlib", "zstd", "packbits"]


def turned(orientation):
    return [(274, "H", 1, orientation, True)]


@pytest.mark.parametrize("depth", DEPTHS)
@pytest.mark.parametrize("kind", ["minisblack", "miniswhite", "grey alpha", "rgb", "rgba", "planes", "bands"])
def test_every_depth_layout_and_compression_shows_one_picture(tmp_path, colour, grey, assert_shows, kind, depth):
    opaque = np.full_like(grey, 255)
    stored, options = {
        "minisblack": (grey, {}),
        "miniswhite": (255 - grey, {"photometric": "miniswhite"}),
        "grey alpha": (np.dstack([grey, opaque]), {"planarconfig": "contig", "extrasamples": ["unassalpha"]}),
        "rgb": (colour, {"photometric": "rgb"}),
        "rgba": (np.dstack([colour, opaque]), {"photometric": "rgb", "extrasamples": ["assocalpha"]}),
        "planes": (np.moveaxis(colour, 2, 0), {"photometric": "rgb", "planarconfig": "separate"}),
        "bands": (colour, {"photometric": "minisblack", "planarconfig": "contig"}),
    }[kind]
    for number, (layout, compression) in enumerate(itertools.product(LAYOUTS, COMPRESSIONS)):
        path = tmp_path / f"{number}.tif"
        tifffile.imwrite(path, DEPTHS[depth](stored), compression=compression, **layout, **options)
        assert_shows(path, grey if kind.startswith(("mini", "grey")) else colour)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation(tmp_path, colour, assert_shows, orientation):
    image = Image.fromarray(colour)
    image.getexif()[274] = orientation
    expected = np.array(ImageOps.exif_transpose(image))
    tifffile.imwrite(tmp_path / "deep.tif", DEPTHS["u2"](colour), tile=(16, 16), extratags=turned(orientation))
    image.convert("YCbCr").save(tmp_path / "print.tif", exif=image.getexif(), compression="tiff_lzw")
    assert_shows(tmp_path / "deep.tif", expected)
    assert_shows(tmp_path / "print.tif", expected, 1)
    assert Picture(tmp_path / "deep.tif").orientation == Picture(tmp_path / "print.tif").orientation == orientation


@pytest.mark.parametrize(
    ("mode", "compression"),
    [
        *(("1", each) for each in ("raw", "group3", "group4", "packbits")),
        *((mode, "tiff_lzw") for mode in ("P", "CMYK", "LAB", "YCbCr")),
        *((mode, "jpeg") for mode in ("L", "RGB", "YCbCr", "CMYK")),
    ],
)
def test_what_libtiff_writes(tmp_path, colour, assert_shows, mode, compression):
    image = Image.fromarray(colour).convert(mode)
    image.save(tmp_path / "a.tif", compression=compression)
    assert_shows(tmp_path / "a.tif", np.array(image.convert("RGB")), 3 if compression == "jpeg" else 1)


@pytest.mark.parametrize("compression", ["jpeg", "jpeg2000", "webp", "png", "lzma"])
def test_compressions_of_pictures(tmp_path, colour, assert_shows, compression):
    tifffile.imwrite(tmp_path / "a.tif", colour, compression=compression, tile=(32, 32))
    assert_shows(tmp_path / "a.tif", colour, 3)


def test_deep_palettes_and_inks(tmp_path, colour, grey, assert_shows):
    table = np.tile(65535 - np.arange(65536, dtype="u2"), (3, 1))
    tifffile.imwrite(tmp_path / "palette.tif", DEPTHS["u2"](255 - grey), photometric="palette", colormap=table)
    tifffile.imwrite(tmp_path / "ink.tif", DEPTHS["u2"](np.dstack([255 - colour, 0 * grey])), photometric="separated")
    assert_shows(tmp_path / "palette.tif", grey)
    assert_shows(tmp_path / "ink.tif", colour)


@pytest.mark.parametrize("depth", ["u1", "u2", "f4"])
@pytest.mark.parametrize("kind", ["unassalpha", "assocalpha", "unspecified"])
def test_alpha(tmp_path, colour, grey, assert_shows, kind, depth):
    opacity = (255 - grey[..., None]) / 255
    stored = np.dstack([np.rint(colour * opacity).astype("u1") if kind == "assocalpha" else colour, 255 - grey])
    tifffile.imwrite(tmp_path / "a.tif", DEPTHS[depth](stored), photometric="rgb", extrasamples=[kind])
    assert_shows(tmp_path / "a.tif", colour if kind == "unspecified" else colour * opacity + 255 * (1 - opacity), 1)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"compression": "zlib", "metadata": None},
        {"imagej": True},
        {"imagej": True, "truncate": True},
        {"truncate": True},
        {"ome": True},
        {"volumetric": True, "tile": (2, 16, 16)},
    ],
    ids=str,
)
def test_every_page_is_listed_and_read(tmp_path, grey, assert_shows, options):
    stack = np.stack([np.roll(grey, shift, 1) for shift in range(5)])
    tifffile.imwrite(path := tmp_path / "a.tif", stack, photometric="minisblack", **options)
    pages = list_images(tmp_path)
    assert [page.name for page in pages] == ["a.tif", "a.tif#2", "a.tif#3", "a.tif#4", "a.tif#5"]
    assert {file_of(page) for page in pages} == {path}
    assert list_images([pages[2]]) == [pages[2]]
    for page, expected in zip(pages, stack, strict=True):
        assert_shows(page, expected)
    with pytest.raises(LineamentError, match=r"a\.tif#6: no such page, as the file has 5"):
        Picture(f"{path}#6").pixels()


def test_thumbnails_masks_and_levels_are_no_pages(tmp_path, grey, assert_shows):
    with tifffile.TiffWriter(tmp_path / "a.tif") as file:
        file.write(grey[::4, ::4], subfiletype=1)
        file.write(grey, tile=(16, 16), subifds=1)
        file.write(grey[::2, ::2], subfiletype=1)
        file.write(grey[::2, ::2], tile=(16, 16))
        file.write(grey > 99, subfiletype=4, photometric="mask")
        file.write(grey[::4, ::4], subfiletype=1, subifds=1)
        file.write(grey[::-1])
        file.write(grey[:40, :30])
    for page, expected in zip(list_images(tmp_path), [grey, grey[::-1], grey[:40, :30]], strict=True):
        assert_shows(page, expected)


def test_a_file_that_pillow_has_opened_is_read_whole(tmp_path, colour, assert_shows):
    tifffile.imwrite(tmp_path / "a.tif", DEPTHS["12 in 16"](np.stack([colour, 255 - colour])))
    with Image.open(tmp_path / "a.tif") as image:
        image.seek(1)
        assert_shows(image, 255 - colour)


def test_a_file_may_be_named_like_a_page(tmp_path, grey, assert_shows):
    tifffile.imwrite(path := tmp_path / "a.tif#2", grey)
    assert file_of(path) == path
    assert_shows(path, grey)


def test_a_rewritten_stack_is_read_anew(tmp_path, grey):
    for count in (2, 5):
        tifffile.imwrite(tmp_path / "a.tif", np.stack([grey] * count))
        assert len(list_images(tmp_path)) == count


@pytest.mark.parametrize("options", [{"compression": "zlib"}, {"compression": "jpeg"}, {"imagej": True}], ids=str)
def test_a_stack_that_is_cut_short_says_so(tmp_path, grey, assert_shows, options):
    tifffile.imwrite(path := tmp_path / "a.tif", np.stack([grey] * 6), **options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert_shows(path, grey, 1)
    with pytest.raises(LineamentError, match=r"a\.tif#\d: damaged image"):
        Picture(list_images(path)[-1]).pixels()


@pytest.mark.parametrize(
    ("options", "scale"),
    [
        ({"imagej": True, "resolution": (2, 2), "metadata": {"unit": "micron"}}, 0.0005),
        ({"imagej": True, "resolution": (2, 2), "metadata": {"unit": "\\u00B5m"}}, 0.0005),
        ({"imagej": True, "resolution": (40, 40), "metadata": {"unit": "cm"}}, 0.25),
        ({"imagej": True, "resolution": (412.5, 412.5), "metadata": {"unit": "inch"}}, 25.4 / 412.5),
        ({"imagej": True, "resolution": (600, 600), "metadata": {"unit": "inch"}}, None),
        ({"imagej": True, "resolution": (2, 2), "metadata": {"unit": "pixel"}}, None),
        ({"imagej": True}, None),
        ({"ome": True, "metadata": {"PhysicalSizeX": 0.65, "PhysicalSizeY": 0.65}}, 0.00065),
        ({"ome": True, "metadata": {"PhysicalSizeX": 352.778, "PhysicalSizeY": 352.778}}, None),
        ({"ome": True}, None),
        ({"resolution": (72, 72), "resolutionunit": "inch"}, None),
        ({"resolution": (100, 100), "resolutionunit": "centimeter"}, None),
    ],
    ids=str,
)
def test_only_a_real_calibration_gives_a_scale(tmp_path, grey, options, scale):
    tifffile.imwrite(tmp_path / "a.tif", np.stack([grey] * 2), **options)
    assert [Picture(page).scale for page in list_images(tmp_path)] == pytest.approx([scale] * 2)


def test_raw_sensor_data_is_refused(tmp_path, grey):
    tifffile.imwrite(tmp_path / "a.tif", grey, photometric="cfa")
    with pytest.raises(LineamentError, match=r"a\.tif: .*CFA.*export it"):
        Picture(tmp_path / "a.tif").pixels()
