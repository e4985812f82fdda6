import csv
import dataclasses
import io
import json
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path
from typing import Annotated

import numpy as np
import pytest
from PIL import Image

import lineament as lm
from lineament.batch import tasks
from lineament.methods import METHODS, Method
from lineament.training import pipeline

FIT = "fit photos -m leaf.lineament"


def table(text):
    return list(csv.DictReader(io.StringIO(text)))


def files():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def test_help_imports_nothing_slow():
    code = "import sys, lineament.cli; print(*{'numpy', 'numba', 'PIL', 'matplotlib', 'rich'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "\n"


def test_train_passes_settings_on_and_names_an_outlier(run):
    data = lm.read_dataset("labels.csv")
    odd = dataclasses.replace(data[3], points=data[3].points[[6, 1, 2, 3, 4, 5, 0, 7, 8, 9, 10, 11]])
    lm.write_dataset(lm.Dataset([*data[:3], odd, *data[4:]]), "odd.csv")
    ran = run("train --levels 2 odd.csv -o new/own.lineament --method sdm --terms=CC0")
    assert ran.status == 0
    assert f"median {lm.load('new/own.lineament').record.held_out_median:.4f}" in ran.out
    assert "odd.csv, line 5" in ran.out
    assert re.search("sdm.*levels=2.*CC0", run("info new/own.lineament").out, re.DOTALL)
    assert re.search(r"--levels 3 +How many", run("train --settings fast").out)


def test_a_checkpoint_lies_beside_the_model_until_training_succeeds(run, model, monkeypatch):
    settings = dataclasses.make_dataclass(
        "Settings", [("checkpoint", Annotated[str, ""], ""), ("warm", Annotated[bool, ""], True)]
    )
    monkeypatch.setitem(METHODS, "fast", Method("", settings()))
    calls = []

    def train(data, method, *, checkpoint, warm, **_):
        calls.append((warm, Path(checkpoint).exists()))
        Path(checkpoint).touch()
        if len(calls) == 1:
            raise KeyboardInterrupt
        return model

    monkeypatch.setattr(pipeline, "train", train)
    assert run("train --no-warm labels.csv -o new/m.lineament").status == 130
    assert run("train --warm labels.csv -o new/m.lineament").status == 0
    assert calls == [("false", False), ("true", True)]
    assert [path.name for path in Path("new").iterdir()] == ["m.lineament"]


def test_fit_prints_what_it_writes_and_what_the_model_gives(run, model):
    printed = run(f"{FIT} --covariance")
    assert run(f"{FIT} --covariance -o fits.csv --jobs 1")[:2] == (0, "")
    assert Path("fits.csv").read_text() == printed.out
    rows, fit = table(printed.out), model.fit("photos/7.png")
    assert [row["image"] for row in rows] == [f"photos/{index}.png" for index in range(10)]
    assert float(rows[7]["y_5"]) == pytest.approx(fit.points[5, 1], abs=1e-3)
    assert float(rows[7]["sxy_5"]) == pytest.approx(fit.covariance[5, 0, 1], rel=1e-4)
    assert not Path("fits.csv.partial").exists()


@pytest.mark.parametrize("output", ["out/a.tps", "out/a.json", "out/a.cvat.xml", "out --to labelme"])
def test_fit_writes_other_formats(run, output):
    run(f"{FIT} -o fits.csv")
    assert run(f"{FIT} -o {output}").status == 0
    assert lm.read_dataset("out").points == pytest.approx(lm.read_dataset("fits.csv").points, abs=0.01)


def test_a_bad_image_gets_a_row_and_a_status_but_an_empty_one_is_no_error(run):
    Image.new("L", (160, 160), 90).save("photos/1.png")
    assert run(FIT).status == 0
    Path("photos/2.png").write_bytes(b"")
    ran = run(f"{FIT} --all")
    rows = table(ran.out)
    assert ran.status == 1
    assert "2.png: not an image" in ran.err
    assert [row["status"][:9] for row in rows[:4]] == ["ok", "not found", "not an im", "ok"]
    assert rows[1]["x_0"] == rows[2]["x_0"] == ""


def test_each_box_gives_a_row(run):
    Path("two.csv").write_text("image,x0,y0,x1,y1\n4.png,30,30,130,130\n2.png,30,30,130,130\n4.png,35,30,130,130\n")
    ran = run(f"{FIT} --boxes two.csv")
    assert [(row["image"][-5], row["object"]) for row in table(ran.out)] == [("2", "0"), ("4", "0"), ("4", "1")]
    assert "8 of the images have no box" in ran.err


