"""Files as other tools write them, and ours as those tools read them."""

import json
import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import yaml
from PIL import Image

from lineament.dataset import Dataset, Sample, Scheme
from lineament.errors import LineamentError
from lineament.formats import inspect_dataset, read_dataset, write_dataset

NAN = np.nan
SHAPE = np.array([[10, 8], [50, 8], [30, 40]])


def geomorph(record, key):
    """What follows `key=`, if the first line that has the key anywhere has that. None if no line has the key."""
    return next((line.partition(f"{key}=")[2] for line in record if key in line and "COMMENT=" not in line), None)


@pytest.mark.parametrize("image", ["HYBRIDS/a.png", "SCALES/a.png", "IMAGE_1.png", "ID/SCALE_IMAGE.png", "FILM.png"])
@pytest.mark.parametrize("scale", [0.1, None])
def test_geomorph_reads_our_names_and_scales(image, scale, put):
    assert write_dataset(Dataset([Sample(put(image), SHAPE, scale=scale, checked=False)]), "a.tps") == []
    record = Path("a.tps").read_text().splitlines()
    assert (geomorph(record, "LM"), geomorph(record, "IMAGE")) == ("3", image)
    assert geomorph(record, "ID").casefold() == Path(image).stem.casefold()
    assert geomorph(record, "SCALE") in (("0.1",) if scale else (None, "1"))
    reading = inspect_dataset("a.tps")
    assert (reading.dataset[0].scale, reading.dataset[0].specimen, reading.unused) == (scale, "", [])


def test_what_geomorph_cannot_read_is_said(put):
    samples = [Sample(put("a.png"), SHAPE - [10.4, 0], scale=2), Sample(put("SCALE.png"), SHAPE)]
    negative, unscaled = write_dataset(Dataset(samples), "a.tps")
    assert ("negNA" in negative, "SCALE.png" in unscaled) == (True, True)


def test_imglab_escapes_nothing(put):
    write_dataset(Dataset([Sample(put("H&E.png"), SHAPE)], ["a&b", "<c>", "d"]), "a.xml")
    text = Path("a.xml").read_text()
    assert 'file="H&E.png"' in text
    assert not re.search("<comment>[^<]*&", text)
    for spelling in (text, text.replace("H&E", "H&amp;E")):
        data = read_dataset(put("a.xml", spelling))
        assert (data[0].image.name, data.names) == ("H&E.png", ("a&b", "<c>", "d"))


@pytest.mark.parametrize(
    ("declared", "actual", "name"),
    [("windows-1251", "cp1251", "крыло"), ("Shift_JIS", "shift_jis", "翅"), ("ISO-8859-1", "utf-8", "крыло")],
)
def test_xml_is_in_its_declared_encoding(declared, actual, name, put):
    points = f'<points label="{name}" points="5,9"/><points label="b" points="50,9"/>'
    text = f'<?xml version="1.0" encoding="{declared}"?>'
    text += f'<annotations><image name="{name}.png">{points}</image></annotations>'
    put(f"{name}.png"), Path("a.xml").write_bytes(text.encode(actual))
    assert read_dataset("a.xml").names == ("b", name)


@pytest.mark.parametrize("output", ["a.cvat.xml", "photos/a.cvat.xml", "photos/left/a.cvat.xml"])
def test_cvat_gets_its_own_names_for_frames_in_its_own_order(output, put):
    names = ["img2.png", "left/img1.png", "img10.png"]
    data = Dataset(Sample(put(f"photos/{name}"), SHAPE + index) for index, name in enumerate(names))
    write_dataset(data, output)
    frames = [(image.get("id"), image.get("name")) for image in ElementTree.parse(output).iterfind("image")]
    assert frames == [("0", "img10.png"), ("1", "img2.png"), ("2", "left/img1.png")]
    for old, new in zip(data[[2, 0, 1]], read_dataset(output), strict=True):
        assert (new.image.samefile(old.image), new.points.tolist()) == (True, old.points.tolist())


def test_coco_numbers_may_be_strings(put):
    annotation = {"image_id": "1", "bbox": ["10", 20, "50", "30.5"], "keypoints": ["15", "25", "2", "0", "0", "0"]}
    content = {"images": [{"id": 1, "file_name": "a.png", "width": "120", "height": "64"}], "annotations": [annotation]}
    put("a.png")
    (sample,) = read_dataset(put("a.json", json.dumps(content)))
    assert sample.box == (10, 20, 60, 50.5)
    np.testing.assert_array_equal(sample.points, [[15, 25], [NAN, NAN]])


