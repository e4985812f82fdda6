import numpy as np
import pytest
from scipy.linalg import block_diag

from lineament import synthetic
from lineament.shapes.error_model import ErrorModel
from lineament.shapes.shape_model import learn_shape_model
from lineament.shapes.similarity import as_complex, as_points, fit_pose
from lineament.tracking import motion
from lineament.tracking.motion import Directions, Motion

SHAPES = learn_shape_model(synthetic.objects(20, size=48).points)
SPREAD = ErrorModel.of_errors(SHAPES, np.random.default_rng(0).normal(0, 0.01, (40, 12, 2)))
DIRECTIONS = Directions.of(SHAPES, SPREAD)
FITTED = SHAPES.basis[: len(SPREAD.precision)]
ERRORS = FITTED.T @ np.linalg.inv(SPREAD.precision) @ FITTED + block_diag(*SPREAD.residual)
START = as_points(as_complex(SHAPES.mean) * (80 + 60j) + 200)


def filtered(fits, steps=None, scale=1.0, order=2):
    belief, results = Motion(DIRECTIONS, fits[0], scale, order), [fits[0]]
    for index, points in enumerate(fits[1:]):
        belief.predict(1.0 if steps is None else steps[index])
        belief.update(points, scale)
        results.append(belief.points.copy())
    return np.array(results)


def test_directions_make_the_errors_independent():
    np.testing.assert_allclose(DIRECTIONS.moves.T @ DIRECTIONS.moves, ERRORS, atol=1e-12)
    np.testing.assert_allclose(DIRECTIONS.readings @ DIRECTIONS.moves.T, np.eye(24), atol=1e-9)


@pytest.mark.parametrize("order", [1, 2])
def test_it_is_the_dense_kalman_filter_in_gain_form(order):
    rng, moves, readings = np.random.default_rng(1), DIRECTIONS.moves.T, DIRECTIONS.readings
    belief, points, velocity, activity = Motion(DIRECTIONS, START, 2.0, order), START.copy(), np.zeros(24), 0
    covariance = np.kron(np.eye(2), 2 * motion.JITTER_SHARE * ERRORS)
    for steps, scale in zip([1.0, 0.5, 3.0, 1.0, 1.7], [1.0, 0.3, 4.0, 1.0, 2.0], strict=True):
        fitted, kept = points + rng.normal(1, 0.5, points.shape), motion.INERTIA**steps
        carried, jitter = (1 - kept) * motion.INERTIA / (1 - motion.INERTIA), motion.JITTER_SHARE * scale
        points += as_points(carried * velocity.view(complex) * complex(*fit_pose(SHAPES.mean, points)[:2]))
        factor = complex(*fit_pose(SHAPES.mean, points)[:2])
        surprise = as_points(as_complex(fitted - points) / factor).ravel()
        squares = (readings @ surprise) ** 2
        activity = (
            motion.MEMORY * activity + (1 - motion.MEMORY) * squares**2 / (squares + motion.GATE * jitter) / steps
        )
        transition = np.kron([[1, carried], [0, kept]], np.eye(24))
        shares = [[steps, motion.VELOCITY_SHARE], [motion.VELOCITY_SHARE, motion.VELOCITY_SHARE / steps]]
        prior = np.kron(shares, moves * (motion.REST_NOISE + activity) @ moves.T)
        prior += (order - 1) * transition @ covariance @ transition.T
        gain = prior[:, :24] @ np.linalg.inv(prior[:24, :24] + jitter * ERRORS)
        covariance, change = prior - gain @ prior[:24], gain @ surprise
        points += as_points(change[:24].view(complex) * factor)
        velocity = kept * velocity + change[24:]

        belief.predict(steps)
        belief.update(fitted, scale)
        np.testing.assert_allclose(belief.points, points, atol=1e-6)


def test_an_object_at_rest_is_smoothed_and_the_more_for_doubtful_fits():
    # In real video, about 0.5% of the error's variance is new in each frame.
    jitter = np.random.default_rng(2).multivariate_normal(np.zeros(24), 0.005 * ERRORS, 200)
    fits = START + as_points(jitter.view(complex) * (80 + 60j))
    raw, usual, doubtful = (np.diff(each, 2, 0).std() for each in (fits, filtered(fits), filtered(fits, scale=10.0)))
    assert usual < raw / 3
    assert doubtful < usual / 1.5


def test_sudden_and_fast_moves_have_no_lag():
    shifts = np.array([0] * 10 + [10, 20, 30, 40, 30, 20, 10, 0] + [0] * 5)
    fits = START + shifts[:, None, None] * (0.6, 0.8)
    assert abs(filtered(fits) - fits).max() < 0.3


def test_the_prediction_goes_by_the_time_that_has_passed():
    def predicted(steps):
        belief = Motion(DIRECTIONS, START, 1.0)
        for index in range(1, 10):
            belief.predict(1.0)
            belief.update(START + np.array([3 * index, 0]), 1.0)
        belief.predict(steps)
        return (belief.points - START)[:, 0].mean() - 27

    assert 0.5 < predicted(0.5) < predicted(1.0) < 3 < predicted(3.0) < 9
