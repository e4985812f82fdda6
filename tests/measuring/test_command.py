import csv
import dataclasses
import io
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import tifffile
from PIL import Image

import lineament as lm
from lineament.cli import main
from lineament.measuring import measure, to_dataframe
from lineament.tracking import Frame

NAMES = ("tip", "=nan{0}", *"cdefghijkl")
MARKUP = "<script>$x^$"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys, model_path, test_set):
    """Runs `measure` in a folder with leaf.lineament, photos/a/, photos/b/ and labels.csv."""
    monkeypatch.chdir(tmp_path)
    shutil.copy(model_path, "leaf.lineament")
    samples = [lm.Sample(f"photos/{'ab'[i % 2]}/{i}.png", one.points) for i, one in enumerate(test_set[:8])]
    for sample, made in zip(samples, test_set, strict=False):
        sample.image.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(made.image).save(sample.image, compress_level=0)
    lm.write_dataset(lm.Dataset(samples, NAMES), "labels.csv")

    def run(line, command="measure"):
        with pytest.raises(SystemExit) as ended:
            main([command, *line.split(), "--jobs", "1"])
        out, err = capsys.readouterr()
        return SimpleNamespace(status=ended.value.code, table=pd.read_csv(io.StringIO(out)) if out else None, err=err)

    return run


@pytest.fixture
def spans(test_set):
    return np.linalg.norm(test_set.points[:8, 0] - test_set.points[:8, 6], axis=1)


def test_the_table_has_its_promised_columns_and_names_images_from_its_folder(run, spans):
    assert run("labels.csv --distance span=tip,6 --procrustes --pca 2 --scale 0.5 -o out/m.csv").status == 0
    table, coordinates = pd.read_csv("out/m.csv"), [f"{axis}_{i}" for i in range(12) for axis in "uv"]
    first = ["image", "object", "mirrored", "scale", "centroid_size", "span"]
    assert list(table) == [*first, *coordinates, "pc_1", "pc_2", "procrustes_distance"]
    assert table.image[1] == "../photos/b/1.png"
    assert list(table.span) == pytest.approx(spans / 2, abs=1e-3)


@pytest.mark.parametrize("source", ["labels.csv", "photos -m leaf.lineament"])
def test_wide_and_long_tables_and_data_frames_hold_the_same(run, source, model):
    wide, long = (run(f"{source} --distance banana=0,6 --procrustes {form}").table for form in ("", "--long"))
    table = measure(source.split()[0], model if "-m" in source else None, distances={"banana": (0, 6)}, procrustes=True)
    pd.testing.assert_frame_equal(table.to_dataframe(), wide, check_dtype=False)
    frame = table.to_dataframe(long=True)
    pd.testing.assert_frame_equal(frame.drop(columns="name"), long.drop(columns="name"), check_dtype=False)
    assert list(long.query("measure == 'v' and point == 1").value) == list(wide.v_1)
    if "-m" in source:
        assert list(long.query("measure == 'banana'").high) == list(wide.banana_high)
    else:
        assert set(long.query("point == 1").name) == {"'=nan{0}"}


def test_labels_are_measured_without_their_images_in_any_format(run, spans):
    lm.write_dataset(lm.read_dataset("labels.csv"), "labels.tps")
    shutil.rmtree("photos")
    for labels in ("labels.csv", "labels.tps"):
        ran = run(f"{labels} --distance span=0,6 --report {labels}.html")
        assert list(ran.table.span) == pytest.approx(spans, abs=2e-3)
        assert Path(f"{labels}.html").read_text().count('class="specimen"') == 8


def test_a_spreadsheets_copy_gives_the_same_and_its_faults_are_named(run):
    clean, table = run("labels.csv --pca 2").table, pd.read_csv("labels.csv")
    table.to_csv("saved.csv", sep=";", decimal=",", index=False, encoding="utf-8-sig")
    pd.testing.assert_frame_equal(run("saved.csv --pca 2").table, clean)
    table.loc[:1, ["x_3", "y_3"]] = 0
    table.to_csv("zeros.csv", index=False)
    assert "--missing 0,0" in run("zeros.csv").err
    assert list(run("zeros.csv --missing 0,0").table.centroid_size.isna()) == [True] * 2 + [False] * 6
    table.astype(str).assign(y_4=["1", "2", "x", *"45678"]).to_csv("wrong.csv", index=False)
    assert "wrong.csv, line 4: 'x' is not a number" in run("wrong.csv").err