@pytest.mark.parametrize("tree", ["{}/train", "train/{}", "{}"])
@pytest.mark.parametrize(("width", "points"), [(3, "0.1 0.25 2 0.5 0.5 1 0 0 0"), (2, "0.1 0.25 0.5 0.5 -1 -1")])
def test_yolo_sets(tree, width, points, put):
    images, labels = tree.format("images"), tree.format("labels")
    put(f"set/{images}/a.1.png"), put(f"set/{images}/empty.png"), put("set/other/a.1.png")
    put(f"set/{labels}/a.1.txt", f"0 0.35 0.5 0.6 0.75 {points}\n"), put(f"set/{labels}/empty.txt", "")
    put("set/wings.yaml", f"kpt_shape: [3, {width}]\nflip_idx: [1, 0, 2]\nnames: [wing]\nkpt_names: {{0: [l, r, m]}}")
    put(f"set/{labels}/classes.txt", "wing"), put("set/train.txt", "./images/a.png")
    for path in ("set", "set/wings.yaml", f"set/{labels}"):
        sample, empty = (data := inspect_dataset(path).everything)
        assert (data.names, data.scheme) == (("l", "r", "m"), Scheme("wing", twins=(1, 0, 2)))
        assert sample.image.samefile(f"set/{images}/a.1.png")
        np.testing.assert_allclose(sample.points, [[11.5, 15.5], [59.5, 31.5], [NAN, NAN]])
        assert sample.box == pytest.approx((5.5, 7.5, 77.5, 55.5))
        assert (sample.hidden is not None, np.isnan(empty.points).all()) == (width == 3, True)


def test_yolo_outlines_are_not_taken_for_points(put):
    put("images/a.png"), put("labels/a.txt", "0 0.1 0.1 0.5 0.1 0.6 0.4 0.5 0.8 0.1 0.8")
    with pytest.raises(LineamentError, match=r"give kpt_shape in a data\.yaml"):
        read_dataset(".")


def test_a_yolo_set_is_written_as_yolo_finds_it(put):
    data = Dataset(Sample(put(f"photos/{name}"), SHAPE) for name in ("train/a.png", "train/a.jpg", "val/a.png"))
    assert write_dataset(data, "set", format="yolo") == []
    description = yaml.safe_load(Path("set/data.yaml").read_text())
    assert (description["kpt_shape"], description["val"]) == ([3, 3], "images/val")
    images = [image for split in ("train", "val") for image in Path("set", description[split]).iterdir()]
    assert {image.read_bytes() for image in images} == {sample.image.read_bytes() for sample in data}
    for image in images:
        row = Path(image.as_posix().replace("/images/", "/labels/")).with_suffix(".txt").read_text().split()
        np.testing.assert_allclose(np.array(row[5:8], float), [10.5 / 120, 8.5 / 64, 2], atol=1e-7)
    others = Dataset(Sample(put(f"others/{name}"), SHAPE) for name in ("val/a.png", "b.png"))
    with pytest.raises(LineamentError, match="this is not the image"):
        write_dataset(others, "set", format="yolo", force=True)


@pytest.mark.parametrize("between", [",", "\t"])
def test_an_imagej_results_table(between, put):
    put("a.png")
    (page := Image.new("L", (120, 64))).save("s.tif", save_all=True, append_images=[page])
    rows = [
        [str(index), label, "0", str(x + 0.5), str(y + 0.5), page]
        for label, page in (("a.png:0008-0030", "1"), ("s.tif:wing", "1"), ("s.tif:wing", "2"))
        for index, (x, y) in enumerate(SHAPE)
    ]
    data = read_dataset(
        put("Results.csv", "\n".join(map(between.join, [[" ", "Label", "Area", "X", "Y", "Slice"], *rows])))
    )
    assert [sample.image.name for sample in data] == ["a.png", "s.tif", "s.tif#2"]
    np.testing.assert_array_equal(data.points, [SHAPE] * 3)
    assert read_dataset(put("a.csv", "X,Y\n10.5,8.5\n50.5,8.5\n30.5,40.5")).points.tolist() == [SHAPE.tolist()]


