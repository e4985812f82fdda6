"""What is read is passed on, or said to be lost; and nothing stale outlives a rewrite."""

import json
from pathlib import Path

import numpy as np
import pytest
import tifffile

from lineament.dataset import Dataset, Sample, Scheme
from lineament.errors import LineamentError
from lineament.formats import FORMATS, inspect_dataset, read_dataset, write_dataset
from lineament.formats.common.format import Holds

SHAPE = np.array([[10, 8], [50, 8], [30, 40], [12, 30]])
FAR, NOTHING = np.array([60, 0]), np.full((4, 2), np.nan)


def read_back():
    reading = inspect_dataset("out", given=Path().glob("*.png"))
    assert reading.problems == []
    return reading.everything


@pytest.mark.parametrize("target", FORMATS)
def test_a_box_with_no_points(target, put):
    samples = [Sample(put("a.png"), NOTHING, (70, 5, 110, 50)), Sample("a.png", SHAPE)]
    notes = write_dataset(Dataset([*samples, Sample(put("b.png"), NOTHING, (1, 2, 30, 40))]), "out", format=target)
    back = read_back()
    bare = sorted(sample.box for sample in back if sample.box and np.isnan(sample.points).all())
    if Holds.BOXES in FORMATS[target].holds:
        np.testing.assert_allclose(bare, [(1, 2, 30, 40), (70, 5, 110, 50)], atol=1e-5)
    else:
        assert f"{FORMATS[target].title} cannot hold boxes" in notes
        assert not Path("out/a.2.pts").exists()


@pytest.mark.parametrize("target", FORMATS)
def test_the_scheme_and_the_specimens_names(target, put):
    scheme = Scheme("wing", edges=((0, 1), (1, 2), (2, 0)), curves=(1, 2), twins=(1, 0, 2, 3))
    notes = write_dataset(Dataset([Sample(put("a.png"), SHAPE, specimen="=F 12")], (), scheme), "out", format=target)
    back = read_back()
    kept = {
        "category": back.scheme.category == "wing",
        "skeleton": back.scheme.edges == scheme.edges,
        "curves": back.scheme.curves == scheme.curves,
        "mirror": back.scheme.twins == scheme.twins,
        "IDs": back[0].specimen == "=F 12",
    }
    assert kept == {word: not any("cannot hold" in note and word in note for note in notes) for word in kept}
    np.testing.assert_allclose(back.points, [SHAPE], atol=1e-5)


def test_a_skeleton_follows_its_points_into_a_models_order(put):
    write_dataset(Dataset([Sample(put("a.png"), SHAPE)], "abcd", Scheme(edges=((0, 1), (1, 3)))), "a.json")
    assert json.loads(Path("a.json").read_text())["categories"][0]["skeleton"] == [[1, 2], [2, 4]]
    assert read_dataset("a.json", names=list("dcba")).scheme.edges == ((3, 2), (2, 0))


def test_cvats_drawing_of_a_skeleton_gives_its_lines(put):
    svg = '&lt;line data-node-from="7" data-node-to="5"&gt;&lt;/line&gt;'
    svg += "".join(
        f'&lt;circle data-node-id="{key}" data-label-name="{name}"&gt;' for key, name in zip("567", "abc", strict=True)
    )
    points = "".join(f'<points label="{name}" points="{x},{y}"/>' for name, (x, y) in zip("abc", SHAPE, strict=False))
    meta = f"<meta><job><labels><label><name>wing</name><svg>{svg}</svg></label></labels></job></meta>"
    (
        put("a.png"),
        put(
            "a.xml",
            f'<annotations>{meta}<image name="a.png"><skeleton label="wing">{points}</skeleton></image></annotations>',
        ),
    )
    assert read_dataset("a.xml").scheme == Scheme("wing", ((2, 0),))


POINTS = [{"label": name, "points": [[x, 9]], "shape_type": "point"} for name, x in (("a", 5), ("b", 50))]
OUTLINED = {"image_id": 1, "keypoints": [5, 9, 2, 50, 9, 2], "segmentation": [[1, 1, 9, 1, 9, 9]]}


@pytest.mark.parametrize(
    ("name", "text", "what"),
    [
        ("a.tps", "LM=2\n5 9\n50 9\nOUTLINES=1\nPOINTS=1\n3 3\nIMAGE=a.png", "OUTLINES= lines"),
        ("a.tps", "LM=2\n5 9\n50 9\nIMAGE=a.png\nCOMMENT=torn", "COMMENT= lines"),
        ("a.csv", "image,Sex,x_0,y_0,x_1,y_1\na.png,F,5,9,50,9", "the columns Sex"),
        ("a.csv", "image,names,x_0,y_0,x_1,y_1\na.png,D. simulans,5,9,50,9", "the columns names"),
        ("a.json", json.dumps({"shapes": [*POINTS, {"shape_type": "linestrip"}]}), "shapes of the kind linestrip"),
        (
            "a.json",
            json.dumps({"images": [{"id": 1, "file_name": "a.png"}], "annotations": [OUTLINED]}),
            "segmentations",
        ),
        (
            "a.xml",
            '<annotations><image name="a.png"><points label="o" points="5,9;50,9"/><polyline/></image></annotations>',
            "shapes of the kind polyline",
        ),
    ],
)
def test_what_is_not_read_is_said(name, text, what, put, run):
    put("a.png"), put(name, text)
    status, said = run(f"convert {name} -o out.csv")
    assert (status, f"note: {what} are not read: {name}" in said) == (0, True)


def test_an_images_own_scale_stands_in_for_the_labels(put):
    tifffile.imwrite("a.tif", np.zeros((64, 120), np.uint8), imagej=True, resolution=(4, 4), metadata={"unit": "mm"})
    rows = "LM=2\n5 9\n50 9\nIMAGE=a.tif\nLM=2\n65 9\n110 9\nIMAGE=a.tif\nSCALE=3"
    assert [sample.scale for sample in read_dataset(put("a.tps", rows))] == [0.25, 3]


@pytest.mark.parametrize("target", ["pts", "asf"])
def test_a_rewrite_leaves_no_second_object(target, put):
    first, other = Sample(put("a.png"), SHAPE), Sample(put("a.3.png"), SHAPE)
    write_dataset(Dataset([first, Sample("a.png", SHAPE + FAR), other]), ".", format=target)
    Path(f"a.{target}").unlink()
    with pytest.raises(LineamentError, match=rf"a\.2\.{target}: .*--force"):
        write_dataset(Dataset([first]), ".", format=target)
    assert "1 other files of this kind stay" in write_dataset(Dataset([first]), ".", format=target, force=True)[0]
    assert sorted(sample.image.name for sample in read_dataset(".")) == ["a.3.png", "a.png"]


@pytest.mark.parametrize("target", ["pts", "labelme", "yolo"])
def test_converting_again_removes_the_files_of_deleted_rows(target, put, run):
    data = Dataset(Sample(put(name), SHAPE) for name in ("one/a.png", "one/b.png", "two/c.png"))
    write_dataset(data, "in.csv")
    assert run(f"convert in.csv --to {target} -o out")[0] == 0
    write_dataset(data[:1], "in.csv", force=True)
    mine = put(f"out/labels/mine{FORMATS[target].suffix}", "my own work")
    assert run(f"convert in.csv --to {target} -o out --force")[0] == 0
    mine.unlink()
    assert {file.stem for file in Path("out").glob("**/*.*")} - {"data"} == {"a"}
    assert len(read_dataset("out", images="one")) == 1
