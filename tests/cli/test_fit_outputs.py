"""What `fit` replaces, and what it passes on."""

import csv
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import lineament as lm
from lineament.batch import tasks
from lineament.storage.output import FITS, Outputs

MODEL = "-m leaf.lineament --jobs 1"
FIT = f"fit photos/0.png photos/1.png {MODEL}"


def rows(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


def files():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


@pytest.mark.parametrize(
    ("options", "name"),
    [
        ("-o a.csv", "a.csv"),
        ("-o a.tps", "a.tps"),
        ("-o out --to pts", "out/1.pts"),
        ("--draw out", "out/1.png"),
        ("--pins labels.csv -o a.json", "a.json"),
    ],
)
def test_a_rerun_replaces_its_own_output_but_not_after_an_edit(run, monkeypatch, options, name):
    assert run(f"{FIT} {options}").status == run(f"{FIT} {options} --scale 2").status == 0
    Path(name).write_bytes(Path(name).read_bytes().replace(b"1", b"2", 1))
    before = files()
    with monkeypatch.context() as patch:
        patch.setattr(tasks, "perform", None)  # no work is done
        assert "--force" in run(f"{FIT} {options}").err
    assert files() == before
    assert run(f"{FIT} {options} --force").status == 0
    assert files().keys() == before.keys()
    assert files()[Path(name)] != before[Path(name)]


def test_fits_never_replace_converted_or_completed_labels(run):
    assert run("convert labels.csv -o a.tps").status == run(f"{FIT} --pins labels.csv -o a.csv").status == 0
    assert run(f"{FIT} -o a.tps").status == run(f"{FIT} -o a.csv").status == 1


@pytest.mark.parametrize("options", ["-o a.csv", "-o a.tps --force", "--report a.html"])
def test_a_run_that_read_nothing_replaces_nothing(run, options):
    assert run(f"{FIT} {options}").status == 0
    before = files()
    ran = run(f"fit mistyped.png {MODEL} {options}")
    assert (ran.status, files()) == (1, before)
    assert "stays as it was" in ran.err


def test_a_second_run_to_one_output_is_refused(run):
    with Outputs() as first:
        first.claim(Path("a.csv"), FITS)
        assert run(f"{FIT} -o a.csv --force")[::2] == (1, "error: a.csv: another run is writing this output\n")


@pytest.mark.parametrize("suffix", [".csv", ".tps"])
def test_a_file_saved_during_the_run_stays_beside_the_result(run, monkeypatch, suffix):
    perform = tasks.perform
    monkeypatch.setattr(tasks, "perform", lambda *work: Path(f"a{suffix}").write_text("mine") and perform(*work))
    assert f"kept in a.new{suffix}" in run(f"{FIT} -o a{suffix}").err
    assert (Path(f"a{suffix}").read_text(), len(lm.read_dataset(f"a.new{suffix}"))) == ("mine", 2)


def test_a_rerun_into_a_folder_leaves_no_object_that_is_gone(run):
    Path("two.csv").write_text("image,x0,y0,x1,y1\n0.png,30,30,130,130\n0.png,0,0,60,60\n1.png,30,30,130,130\n")
    assert run(f"{FIT} --boxes two.csv -o out --to pts").status == 0
    assert Path("out/0.2.pts").exists()
    assert run(f"{FIT} -o out --to pts").status == 0
    assert sorted(path.name for path in Path("out").iterdir()) == ["0.pts", "1.pts"]


def test_drawings_are_never_fitted(run):
    run(f"{FIT} --draw photos/drawn")
    shutil.copyfile("photos/drawn/0.png", "photos/moved.png")
    ran = run(f"fit photos photos/moved.png {MODEL} -o a.csv")
    assert [row["image"] for row in rows("a.csv")] == [f"photos/{index}.png" for index in range(10)]
    assert "3 of the images are our own drawings" in ran.err
    assert "only drawings" in run(f"fit photos/drawn {MODEL}").err


def test_a_csv_keeps_all_that_the_pins_had(run, test_set):
    data, names = lm.read_dataset("labels.csv"), [f"tip {index}" for index in range(12)]
    points, hidden = data.points[:4].round(2), np.arange(12) == 3
    points[0, 1::3] = points[2] = points[3, 1:] = np.nan  # some points, all, only a box, and one on a blank image
    Image.new("L", (160, 160), 90).save("photos/3.png")
    boxes = [*(sample.box for sample in test_set[:3]), None]
    pins = [lm.Sample(data[i].image, points[i], boxes[i], hidden, scale=0.25 + i, specimen=f"={i}") for i in range(4)]
    lm.write_dataset(lm.Dataset(pins, names), "pins.csv")
    assert run(f"fit {MODEL} --pins pins.csv -o whole.csv").status == 0
    whole, known = lm.read_dataset("whole.csv"), ~np.isnan(points)
    assert whole.names == tuple(names)
    assert [(sample.scale, sample.specimen) for sample in whole] == [(0.25 + i, f"={i}") for i in range(4)]
    assert np.array([sample.box for sample in whole[:3]]) == pytest.approx(np.array(boxes[:3]), abs=1e-3)
    assert whole[1].hidden.tolist() == hidden.tolist()
    assert whole.points[known] == pytest.approx(points[known])
    assert abs(whole.points[:3] - data.points[:3]).mean() < 2
    assert [sample.checked for sample in whole[:3]] == [False, True, False]
    assert "boxes" in run(f"fit {MODEL} --pins pins.csv -o whole.tps").err


@pytest.mark.parametrize("output", ["a.csv", "a.tps"])
def test_the_scale_of_the_option_or_else_of_the_image_is_written(run, output):
    Image.open("photos/0.png").save("0.tif", description="ImageJ=1.54f\nunit=mm\n", resolution=50, resolution_unit=1)
    line = f"fit 0.tif photos/1.png {MODEL} -o {output}"
    assert run(line).status == 0
    assert [(sample.scale, sample.checked) for sample in lm.read_dataset(output)] == [(0.02, False), (None, False)]
    assert run(f"{line} --scale 0.5").status == 0
    assert [sample.scale for sample in lm.read_dataset(output)] == [0.5, 0.5]


def test_boxes_are_kept_and_a_scale_that_cannot_be_is_named(run, test_set):
    assert run(f"{FIT} --boxes boxes.csv -o a.csv").status == 0
    assert lm.read_dataset("a.csv")[1].box == pytest.approx(test_set[1].box, abs=1e-3)
    assert "cannot hold the scale" in run(f"{FIT} --scale 2 -o out --to pts").err


def test_everywhere_reaches_the_search(run, monkeypatch):
    asked = []
    monkeypatch.setattr(lm.Model, "find", lambda model, image, everywhere=False: asked.append(everywhere) or [])
    assert run(f"{FIT} --all").status == run(f"{FIT} --all --everywhere").status == 0
    assert asked == [False, False, True, True]


def test_only_checked_labels_are_skipped(run):
    data = lm.read_dataset("labels.csv")
    lm.write_dataset(lm.Dataset([*data[:7], replace(data[7], checked=False)]), "some.csv")
    assert "7 of the images are labelled in some.csv" in run(f"fit photos {MODEL} --skip some.csv -o a.csv").err
    assert [row["image"] for row in rows("a.csv")] == ["photos/7.png", "photos/8.png", "photos/9.png"]
    before = files()
    assert (run(f"{FIT} --skip some.csv -o a.csv").status, files()) == (0, before)
