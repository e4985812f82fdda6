import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lineament import synthetic
from lineament.shapes.belief import Belief, update
from lineament.shapes.boxes import bounds, size_of
from lineament.shapes.error_model import ErrorModel
from lineament.shapes.mirror import find_mirror
from lineament.shapes.outliers import shape_outliers
from lineament.shapes.overlap import are_same_object
from lineament.shapes.placement import learn_placement
from lineament.shapes.prior import shape_precisions
from lineament.shapes.shape_model import learn_shape_model, procrustes_mean
from lineament.shapes.sides import find_sides, reflected
from lineament.shapes.similarity import align, compose, fit_pose, invert, transform

poses = st.tuples(st.floats(0.2, 50), st.floats(-50, 50), st.floats(-500, 500), st.floats(-500, 500))
quick = settings(max_examples=30, deadline=None, derandomize=True)


@pytest.fixture(scope="module")
def shapes(train_set):
    return train_set.points


@pytest.fixture(scope="module")
def shape_model(shapes):
    return learn_shape_model(shapes)


@quick
@given(poses, poses)
def test_poses_are_recovered_composed_and_inverted(shape_model, first, second):
    mean = shape_model.mean
    assert fit_pose(mean, transform(first, mean)) == pytest.approx(first, abs=1e-8)
    assert np.allclose(transform(compose(first, second), mean), transform(first, transform(second, mean)))
    assert np.allclose(transform(invert(first), transform(first, mean)), mean)


def test_a_pose_is_the_least_squares_one(shape_model, shapes):
    x, y = shape_model.mean.T
    design = np.stack([np.c_[x, -y, x * 0 + 1, x * 0], np.c_[y, x, x * 0, x * 0 + 1]], 1).reshape(-1, 4)
    assert fit_pose(shape_model.mean, shapes[0]) == pytest.approx(np.linalg.lstsq(design, shapes[0].ravel())[0])


def test_the_mean_is_the_leading_eigenvector_of_the_normalised_shapes(shapes):
    numbers = shapes @ [1, 1j]
    numbers -= numbers.mean(1, keepdims=True)
    numbers /= np.linalg.norm(numbers, axis=1, keepdims=True)
    leading = np.linalg.eigh(numbers.T @ numbers.conj())[1][:, -1]
    mean = procrustes_mean(shapes)
    assert abs(np.vdot(leading, mean @ [1, 1j])) == pytest.approx(np.linalg.norm(mean))
    assert size_of(mean) == pytest.approx(1)


def test_the_basis_is_orthonormal_and_spans_the_shapes(shape_model, shapes):
    basis = shape_model.basis
    assert np.allclose(basis @ basis.T, np.eye(len(basis)))
    assert np.allclose(shape_model.shape(shape_model.weights(shapes)), align(shapes, shape_model.mean), atol=1e-3)


def test_missing_points_hardly_change_the_model_and_are_filled_in(shape_model, shapes):
    gapped = np.where(np.random.default_rng(0).random((*shapes.shape[:2], 1)) < 0.25, np.nan, shapes)
    model = learn_shape_model(gapped)
    assert abs(model.mean - shape_model.mean).max() < 0.015
    assert abs(model.complete(gapped) - shapes).mean() < 0.1


def test_the_update_solves_the_normal_equations(shape_model, shapes):
    rng, count = np.random.default_rng(0), len(shape_model.basis)
    root, information, points = rng.normal(size=(count, count)), rng.normal(size=count), shapes[0].copy()
    precision = root @ root.T + np.eye(count)
    step = update(points, (0.0, 2.0, 5.0, 5.0), shape_model.basis, precision, information)
    assert np.allclose(step, np.linalg.solve(precision, information))
    assert np.allclose(points - shapes[0], transform((0, 2, 0, 0), (step @ shape_model.basis).reshape(-1, 2)))


def test_a_spread_keeps_the_covariance_that_it_was_given(shape_model):
    basis = shape_model.basis
    covariance = basis.T * np.linspace(1e-2, 1e-3, len(basis)) @ basis
    belief = Belief.around(shape_model, shape_model.mean)
    belief = ErrorModel.of_covariance(shape_model, covariance).about(belief, belief.points)
    assert np.allclose(belief.covariance, np.einsum("iaib->iab", covariance.reshape(12, 2, 12, 2)), atol=3e-6)


