import numpy as np
import pytest
from PIL import Image, ImageDraw

import lineament as lm
from lineament import synthetic
from lineament.shapes.boxes import bounds


def marked(data):
    """Leaves with a zigzag. Some plain ones are nearly their own mirror images, and so have no side to find."""
    for sample in data:
        image = Image.fromarray(sample.image)
        ImageDraw.Draw(image).line(sample.points[[0, 1, 5, 6, 8]].ravel().tolist(), "black", 7)
        yield lm.Sample(np.array(image), sample.points)


@pytest.fixture(scope="module")
def model():
    return lm.train(lm.Dataset(marked(synthetic.objects(30, seed=1))))


@pytest.fixture(scope="module")
def test_set():
    return list(marked(synthetic.objects(4, seed=2)))


@pytest.mark.parametrize(
    ("mirrored", "turns", "inverted"), [(0, 1, 0), (0, 2, 0), (1, 0, 0), (1, 3, 0), (0, 0, 1), (1, 1, 1)]
)
def test_an_object_is_found_on_either_side_any_way_up_and_as_a_negative(model, test_set, mirrored, turns, inverted):
    for sample in test_set:
        image, truth = (
            (sample.image[:, ::-1], sample.points * (-1, 1) + (159, 0)) if mirrored else (sample.image, sample.points)
        )
        for _ in range(turns):
            image, truth = np.rot90(image), truth[:, ::-1] * (1, -1) + (0, 159)
        image = 255 - image if inverted else image
        for fit in (model.fit(image), model.find(image, everywhere=True)[0], model.fit(image, bounds(truth))):
            assert abs(fit.points - truth).mean() < 1
            assert fit.mirrored == mirrored


def test_the_joint_covariance_has_the_ellipses_and_turns_with_the_image(model, test_set):
    image = test_set[0].image
    fit, other = model.fit(image), model.fit(np.rot90(image[:, ::-1]))
    joint, exchange = fit.joint_covariance, np.kron(np.eye(12), [[0, 1], [1, 0]])
    assert np.einsum("iaib->iab", joint.reshape(12, 2, 12, 2)) == pytest.approx(fit.covariance)
    assert np.linalg.eigvalsh(joint).min() > 0

    def correlations(covariance):
        return covariance / np.sqrt(np.outer(covariance.diagonal(), covariance.diagonal()))

    assert abs(correlations(joint) - np.eye(24)).max() > 0.1
    assert correlations(exchange @ other.joint_covariance @ exchange) == pytest.approx(correlations(joint), abs=0.05)