def test_a_model_holds_what_is_labelled_and_is_unsure_of_the_rest(run, spans):
    partial = lm.read_dataset("labels.csv")[0]
    points = np.where(np.isin(np.arange(12), (0, 6))[:, None], partial.points + 2, np.nan)
    lm.write_dataset(lm.Dataset([dataclasses.replace(partial, points=points)]), "photos/some.csv")
    Path("photos/b/broken.png").write_text("no image")
    ran = run("photos -m leaf.lineament --distance span=0,6")
    table = ran.table.set_index("image").sort_index(key=lambda images: images.str[9:])
    widths = (table.span_high - table.span_low).to_numpy()
    assert table.span.iloc[0] == pytest.approx(spans[0], abs=2e-3)
    assert widths[0] < widths[1:8].min() / 2
    assert list(table.span) == pytest.approx([*spans, np.nan], rel=0.05, nan_ok=True)
    assert (ran.status, "broken.png" in ran.err) == (1, True)


def test_fits_keep_their_scale_side_and_confidence(run, test_set):
    resolution = {"resolution": (4, 4), "metadata": {"unit": "mm"}, "imagej": True}
    tifffile.imwrite("leaf.tif", test_set[0].image[..., 1], **resolution)
    run("leaf.tif -m leaf.lineament -o fits.csv", "fit")
    later, at_once = run("fits.csv").table, run("leaf.tif -m leaf.lineament").table
    assert later.scale[0] == 0.25
    pd.testing.assert_frame_equal(later, at_once[list(later)], rtol=1e-4)


def test_tracks_are_measured_against_time(run, model, test_set):
    frames = list(lm.track(model, [test_set[0].image] * 3, fps=10))
    frames.insert(2, Frame(7, 0.15, {}, (0,)))
    to_dataframe(frames).to_csv("tracks.csv", index=False)
    table = run("tracks.csv --distance span=0,6 --report tracks.html").table
    assert list(table)[:3] == ["frame", "time", "object"]
    assert (list(table.time), list(table.status)) == ([0, 0.1, 0.15, 0.2], ["ok", "ok", "lost", "ok"])
    direct = measure(frames, distances={"span": (0, 6)})
    assert list(table.span) == pytest.approx(direct["span"], nan_ok=True)
    assert list(direct["span_low"] < direct["span"]) == [True, True, False, True]
    assert "against time" in Path("tracks.html").read_text()


def test_fits_become_the_data_frame_of_their_csv(run, model, monkeypatch):
    results = list(lm.fit_images(model, "photos", jobs=1))
    frame, printed = to_dataframe(results), run("photos -m leaf.lineament", "fit").table
    pd.testing.assert_frame_equal(frame, printed[list(frame)], check_dtype=False, atol=1e-3)
    assert to_dataframe(results[0].fit, long=True)[["x", "y"]].to_numpy() == pytest.approx(results[0].fit.points)
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(lm.LineamentError, match="pip install pandas"):
        to_dataframe(results)


def test_the_report_is_coloured_by_folder_or_by_a_column_and_keeps_text_as_text(run):
    rows = [("Site", "Image", "Sex"), *((MARKUP if i < 3 else "=1", f"{'ab'[i % 2]}\\{i}", "f") for i in range(7))]
    with Path("mine.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    assert "site, sex" in run("labels.csv --groups mine.csv").err
    ran = run(f"labels.csv --groups mine.csv --by site --distance {MARKUP}=0,1 --report groups.html")
    assert list(ran.table.group.fillna("")) == [MARKUP] * 3 + ["'=1"] * 4 + [""]
    page = Path("groups.html").read_text()
    assert "<script" not in page
    assert all(words in page for words in ("&lt;script&gt;$x^$ (3)", "no group (1)", "PC 4"))
    assert page.count('<image href="data:image/jpeg') == 8
    assert list(run(r"labels.csv --groups (\d)\.png").table.group) == list(range(8))
    run("labels.csv --report folders.html")
    assert all(f">{folder} (4)" in Path("folders.html").read_text() for folder in "ab")


def test_only_an_untouched_table_of_measurements_is_replaced(run):
    labels = Path("labels.csv").read_text()
    assert run("labels.csv -o labels.csv").status == 1
    assert Path("labels.csv").read_text() == labels
    assert run("labels.csv -o m.csv").status == run("labels.csv --pca 1 -o m.csv").status == 0
    Path("m.csv").write_text(Path("m.csv").read_text() + "my remark\n")
    assert run("labels.csv -o m.csv").status == 1
    assert run("labels.csv --distance d=tip,top -o other.csv").status == 1
    assert not Path("other.csv").exists()


@pytest.mark.parametrize("command", ["measure", "evaluate"])
def test_notes_and_the_report_outlast_an_output_that_fails(run, command, monkeypatch):
    def full(text):
        raise OSError("no space")

    data = lm.read_dataset("labels.csv")
    lm.write_dataset(lm.Dataset([dataclasses.replace(data[0], scale=2), data[1]]), "two.csv")
    monkeypatch.setattr(sys.stdout, "write", full)
    ran = run("two.csv -m leaf.lineament --report page.html", command)
    assert (ran.status, "no scale" in ran.err, Path("page.html").exists()) == (1, True, True)