def test_the_prior_leaves_pose_free_and_expects_unseen_shapes():
    rng, mean = np.random.default_rng(0), synthetic.objects(1, 30, size=32).points[0]
    shapes = mean + rng.normal(0, 0.2, (60, 30, 2))
    model = learn_shape_model(shapes[:10])
    precision = shape_precisions(model, shapes[:10], np.arange(10) % 5)(None)
    assert np.allclose(precision @ model.basis[:4].T, 0, atol=1e-6)
    unseen = (align(shapes[10:], model.mean) - model.mean).reshape(50, -1)
    assert 0.5 < np.einsum("si,ij,sj->s", unseen, precision, unseen).mean() / 56 < 2.5


def test_mirror_pairs_are_found_for_symmetric_shapes_only(shape_model):
    mean = procrustes_mean(synthetic.objects(30, size=32, symmetric=True).points)
    axis, twins = find_mirror(mean)
    assert (axis, list(twins)) == (0, [0, *range(11, 0, -1)])
    assert find_mirror(mean[:, ::-1].copy()).axis == 1
    assert find_mirror(shape_model.mean) is None


def test_outliers_are_named_with_their_cause(shapes):
    assert shape_outliers(shapes) == []
    spoiled = np.insert(shapes, 0, np.nan, axis=1)  # a point that is never labelled keeps its number
    spoiled[3] *= (1, -1)
    spoiled[5, [2, 8]] = spoiled[5, [8, 2]]
    causes = {outlier.index: outlier.cause for outlier in shape_outliers(spoiled)}
    assert set(causes) == {3, 5}
    assert "flipped" in causes[3]
    assert "2 and 8" in causes[5]


def test_a_start_undoes_the_habits_of_the_training_boxes(shape_model, shapes):
    loose = bounds(shapes) + np.outer(size_of(shapes), (-0.3, -0.5, 0.3, 0.1))
    placement = learn_placement(shape_model.mean, shapes, loose, np.full((len(shapes), 2), 160))
    starts = np.array([placement.starts(box)[0] for box in loose])
    assert abs((bounds(starts) - bounds(shapes)).mean(0)).max() < 2
    assert placement.angles == (0,)


def test_sides_are_two_clusters_and_a_worm_has_none(shapes):
    flips = np.arange(len(shapes)) % 3 == 1
    gapped = np.where(np.random.default_rng(0).random((*shapes.shape[:2], 1)) < 0.2, np.nan, shapes)
    assert (find_sides(reflected(gapped, flips)) == flips).all()
    assert shape_outliers(reflected(shapes, flips)) == []
    line = np.linspace(-1, 1, 9)
    worms = [np.stack([line, bend * line**2], 1) for bend in np.random.default_rng(0).normal(0, 0.4, 60)]
    assert not find_sides(np.array(worms)).any()


def test_swapped_ears_are_named_though_the_shape_is_a_mirror_image():
    mice = np.array([(10, 40), (22, 30), (22, 50), (90, 40)]) + np.random.default_rng(0).normal(0, 0.6, (12, 4, 2))
    mice[5] = mice[5, [0, 2, 1, 3]]
    assert [(each.index, each.cause) for each in shape_outliers(mice)] == [(5, "points 1 and 2 seem to be swapped")]


def test_rods_side_by_side_or_crossed_are_two_objects():
    rod = np.array([(0.0, 0.0), (100, 0)])
    assert are_same_object(rod, rod[::-1] + np.array([8, 3]))
    assert not are_same_object(rod, rod + np.array([0, 15]))
    assert not are_same_object(rod, np.array([(50.0, -50), (50, 50)]))


def test_a_heavy_tailed_update_takes_a_near_point_in_and_a_far_one_as_its_own(shape_model):
    factors = np.tile([0.01, 0], 12)[None]  # all points may be off along x together
    belief = Belief(shape_model, shape_model.mean, np.eye(1), np.tile(np.eye(2) * 0.01**2, (12, 1, 1)), factors=factors)

    def dragged(distance, freedom):
        targets = np.full((12, 2), np.nan)
        targets[0] = shape_model.mean[0] + (distance, 0)
        return (belief.observe(targets, np.tile(np.eye(2) * 1e12, (12, 1, 1)), freedom).points - belief.points)[
            1, 0
        ] / distance

    assert dragged(0.3, np.inf) == pytest.approx(0.5) == dragged(0.01, 4)
    assert dragged(0.3, 4) < 0.02
