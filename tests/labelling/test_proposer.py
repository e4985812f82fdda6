import numpy as np
import pytest

from lineament.labelling.documents import Mark, Object
from lineament.labelling.proposer import Proposer, risk_of
from lineament.storage.images import Picture

IDS = [str(index) for index in range(12)]


@pytest.fixture
def proposer(model):
    return Proposer(model, IDS, 0.02)


def with_marks(each, **marks):
    return each.model_copy(update={"marks": each.marks | {id[1:]: mark for id, mark in marks.items()}})


def placed(point):
    return Mark(at=point.tolist(), placed=True)


def test_a_drag_leaves_placed_missing_and_hidden_points_as_they_are(proposer, test_set):
    picture, truth = Picture(test_set[0].image), test_set[0].points
    (proposed,) = proposer.outlook(picture).objects
    edited = with_marks(proposed, _0=placed(truth[0]), _1=Mark(missing=True), _2=Mark(at=truth[2] + 6, hidden=True))
    answer = proposer.follow(picture, edited)
    assert [answer.marks[id] for id in "01"] == [edited.marks[id] for id in "01"]
    assert answer.marks["2"].hidden
    assert answer.marks["2"].at == pytest.approx(truth[2], abs=3)


@pytest.mark.parametrize("mirrored", [False, True])
def test_two_clicks_place_an_object_of_either_side_at_any_angle(proposer, test_set, mirrored):
    image, (x, y) = test_set[1].image, test_set[1].points.T
    image, truth = (image.swapaxes(0, 1), np.c_[y, x]) if mirrored else (np.rot90(image), np.c_[y, 159 - x])
    answer = proposer.follow(Picture(image), with_marks(Object(), _0=placed(truth[0]), _6=placed(truth[6])))
    assert np.abs(answer.points(IDS) - truth).max() < 4
    assert answer.mirrored == mirrored


def test_dragging_one_point_of_a_misplaced_object_brings_the_rest(proposer, test_set):
    picture, truth = Picture(np.pad(test_set[2].image, ((0, 0), (0, 200), (0, 0)), "edge")), test_set[2].points
    astray = Object(marks={id: Mark(at=(x + 180, y)) for id, (x, y) in zip(IDS, truth, strict=True)})
    answer = proposer.follow(picture, with_marks(astray, _3=placed(truth[3])))
    assert np.abs(answer.points(IDS) - truth).max() < 4


def test_mirroring_turns_a_fit_of_the_wrong_side_into_the_right_one(proposer, test_set):
    sample = test_set[3]
    wrong = Object(marks={id: Mark(at=at) for id, at in zip(IDS, sample.points.tolist(), strict=True)})
    answer = proposer.flipped(Picture(sample.image[:, ::-1]), wrong)
    assert answer.mirrored
    assert np.abs(answer.points(IDS) - (sample.points * (-1, 1) + (159, 0))).max() < 4


def test_a_search_adds_only_the_objects_that_are_not_there_yet(proposer, test_set):
    picture = Picture(np.hstack([test_set[0].image, test_set[1].image]))
    (other,) = proposer.others(picture, [proposer.in_box(picture, test_set[0].box)])
    assert np.abs(other.points(IDS) - test_set[1].points - (160, 0)).max() < 4


def test_the_risk_lies_between_that_of_independent_and_of_identical_errors():
    doubts = np.full(10, 0.1)
    assert risk_of(doubts, np.eye(20)) == pytest.approx(1 - 0.9**10, abs=0.07)
    assert risk_of(doubts, np.kron(np.ones((10, 10)), [[4, 1], [1, 1]])) == pytest.approx(0.1, abs=0.04)
