import io

import numpy as np
import pytest
from PIL import Image

from lineament import LineamentError
from lineament.labelling.pictures import TILE, Pyramid


def shown(jpeg):
    return np.asarray(Image.open(io.BytesIO(jpeg)), float)


def test_contrast_brings_out_what_only_16_bits_hold(tmp_path):
    pixels = np.full((64, 96), 30_000, np.uint16)
    pixels[:, 48:], pixels[:16] = 30_040, np.linspace(0, 60_000, 48).repeat(2)
    Image.fromarray(pixels).save(tmp_path / "deep.png")
    pyramid = Pyramid(tmp_path / "deep.png")
    assert shown(pyramid.tile(1, 0, 0))[32, [20, 70]] == pytest.approx([128, 128], abs=1)
    assert shown(pyramid.tile(1, 0, 0, (0.5, 0.501)))[32, [20, 70]] == pytest.approx([0, 170], abs=2)


@pytest.mark.parametrize("name", ["wide.jpg", "wide.png"])
def test_a_patch_keeps_its_place_and_colour_at_every_level(tmp_path, name):
    pixels = np.zeros((128, TILE + 201, 3), np.uint8)
    pixels[32:64, TILE + 64 : TILE + 96] = 250, 20, 20
    Image.fromarray(pixels).save(tmp_path / name)
    pyramid = Pyramid(tmp_path / name)
    for factor, column in ((16, 0), (2, 0), (1, 1), (4, 0)):
        red, green, _ = np.moveaxis(shown(pyramid.tile(factor, column, 0)), 2, 0)
        y, x = (np.argwhere(red - green > 120).mean(0) + 0.5) * factor
        assert (x + column * TILE, y) == (TILE + 80, 48)
    with pytest.raises(LineamentError, match="no such tile"):
        pyramid.tile(2, 1, 0)
