"""Each reader against a file written out from its format's rules, and each writer against its reader."""

import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from lineament.dataset import Dataset, Sample
from lineament.errors import LineamentError
from lineament.formats import FORMATS, format_for, inspect_dataset, read_dataset, write_dataset
from lineament.formats.common import document
from lineament.formats.common.format import Holds
from lineament.storage.images import Picture

NAN = np.nan
POINTS = [[10.5, 20.25], [30, 5], [-4, 45]]
IMAGE = "aile é 1.png"
LABELME = {
    "shapes": [
        {"label": label, "points": [[v + 0.5 for v in POINTS[index]]], "shape_type": "point", "group_id": None}
        for label, index in (("l10", 2), ("l1", 0), ("l2", 1))
    ]
    + [{"label": "edge", "points": [[0, 0], [1, 1], [2, 0]], "shape_type": "polygon"}],
    "imagePath": IMAGE,
    "imageWidth": 80,
    "imageHeight": 40,
}
COCO = {
    "images": [{"id": 7, "file_name": IMAGE, "width": 80, "height": 40}, {"id": 8, "file_name": "absent.png"}],
    "annotations": [
        {"id": 1, "image_id": 7, "category_id": 3, "keypoints": [10.5, 20.25, 2, 30, 5, 1, -4, 45, 2]},
        {"id": 2, "image_id": 7, "category_id": 3, "keypoints": [0] * 9, "iscrowd": 1},
    ],
    "categories": [{"id": 3, "keypoints": ["tip", "base", "edge"]}],
}
LJSON = {"labels": [{"label": "all", "mask": [0, 1, 2]}], "landmarks": {"points": [p[::-1] for p in POINTS]}}
CVAT = f'<annotations><version>1.1</version>\n<image name="{IMAGE}" width="80" height="40">\n%s</image></annotations>'
CLEAN = {
    "ours.csv": f"image,x_0,y_0,x_1,y_1,x_2,y_2\n{IMAGE},10.5,20.25,30,5,-4,45\n",
    "aile é 1.pts": "version: 1\nn_points:  3\n{\n11.5 21.25\n31 6\n-3 46\n}\n",
    "a.tps": f"LM=3\n10.5 19.75\n30. 35.\n-4 -5\nIMAGE={IMAGE}\nID=0\nSCALE=\n",
    "a.asf": f"# count\n3\n0 4 0.13125 0.50625 0 0 1\n0 4 0.375 0.125 1 0 2\n0 4 -0.05 1.125 2 1 2\n# host\n{IMAGE}\n",
    "labelme.json": json.dumps(LABELME, indent=1, ensure_ascii=False),
    "coco.json": json.dumps(COCO),
    "aile é 1.ljson": json.dumps({"version": 2, **LJSON}),
    "aile é 1.png.ljson": json.dumps({"version": 3, "groups": {"wing": LJSON}}),
    "dlib.xml": f"""<?xml version='1.0' encoding='ISO-8859-1'?>\n<dataset><images><image file='{IMAGE}'>
        <box top='2' left='1' width='30' height='20'>
        <part name='10' x='-4' y='45'/><part name='02' x='30' y='5'/><part name='1' x='10.5' y='20.25'/></box>
        <box top='0' left='0' width='9' height='9' ignore='1'><part name='1' x='1' y='1'/></box>
        </image></images></dataset>""",
    "list.xml": CVAT % '<points label="wing" points="11,20.75;30.5,5.5;-3.5,45.5"/>',
    "single.xml": CVAT
    % "".join(f'<points label="p{i}" points="{POINTS[i][0] + 0.5},{POINTS[i][1] + 0.5}"/>' for i in (2, 0, 1)),
    "skeleton.xml": CVAT
    % """<skeleton label="wing"><points label="tip" outside="0" points="11,20.75"/>
        <points label="base" occluded="1" points="30.5,5.5"/><points label="edge" points="-3.5,45.5"/></skeleton>""",
    "dlc.csv": "scorer,a,a,a,a,a,a\nbodyparts,tip,tip,base,base,edge,edge\ncoords,x,y,x,y,x,y\n"
    f"labeled-data\\video\\{IMAGE},10.5,20.25,30,5,-4,45\n",
    "dlc-animals.csv": f"scorer,,{',a' * 14}\nindividuals,,{',one' * 6}{',two' * 6},single,single\n"
    f"bodyparts,,{',tip,tip,base,base,edge,edge' * 2},food,food\ncoords,,{',x,y' * 7}\n"
    f"labeled-data,video,{IMAGE},,,,,,,10.5,20.25,30,5,-4,45,1,1\n",
}


@pytest.fixture(autouse=True)
def images(in_empty_folder):
    for name in (IMAGE, "b.png", "c.png"):
        Image.new("L", (80, 40)).save(name)


