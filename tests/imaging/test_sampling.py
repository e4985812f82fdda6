import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage, signal

from lineament.core.matrices import pad, project, quantise
from lineament.imaging.orientation import describe, halve, orientation_cells, pool_orientations
from lineament.imaging.sampling import LUMA, as_source
from lineament.imaging.scanning import correlate, pyramid
from lineament.imaging.workspace import Workspace
from lineament.shapes.similarity import transform

RNG = np.random.default_rng(0)
COLOUR = RNG.integers(256, size=(70, 90, 3))


def grid(height, width):
    return np.stack(np.meshgrid(np.arange(width), np.arange(height)), -1).astype(float)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
@pytest.mark.parametrize("is_grey", [True, False])
@pytest.mark.parametrize("width", [90, 5])
def test_sampling_is_bilinear_and_repeats_the_edge(dtype, is_grey, width):
    pixels = np.ascontiguousarray(COLOUR[:, :width, 0] if is_grey else COLOUR[:, :width], dtype)
    pose = 0.9, 0.4, -8.0, -12.0
    x, y = np.moveaxis(transform(pose, grid(80, 100)), -1, 0)
    expected = ndimage.map_coordinates(pixels * 1.0 if is_grey else pixels @ LUMA, [y, x], order=1, mode="nearest")
    assert np.allclose(Workspace(pixels).frame(pose, 80, 100), expected, atol=0.02)


@pytest.mark.parametrize("factor", [2, 4])
def test_shrinking_averages_areas(factor):
    pixels = COLOUR[:64, :88, 0].astype(np.uint8)
    expected = pixels.reshape(64 // factor, factor, -1, factor).mean((1, 3))
    corner = (factor - 1) / 2
    assert np.allclose(Workspace(pixels).frame((factor, 0, corner, corner), *expected.shape), expected, atol=1e-3)


@pytest.mark.parametrize("scale", [3, 7, 13, 30])
def test_shrinking_keeps_things_in_their_place(scale):
    plane = (grid(500, 500) @ (1, 2)).astype(np.float32)
    pose = scale * 0.8, scale * 0.6, 250.0, 60.0
    assert np.allclose(Workspace(plane).frame(pose, 8, 8), transform(pose, grid(8, 8)) @ (1, 2), atol=0.01)


@settings(max_examples=200, deadline=None, derandomize=True)
@given(st.tuples(*[st.floats()] * 4), st.floats())
def test_no_pose_or_point_reads_out_of_bounds(pose, coordinate):
    view = orientation_cells(as_source(COLOUR.astype(np.uint8)), pose, 2, 9, 9)
    out = np.empty(128, np.float32)
    describe(view, np.full((1, 2), coordinate), 4, out)
    assert np.isfinite(out).all()


def test_each_gradient_is_the_sum_of_its_two_directions():
    frame = np.zeros((10, 32), np.float32)
    frame[:, :12] = RNG.normal(size=(10, 12))
    cells, _ = pool_orientations(frame, 1, 8, 10)
    angles = np.arange(8) * np.pi / 4
    dy, dx = (slope[1:9, 1:11] * 2 for slope in np.gradient(frame))
    assert np.allclose(np.sqrt(2) * cells @ np.exp(1j * angles), dx + 1j * dy, atol=1e-4)
    assert ((cells > 1e-5).sum(-1) <= 2).all()


def test_descriptors_interpolate_normalised_cells():
    cells = RNG.random((12, 14, 8), np.float32)
    out = np.empty(4 * 4 * 8, np.float32)
    describe((cells, (1.0, 0.0, 0.0, 0.0), 0.0), np.array([[6.75, 5.0]]), 4, out)
    expected = ndimage.shift(cells, (-0.5, -0.25, 0), order=1)[3:7, 5:9]
    assert np.allclose(out, np.sqrt(expected / expected.sum()).ravel(), atol=1e-5)


def test_a_halved_view_is_the_view_of_larger_cells():
    source = as_source(COLOUR.astype(np.uint8))
    halved, direct = (
        halve(orientation_cells(source, (2.0, 0.0, 5.0, 5.0), 2, 12, 16)),
        orientation_cells(source, (4.0, 0.0, 6.0, 6.0), 4, 6, 8),
    )
    assert np.allclose(halved[0], direct[0], atol=0.01)
    assert halved[1] == pytest.approx(direct[1])


def test_products_equal_numpy_s():
    matrix, vector, out = RNG.normal(size=(7, 40)), pad(RNG.normal(size=(1, 40)))[0], np.empty(8, np.float32)
    project(pad(matrix), 0, vector, 0, out, 0, 8)
    assert np.allclose(out[:7], matrix @ vector[:40], atol=1e-4)
    weights, units = quantise(matrix)
    project(weights, 0, vector, 0, out, 0, 8)
    assert np.allclose((out * units)[:7], matrix @ vector[:40], atol=0.15)


def test_templates_are_correlated_with_every_window():
    cells, templates = RNG.random((11, 13, 8), np.float32), RNG.normal(size=(8, 3, 4, 8)).astype(np.float32)
    biases = RNG.normal(size=8).astype(np.float32)
    expected = np.array([signal.correlate(cells, one, "valid")[..., 0] for one in templates]) + biases[:, None, None]
    scores, chosen = correlate(cells, templates, biases)
    assert np.allclose(scores, expected.max(0), atol=1e-3)
    assert (chosen == expected.argmax(0)).all()


def test_bands_hold_each_window_once(monkeypatch):
    def window_rows():
        found = pyramid(as_source(COLOUR.astype(np.uint8)), (6, 6), (3.0, 3.5))
        return [top + cell * row for cells, (cell, _, _, top) in found for row in range(len(cells) - 5)]

    whole = window_rows()
    monkeypatch.setattr("lineament.imaging.scanning.BAND_CELLS", 10)
    assert len(whole) > 12
    assert window_rows() == pytest.approx(whole)
