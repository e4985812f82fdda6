import numpy as np
import pytest

import lineament as lm
from lineament.measuring import measure

NAMES = "sella", "nasion", "A", "B", "-x, y"
POINTS = np.array([[10.0, 10], [50, 10], [50, 40], [10, 40], [20, 20]])
EVERY_KIND = {
    "distances": {"d": (0, 2), "side": (0, 1)},
    "angles": {"corner": (0, 2, 3), "lines": (0, 2, 1, 3)},
    "areas": {"inside": "0..3", "backwards": "3..0"},
    "lengths": {"around": "0..3,0"},
    "differences": {"more": ("corner", "lines")},
    "ratios": {"index": "inside,d"},
}


def data(*shapes, scales=None, names=NAMES):
    scales = scales or [None] * len(shapes)
    return lm.Dataset((lm.Sample(f"{i}.png", shape, scale=scales[i]) for i, shape in enumerate(shapes)), names)


@pytest.mark.parametrize("view", [((1, 0), (0, 1)), ((0.6, 0.8), (-0.8, 0.6)), ((-1, 0), (0, 1))])
def test_each_measure_of_a_rectangle_in_any_pose_and_in_units(view):
    table = measure(data(POINTS @ view), scale=0.5, **EVERY_KIND)
    corner = np.degrees(np.arctan(3 / 4))
    expected = {"d": 25, "corner": corner, "lines": 180 - 2 * corner, "inside": 300, "backwards": 300, "around": 70}
    expected |= {
        "more": 3 * corner - 180,
        "index": 12,
        "scale": 0.5,
        "centroid_size": np.sqrt(5 * POINTS.var(0).sum()) / 2,
    }
    assert {name: table[name][0] for name in expected} == pytest.approx(expected)


def test_intervals_hold_nine_in_ten_draws_from_the_joint_posterior():
    rng = np.random.default_rng(0)
    loadings = rng.normal(0, 0.03, (5, 2, 4)) + 0.9 * np.eye(2, 4)  # mostly a common shift
    covariance = rng.uniform(0.5, 1, (5, 1, 1)) * np.array([[0.3, 0.1], [0.1, 0.15]])
    fit = lm.Fit(POINTS, covariance, 1, np.zeros(5, bool), correlation=(loadings, 1 + 0j))
    draws = rng.multivariate_normal(POINTS.ravel(), fit.joint_covariance, 20_000).reshape(-1, 5, 2)
    table, drawn = measure(fit, scale=3, **EVERY_KIND), measure(draws, scale=3, **EVERY_KIND)
    for name in (each.name for each in table.measures):
        low, high = np.quantile(drawn[name], [0.05, 0.95])
        assert [table[f"{name}_low"][0], table[f"{name}_high"][0]] == pytest.approx(
            [low, high], abs=0.02 * (high - low)
        )


def test_an_interval_stays_within_what_a_measure_can_be():
    points = np.array([[0, 0], [10, 0.1], [20, 0], [20.1, 0]])
    fit = lm.Fit(points, np.tile(np.eye(2), (4, 1, 1)), 1, np.zeros(4, bool))
    table = measure(fit, angles={"flat": (0, 1, 2)}, distances={"short": (2, 3)})
    assert (table["flat_high"][0], table["short_low"][0]) == (180, 0)


def test_a_missing_point_or_a_line_of_no_length_gives_no_number():
    missing, collapsed = POINTS.copy(), POINTS.copy()
    missing[2], collapsed[2] = np.nan, POINTS[0]
    table = measure(data(POINTS, missing, collapsed), procrustes=True, **EVERY_KIND)
    assert [each.name for each in table.measures if np.isfinite(table[each.name][1])] == ["side"]
    assert np.isnan([table[name][2] for name in ("corner", "lines", "more", "index")]).all()


def test_pixels_never_stand_among_units():
    table = measure(data(POINTS, POINTS, scales=[2, None]), **EVERY_KIND)
    assert table["d"] == pytest.approx([100, np.nan], nan_ok=True)
    assert table["corner"][0] == table["corner"][1]
    assert any("1.png" in note and "no scale" in note for note in table.notes)
    overridden = measure(data(POINTS, POINTS, scales=[2, None]), scale=3, **EVERY_KIND)
    assert list(overridden["d"]) == [150, 150]
    assert any("replaces" in note for note in overridden.notes)


def test_points_are_given_by_name_or_number_in_keywords_or_a_file(tmp_path):
    file = tmp_path / "study.toml"
    file.write_text('[distance]\na = "sella, A"\nb = ["sella", 2]\nc = ["-x, y", "0"]\n', encoding="utf-8-sig")
    table = measure(data(POINTS), measures=file, lengths={"e": "sella..A"})
    assert [table[name][0] for name in "abce"] == pytest.approx([50, 50, 200**0.5, 70])
    assert measure(POINTS, point_names="a,b,c,d,e", distances={"ac": "a,c"})["ac"] == [50]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"distances": {"d": "sella,nasoin"}}, "distance d: there is no point 'nasoin'.*nasion"),
        ({"distances": {"d": (0, 5)}}, "no point 5"),
        ({"distances": {"d": (0, -1)}}, "no point -1"),
        ({"distances": {"d": (0, 1, 2)}}, "takes 2 points, not 3"),
        ({"distances": {"d": "sella,0"}}, "one point twice"),
        ({"distances": [(0, 1)]}, "has a name"),
        ({"angles": {"a": (0, 0, 1, 2)}}, "one point twice"),
        ({"angles": {"a": (0, 1, 0)}}, "one point twice"),
        ({"distances": {"scale": (0, 1)}}, "another column"),
        ({"distances": {"d": (0, 1), "d_low": (0, 2)}}, "another column"),
        ({"distances": {"d": (0, 1)}, "angles": {"d": (0, 1, 2)}}, "another column"),
        ({"angles": {"a": "0..2"}, "differences": {"x": "a,centroid_size"}}, "different units"),
        ({"ratios": {"r": "a,b"}}, "two of the measures"),
        ({"scale": 0}, "positive"),
        ({"pca": 1}, "0 principal components"),
        ({"slide": ["curves"]}, "no curves"),
    ],
)
def test_what_is_wrongly_asked_for_is_an_error(options, words):
    with pytest.raises(lm.LineamentError, match=words):
        measure(data(POINTS), **options)


def test_names_that_count_from_one_are_not_mixed_with_numbers():
    counted = data(POINTS, names="12345")
    assert measure(counted, distances={"d": "1,3"})["d"] == [50]
    with pytest.raises(lm.LineamentError, match="no point '0'"):
        measure(counted, distances={"d": "0,3"})


@pytest.mark.parametrize("text", ["[distance\n", "[distances]\na = '0,1'", "slide = '0..4'", "[distance]\na = 3"])
def test_a_wrong_file_of_measures_is_an_error(text, tmp_path):
    (tmp_path / "study.toml").write_text(text)
    with pytest.raises(lm.LineamentError, match=r"study\.toml|distance a"):
        measure(POINTS, measures=tmp_path / "study.toml")


def test_an_area_whose_points_are_out_of_order_is_refused():
    assert measure(POINTS, areas={"dented": (0, 4, 1, 2, 3)})["dented"] == [1000]
    with pytest.raises(lm.LineamentError, match=r"area bow: .*crosses itself"):
        measure(POINTS, areas={"bow": (0, 2, 1, 3)})
