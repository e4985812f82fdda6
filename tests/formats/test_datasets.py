"""Whole sets of labels: matching images, boxes, fits, `check` and `convert`."""

import csv
import json
import os
from pathlib import Path

import numpy as np
import pytest

from lineament.dataset import Dataset, Sample
from lineament.errors import LineamentError
from lineament.fit import Fit
from lineament.formats import inspect_dataset, lineament_csv, read_boxes, read_dataset, write_dataset
from lineament.formats.common.table import image_name
from lineament.storage.paths import list_images

SHAPE = np.array([[10, 10], [40, 12], [48, 30], [30, 52], [22, 35], [8, 40]], float)


def pts(points=SHAPE):
    return "".join(f"{x + 1} {y + 1}\n" for x, y in points)


def table(*images):
    return "image,x_0,y_0,x_1,y_1\n" + "".join(f"{image},{i},1,30,{9 * i}\n" for i, image in enumerate(images))


def labelme(put, name, labels):
    put(f"{name}.png")
    shapes = [{"label": label, "points": [[ord(label) + 0.5, 9]], "shape_type": "point"} for label in labels]
    put(f"{name}.json", json.dumps({"shapes": shapes, "imagePath": f"{name}.png"}))


def images_of(data):
    return [Path(os.path.relpath(sample.image)).as_posix() for sample in data]


def fits_file(put, path, images, points=SHAPE):
    fit = Fit(points, np.tile([[4, 1], [1, 9]], (6, 1, 1)), 0.5, np.arange(6) == 2)
    rows = [lineament_csv.row(image_name(image, path), 0, "ok", fit, covariance=True) for image in images]
    with put(path, "").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([lineament_csv.header(6, covariance=True), *rows])


def test_images_are_listed_once_in_natural_order(put):
    for name in ("a/10.PNG", "a/2.jpg", "a/sub/1.png", "a/._2.jpg", "a/.cache/3.png"):
        put(name)
    put("a/notes.txt", "")
    assert list_images(["a", "a/../a/2.jpg", "gone.jpg"]) == list(
        map(Path, ["a/2.jpg", "a/10.PNG", "a/sub/1.png", "gone.jpg"])
    )
    Path("empty").mkdir()
    with pytest.raises(LineamentError, match=r"empty: there are no images.*\ngone: no such"):
        list_images(["empty", "gone"])


def test_an_image_is_beside_the_file_or_under_a_folder_or_given(put):
    for name in ("labels/a.png", "photos/a.png", "photos/deep/b.png", "other/b.png"):
        put(name)
    assert images_of(read_dataset(put("labels/one.csv", table("a.png")), given=[Path("photos/a.png")])) == [
        "labels/a.png"
    ]
    put("labels/two.csv", table("a.png", "b.png"))
    assert images_of(read_dataset("labels/two.csv", images="photos")) == ["photos/a.png", "photos/deep/b.png"]
    assert images_of(read_dataset("labels/two.csv", given=[Path("other/b.png")])) == ["labels/a.png", "other/b.png"]
    with pytest.raises(LineamentError, match=r"line 3: the image 'b.png' could be photos.deep.b.png or other.b.png"):
        read_dataset("labels/two.csv", given=list_images(["photos", "other"]))


def test_equal_names_in_two_folders_stay_apart(put):
    put("moved/left/a.png"), put("moved/right/a.png")
    put("labels.csv", table(r"D:\old\right\a.png", "/old/left/a.png"))
    assert images_of(read_dataset("labels.csv", images="moved")) == ["moved/right/a.png", "moved/left/a.png"]
    Path("moved/right/a.png").unlink()
    with pytest.raises(LineamentError, match=r"^labels.csv, line 2: there is no image"):
        read_dataset("labels.csv", images="moved")
    with pytest.raises(LineamentError, match="listed for several folders"):
        read_dataset(put("labels.csv", table("x/a.png", "y/a.png")), images="moved")


