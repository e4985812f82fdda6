from types import SimpleNamespace

import numpy as np
import pytest

import lineament as lm
from lineament.evaluation.following import follow_moves
from lineament.imaging.bending import Push

CORNERS = np.array([[150.0, 140], [650, 160], [640, 620], [170, 660]])


def spots(points):
    y, x = np.indices((800, 800))
    return (255 * sum(np.exp(-((x - u) ** 2 + (y - v) ** 2) / 50) for u, v in points)).astype(np.uint8)


def spot_finder(trust, deviation):
    """A model that goes this share of the way from its prior, the corners in the box, to the spots."""

    def fit(image, box):
        prior = box[:2] + (CORNERS - CORNERS.min(0)) / np.ptp(CORNERS, axis=0) * (box[2:] - box[:2])
        places = np.argwhere(image[..., 0] > 20)[:, ::-1]
        owners, weights = np.linalg.norm(places[:, None] - prior, axis=2).argmin(1), image[*places.T[::-1], 0]
        seen = np.array([np.average(places[owners == i], 0, weights[owners == i]) for i in range(4)])
        return lm.Fit(prior + trust * (seen - prior), np.tile(np.eye(2) * deviation**2, (4, 1, 1)), 1, np.zeros(4))

    return SimpleNamespace(fit=fit, point_count=4)


def test_a_bend_moves_one_spot_and_leaves_far_ones():
    bent = Push(np.array([162.0, 131]), np.array([12.0, -9]), 50).picture(spots(CORNERS))
    assert np.unravel_index(bent[:400, :400].argmax(), (400, 400)) == (131, 162)
    assert (bent[400:] == spots(CORNERS)[400:]).all()


@pytest.mark.parametrize(("trust", "deviation", "inside"), [(1, 1, True), (0.6, 1, False), (0.6, 3, True)])
def test_the_share_is_how_far_a_model_trusts_the_image(trust, deviation, inside):
    data = lm.Dataset([lm.Sample(spots(CORNERS), CORNERS, hidden=[0, 0, 0, 1])])
    following = follow_moves(spot_finder(trust, deviation), data)
    assert following.share == pytest.approx(trust, abs=0.02)
    assert set(following.points) == {0, 1, 2}
    assert set(following.inside) == {inside}


def test_the_cost_is_bounded_and_threads_change_nothing(model, test_set):
    alone, shared = (follow_moves(model, test_set, trials=30, jobs=jobs) for jobs in (1, 2))
    assert len(alone.shares) == 30
    assert list(alone.shares) == list(shared.shares)
    assert 0.3 < alone.share < 1.1
