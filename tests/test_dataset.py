import pickle
from dataclasses import replace

import numpy as np
import pytest

from lineament.dataset import Dataset, Sample
from lineament.errors import LineamentError
from lineament.shapes.boxes import checked_box

IMAGE = np.zeros((9, 9), np.uint8)
POINTS = [[1, 2], [3, 4], [5, 7]]


def test_a_sample_owns_its_points():
    points = np.array([[1, 2], [np.nan, 4]])
    sample = Sample(IMAGE, points, hidden=[1, 1])
    points[0] = 9
    np.testing.assert_array_equal(sample.points, [[1, 2], [np.nan, np.nan]])
    assert sample.hidden.tolist() == [True, False]
    assert not sample.points.flags.writeable
    assert replace(sample, box=np.array([0, 0, 4, 4])).box == (0, 0, 4, 4)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"points": [1, 2]}, r"\(n, 2\)"),
        ({"points": [[1, 2], [3]]}, r"\(n, 2\)"),
        ({"points": [[1, np.inf]]}, "not in pixels"),
        ({"points": np.zeros((5001, 2))}, "limit"),
        ({"box": (5, 5, 5, 9)}, "empty"),
        ({"box": (0, 0, np.nan, 9)}, "not in pixels"),
        ({"box": (1, 2, 3)}, "four numbers"),
        ({"hidden": [True]}, "one flag"),
        ({"scale": 0}, "positive"),
        ({"image": None}, "an image is"),
    ],
)
def test_a_bad_sample_names_its_source(change, cause):
    with pytest.raises(LineamentError, match=f"a.pts: .*{cause}"):
        Sample(**{"image": IMAGE, "points": POINTS, "source": "a.pts"} | change)


def test_a_box_may_leave_the_image_but_not_miss_it():
    assert checked_box((-5, -5, 3, 20), (9, 9)) == (-5, -5, 3, 20)
    with pytest.raises(LineamentError, match="off the image, which is 9 x 9"):
        checked_box((10, 0, 20, 5), (9, 9))


def test_sets_slice_join_and_pickle():
    data = Dataset([Sample(IMAGE, np.add(POINTS, i)) for i in range(4)], "abc")
    joined = pickle.loads(pickle.dumps(data[2:] + data[[1, 0]]))
    assert joined.names == ("a", "b", "c")
    assert joined.points[:, 0, 0].tolist() == [3, 4, 2, 1]
    with pytest.raises(LineamentError, match="name their points differently"):
        data + Dataset(data, "cba")


def test_every_odd_point_count_is_listed():
    with pytest.raises(LineamentError) as caught:
        Dataset([Sample(IMAGE, POINTS[:count]) for count in (2, 3, 3, 1)])
    assert str(caught.value).splitlines() == [
        "sample 0: 2 points, where the others have 3",
        "sample 3: 1 points, where the others have 3",
    ]