def read(name, text, encoding="utf-8", **options):
    Path(name).write_bytes(text.encode(encoding))
    return read_dataset(name, **options)


def assert_clean(data):
    np.testing.assert_allclose(data.points, [POINTS], atol=1e-9)
    assert data[0].image.samefile(IMAGE)


@pytest.mark.parametrize("name", CLEAN)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r", " \n\n"])
def test_a_file_reads_the_same_however_it_was_saved(name, encoding, ending):
    stem, _, suffix = name.rpartition(".")
    assert_clean(read(f"{stem}.{suffix.upper()}", ending + CLEAN[name].replace("\n", ending), encoding))


@pytest.mark.parametrize("name", CLEAN)
def test_the_format_is_recognised_from_the_file(name):
    assert_clean(read("aile é 1.txt", CLEAN[name].replace("# count", "# AAM Shape File")))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("aile é 1.pts", "11,5\t21,25\n31\t6\n-3\t46"),
        ("aile é 1.pts", "11.5,21.25\n31.0, 6\n\N{MINUS SIGN}3 46"),
        ("a.tps", f"lm=3\n10,500 19,750\n30 35\n-4 -5\ncomment=LM=9\nimage=C:\\My wings\\{IMAGE.upper()}\n"),
        ("a.tps", f"LM=1\n10.5 19.75\nCURVES=2\nPOINTS=1\n30 35\nPOINTS=1\n-4 -5\nIMAGE={IMAGE}\nLM=0\nIMAGE=b.png"),
        ("a.tps", "LM=3\n10.5 19.75\n30 35\n-4 -5\nID=aile\xa0e\u0301 1\n"),
        ("aile é 1.asf", CLEAN["a.asf"].replace("0.", "0,").replace("1.1", "1,1").replace(".png", ".bmp")),
        ("a.csv", f"My wings;;\n\nImage; X_0;Y_0;x_1;y_1;x_2;y_2;\n{IMAGE};10,5;20,250;30;5;-4;45\n;;;;;;;\n"),
        ("a.csv", f"y_0\tx_0\tx_1\ty_1\tx_2\ty_2\tnote\timage\n20.25\t10.5\t30\t5\t-4\t45\t\t{IMAGE}"),
    ],
)
def test_other_spellings(name, text):
    assert_clean(read(name, text))


def test_names_boxes_scale_and_hidden_points():
    assert read("a.json", CLEAN["labelme.json"]).names == ("l1", "l2", "l10")
    for name in ("coco.json", "skeleton.xml"):
        data = read(name, CLEAN[name])
        assert (data.names, data[0].hidden.tolist()) == (("tip", "base", "edge"), [False, True, False])
    assert read("a.xml", CLEAN["dlib.xml"])[0].box == (1, 2, 30, 21)
    assert read("a.tps", CLEAN["a.tps"])[0].scale is None
    data = read("a.tps", CLEAN["a.tps"].replace("SCALE=", "SCALE=0,012"))
    assert_clean(data)
    assert data[0].scale == 0.012