@pytest.mark.parametrize(
    ("header", "row", "names"),
    [
        ("id,X1,Y1,X2,Y2,X3,Y3", "a.png,10,8,50,8,30,40", ()),
        ("image,x_1,y_1,x_2,y_2,x_3,y_3", "a,10,8,50,8,30,40", ()),
        ('"","1.X","1.Y","2.X","2.Y","3.X","3.Y"', '"a",10,8,50,8,30,40', ()),
        ("ID;Photo;x10;x1;x2;y10;y1;y2", "7;a.png;30;10;50,0;40;8;8", ()),
        ("Tip_x,Tip_y,apex x,apex y,LM3x,LM3y,Sex,file", "10,8,50,8,30,40,F,a.png", ("Tip", "apex", "LM3")),
    ],
)
def test_wide_tables(header, row, names, put):
    put("a.png"), put("a.csv", f"{header}\n{row}")
    with pytest.raises(LineamentError, match=r"cannot tell which way y runs.*--y-axis"):
        read_dataset(".")
    data = read_dataset(".", y_axis="down")
    assert (data.names, data.points.tolist()) == (names, [SHAPE.tolist()])


def test_stereomorph_files_list_only_the_points_that_they_have(put):
    def shapes(name, rows, scaling):
        put(f"Images/{name}.jpg")
        scale = f"\t<scaling type=vector names=FALSE length=1 as.numeric=TRUE >{scaling}</scaling>\n"
        pixels = f"\t<landmarks.pixel type=matrix rownames=TRUE colnames=FALSE >\n{rows}\n\t</landmarks.pixel>\n"
        scaled = pixels.replace("pixel", "scaled").replace("0", "")
        put(f"Shapes/{name}.txt", f"<shapes type=list>\n{scale}{pixels}{scaled}<curves.pixel type=list>\n</shapes>")

    shapes("a", "tip\t10\t8\nwing edge\t30\t40", "NA")
    shapes("b", "tip\t10\t8\nbase\t50\t8\nwing edge\tNA\tNA", 0.02)
    data = (reading := inspect_dataset(".")).checked()
    assert (data.names, [sample.scale for sample in data]) == (("tip", "base", "wing edge"), [None, 0.02])
    np.testing.assert_array_equal(data.points[..., 0], [[10, NAN, 30], [10, 50, NAN]])
    assert reading.unused[0].startswith("curves are not read")


def region(label, x, **keys):
    return {"original_width": 120, "original_height": 64, "value": {"x": x, "y": 50, "keypointlabels": [label]}, **keys}


@pytest.mark.parametrize(
    "url", ["/data/upload/3/0a1b2c3d-my%20wing.png", "/data/local-files/?d=set/my%20wing.png", "s3://set/my wing.png"]
)
def test_label_studio_tasks(url, put):
    box = {"id": "one", "value": {"x": 5, "y": 25, "width": 40, "height": 50, "rectanglelabels": ["wing"]}}
    result = [box, region("b", 40, parentID="one"), region("a", 10, parentID="one"), region("a", 60), region("b", 90)]
    annotations = [{"result": [region("a", 1)], "was_cancelled": True}, {"result": result}]
    task = {"data": {"img": url}, "annotations": annotations, "predictions": [{"result": [region("a", 2)]}]}
    put("set/my wing.png"), put("set/export.json", json.dumps([task]))
    data = read_dataset("set/export.json")
    assert data.points[..., 0].tolist() == [[11.5, 47.5], [71.5, 107.5]]
    assert [sample.box for sample in data] == [pytest.approx((5.5, 15.5, 53.5, 47.5)), None]
    least = {"img": url, "annotation_id": 1, "kp": [region("a", 10)["value"], region("b", 40)["value"]]}
    np.testing.assert_array_equal(read_dataset(put("set/export.json", json.dumps([least]))).points, data.points[:1])


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("labels.v001.slp", "\0", "SLEAP.*sleap-io"),
        ("a.analysis.h5", "\0", "SLEAP"),
        ("a.csv", "track,frame_idx,instance.score,a.x,a.y,b.x,b.y\n,0,1,1,2,3,4", "SLEAP"),
        ("CollectedData_me.h5", "\0", "DeepLabCut's HDF5.*CSV"),
        ("a.csv", "filename,region_id,region_shape_attributes\na.png,0,{}", "VIA.*image,x_0,y_0"),
        ("a.json", '{"a.png99": {"regions": [{"shape_attributes": {}}]}}', "VIA"),
        ("a.roi", "Iout\0", "ImageJ.*XY Coordinates"),
    ],
)
def test_a_format_that_is_not_read_is_named_with_the_way_on(name, text, words, put):
    for path in (put(name, text), "."):
        with pytest.raises(LineamentError, match=f"^{name}: {words}"):
            read_dataset(path)
