"""The figures that are written out are those of ktch 0.11.1, with scikit-learn's PCA, for `outlines()`.

Its `GeneralizedProcrustesAnalysis` was given shapes of unit size with `scaling=False`, and then slid them for 5 rounds.
"""

import numpy as np
import pytest
from scipy.interpolate import RBFInterpolator

import lineament as lm
from lineament.dataset import Scheme
from lineament.measuring import measure
from lineament.measuring.splines import Spline
from lineament.shapes.similarity import as_complex, as_points

QUARTERS = ["0..4", "4..8", "8..12", "12..15,0"]
SLID = {
    "bending": [0.32321 + 0.13375j, 0.20885 + 0.19981j, 0.07051 + 0.15835j, -0.18159 + 0.19624j, -0.2251 - 0.08424j],
    "distance": [0.31857 + 0.13137j, 0.19917 + 0.19861j, 0.08415 + 0.16068j, -0.18939 + 0.19034j, -0.22734 - 0.08682j],
}
BEETLE = np.array([[0, -50], [-20, -30], [20, -30], [-35, 10], [35, 10], [0, 5], [-10, 60], [10, 60.0]])
TWINS = [0, 2, 1, 4, 3, 5, 7, 6]


def outlines(count=30):
    rng = np.random.default_rng(0)
    angles = np.arange(16) * 2 * np.pi / 16 + rng.normal(0, 0.04, (count, 16))
    a, b, c = rng.normal(0, (0.08, 0.05, 0.03), (count, 3)).T[..., None]
    radii = 1 + (0.25 + a) * np.cos(2 * angles) + (0.15 + b) * np.sin(3 * angles) + c * np.cos(4 * angles)
    poses = rng.uniform(50, 90, (count, 1)) * np.exp(1j * rng.normal(0, 1, (count, 1)))
    return as_points(radii * np.exp(1j * angles) * poses + 200 + 200j)


def test_sizes_distances_and_variances_agree_with_ktch():
    table = measure(outlines(), procrustes=True, pca=4)
    scores = np.array([table[f"pc_{k}"] for k in (1, 2, 3, 4)])
    variances = [0.0018865266, 0.0009332788, 0.0004893320, 0.0002751326]
    assert table["centroid_size"][:3] == pytest.approx([305.9981508360, 224.6597525978, 217.2738122121], abs=1e-9)
    assert table["procrustes_distance"][:3] == pytest.approx([0.0673451789, 0.0466688656, 0.0663221040], abs=1e-9)
    assert np.cov(scores) == pytest.approx(np.diag(variances), abs=1e-9)
    assert table.shape.variances[:4] == pytest.approx(variances, abs=1e-9)
    assert sum(table[f"{axis}_{i}"] ** 2 for i in range(16) for axis in "uv") == pytest.approx(1)


@pytest.mark.parametrize("criterion", SLID)
def test_slid_points_agree_with_ktch(criterion, monkeypatch):
    monkeypatch.setattr("lineament.measuring.procrustes.CHUNK", 1000)
    first = as_complex(measure(outlines(), slide=QUARTERS, slide_by=criterion).shape.coordinates[0])
    assert (first / np.sign(first[0]))[[1, 2, 3, 6, 9]] == pytest.approx(SLID[criterion], abs=1e-3)


def test_the_curves_of_the_labels_slide_and_a_closed_outline_has_no_ends():
    data = lm.Dataset((lm.Sample("a.png", shape) for shape in outlines()), scheme=Scheme(curves=(5, 7)))
    by_word, listed = (measure(data, slide=each).shape for each in (["curves"], ["4..8", "9..15"]))
    assert by_word.coordinates == pytest.approx(listed.coordinates)
    closed, parted = (measure(data, slide=each, slide_by="distance").shape for each in (["0..15,0"], QUARTERS))
    assert closed.variances.sum() < parted.variances.sum()


def test_mirror_images_get_the_shapes_of_their_originals():
    shapes, mirrored = outlines(), np.arange(30) % 4 == 1
    plain = measure(shapes, procrustes=True)
    table = measure(np.where(mirrored[:, None, None], shapes * (1, -1), shapes), procrustes=True)
    assert list(table["mirrored"]) == list(mirrored)
    turn = np.sign(as_complex(table.shape.mean)[0] / as_complex(plain.shape.mean)[0])
    assert as_complex(table.shape.coordinates) == pytest.approx(turn * as_complex(plain.shape.coordinates))


def test_coordinates_lie_as_the_objects_do():
    mean = measure(np.array([BEETLE, BEETLE * 2 + 7]), procrustes=True).shape.mean
    assert mean == pytest.approx((BEETLE - BEETLE.mean(0)) / np.linalg.norm(BEETLE - BEETLE.mean(0)))


def test_the_spline_is_scipys():
    source, target, places = np.random.default_rng(0).normal(size=(3, 9, 2))
    warped = Spline(as_complex(source)).warp(as_complex(places), as_complex(target))
    assert as_points(warped) == pytest.approx(RBFInterpolator(source, target, kernel="thin_plate_spline")(places))


def test_missing_points_are_estimated_and_marked_unless_most_are_missing():
    shapes = outlines()
    whole = measure(shapes, procrustes=True).shape
    shapes[0, 3] = shapes[1, [3, 9]] = shapes[2, 7:] = np.nan
    table = measure(shapes, procrustes=True, pca=2)
    assert table["estimated_3"][:4] == pytest.approx([1, 1, np.nan, 0], nan_ok=True)
    assert np.isnan([table["u_0"][2], table["pc_1"][2]]).all()
    assert table.shape.distances[:2] == pytest.approx(whole.distances[:2], rel=0.1)
    shapes[:, 5] = np.nan
    with pytest.raises(lm.LineamentError, match="no object has point 5"):
        measure(shapes, procrustes=True)


@pytest.mark.parametrize("options", [{"symmetry": True}, {"pairs": ["1,2", (3, 4), "7,6"]}])
def test_a_shape_is_its_symmetric_and_its_asymmetric_part(options):
    rng = np.random.default_rng(0)
    changes = rng.normal(0, 2, (12, 8, 2))
    shapes = BEETLE + (changes + changes[:, TWINS] * (-1, 1)) / 2
    shapes[0, 3] += 4
    turned = as_points(as_complex(shapes) * np.exp(1j * rng.normal(0.5, 0.05, (12, 1))))
    table = measure(turned, **options)
    shape = table.shape
    assert list(shape.twins) == TWINS
    assert shape.symmetric == pytest.approx(shape.symmetric[:, TWINS] * (-1, 1))
    assert table["u_3"] == pytest.approx(table["symmetric_u_3"] + table["asymmetric_u_3"])
    assert table["asymmetry"][1:] == pytest.approx(0, abs=1e-9)
    assert table["asymmetry"][0] > 0.02
    assert measure(turned, slide=["1,3,6"], **options)["asymmetry"][1:] == pytest.approx(0, abs=1e-9)


def test_wrong_pairs_and_shapes_with_no_symmetry_are_refused():
    with pytest.raises(lm.LineamentError, match="not symmetric with these pairs"):
        measure(BEETLE, pairs=["1,2", "6,7"])
    with pytest.raises(lm.LineamentError, match="no symmetry"):
        measure(np.random.default_rng(1).normal(size=(9, 2)), symmetry=True)


def test_a_misplaced_point_is_the_first_to_check():
    shapes = outlines()
    shapes[7, 11] += 60
    index, reason = next(iter(measure(shapes, pca=1).to_check().items()))
    assert index == 7
    assert "point 11" in reason
