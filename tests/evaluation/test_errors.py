import numpy as np
import pytest

import lineament as lm
from lineament.errors import LineamentError
from lineament.evaluation.curves import cumulative_curve, plot_curves
from lineament.evaluation.errors import measure, nearest

BOX = np.array([[0.0, 0], [120, 0], [120, 80], [0, 80]])  # of size 100


def test_error_is_the_mean_distance_over_the_size():
    accuracy = measure([BOX + np.array([3, 4]), BOX + np.array([0, 1]), BOX + np.array([9, 0])], [BOX] * 3)
    assert accuracy.errors == pytest.approx([0.05, 0.01, 0.09])
    expected = {"objects": 3, "median": 0.05, "mean": 0.05, "std": np.sqrt(0.0032 / 3), "failed": 1 / 3}
    assert accuracy.figures() == pytest.approx(expected)
    with pytest.raises(ValueError, match="read-only"):
        accuracy.errors[0] = 0


def test_an_object_that_was_not_found_has_error_one():
    assert measure([BOX * np.nan], [BOX]).errors == [1]


def test_unlabelled_points_and_objects_count_nowhere():
    truth, predicted = np.array([BOX] * 3), np.array([BOX + np.array([2, 0])] * 3)
    truth[0, 1] = truth[1] = truth[2, 1:] = np.nan
    predicted[0, 1] += 500
    accuracy = measure(predicted, truth)
    assert accuracy.figures() == pytest.approx({"objects": 1, "median": 0.02, "mean": 0.02, "std": 0, "failed": 0})


@pytest.fixture(scope="module")
def face():
    return 100 * lm.load().shape_model.mean


@pytest.mark.parametrize("view", [((1, 0), (0, 1)), ((0, -1), (1, 0)), ((-1, 0), (0, 1)), ((0.3, 0), (0.2, 1))])
def test_a_face_is_measured_on_its_interior_and_its_nme_on_all_points(face, view):
    face = face @ view
    predicted = face.copy()
    predicted[[*range(17), 60, 64], 0] += 6.8
    accuracy = measure([predicted], [face])
    assert accuracy.errors == [0]
    assert accuracy.nme == pytest.approx(100 * 1.9 / np.linalg.norm(face[36] - face[45]))


def test_a_partly_labelled_face_is_still_a_face(face):
    truth = face.copy()
    truth[17:27] = np.nan
    assert measure([face], [truth]).nme == 0


def test_other_objects_of_68_points_are_measured_on_all_of_them(face):
    turns = np.linspace(0, 2 * np.pi, 68, endpoint=False)[:, None]
    ring, grid = np.hstack([np.cos(turns), np.sin(turns)]), np.argwhere(np.ones((17, 4)))
    cloud = np.random.default_rng(0).normal(size=(68, 2))
    for shape in (ring, ring * turns, turns * (1, 0.1), grid, cloud, face[::-1], np.roll(face, 9, axis=0)):
        predicted = shape.astype(float)
        predicted[:17, 0] += np.ptp(shape, axis=0).mean()
        accuracy = measure([predicted], [shape])
        assert (accuracy.errors, accuracy.nme) == (pytest.approx([0.25]), None)


@pytest.mark.parametrize(("predicted", "truth"), [([BOX], [BOX[:3]]), (BOX, BOX), ([BOX], [BOX * np.nan])])
def test_arrays_that_cannot_be_measured_are_refused(predicted, truth):
    with pytest.raises(LineamentError):
        measure(predicted, truth)


def test_the_nearest_candidate_is_judged_on_the_labelled_points():
    partial = BOX.copy()
    partial[0] = np.nan
    assert nearest(np.array([BOX + 9, BOX + 1, BOX - 5]), partial) == 1


def test_the_curve_counts_errors_up_to_each_threshold():
    assert list(cumulative_curve([0.03, 0.01, np.nan, 0.02, np.inf], [0, 0.02, 9])) == [0, 0.5, 0.75]


def test_curves_keep_their_names_as_text(tmp_path):
    names = ["_first", r"$\not a formula{$"]
    figure = plot_curves(dict.fromkeys(names, (0.01, 0.2)))
    figure.savefig(tmp_path / "curves.svg")
    assert [text.get_text() for text in figure.axes[0].get_legend().get_texts()] == names
    assert figure.axes[0].lines[0].get_ydata()[-1] == 0.5