@pytest.mark.parametrize("options", ["", "photos", "photos --boxes boxes.csv"])
def test_pins_are_kept_with_their_scale_and_the_other_points_are_filled_in(run, options):
    data = lm.read_dataset("labels.csv")
    partial = data.points[:3] + 1
    partial[:, 1::3] = partial[:, 2::3] = np.nan
    lm.write_dataset(lm.Dataset(lm.Sample(data[i].image, partial[i], scale=0.5) for i in range(3)), "pins.tps")
    assert run(f"fit {options} -m leaf.lineament --pins pins.tps -o whole.tps").status == 0
    whole = lm.read_dataset("whole.tps")
    assert len(whole) == (10 if options else 3)
    assert whole.points[:3, ::3] == pytest.approx(partial[:, ::3], abs=0.01)
    assert abs(whole.points - data.points[: len(whole)]).mean() < 2
    assert whole[2].scale == 0.5


def test_drawings_keep_equal_names_apart_and_are_not_fitted_next_time(run):
    Path("photos/more").mkdir()
    for name in ("more/0.png", "0.tif", "0.tif.jpg"):
        Image.open("photos/1.png").save(f"photos/{name}")
    first = run(f"{FIT} --draw photos/drawn")
    assert run(f"{FIT} --draw photos/drawn")[:2] == (0, first.out)
    drawn = {path.relative_to("photos/drawn").as_posix() for path in Path("photos/drawn").rglob("0.*")}
    assert drawn == {"0.png", "more/0.png", "0.tif.jpg", "0.tif.jpg.jpg"}
    assert Image.open("photos/drawn/0.png").tobytes() != Image.open("photos/0.png").tobytes()


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("fit", "name the images"),
        ("fit nowhere -m leaf.lineament -o a.csv", "nowhere: no such file"),
        ("fit photos -m labels.csv -o a.csv", "labels.csv: "),
        (f"{FIT} -o labels.csv", "labels.csv: this may hold labels"),
        (f"{FIT} --boxes boxes.csv -o boxes.csv", "boxes.csv: this is one of the inputs"),
        (f"{FIT} -o a.docx", "a.docx: the extension names no format"),
        (f"{FIT} -o labels.csv/a.csv", "is not a folder"),
        (f"{FIT} -o a.tps --covariance", "cannot hold --covariance"),
        (f"{FIT} --draw photos", "0.png: this is one of the inputs"),
        ("fit photos/0.png -m leaf.lineament --draw labels.csv", "is not a folder"),
        (f"{FIT} --to csv -o leaf.lineament", "leaf.lineament: this is one of the inputs"),
        ("fit photos/0.png --to csv -o photos/1.png", "1.png: this may hold labels"),
        ("fit photos/0.png --to csv -o leaf.lineament", "leaf.lineament: this may hold labels"),
        (f"{FIT} --to csv -o new/a.html --report new/a.html --force", "would be this one file"),
        (f"{FIT} --to csv -o new/0.png --draw new", "would be this one file"),
        (f"{FIT} -o a.csv --draw a.csv", "a file and a folder"),
        (f"{FIT} --skip labels.csv --scale 0", "--scale is a positive number"),
        (f"{FIT} --everywhere", "needs --all"),
        ("fit other/0.png -m leaf.lineament --draw photos", "0.png: this is no earlier drawing"),
        (f"{FIT} --report leaf.lineament", "ends in .html"),
        (f"{FIT} --resume", "needs a file"),
        (f"{FIT} --boxes labels.csv", "labels.csv: a box file"),
        (f"{FIT} --boxes boxes.csv --all", "does not go with"),
        ("train labels.csv -o labels.csv", "one of the inputs"),
        ("train labels.csv -o photos/0.png", "one of the inputs"),
        ("train labels.csv -o boxes.csv", "no earlier model"),
        ("train labels.csv -o photos", "it is a folder"),
        ("train labels.csv -o m --method magic", "no method 'magic'"),
        ("train labels.csv -o m --level 2", "no option --level;"),
        ("train labels.csv -o m --levels many", "'many'"),
        ("train labels.csv -o m --levels", "needs a value"),
        ("train photos -o m", "photos: there are no labelled objects"),
        ("evaluate labels.csv -m gone.lineament", "gone.lineament: "),
        ("info photos", "photos: "),
    ],
)
def test_bad_input_gets_one_line_and_changes_nothing(run, line, words):
    before = files()
    ran = run(line)
    assert ran[:2] == (1, "")
    assert re.fullmatch(f"error: .*{re.escape(words)}.*\n", ran.err)
    assert files() == before


