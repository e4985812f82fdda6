"""Telling an untouched fit from a label, in every format and after other tools have saved it."""

import csv
import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from lineament.dataset import Dataset, Sample
from lineament.fit import Fit
from lineament.formats import (
    FORMATS,
    inspect_dataset,
    label_files,
    lineament_csv,
    read_dataset,
    write_dataset,
    write_labels,
)
from lineament.formats.common.checksum import Checksums, checksum
from lineament.formats.common.format import Holds
from lineament.formats.common.table import csv_text
from lineament.storage.output import FITS, Outputs

SHAPE = np.array([[10.125, 10.005], [40.25, 12.495], [48.333, 30.75], [30.1, 52.9]])
FAR = np.array([60, 0])


def fits(path, *rows, names=()):
    lines = [
        lineament_csv.row(image, 0, "ok", Fit(points, np.zeros((4, 2, 2)), 0.9, np.zeros(4, bool), names=names))
        for image, points in rows
    ]
    Path(path).write_text(csv_text([lineament_csv.header(4), *lines]))
    return Path(path)


def test_the_checksum_of_released_files_never_changes():
    assert checksum([[10.125, 20.25], [np.nan, np.nan], [-0.4, 3]]) == "fit-581abfaf9d44f240"


@pytest.mark.parametrize("count", [2, 12, 68, 166])
def test_a_checksum_survives_rounding_and_not_a_correction(count):
    random = np.random.default_rng(count)
    for _ in range(50):
        points = random.uniform(0, 4000, (count, 2)).round(3)
        points[points % 1 == 0.5] += 0.001  # tools differ on which way a half goes
        checksums = Checksums(f"a note {checksum(points)}")
        saved = [points, points.astype(np.float32), points.round(2), np.floor(points * 100 + 0.5) / 100]
        for values in [*saved, points.round(1), points.round()]:
            assert checksums.match(values)
        for values, step in [*((values, 0.3) for values in saved), (points.round(), 1)]:
            moved = values.astype(float)
            moved[random.integers(count), random.integers(2)] += step
            assert not checksums.match(moved)
            assert not checksums.match(values[::-1])
        assert not checksums.match(np.vstack([points[:-1], [np.nan, np.nan]]))


@pytest.mark.parametrize("target", FORMATS)
def test_only_an_untouched_fit_reads_as_unchecked(target, put):
    def written(folder, points):
        samples = [Sample(put("a.png"), points, checked=False), Sample("a.png", SHAPE + FAR)]
        return write_dataset(Dataset(samples, "dcba"), folder, format=target)

    def states():
        data = read_dataset("out", given=[Path("a.png")])
        return [sample.checked for sample in sorted(data, key=lambda sample: sample.points[0, 0])]

    notes = " ".join(written("out", SHAPE))
    if Holds.UNCHECKED not in FORMATS[target].holds:
        assert "unchecked fits" in notes
        return
    assert states() == [False, True]
    # A person moves a point: the file is as for the moved points, and keeps the first checksum.
    files = [file for file in [Path("out"), *Path("out").glob("**/*.*")] if file.is_file() and file.suffix != ".png"]
    (old,) = {mark for file in files for mark in re.findall(r"fit-\w+", file.read_text())}
    write_dataset(
        Dataset([Sample("a.png", SHAPE + np.eye(4, 2)[::-1], checked=False), Sample("a.png", SHAPE + FAR)], "dcba"),
        "out",
        format=target,
        force=True,
    )
    for file in files:
        file.write_text(re.sub(r"fit-\w+", old, file.read_text()))
    assert states() == [True, True]


@pytest.mark.parametrize(
    ("name", "style"), [("a.tps", "{:.0f}."), ("a.tps", "{:.5f}"), ("a.cvat.xml", "{:.2f}"), ("a.csv", "{:.1f}")]
)
def test_a_fit_that_a_tool_only_rounded_stays_unchecked(name, style, put):
    write_dataset(Dataset([Sample(put("a.png"), SHAPE, checked=False)]), name)
    put(name, re.sub(r"\d+\.\d{3}", lambda match: style.format(float(match[0])), Path(name).read_text()))
    assert not read_dataset(name)[0].checked


def test_cvat_tells_its_own_untouched_predictions(put):
    shape = '<points label="o" source="{}" points="{},8;50,8;30,20"/>'
    shapes = shape.format("auto", 10) + shape.format("semi-auto", 110)
    put("a.png"), put("a.xml", f'<annotations><image name="a.png">{shapes}</image></annotations>')
    assert [sample.checked for sample in read_dataset("a.xml")] == [False, True]


def test_a_table_of_fits_keeps_names_and_tells_corrected_rows(put):
    put("a.png"), put("b.png")
    names = ("=tip", "a|b", 'the "edge"', "é")
    rows = list(csv.reader(fits("fits.csv", ("a.png", SHAPE), ("b.png", SHAPE), names=names).read_text().splitlines()))
    rows[2][4] = "11.5"
    data = read_dataset(put("fits.csv", csv_text(rows)))
    assert (data.names, [sample.checked for sample in data]) == (names, [False, True])
    older = put("older.csv", csv_text(row[:12] for row in rows))
    assert [sample.checked for sample in read_dataset(older)] == [False, False]
    # Among labels, only the corrected row is one of them.
    older.unlink(), write_dataset(Dataset([Sample(put("c.png"), SHAPE)]), "labels.json")
    reading = inspect_dataset(".")
    assert ([sample.image.name for sample in reading.dataset], reading.dataset.names) == (["b.png", "c.png"], names)
    assert "not corrected are passed over" in reading.notes[0]
    assert len(read_dataset([".", "fits.csv"])) == 3


@pytest.mark.parametrize("error", [0, 1, 9])
@pytest.mark.parametrize("order", [1, -1])
def test_a_label_wins_over_the_fit_of_its_object(error, order, put):
    write_dataset(Dataset([Sample(put("a.png"), SHAPE), Sample(put("b.png"), SHAPE)]), "labels.tps")
    fits("fits.csv", ("a.png", SHAPE + error), ("a.png", SHAPE + FAR), ("b.png", SHAPE * np.nan))
    reading = inspect_dataset(["labels.tps", "fits.csv"][::order])
    assert (reading.problems, reading.notes) == ([], [])
    found = {(sample.image.name, round(sample.points[0, 0]), sample.checked) for sample in reading.everything}
    assert found == {("a.png", 10, True), ("a.png", 70, False), ("b.png", 10, True)}


def test_a_corrected_object_does_not_displace_its_neighbour(put):
    label = Sample(put("a.png"), SHAPE)
    write_dataset(Dataset([label, replace(label, points=SHAPE + 9, checked=False)]), "a.json")
    assert len(json.loads(Path("a.json").read_text())["annotations"]) == len(read_dataset("a.json")) == 2


@pytest.mark.parametrize(("target", "path", "file"), [("pts", "out", "out/a.pts"), ("deeplabcut", "a.csv", "a.csv")])
def test_a_format_with_no_room_for_a_checksum_is_known_by_its_receipt(target, path, file, put):
    with Outputs() as outputs:
        outputs.claim(Path(path), FITS, label_files([put("a.png")], path, target))
        write_labels(outputs, Dataset([Sample("a.png", SHAPE, checked=False)]), path, target)
    assert not read_dataset(path, images=".")[0].checked
    put(file, Path(file).read_text().replace(".125", ".9"))
    assert read_dataset(path, images=".")[0].checked