@pytest.mark.parametrize(
    ("name", "old", "new", "point"),
    [
        ("ours.csv", "30,5", ",", [NAN, NAN]),
        ("dlc.csv", "30,5", ",", [NAN, NAN]),
        ("aile é 1.pts", "31 6", "nan nan", [NAN, NAN]),
        ("a.tps", "30. 35.", "-1.00000 -1.00000", [NAN, NAN]),
        ("a.tps", "30. 35.", "-1 41", [-1, -1]),
        ("coco.json", "30, 5, 1", "30, 5, 0", [NAN, NAN]),
        ("coco.json", "30, 5, 1", "0, 0, 2", [0, 0]),
        ("skeleton.xml", "occluded", "outside", [NAN, NAN]),
        ("aile é 1.ljson", "[5, 30]", "[null, null]", [NAN, NAN]),
    ],
)
def test_missing_points(name, old, new, point):
    np.testing.assert_array_equal(read(name, CLEAN[name].replace(old, new))[0].points, [POINTS[0], point, POINTS[2]])


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("aile é 1.pts", "31 6\n", "", "line 2: n_points is 3, but 2 points follow"),
        ("aile é 1.pts", "31 6", "31 6 1", "line 5: 3-D"),
        ("aile é 1.pts", "31 6", "31,6", "line 5: '31,6' is ambiguous"),
        ("aile é 1.pts", "31 6", "31 six", "line 5: 'six' is not a number"),
        ("aile é 1.pts", "31 6", "31 inf", "not in pixels"),
        ("aile é 1.pts", "31 6", "1,031 6", "line 5: '1,031' is ambiguous"),
        ("aile é 1.pts", "version", "\0\1\0", "binary"),
        ("a.tps", "LM=3", "LM3=3", "line 1: 3-D"),
        ("a.tps", "LM=3", "LM=999999999999", "line 1: LM=999999999999, but 3 points follow"),
        ("a.tps", IMAGE, "gone.png", "line 1: there is no image 'gone.png'"),
        ("a.tps", "SCALE=", "SCALE=-2", "positive"),
        ("a.tps", "ID=0", "IMAGE=b.png", "line 6: a second IMAGE="),
        ("a.asf", "\n3\n", "\n4\n", "line 2: 4 points are stated, but 3 follow"),
        ("ours.csv", "10.5,20.25", "10,5,20,25", "line 2: 9 cells.*decimal commas are ambiguous"),
        ("ours.csv", "10.5", '"1,050"', "line 2: '1,050' is ambiguous"),
        ("ours.csv", "y_1", "y_0", "line 1: 2 columns are named 'y_0'"),
        ("ours.csv", "image", "frame", "no columns are named 'image'"),
        ("ours.csv", "10.5,20.25,30,5,-4", "110,20,130,5,104", "every point lies off"),
        ("labelme.json", '"l2"', '"l1"', r"line 26: a second point is labelled 'l1'"),
        ("labelme.json", '"imagePath":', '"imagePath"', r"line \d+: damaged JSON"),
        ("labelme.json", '"imageWidth": 80', '"imageWidth": 160', "for 160 x 40 pixels.*resized"),
        ("labelme.json", '"imagePath"', '"pointOrder": ["L1", "l2", "l10"], "imagePath"', "'l1' is not in its"),
        ("coco.json", json.dumps(IMAGE), "null", "annotation 1: there is no image"),
        ("coco.json", ", -4, 45, 2", "", "annotation 1: 2 points, where 3 are named"),
        ("coco.json", '"base"', '"tip"', "two points have the name 'tip'"),
        ("dlib.xml", "name='10'", "name='2'", "line 4: a second part is named '2'"),
        ("dlib.xml", "top='2' ", "", "line 3: 'top' is missing"),
        ("dlib.xml", "</images>", "", "line 6: damaged XML"),
        ("dlib.xml", "<dataset>", "<!DOCTYPE dataset [<!ENTITY a 'b'>]><dataset>&a;", "never expanded"),
        ("dlib.xml", "<dataset>", "<!DOCTYPE dataset [<!ENTITY a SYSTEM 'b.png'>]><dataset>&a;", "never expanded"),
        ("list.xml", "<version>", "<track/><version>", "CVAT for video"),
        ("dlc.csv", "base,base", "tip,tip", "two body parts are named 'tip'"),
        ("aile é 1.ljson", "[5, 30]", "[5, 30, 1]", "3-D"),
    ],
)
def test_a_fault_is_named_with_its_place(name, old, new, message):
    with pytest.raises(LineamentError, match=f"^{name}.*{message}") as caught:
        read(name, CLEAN[name].replace(old, new))
    assert len(str(caught.value).splitlines()) == 1


def test_points_refer_to_a_rotated_photo_as_displayed():
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("L", (40, 80)).save(IMAGE, "JPEG", exif=exif)
    for name in ("a.tps", "a.asf", "labelme.json"):
        assert_clean(read(name, CLEAN[name]))
    with pytest.raises(LineamentError, match="EXIF rotation"):
        read("a.json", json.dumps(LABELME | {"imageWidth": 40, "imageHeight": 80}))


@pytest.mark.parametrize("text", ["½.jpg;1,5", "ÉÈ.jpg\nÉÈ.jpg", "€5", "翅膀"])
def test_utf8_is_never_taken_for_another_encoding(text):
    Path("a.csv").write_text(text, "utf-8", newline="")
    assert document.Document(Path("a.csv")).text == text


def test_limits(monkeypatch):
    with pytest.raises(LineamentError, match="5,001 points are more than the limit of 5,000"):
        read("b.pts", "1 2\n" * 5001)
    monkeypatch.setattr(document, "MAX_LABEL_BYTES", 10)
    with pytest.raises(LineamentError, match="limit of 10 bytes"):
        read("a.tps", CLEAN["a.tps"])


PIECES = ["", "null", "[]", "{}", '"', "-", "1e999", "\n", ",", "<", "0", "²", "[[1]]", '"a"', "true", "9" * 400]


@pytest.mark.parametrize("name", CLEAN)
@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(start=st.floats(0, 1), length=st.integers(0, 12), piece=st.sampled_from(PIECES))
def test_damage_gives_a_result_or_a_message(name, start, length, piece):
    text = CLEAN[name]
    Path(name).write_text(text[: int(start * len(text))] + piece + text[int(start * len(text)) + length :], "utf-8")
    reading = inspect_dataset(name)
    assert reading.dataset or reading.problems
    assert all(problem.startswith(name) for problem in reading.problems)


