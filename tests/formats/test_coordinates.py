"""A click on a white dot, saved as each tool saves it, lies on that dot here. And the other way round."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps

from lineament.dataset import Dataset, Sample
from lineament.formats import FORMATS, read_dataset, write_dataset
from lineament.formats.datasets.registry import READERS
from lineament.storage.images import Picture

LEVELS = (255, 150)  # of two dots


def labelme(x, y, u, v, **keys):
    shapes = [{"label": n, "points": [p], "shape_type": "point"} for n, p in (("a", [x, y]), ("b", [u, v]))]
    return json.dumps({"shapes": shapes, "imagePath": "a.png", **keys})


def studio(x, y, u, v):
    results = [{"value": {"x": a, "y": b, "keypointlabels": [n]}} for n, a, b in (("a", x, y), ("b", u, v))]
    return json.dumps([{"data": {"image": "a.png"}, "annotations": [{"result": results}]}])


def coco(x, y, u, v):
    annotation = {"image_id": 1, "keypoints": [x, y, 2, u, v, 2]}
    return json.dumps({"images": [{"id": 1, "file_name": "a.png"}], "annotations": [annotation]})


def dlib(x, y, u, v, head=""):
    parts = f"<part name='0' x='{x}' y='{y}'/><part name='1' x='{u}' y='{v}'/>"
    box = f"<box left='{min(x, u)}' top='{min(y, v)}' width='{abs(x - u) + 1}' height='{abs(y - v) + 1}'>{parts}</box>"
    return f"<dataset>{head}<images><image file='a.png'>{box}</image></images></dataset>"


def ljson(x, y, u, v):
    return json.dumps({"version": 2, "landmarks": {"points": [[y, x], [v, u]]}})


CVAT = '<annotations><image name="a.png"><points label="o" points="{},{};{},{}"/></image></annotations>'
SHAPES = "<shapes type=list>\n<landmarks.pixel rownames=TRUE >\na {} {}\nb {} {}\n</landmarks.pixel>\n</shapes>"
DEEPLABCUT = "scorer,a,a,a,a\nbodyparts,a,a,b,b\ncoords,x,y,x,y\na.png,{},{},{},{}"

# What each tool saves for a click on the centre of the pixel in column x and row y, of an image that it sees as w by h.
TOOLS = {
    "csv": ("a.csv", "image,x_0,y_0,x_1,y_1\na.png,{},{},{},{}".format, lambda x, y, w, h: (x, y)),
    "wide": ("a.csv", "id,X1,Y1,X2,Y2\na.png,{},{},{},{}".format, lambda x, y, w, h: (x, h - y)),
    "deeplabcut": ("a.csv", DEEPLABCUT.format, lambda x, y, w, h: (x, y)),
    "coco": ("a.json", coco, lambda x, y, w, h: (x, y)),
    "ljson": ("a.ljson", ljson, lambda x, y, w, h: (x, y)),
    "stereomorph": ("a.txt", SHAPES.format, lambda x, y, w, h: (x, y)),
    "dlib": ("a.xml", dlib, lambda x, y, w, h: (x, y)),
    "pts": ("a.pts", "{} {}\n{} {}".format, lambda x, y, w, h: (x + 1, y + 1)),
    "tps": ("a.tps", "LM=2\n{} {}\n{} {}\nIMAGE=a.png".format, lambda x, y, w, h: (x, h - y)),
    "asf": ("a.asf", "2\n0 4 {} {} 0 0 1\n0 4 {} {} 1 0 1\n".format, lambda x, y, w, h: (x / w, y / h)),
    "labelme": ("a.json", labelme, lambda x, y, w, h: (x + 0.5, y + 0.5)),
    "cvat": ("a.xml", CVAT.format, lambda x, y, w, h: (x + 0.5, y + 0.5)),
    "imagej": ("a.txt", "{}\t{}\n{}\t{}".format, lambda x, y, w, h: (x + 0.5, y + 0.5)),
    "yolo": ("a.txt", "0 0.5 0.5 1 1 {} {} 2 {} {} 2".format, lambda x, y, w, h: ((x + 0.5) / w, (y + 0.5) / h)),
    "label_studio": ("a.json", studio, lambda x, y, w, h: ((x + 0.5) / w * 100, (y + 0.5) / h * 100)),
}
IGNORE_EXIF = {"dlib", "imagej"}


def dotted(orientation):
    """The image as it is stored, and as a viewer shows it."""
    stored = np.zeros((40, 64), np.uint8)
    stored[7, 11], stored[30, 45] = LEVELS
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(stored).save("a.png", exif=exif)
    with Image.open("a.png") as image:
        return stored, np.array(ImageOps.exif_transpose(image))


def dots(pixels):
    return [np.argwhere(pixels == level)[0, ::-1].tolist() for level in LEVELS]


def test_every_format_has_its_tool():
    assert TOOLS.keys() == {format.name for format in READERS}


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("tool", TOOLS)
def test_a_point_lies_on_its_dot(tool, orientation):
    stored, shown = dotted(orientation)
    seen, (file, text, click) = stored if tool in IGNORE_EXIF else shown, TOOLS[tool]
    Path(file).write_text(text(*(value for dot in dots(seen) for value in click(*dot, *seen.shape[::-1]))))
    (sample,) = read_dataset(file, y_axis="up")
    np.testing.assert_allclose(sample.points, dots(shown), atol=1e-9)
    assert dots(Picture(sample.image).pixels()[0]) == dots(shown)
    if tool == "dlib":
        assert sample.box == (*np.min(dots(shown), axis=0), *np.max(dots(shown), axis=0))
    if tool in FORMATS:  # the reader has just proved to be right
        write_dataset(Dataset([Sample("a.png", dots(shown), box=(3, 4, 20, 33))]), "out", format=tool)
        (back,) = read_dataset("out", given=[Path("a.png")])
        np.testing.assert_allclose(back.points, dots(shown), atol=1e-5)
        assert back.box is None or back.box == pytest.approx((3, 4, 20, 33), abs=1e-5)


def test_files_of_the_first_release_keep_their_coordinates(put):
    dotted(6)
    skeleton = '<points label="a" source="file" points="10.000,8.000"/><points label="b" source="file" points="30,20"/>'
    cvat = (
        "<annotations><meta><task><labels><label><name>object</name></label></labels></task></meta>"
        f'<image name="a.png"><skeleton label="object" source="file">{skeleton}</skeleton></image></annotations>'
    )
    ours = {
        "a.json": labelme(10, 8, 30, 20, version="5.0.1", pointOrder=["a", "b"]),
        "cvat.xml": cvat,
        "dlib.xml": dlib(10, 8, 30, 20, '<comment>Points: ["0", "1"]</comment>'),
    }
    for name, text in ours.items():
        assert read_dataset(put(name, text)).points.tolist() == [[[10, 8], [30, 20]]]
    # Once their tools have saved them, the points are where the user saw them.
    for name, old, new in (("a.json", "5.0.1", "5.5.0"), ("cvat.xml", "<task>", "<task><id>4</id>")):
        assert read_dataset(put(name, ours[name].replace(old, new))).points.tolist() == [[[9.5, 7.5], [29.5, 19.5]]]
    saved = put("dlib.xml", ours["dlib.xml"].replace("<comment>", "<name></name><comment>"))
    assert read_dataset(saved).points.tolist() == [[[31, 10], [19, 30]]]