@pytest.fixture
def fitted(monkeypatch):
    """The names of the images that are fitted. Ctrl-C is pressed at `stop.png`."""
    names, perform = [], tasks.perform

    def watched(model, task):
        if task.image.name == "stop.png":
            raise KeyboardInterrupt
        names.append(task.image.name)
        return perform(model, task)

    monkeypatch.setattr(tasks, "perform", watched)
    return names


@pytest.mark.parametrize("output", ["fits.csv", "fits.tps"])
def test_an_interrupted_run_resumes_with_its_own_model_only(run, model, fitted, output):
    dataclasses.replace(model, terms="another").save("other.lineament")
    assert run(f"{FIT} -o whole-{output}").status == 0
    ran = run(f"{FIT} stop.png -o {output}")
    assert (ran.status, Path(output).exists()) == (130, False)
    assert "add --resume" in ran.err
    before = files()
    assert "another model" in run(f"fit photos -m other.lineament -o {output} --resume").err
    assert files() == before
    fitted.clear()
    assert run(f"{FIT} -o {output} --resume").status == 0
    assert "0.png" not in fitted
    assert Path(output).read_bytes() == Path(f"whole-{output}").read_bytes()
    assert not Path(f"{output}.partial").exists()


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="a named pipe holds the run still")
def test_a_killed_run_keeps_the_earlier_output_and_resumes(run, fitted):
    run(f"{FIT} -o fits.csv")
    whole = Path("fits.csv").read_bytes()
    Path("photos/6.png").rename("6.png")
    os.mkfifo("photos/6.png")
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-m", "lineament", *FIT.split(), "-o", "fits.csv"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL, env=environment) as process:
        deadline = time.monotonic() + 120
        while process.poll() is None and time.monotonic() < deadline:
            if any("photos/2.png" in rows.read_text() for rows in Path().glob("fits.csv.partial/*.csv")):
                break
            time.sleep(0.02)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    assert Path("fits.csv").read_bytes() == whole
    Path("6.png").replace("photos/6.png")
    Path("fits.csv").unlink()
    fitted.clear()
    assert run(f"{FIT} -o fits.csv --resume").status == 0
    assert "2.png" not in fitted
    assert Path("fits.csv").read_bytes() == whole
    assert not Path("fits.csv.partial").exists()


@pytest.mark.parametrize("start", ["", "--boxes boxes.csv"])
def test_evaluate_agrees_with_the_rows_of_fit(run, start):
    run(f"{FIT} {start} -o fits.csv")
    truth, points = lm.read_dataset("labels.csv").points, lm.read_dataset("fits.csv").points
    errors = np.linalg.norm(points - truth, axis=2).mean(axis=1) / np.ptp(truth, axis=1).mean(axis=1)
    Path("copy.lineament").write_bytes(Path("leaf.lineament").read_bytes())
    line = f"evaluate labels.csv {start} -m leaf.lineament -m copy.lineament"
    first, second = map(json.loads, run(f"{line} --json").out.splitlines())
    assert second == first | {"model": "copy.lineament"}
    expected = np.median(errors), errors.mean(), errors.std()
    assert (first["median"], first["mean"], first["std"]) == pytest.approx(expected, abs=1e-5)
    assert f"{first['mean']:.4f}" in run(line).out


def test_both_reports_are_written(run):
    assert run("evaluate labels.csv -m leaf.lineament --report a.html").status == 0
    assert run(f"{FIT} --report b.html").status == 0
    assert all(Path(name).read_text().count("data:image/jpeg") == 10 for name in ("a.html", "b.html"))


def test_the_demo_marks_the_face(run):
    assert run("demo").status == run("demo").status == 0
    (face,) = lm.read_dataset("demo/demo.csv")
    assert face.points[30] == pytest.approx((267, 232), abs=15)  # the tip of the nose
    assert Image.open("demo/demo.jpg").width > 1000
    assert "68" in run("evaluate labels.csv").err