def rich_set(names=("tip", "=base", "l10", "<é 2>")):
    Path("deep").mkdir(exist_ok=True)
    for name in ("deep/b.png", "b.jpg", "=1+1 <&>.png"):
        Image.new("L", (90, 50)).save(name)
    points = np.array([[10.125, 20.25], [30, 5], [-1, 41], [0, 0]])
    samples = [
        Sample("=1+1 <&>.png", points + 4),
        Sample("b.jpg", points + 1, hidden=[0, 1, 0, 0], scale=1.25e-5),
        Sample("b.png", points, box=(1, 2, 30, 35)),
        Sample("b.png", points + np.array([40, 0])),
        Sample("c.png", np.full((4, 2), NAN)),
        Sample("deep/b.png", [[1, 2], [NAN, NAN], [5, 9], [20, 4]]),
    ]
    return Dataset(samples, names)


@pytest.mark.parametrize("target", FORMATS)
@pytest.mark.parametrize("names", [(), ("tip", "=base", "l10", "<é 2>"), ("2", "1", "10", "3")])
def test_what_is_written_reads_back_or_is_said_to_be_lost(target, names):
    data, holds = rich_set(names), FORMATS[target].holds
    losses = " ".join(write_dataset(data, "out/labels", format=target))
    is_apart = "where the images are" in losses
    assert is_apart == (target in ("pts", "ljson"))
    back = inspect_dataset("out/labels", images="." if is_apart else None)
    assert back.problems == []

    def in_order(samples):
        return sorted(samples, key=lambda sample: (sample.image.resolve(), np.nansum(sample.points)))

    expected = in_order(sample for sample in data if Holds.MISSING in holds or np.isfinite(sample.points).all())
    assert ("2 left out" in losses) == (Holds.MISSING not in holds)
    assert back.dataset.names == (names if Holds.NAMES in holds else ())
    for old, new in zip(expected, in_order(back.everything), strict=True):
        assert new.image.samefile(old.image)
        is_off = target == "yolo" and old.points[:, 1:] > Picture(old.image).size[1]
        assert not np.any(is_off) or "points off the image" in losses
        np.testing.assert_allclose(
            new.points, np.where(is_off, NAN, old.points), atol=0.002 if Holds.FRACTIONS in holds else 0.5
        )
        assert new.scale == (old.scale if Holds.SCALE in holds else None)
        np.testing.assert_array_equal(new.hidden, old.hidden if Holds.HIDDEN in holds else None)
        assert not old.box or new.box == (pytest.approx(old.box, abs=1e-5) if Holds.BOXES in holds else None)
    for kind, word in {Holds.SCALE: "scale", Holds.HIDDEN: "hidden", Holds.BOXES: "boxes"}.items():
        assert (word in losses) == (kind not in holds)
    assert ("names" in losses) == (bool(names) and Holds.NAMES not in holds)
    assert ("fractions" in losses) == (target == "dlib")


def test_a_tps_file_is_laid_out_as_tpsdig_writes_it():
    Path("c.png").write_text("damaged")
    write_dataset(Dataset([Sample("b.png", POINTS[:2], scale=2e-5), Sample("c.png", [[NAN, NAN]] * 2)]), "out.tps")
    assert Path("out.tps").read_bytes().decode().split("\r\n") == [
        *("LM=2", "10.500 19.750", "30.000 35.000", "IMAGE=b.png", "ID=b", "SCALE=0.00002"),
        *("LM=2", "-1 -1", "-1 -1", "IMAGE=c.png", "ID=c", ""),
    ]


@pytest.mark.parametrize("names", [(), [f"l{index}" for index in range(120)]])
def test_dlib_parts_sort_as_strings(names):
    write_dataset(Dataset([Sample("b.png", np.arange(240).reshape(-1, 2))], names), "out.xml")
    parts = [part.get("name") for part in document.Document(Path("out.xml")).xml.iter("part")]
    assert len(parts) == 120
    assert parts == sorted(parts)


@pytest.mark.parametrize("target", ["csv", "deeplabcut"])
def test_no_cell_is_a_formula(target):
    write_dataset(rich_set(), "out.csv", format=target)
    cells = Path("out.csv").read_text("utf-8").replace("\n", ",").split(",")
    assert "./=1+1 <&>.png" in cells
    assert not [cell for cell in cells if cell.startswith("=")]


def test_the_extension_picks_the_format():
    paths = ["a.CSV", "a.json", "a.xml", "a.labelme.json", "cvat.xml", "a.deeplabcut.csv", "a.ljson"]
    formats = [format_for(path).name for path in paths]
    assert formats == ["csv", "coco", "dlib", "labelme", "cvat", "deeplabcut", "ljson"]
    with pytest.raises(LineamentError, match="names no format"):
        format_for("a.xlsx")
