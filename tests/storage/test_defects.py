import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import gaussian_filter

from lineament.storage.images import Picture

PLACES = {
    "corner": np.s_[0, 0],
    "centre": np.s_[80, 80],
    "cluster": np.s_[78:81, 78:81],
    "column": np.s_[:, 80],
    "scattered": np.random.default_rng(0).random((160, 160)) < 0.01,
    "margin": np.s_[:4],
}


@pytest.fixture(scope="module")
def clean(model, test_set):
    grey = np.array(Image.fromarray(test_set[0].image).convert("L"))
    return grey, model.fit(grey)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize(
    ("kind", "value"),
    [
        *(("f4", value) for value in (np.nan, np.inf, -np.inf, 1e6, 3e38, -9999)),
        *(("f8", value) for value in (np.nan, 1e300)),
        ("f2", np.inf),
        ("u2", 65535),
        ("i2", -32768),
        ("u4", 2**32 - 1),
        ("i8", 2**62),
    ],
)
def test_defects_give_the_clean_fit(model, clean, kind, value, place):
    grey, expected = clean
    for array in (grey.astype(kind), np.dstack([grey] * 3).astype(kind)):
        array[PLACES[place]] = value
        given = array.copy()
        np.testing.assert_allclose(model.fit(array).points, expected.points, atol=0.5)
        np.testing.assert_array_equal(array, given)


@pytest.mark.parametrize(("gain", "offset"), [(1e-20, 0), (1e30, 0), (1, 1e12)])
def test_levels_beyond_single_precision_give_the_clean_fit(model, clean, gain, offset):
    grey, expected = clean
    np.testing.assert_allclose(model.fit(grey * float(gain) + offset).points, expected.points, atol=0.01)


def test_a_small_bright_object_on_a_dark_ground_is_no_defect():
    array = np.zeros((300, 300), np.float32)
    array[100:110, 100:120] = array[200, 50:250] = 4000
    array = gaussian_filter(array, 0.7) + np.random.default_rng(0).normal(100, 3, array.shape).astype(np.float32)
    np.testing.assert_array_equal(Picture(array).pixels()[0], array)
    hot = array.copy()
    hot[20, 20] = 1e7
    np.testing.assert_allclose(Picture(hot).pixels()[0], array, atol=15)


def test_a_line_drawing_is_no_defect():
    array = np.zeros((300, 300), np.uint16)
    array[100, 50:250] = array[7, 7] = 65535
    np.testing.assert_array_equal(Picture(array).pixels()[0], array)


def test_a_region_without_values_is_dark():
    array = np.random.default_rng(0).uniform(5, 9, (40, 40)).astype(np.float32)
    array[:, :10] = np.nan
    assert (Picture(array).pixels()[0][:, :10] == np.nanmin(array)).all()
    assert not Picture(array[:, :10]).pixels()[0].any()