def test_a_label_does_not_borrow_another_folders_image(put):
    put("set/left/a.png"), put("set/left/a.pts", pts()), put("set/right/a.pts", pts(SHAPE + 30))
    with pytest.raises(LineamentError, match=r"^set.right.a.pts: there is no image 'a'"):
        read_dataset("set")


def test_a_deleted_image_is_not_replaced_by_its_namesake(put):
    put("a.png"), put("left/b.png")
    with pytest.raises(LineamentError, match=r"no image 'left/a\.png'"):
        read_dataset(put("labels.csv", table("left/a.png")))


def test_fits_read_back_to_the_same_images_from_anywhere(monkeypatch, put):
    images = [put(name).resolve() for name in ("a.png", "out/a.png", "x/a.png", "out/=a.png", "out/ @a.png")]
    fits_file(put, "out/fits.csv", images)
    assert "\n=" not in Path("out/fits.csv").read_text()
    monkeypatch.chdir("x")
    data = read_dataset("../out/fits.csv")
    assert [sample.image.resolve() for sample in data] == images
    np.testing.assert_array_equal(data.points, [SHAPE] * 5)
    assert data[0].hidden.tolist() == [False, False, True, False, False, False]


def test_the_rows_of_fits():
    fit = Fit(np.array([[1, 2.5]]), np.array([[[4, -1], [-1, 9]]]), 0.25, np.array([True]), names=("=tip",))
    header, row = lineament_csv.header, lineament_csv.row
    assert ",".join(header(1)) == "image,object,status,confidence,x_0,y_0,mirrored,scale,names,checksum"
    assert ",".join(header(1, hidden=True, box=True)).endswith(",checksum,hidden_0,x0,y0,x1,y1")
    assert ",".join(header(1, True, True)).endswith(
        "time,object,status,confidence,x_0,y_0,sxx_0,sxy_0,syy_0,hidden_0,mirrored,names"
    )
    assert ",".join(row((3, 0.12), 1, "ok", fit, True)) == "3,0.120000,1,ok,0.2500,1.000,2.500,4,-1,9,1,0,'=tip"
    cells = row("a.png", 0, "ok", fit, hidden=True, box=(1, 2, 3, 4), scale=0.5, checked=True)
    assert ",".join(cells) == "a.png,0,ok,0.2500,1.000,2.500,0,0.5,'=tip,,1,1.000,2.000,3.000,4.000"
    assert (
        ",".join(row("@a.png", 0, "@a.png:\nbad", Fit.missing(1), True)) == "./@a.png,0,'@a.png: bad,0.0000" + "," * 10
    )


def test_fits_in_a_folder_of_labels_are_not_learned_from(put):
    put("set/a.png"), put("set/a.pts", pts()), put("set/boxes.csv", "image,x0,y0,x1,y1\n")
    fits_file(put, "set/fits.csv", [put("set/b.png")])
    assert images_of(read_dataset("set")) == ["set/a.png"]
    assert images_of(read_dataset(["set/a.pts", "set/fits.csv", "set/a.pts"])) == ["set/a.png", "set/b.png"]


def test_each_object_takes_the_box_that_overlaps_it(put):
    put("set/a.png"), put("set/a.pts", pts()), put("set/a.2.pts", pts(SHAPE + np.array([60, 0])))
    put("boxes.csv", "image;x0;y0;x1;y1\na.png;66,5;9;110;50\nother.png;1;1;2;2\na.png;5;5;50;50\n")
    boxes = {sample.points[0, 0]: sample.box for sample in read_dataset("set", boxes="boxes.csv")}
    assert boxes == {10: (5, 5, 50, 50), 70: (66.5, 9, 110, 50)}
    assert read_boxes("boxes.csv", list_images("set")) == {Path("set/a.png"): [(66.5, 9, 110, 50), (5, 5, 50, 50)]}


@pytest.mark.parametrize(
    ("row", "message"),
    [("a.png,5,5,5,9", "line 2: .*empty"), ("a.png,500,5,600,9", "off the image"), ("b.png,1,1,5,5", "none of its")],
)
def test_bad_boxes(row, message, put):
    put("a.png"), put("boxes.csv", f"image,x0,y0,x1,y1\n{row}")
    with pytest.raises(LineamentError, match=f"^boxes.csv.*{message}"):
        read_dataset(put("a.pts", pts()), boxes="boxes.csv")


