"""Feature planes, MOSSE filters, and the strategies that read their responses."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import fft, ndimage, signal

from lineament.errors import LineamentError
from lineament.imaging.mosse import cross_power, solve_filter
from lineament.imaging.orientation import FAINT, orientation_cells
from lineament.imaging.planes import correlate, grey_planes, local_mean, orientation_planes
from lineament.imaging.sampling import as_source
from lineament.shapes.boxes import size_of
from lineament.shapes.similarity import fit_pose
from lineament.stages.clm.detectors import LocalDetectors
from lineament.stages.clm.learning import learn_detectors
from lineament.stages.clm.strategies import (
    CELL_VARIANCE,
    FADE,
    HEIGHT,
    LEAST_LOG_ODDS,
    gaussian_response,
    kernel_density,
    sharpen,
    weighted_peak,
)
from lineament.training.preparation import prepare

CELLS = np.stack(np.meshgrid(np.arange(16.0), np.arange(16.0)), -1)
MIDDLE = np.array([[7.5, 7.5]])


def bump(mean, covariance):
    offsets = CELLS - mean
    return np.exp(-np.einsum("yxa,ab,yxb->yx", offsets, np.linalg.inv(covariance), offsets) / 2)[None].astype(
        np.float32
    )


@pytest.fixture(scope="module")
def examples(train_set):
    return prepare(train_set, copies=False)


@pytest.fixture(scope="module", params=["orientation", "ni"])
def detectors(examples, request):
    return learn_detectors(examples, request.param, 32)


def respond(detectors, examples, image, points):
    return detectors.respond(as_source(image), fit_pose(examples.shape_model.mean, points), points)


@pytest.mark.parametrize(("channels", "side"), [(1, 3), (3, 4), (2, 8)])
def test_a_filter_is_the_least_squares_one(channels, side):
    rng = np.random.default_rng(0)
    patches, target = rng.normal(size=(7, channels, 8, 8)), rng.random((8, 8))
    taps = [
        np.roll(patches[:, channel], (-y, -x), (1, 2)).ravel() for channel, y, x in np.ndindex(channels, side, side)
    ]
    design = np.transpose(taps)
    penalty = np.sqrt(0.1 * (design**2).sum(0).mean()) * np.eye(len(taps))
    wanted = np.concatenate([np.tile(target.ravel(), 7), np.zeros(len(taps))])
    expected = np.linalg.lstsq(np.vstack([design, penalty]), wanted)[0]
    solved = solve_filter(cross_power(patches) / 7, patches.mean(0), target, side, 0.1)
    np.testing.assert_allclose(solved.ravel(), expected, atol=1e-10)


def test_a_filter_as_large_as_its_patches_is_the_mosse_quotient():
    rng = np.random.default_rng(1)
    patches, target = rng.normal(size=(5, 1, 9, 9)), rng.random((9, 9))
    spectra = fft.fft2(patches[:, 0])
    conjugate = (fft.fft2(target) * spectra.conj()).sum(0) / ((abs(spectra) ** 2).sum(0) + 0.2 * (patches**2).sum())
    solved = solve_filter(cross_power(patches), patches.sum(0), target, 9, 0.2)
    np.testing.assert_allclose(solved[0], fft.ifft2(conjugate.conj()).real, atol=1e-10)


@pytest.mark.parametrize(("channels", "side"), [(1, 19), (8, 11), (2, 1)])
def test_responses_are_correlations(channels, side):
    rng = np.random.default_rng(2)
    planes, filters = rng.random((channels, 40, 48), np.float32), rng.random((3, channels, side, side), np.float32)
    corners = np.array([[0, 0], [3, 5], [33 - side, 25 - side]])
    for response, own, (x, y) in zip(correlate(planes, filters, corners), filters, corners, strict=True):
        expected = signal.correlate(planes, own, "valid")[0, y : y + 16, x : x + 16]
        np.testing.assert_allclose(response, expected, rtol=1e-4, atol=1e-5)


def test_a_local_mean_is_a_box_filter():
    plane = np.random.default_rng(3).random((9, 32), np.float32)
    np.testing.assert_allclose(local_mean(plane, 3), ndimage.uniform_filter(plane, 7, mode="nearest"), rtol=1e-5)


@pytest.mark.parametrize("planes", [grey_planes, orientation_planes])
def test_planes_ignore_brightness_and_contrast(planes, test_set):
    image, pose = test_set[0].image[..., 1].copy(), (2.0, 0.3, 40.0, 20.0)
    plain = planes(as_source(image), pose, 30, 32)
    assert plain.std() > 0.1
    for changed in image.astype(np.uint16) * 200 + 999, image.astype(np.float32) / 1000:
        np.testing.assert_allclose(planes(as_source(changed), pose, 30, 32), plain, atol=5e-3)


def test_orientation_planes_are_the_cells_over_their_local_contrast(test_set):
    source, pose = as_source(test_set[0].image), (2.0, 0.3, 40.0, 20.0)
    cells, _, contrast = orientation_cells(source, pose, 2, 30, 32)
    expected = np.sqrt(
        cells.transpose(2, 0, 1) / (ndimage.uniform_filter(cells.sum(2), 7, mode="nearest") + FAINT * contrast)
    )
    np.testing.assert_allclose(orientation_planes(source, pose, 30, 32), expected, rtol=1e-4)


def test_sharpening_follows_its_formula():
    odds = 6 * bump((9, 6), np.eye(2) * 2) - 40
    excess = np.maximum(odds - odds.mean() - LEAST_LOG_ODDS, 0)
    expected = HEIGHT * excess * np.exp(odds - odds.max()) * bump(MIDDLE[0], np.eye(2) * FADE)
    np.testing.assert_allclose(sharpen(odds), expected, atol=0.003)


def test_the_weighted_peak_is_trusted_as_much_as_it_is_high():
    positions, precisions = weighted_peak(0.5 * bump((10, 3), np.eye(2)))
    np.testing.assert_allclose(positions, [[10, 3]])
    np.testing.assert_allclose(precisions, [0.5 * np.eye(2)])


@pytest.mark.parametrize("strategy", [gaussian_response, lambda maps: kernel_density(maps, MIDDLE, 3.0, 30)])
def test_a_gaussian_map_gives_its_mean_and_covariance(strategy):
    mean, covariance = (8.7, 6.2), np.array([[2.0, -0.7], [-0.7, 1.2]])
    positions, precisions = strategy(0.01 * bump(mean, covariance))
    np.testing.assert_allclose(positions[0], mean, atol=1e-3)
    np.testing.assert_allclose(np.linalg.inv(precisions[0]), covariance + CELL_VARIANCE * np.eye(2), atol=1e-3)


def test_one_mean_shift_is_the_mean_of_two_gaussians_product():
    positions, _ = kernel_density(bump((10, 6), np.eye(2)), MIDDLE, 3.0, 1)
    np.testing.assert_allclose(positions, (3 * np.array([10, 6]) + MIDDLE) / 4, atol=0.01)


def test_the_kernel_density_keeps_to_the_nearer_peak_and_doubts_the_line_between_them():
    maps = bump((4, 8), np.eye(2)) + bump((12, 8), np.eye(2))
    positions, precisions = kernel_density(maps, np.array([[6.0, 7.0]]), 1.0, 20)
    np.testing.assert_allclose(positions, [[4, 8]], atol=0.01)
    np.testing.assert_allclose(np.linalg.inv(precisions[0]), np.diag([1 + 8**2 / 2, 1]), atol=0.15)
    np.testing.assert_allclose(gaussian_response(maps)[0], [[8, 8]], atol=0.01)


@pytest.mark.parametrize("level", [0, -3.3, 1e4, np.nan, np.inf])
@pytest.mark.parametrize(
    "strategy", [weighted_peak, gaussian_response, lambda maps: kernel_density(maps, MIDDLE, 1.0, 3)]
)
def test_a_flat_response_has_no_precision(strategy, level):
    positions, precisions = strategy(sharpen(np.full((1, 16, 16), level, np.float32)))
    assert np.isfinite(positions).all()
    assert not precisions.any()


def test_detectors_find_their_landmarks_in_new_images_without_bias(detectors, examples, test_set):
    rng, misses = np.random.default_rng(4), []
    for sample in test_set:
        cell = size_of(sample.points) / detectors.across
        maps = respond(detectors, examples, sample.image, sample.points + rng.uniform(-2.5, 2.5, 2) * cell)
        modes, _ = kernel_density(maps.values, weighted_peak(maps.values)[0], 1.0, 3)
        misses.append((maps.to_image(modes) - sample.points) / cell)
    assert np.median(np.linalg.norm(misses, axis=2)) < 0.6
    assert abs(np.median(misses, axis=(0, 1))).max() < 0.1


@pytest.mark.parametrize("level", [np.uint8(0), np.uint8(201), np.uint16(60_001), np.float32(0.3)])
def test_a_blank_image_gives_no_response(detectors, examples, test_set, level):
    assert not respond(detectors, examples, np.full((160, 160, 3), level), test_set[0].points).values.any()


def test_only_points_on_the_image_get_a_response(detectors, examples, test_set):
    sample = test_set[0]
    maps = respond(detectors, examples, sample.image[:, :80].copy(), sample.points)
    np.testing.assert_array_equal(maps.values.any((1, 2)), sample.points[:, 0] < 79.5)


@pytest.mark.parametrize("wild", [np.nan, np.inf, -1e300, 1e7])
def test_wild_points_are_read_within_bounds(detectors, examples, test_set, wild):
    points = test_set[0].points.copy()
    points[3] = wild
    values = respond(detectors, examples, test_set[0].image, points).values
    assert np.isfinite(values).all()
    assert not values[3].any()


def test_a_point_that_is_labelled_nowhere_gets_an_empty_filter(examples):
    known = examples.known.copy()
    known[:, 5] = False
    filters = learn_detectors(replace(examples, visible=known), "ni", 16).filters
    np.testing.assert_array_equal(filters.any((1, 2, 3)), np.arange(12) != 5)


@pytest.mark.parametrize(
    ("features", "across", "shape"),
    [("es", 9, (2, 1, 3, 3)), ("ni", 9999, (2, 1, 3, 3)), ("ni", 9, (2, 8, 3, 3)), ("ni", 9, (2, 1, 3, 5))],
)
def test_filters_that_a_kernel_could_not_read_are_refused(features, across, shape):
    with pytest.raises(LineamentError, match="LocalDetectors needs"):
        LocalDetectors(features, across, np.zeros(shape, np.float32))
