"""What `track` replaces, and what it passes on."""

import csv
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

from lineament.storage.video import Video
from lineament.tracking import writing

TRACK = "track stack.tif -m leaf.lineament -o a.csv"


@pytest.fixture(autouse=True)
def stack(run):
    pages = np.stack([np.asarray(Image.open("photos/0.png").convert("L"))] * 3)
    tifffile.imwrite("stack.tif", pages, imagej=True, resolution=(50, 50), metadata={"unit": "mm", "axes": "TYX"})


def column(name, path="a.csv"):
    return [row[name] for row in csv.DictReader(Path(path).read_text().splitlines())]


def test_a_stack_keeps_its_scale_and_corrections_are_never_replaced(run):
    assert run(TRACK).status == run(TRACK).status == 0
    assert (column("frame"), column("scale")) == (["0", "1", "2"], ["0.02"] * 3)
    whole = Path("a.csv").read_text()
    assert run("track mistyped.mp4 -m leaf.lineament -o a.csv --force").status == 1
    assert Path("a.csv").read_text() == whole
    Path("a.csv").write_text(corrected := whole.replace(column("x_0")[0], "1.5"))
    assert "--force" in run(TRACK).err
    assert Path("a.csv").read_text() == corrected


def test_tracks_keep_the_points_names(run, model):
    replace(model, names=tuple("abcdefghijkl")).save("leaf.lineament")
    run(TRACK)
    assert column("names") == ["a|b|c|d|e|f|g|h|i|j|k|l"] * 3


def test_rows_have_the_frames_own_numbers(run, monkeypatch):
    frames = Video.__iter__
    monkeypatch.setattr(Video, "__iter__", lambda video: (shot for shot in frames(video) if shot.index != 1))
    run(TRACK)
    assert column("frame") == ["0", "2"]


def test_rows_are_kept_and_named_when_windows_holds_the_file(run, monkeypatch):
    def held(*_):
        raise PermissionError(13, "Access is denied")

    run(TRACK)
    monkeypatch.setattr(Path, "replace", held)
    ran = run(TRACK)
    assert ran.status == 1
    assert "a.csv: cannot be written: Access is denied; the result is kept in a.new.csv" in ran.err
    assert Path("a.new.csv").read_text() == Path("a.csv").read_text()


def test_a_drawn_video_gets_the_sound_and_is_not_tracked_again(run, monkeypatch):
    sounded = []
    monkeypatch.setattr(Video, "has_sound", True)
    monkeypatch.setattr(writing, "add_sound", lambda source, copy: sounded.append((source, len(list(Video(copy))))))
    assert run(f"{TRACK} --draw drawn.mp4").status == 0
    assert sounded == [("stack.tif", 3)]
    assert "has fits drawn on it" in run("track drawn.mp4 -m leaf.lineament").err
