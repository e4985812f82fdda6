"""No guess about which image, object or point is meant."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

from lineament.dataset import Dataset, Sample
from lineament.errors import LineamentError
from lineament.formats import FORMATS, inspect_dataset, read_boxes, read_dataset, write_dataset
from lineament.storage.drawings import save_drawing

SHAPE = np.array([[10, 8], [50, 8], [30, 40]])
PTS = "11 9\n51 9\n31 41\n"


def table(*rows):
    cells = [(row, SHAPE) if isinstance(row, str) else row for row in rows]
    lines = (",".join([image, *map(str, np.ravel(points))]) for image, points in cells)
    return "\n".join(["image,x_0,y_0,x_1,y_1,x_2,y_2", *lines])


def images_of(data):
    return [Path(os.path.relpath(sample.image)).as_posix() for sample in data]


@pytest.mark.parametrize("name", ["day2/001.png", r"C:\old\day2\001.png", "/old/set/day2/001.png", "./day2/001.png"])
@pytest.mark.parametrize("neighbour", ["002.png", "notes.md"])
@pytest.mark.parametrize("images", [None, "set"])
def test_a_folder_that_exists_here_means_that_folder_alone(name, neighbour, images, put):
    put("set/day1/001.png"), put(f"set/day2/{neighbour}", None if neighbour.endswith("png") else "")
    put("set/labels.csv", table(name))
    with pytest.raises(LineamentError, match="line 2: there is no image"):
        read_dataset("set", images=images)
    put("meta/boxes.csv", f"image,x0,y0,x1,y1\n{name},1,1,9,9")
    with pytest.raises(LineamentError, match="none of its boxes"):
        read_boxes("meta/boxes.csv", [Path("set/day1/001.png")], images=images)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("day2/001.pts", PTS),
        ("day2/labels.csv", table("001.png", "002.png")),
        ("labels/001.asf", "2\n0 4 .1 .1 0 0 1\n0 4 .5 .5 1 0 1\n../day2/001.png"),
    ],
)
def test_a_file_among_its_images_borrows_no_others(name, text, put):
    put("day1/001.png"), put("day2/002.png"), put(name, text)
    with pytest.raises(LineamentError, match="there is no image"):
        read_dataset(".")


def test_labels_may_lie_apart_from_their_images(put):
    put("photos/a.png"), put("photos/b.png"), put("photos/c.png"), put("logo.png")
    put("labels/a.pts", PTS), put("more.csv", table("b.png", r"D:\camera\c.png"))
    assert images_of(read_dataset(".")) == ["photos/b.png", "photos/c.png", "photos/a.png"]
    put("enhanced/a.png")
    assert images_of(read_dataset(put("raw.csv", table("photos/a.png")), images="enhanced")) == ["enhanced/a.png"]


def test_a_copied_label_file_names_both_candidates(put):
    write_dataset(Dataset([Sample(put("a.png"), SHAPE)]), ".", format="labelme")
    Path("a.json").rename("b.json"), put("b.png")
    with pytest.raises(LineamentError, match=r"could be a\.png or b\.png"):
        read_dataset("b.json")
    Path("a.png").unlink()
    assert images_of(read_dataset("b.json")) == ["b.png"]


def test_a_numbered_image_that_is_gone_is_no_second_object(put):
    put("wing.png")
    with pytest.raises(LineamentError, match=r"no image 'wing\.001'"):
        read_dataset(put("wing.001.pts", PTS))


@pytest.mark.parametrize("target", [name for name in FORMATS if name != "yolo"])
def test_each_page_keeps_its_own_label(target):
    pages = [Image.new("L", (80, 50), level) for level in (10, 90, 200)]
    pages[0].save("stack.tif", save_all=True, append_images=pages[1:])
    names = ["stack.tif", "stack.tif#3", "stack.tif#3"]
    write_dataset(Dataset(Sample(name, SHAPE + 9 * index) for index, name in enumerate(names)), "out", format=target)
    data = sorted(read_dataset("out", images="."), key=lambda sample: sample.points.sum())
    assert images_of(data) == names


def coco(*categories):
    kinds = [
        {"id": key, "name": name, "keypoints": list("123")[:count]} for key, (name, count) in enumerate(categories)
    ]
    points = [
        [v for x, y in SHAPE[:count].tolist() for v in (x + 30 * key, y, 2)]
        for key, (_, count) in enumerate(categories)
    ]
    annotations = [
        {"image_id": 1, "category_id": key, "keypoints": row, "bbox": [1, 1, 9, 9]} for key, row in enumerate(points)
    ]
    return json.dumps({"images": [{"id": 1, "file_name": "a.png"}], "categories": kinds, "annotations": annotations})


def cvat(shapes, labels=()):
    declared = "".join(f"<label><name>{name}</name></label>" for name in labels)
    images = "".join(f'<image name="{name}.png">{text}</image>' for name, text in zip("abc", shapes, strict=False))
    return f"<annotations><meta><job><labels>{declared}</labels></job></meta>{images}</annotations>"


def points(label, pairs):
    return f'<points label="{label}" points="{pairs}"/>'


WING, RULER = points("1", "9,8") + points("2", "50,8") + points("3", "30,40"), points("1", "60,8") + points("2", "90,8")
DLIB_BOX = "<box left='1' top='1' width='9' height='9'><label>{}</label>{}</box>"
DLIB_PARTS = [f"<part name='{name}' x='{x}' y='{y}'/>" for name, (x, y) in enumerate(SHAPE)]
DLIB_BOXES = DLIB_BOX.format("wing", "".join(DLIB_PARTS)) + DLIB_BOX.format("ruler", "".join(DLIB_PARTS[:2]))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.json", coco(("wing", 3), ("ruler", 2), ("tag", 0))),
        ("a.json", coco(("wing", 3), ("ruler", 3))),
        ("a.xml", cvat([f'<skeleton label="wing">{WING}</skeleton><skeleton label="ruler">{RULER}</skeleton>'])),
        ("a.xml", f"<dataset><images><image file='a.png'>{DLIB_BOXES}</image></images></dataset>"),
        ("a.txt", "0 .5 .5 .2 .2 .1 .1 2 .4 .1 2 .3 .6 2\n1 .5 .5 .2 .2 .6 .1 2 .9 .1 2 0 0 0".replace(" .", " 0.")),
    ],
)
def test_the_user_picks_among_categories(name, text, put, run):
    put("a.png"), put(name, text), put("data.yaml", "kpt_shape: [3, 3]\nnames: [wing, ruler]")
    status, said = run(f"check {name}")
    assert (status, "'wing' (1), 'ruler' (1); pick with --category" in said) == (1, True)
    status, said = run(f"convert {name} --category wing -o out.json")
    assert (status, "category 'ruler' are not read" in said) == (0, True)
    (wing,) = (reading := inspect_dataset("out.json")).everything
    assert (np.isfinite(wing.points).sum(), reading.dataset.scheme.category) == (6, "wing")
    with pytest.raises(LineamentError, match="no category 'leg': the categories are 'ruler', 'wing'"):
        read_dataset(name, category="leg")


def test_cvat_lists_come_in_the_tasks_order(put):
    put("a.png"), put("b.png"), put("c.png")
    jaw, eye = points("jaw", "10,60;50,62;90,60"), points("eye", "30,20;70,20")
    data = read_dataset(put("a.xml", cvat([eye + jaw, eye], ["jaw", "eye"])))
    assert data.names == ("jaw_0", "jaw_1", "jaw_2", "eye_0", "eye_1")
    np.testing.assert_array_equal(data.points[1, :, 0], [np.nan] * 3 + [29.5, 69.5])
    with pytest.raises(LineamentError, match="'jaw' has 2 points, where the others have 3"):
        read_dataset(put("a.xml", cvat([eye + jaw, eye + jaw, eye + points("jaw", "10,60;90,60")], ["jaw", "eye"])))


def test_points_that_share_one_label_are_in_the_files_order(put):
    put("a.png")
    shapes = [{"label": "mark", "points": [point], "shape_type": "point"} for point in (SHAPE + 0.5).tolist()]
    marks = "".join(points("mark", f"{x},{y}") for x, y in SHAPE + 0.5)
    for file in (put("a.json", json.dumps({"shapes": shapes})), put("a.xml", cvat([marks]))):
        reading = inspect_dataset(file)
        assert (reading.dataset.points.tolist(), reading.dataset.names) == ([SHAPE.tolist()], ())
        assert "order of the file" in reading.notes[0]


def deeplabcut(axes, *rows):
    head = [
        ["scorer", *["me"] * 3 * len(axes)],
        ["bodyparts", *(n for n in "abc" for _ in axes)],
        ["coords", *axes * 3],
    ]
    body = [[row, *(str(value) for x, y in SHAPE for value in (x, y, 0.9)[: len(axes)])] for row in rows]
    return "\n".join(map(",".join, head + body))


def test_a_tools_own_copies_and_predictions_are_no_labels(put, run):
    put("labeled-data/v/a.png"), put("labeled-data/v/b.png")
    for folder in ("labeled-data/v", "training-datasets/iteration-0/set"):
        put(f"{folder}/CollectedData_me.csv", deeplabcut(["x", "y"], "labeled-data/v/a.png"))
        put(f"{folder}/CollectedData_me.h5", "\0")
    guesses = put("labeled-data/v/machinelabels.csv", deeplabcut(["x", "y", "likelihood"], "labeled-data/v/b.png"))
    put("videos/v.csv", deeplabcut(["x", "y", "likelihood"], "0")), put("config.yaml", "Task: demo")
    put("tracks.csv", "frame,time,object,status,confidence,x_0,y_0\n0,0,0,ok,1,2,3")
    put("export.csv", "id,X1,Y1,X2,Y2,X3,Y3\na.png,1,2,3,4,5,6"), put("notes.txt", "see the lab book")
    put("runs/predict/labels/b.txt", "0 0.5 0.5 0.2 0.2 0.1 0.1 0.93 0.4 0.1 0.8 0.3 0.6 0.99")
    for path in (".", "config.yaml"):
        status, said = run(f"check {path}")
        assert (status, "1 object of 3 points" in said) == (0, True)
    assert not read_dataset(guesses)[0].checked


@pytest.mark.parametrize("value", [0, -1])
@pytest.mark.parametrize("every", [3, 12])
def test_a_placeholder_is_asked_about(value, every, put, run):
    shapes = SHAPE + np.arange(12)[:, None, None]
    shapes[::every, 1] = value
    put("a.csv", table(*((str(put(f"{index}.png")), shape) for index, shape in enumerate(shapes))))
    status, said = run("check a.csv")
    assert (status, f"line 2: point 1 (counted from 0) is at {value},{value}" in said) == (1, True)
    assert run(f"convert a.csv --missing {value},{value} -o b.csv")[0] == 0
    np.testing.assert_array_equal(read_dataset("b.csv").points, np.where(shapes == value, np.nan, shapes))
    np.testing.assert_array_equal(read_dataset("a.csv", missing="none").points, shapes)


def test_a_specimen_of_zeros_is_not_yet_labelled(put, run):
    put("a.png"), put("b.png")
    put("a.tps", "LM=3\n10 60\n60 55\n40 10\nSCALE=0.01\nID=a.png\n\nLM=3\n0 0\n0 0\n0 0\nSCALE=0\nID=b.png")
    assert run("check a.tps")[0] == run("convert a.tps -o a.csv")[0] == 0
    assert "\nb.png,0,,,,,," in Path("a.csv").read_text()


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.tps", "LM=3\n1.0 1.2\n12.0 1.0\n5.2 3.9\nID=a"),
        ("a.tps", "LM=3\n1.0 -1.2\n5.0 -1.0\n5.2 -3.9\nSCALE=0.01\nID=a"),
        ("a.tps", "LM=3\n-0.31 -0.2\n0.4 -0.1\n0.02 0.39\nID=a"),
        ("a.csv", table(("a.png", SHAPE / 64))),
        ("a.csv", " ,Label,X,Y\n1,a.png,1.02,1.2\n2,a.png,5.3,1.1\n3,a.png,5.2,3.9"),
    ],
)
def test_physical_units_are_not_taken_for_pixels(name, text, put):
    put("a.png")
    with pytest.raises(LineamentError, match=f"^{name}: the points are in physical units.*not in pixels"):
        read_dataset(put(name, text))


def test_shapes_need_no_images_to_be_measured(put):
    file = put("a.tps", "LM=2\n1.5 1.25\n5 1\nID=left\nLM=2\n1 1\n4 5\nLM=2\n1 1\n4 5")
    data = inspect_dataset(file, need_images=False).checked()
    assert (data[0].image.name, data.points[0].tolist(), len(data)) == ("left", [[1.5, -1.25], [5, -1]], 3)
    assert "line 5: the object names no image" in inspect_dataset(file).problems[1]


def test_points_are_named_from_a_list_or_a_file(put, run):
    put("a.png"), put("a.pts", PTS), put("names.txt", "tip\nthe base, left\n\nedge\n")
    assert read_dataset("a.pts", point_names="names.txt").names == ("tip", "the base, left", "edge")
    assert run("convert a.pts --point-names c,b,a -o a.json")[0] == 0
    data = read_dataset("a.json", point_names=["a", "b", "c"])
    assert (data.names, data.points.tolist()) == (("a", "b", "c"), [SHAPE[::-1].tolist()])
    assert read_dataset(put("b.json", coco(("wing", 3))), point_names="x,y,z").names == ("x", "y", "z")
    for names, message in (("a,b", "2 point names are given"), ("a,a,b", "the name 'a'"), ("gone", "No such file")):
        with pytest.raises(LineamentError, match=message):
            read_dataset("a.pts", point_names=names)
    with pytest.raises(LineamentError, match="points are named c, b, a"):
        read_dataset("a.json", point_names="x,y,z")


def labelme(*shapes):
    kinds = {1: "point", 2: "rectangle"}
    listed = [
        {"label": label, "points": at, "group_id": group, "shape_type": kinds[len(at)]} for label, at, group in shapes
    ]
    return json.dumps({"shapes": listed})


def test_objects_with_no_name_in_common_are_of_two_kinds(put):
    wing = [(name, [point], 0) for name, point in zip("abc", SHAPE.tolist(), strict=True)]
    put("a.png"), put("a.json", labelme(*wing, ("start", [[70, 9]], 1), ("end", [[90, 9]], 1)))
    with pytest.raises(LineamentError, match="the points a,b,c, and others end,start; pick with --point-names"):
        read_dataset("a.json")
    assert read_dataset("a.json", point_names="a,b,c").points.tolist() == [(SHAPE - 0.5).tolist()]


def test_a_rectangle_around_something_else_is_not_the_objects_box(put):
    wing = [(name, [point], None) for name, point in zip("abc", SHAPE.tolist(), strict=True)]
    ruler, own = ("ruler", [[70, 5], [110, 9]], None), ("wing", [[55, 45], [5, 5]], None)
    put("a.png"), put("b.png"), put("a.json", labelme(*wing, ruler, own)), put("b.json", labelme(ruler, *wing))
    reading = inspect_dataset(".")
    assert [sample.box for sample in reading.everything] == [(4.5, 4.5, 54.5, 44.5), None]
    assert reading.unused == ["objects of the category 'ruler' are not read: 2"]


def test_a_name_is_one_name_however_its_accents_are_stored(put):
    for image, name in (("a", "b\u00e4se"), ("b", "ba\u0308se")):
        put(f"{image}.png"), put(f"{image}.json", labelme((name, [[9, 9]], None), ("tip", [[50, 9]], None)))
    assert np.isfinite(read_dataset(".", names=["tip", "ba\u0308se"]).points).all()


def test_our_drawing_is_no_candidate_for_its_image(put):
    put("w/a.png"), Path("w/drawn").mkdir()
    save_drawing(Image.new("RGB", (120, 64)), Path("w/drawn/a.png"))
    assert images_of(read_dataset(put("a.csv", table("a.png")), images="w")) == ["w/a.png"]
    Path("w/a.png").rename("w/b.png")
    with pytest.raises(LineamentError, match="no image"):
        read_dataset("a.csv", images="w")


def test_two_files_may_name_one_image_in_two_ways(put):
    put("photos/deep/a.png"), put("left.csv", table("a.png"))
    put("right.csv", table(("photos/deep/a.png", SHAPE + np.array([60, 0]))))
    for images in (None, "photos", "photos/deep"):
        assert images_of(read_dataset(".", images=images)) == ["photos/deep/a.png"] * 2


def test_a_table_with_no_images_left_borrows_none_from_another(put):
    (
        put("day1/001.png"),
        put("day1/labels.csv", table("001.png")),
        put("day2/labels.csv", table(("001.png", SHAPE + 20))),
    )
    with pytest.raises(LineamentError, match=r"^day2.labels\.csv, line 2: there is no image"):
        read_dataset(".")


def test_imagej_measures_a_calibrated_image_in_its_units(put):
    tifffile.imwrite("a.tif", np.zeros((64, 120), np.uint8), imagej=True, resolution=(2, 2), metadata={"unit": "um"})
    with pytest.raises(LineamentError, match="physical units"):
        read_dataset(put("a.txt", "5.25 4.25\n50.25 4.25\n15.25 20.25"))
    assert len(read_dataset(put("a.txt", "10.4 8.5\n100.5 8.5\n30.5 40.5"))) == 1
