import numpy as np
import pytest
from scipy.ndimage import map_coordinates

from lineament.errors import LineamentError
from lineament.imaging.convolution import CONTRAST_FLOOR, Layer, assemble, cut_patches, run


def random_layer(rng, window, stride, inputs, outputs, groups=1, bias_groups=1, rectified=True):
    weights = rng.normal(0, 1 / np.sqrt(window * window * inputs), (groups, window, window, inputs, outputs))
    return Layer.rounded(weights, rng.normal(0, 0.3, (bias_groups, outputs)), stride, rectified)


def by_formula(layers, x):
    for layer in layers:
        window = layer.weights.shape[1]
        windows = np.lib.stride_tricks.sliding_window_view(x, (window, window), (1, 2))
        weights = np.broadcast_to(layer.weights * layer.unit, (len(x), *layer.weights.shape[1:]))
        x = np.einsum("pyxcij,pijco->pyxo", windows[:, :: layer.stride, :: layer.stride], weights)
        x = x + layer.biases[:, None, None]
        x = np.maximum(x, 0) if layer.rectified else x
    return x[:, 0, 0]


@pytest.mark.parametrize("patches", [1, 5, 6, 13])
def test_layers_compute_the_convolution_formula(patches):
    rng = np.random.default_rng(patches)
    layers = [
        random_layer(rng, 4, 2, 1, 16),
        random_layer(rng, 3, 2, 16, 32),
        random_layer(rng, 3, 1, 32, 48, bias_groups=patches),
        random_layer(rng, 1, 1, 48, 21, groups=patches, rectified=False),
    ]
    x = rng.standard_normal((patches, 16, 16, 1), np.float32)
    outputs = run(assemble(layers[0], layers, patches, 16, 1), x.ravel()).reshape(patches, -1)
    np.testing.assert_allclose(outputs[:, :21], by_formula(layers, x), atol=2e-3)


@pytest.mark.parametrize("level", [-1e12, 0, 1e-12, 1e12])
def test_whole_number_sums_never_overflow(level):
    layer = Layer.rounded(np.ones((1, 16, 16, 16, 16)), np.zeros((1, 16)), 1, False)
    outputs = run(assemble(layer, [layer], 1, 16, 16), np.full(16**3, level, np.float32))
    np.testing.assert_allclose(outputs, level * 16**3, rtol=1e-5)


@pytest.mark.parametrize(
    "shapes",
    [
        [],
        [(32, 1, 1, 16)],
        [(4, 2, 1, 16)],
        [(16, 1, 1, 16), (1, 1, 32, 16)],
        [(16, 1, 1, 16, 2)],
        [(16, 1, 1, 16, 1, 2)],
        [(8, 8, 1, 16, 3), (2, 1, 16, 16)],
        [(15, 2, 1, 16)],
    ],
)
def test_layers_that_would_read_out_of_bounds_are_refused(shapes):
    rng = np.random.default_rng(0)
    with pytest.raises(LineamentError, match="needs"):
        assemble(random_layer(rng, 1, 1, 2, 2), [random_layer(rng, *shape) for shape in shapes], 3, 16, 1)


@pytest.mark.parametrize(("gain", "offset"), [(1, 0), (200, 30_000), (1e-6, 0)])
def test_patches_are_bilinear_and_do_not_depend_on_the_grey_range(gain, offset):
    frame = np.random.default_rng(0).uniform(0, 100, (40, 48))
    corners = np.array([[0, 0], [3.25, 7.5], [31.9, 23.9]])
    rows, columns = np.mgrid[:16, :16]
    expected = np.array([map_coordinates(frame, [rows + y, columns + x], order=1).ravel() for x, y in corners])
    variances = expected.var(1, keepdims=True)
    expected = (expected - expected.mean(1, keepdims=True)) / np.sqrt(variances + CONTRAST_FLOOR * variances.mean())
    patches = cut_patches((frame * gain + offset).astype(np.float32), corners, 16)
    np.testing.assert_allclose(patches, expected.ravel(), atol=1e-4)


def test_patches_of_a_blank_frame_are_blank_wherever_they_are():
    corners = np.array([[np.nan, 1e30], [-np.inf, 2.3]])
    assert abs(cut_patches(np.full((17, 32), 200.1, np.float32), corners, 16)).max() < 0.01