def test_an_absent_label_is_a_missing_point_and_a_stray_one_is_a_fault(put):
    for name, labels in enumerate(["abc", "cba", "ac", "abc", "aBc", "abcd", "abc"]):
        labelme(put, name, labels)
    reading = inspect_dataset(".")
    assert reading.problems == [
        "4.json: the other objects have no point named 'B'",
        "5.json: the other objects have no point named 'd'",
    ]
    assert reading.dataset.names == ("a", "b", "c")
    np.testing.assert_array_equal(reading.dataset.points[1:3, :, 0], [[97, 98, 99], [97, np.nan, 99]])


def test_named_points_take_a_models_order(put):
    labelme(put, "pins", "ac")
    data = read_dataset("pins.json", names=["c", "b", "a"])
    np.testing.assert_array_equal(data.points[0, :, 0], [99, np.nan, 97])
    with pytest.raises(LineamentError, match="'c', and the model has none"):
        read_dataset("pins.json", names=["a", "b"])
    labelme(put, "pins", "2")
    np.testing.assert_array_equal(read_dataset("pins.json", names=4).points[0, :, 0], [np.nan, np.nan, 50, np.nan])


def test_no_file_is_written_if_one_is_refused(put):
    put("b.pts", "mine")
    data = Dataset([Sample(put("a.png"), SHAPE), Sample(put("b.png"), SHAPE)])
    with pytest.raises(LineamentError, match=r"b\.pts: this may hold labels"):
        write_dataset(data, ".", format="pts")
    assert (Path("a.pts").exists(), Path("b.pts").read_text()) == (False, "mine")
    assert write_dataset(data, ".", format="pts", force=True) == []
    np.testing.assert_array_equal(read_dataset(".").points, data.points)


def test_check_lists_everything_in_one_go(put, run):
    shapes = SHAPE + np.random.default_rng(0).normal(0, 0.4, (30, 6, 2))
    shapes[3, [1, 4]] = shapes[3, [4, 1]]
    shapes[8, :, 1] = 63 - shapes[8, :, 1]
    for index, shape in enumerate(shapes):
        put(f"set/{index}.png"), put(f"set/{index}.pts", pts(shape))
    status, out = run("check set")
    *outliers, summary = out.splitlines()
    assert status == 0
    assert summary == "30 objects of 6 points in 30 images (iBUG .pts): 0 problems, 2 shape outliers"
    assert any("3.pts" in line and "1 and 4" in line for line in outliers)
    assert any("8.pts" in line and "flipped" in line for line in outliers)

    put("set/0.pts", pts(SHAPE[:5])), put("set/1.pts", "1 2 3"), put("set/2.pts", ""), put("set/4.2.pts", pts())
    Path("set/5.png").unlink()
    Path("set/6.png").write_bytes(Path("set/6.png").read_bytes()[:900])
    status, out = run("check set")
    assert status == 1
    for words in ("0.pts: 5 points", "1.pts, line 1: 3-D", "2.pts: there are no points", "a duplicate label"):
        assert words in out
    for words in ("5.pts: there is no image", "6.png: damaged", "6 problems, 2 shape outliers"):
        assert words in out


def test_convert(put, run):
    labelme(put, "a", "abc")
    status, said = run("convert a.json -o out/a.tps")
    assert (status, "tpsDig .tps cannot hold point names" in said) == (0, True)
    np.testing.assert_array_equal(read_dataset("out/a.tps").points, read_dataset("a.json").points)
    before = Path("a.json").read_bytes()
    assert run("convert a.json -o a.json")[0] == 1
    assert run("convert out/a.tps -o . --to labelme")[0] == 1
    assert Path("a.json").read_bytes() == before
    assert run("convert a.json -o a.json --force")[0] == 0
    assert inspect_dataset("a.json").formats == ["COCO keypoints"]
