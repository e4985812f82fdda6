"""Labelling work that a release stored opens whole. The files here are never rewritten."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import lineament as lm
from lineament.labelling.api import Api, Nothing
from lineament.labelling.learner import Learner
from lineament.labelling.opening import inspect_source, take_in
from lineament.labelling.places import Places
from lineament.labelling.saving import save, save_on_leaving
from lineament.labelling.session import Session
from lineament.labelling.work import Work

STATES = {
    "a.png": "checked",
    "b.png": "started",
    "c.png": "skipped",
    "day 2/é.png": "proposed",
    "e.png": "checked",
    "f.png": "new",
}


def test_work_of_format_1(tmp_path):
    (tmp_path / "photos/day 2").mkdir(parents=True)
    for name in STATES:
        Image.new("L", (100, 80)).save(tmp_path / "photos" / name)
    places = Places.of(tmp_path / "photos")
    shutil.copytree(Path(__file__).parent / "work-1", places.work)
    with Work(places.work) as work:
        take_in(work, inspect_source(places))
        session = Session(work, Learner(work))
        assert {Path(session.names[image]).as_posix(): state for image, state in work.states().items()} == STATES
        start = Api(session, places, lambda: None).start(Nothing())
        assert (start["image"], start["unit"], work.settings.tolerance, work.settings.scale) == (2, "units", 0.03, 2)
        (started,) = work.annotation(2).objects
        placed, free = started.marks.values()
        assert (placed.at, placed.placed, started.confidence) == ((11, 21), True, 0.4)
        assert (free.placed, free.covariance, free.doubt, free.suggestion) == (False, (4, 1, 2), 0.5, (43, 22))
        (fit,) = work.annotation(4).objects
        assert (fit.checked, fit.box, fit.specimen) == (False, (1, 2, 30, 60), "A-17")
        assert [each.mirrored for each in work.annotation(1).objects] == [False, True]
        assert work.summary(1).trial == pytest.approx((0.5, 3 / 29.75))
        assert save_on_leaving(session, places, False, print) == []  # it was last saved with fits
        data = lm.read_dataset(save(session, places, "coco", with_fits=False).files)
        scales = [sample.scale for sample in lm.read_dataset(save(session, places, "csv", with_fits=False).files)]
    assert (data.names, data.scheme.edges, data.scheme.category) == (("tip", "1", "stalk"), ((0, 2),), "leaf")
    expected = [[(10.5, 20.25), (40, 20), (25, 50)], [(90, 20), (60, 20), (np.nan, np.nan)]]
    np.testing.assert_array_equal(data.points, expected)
    assert (data[0].hidden.tolist(), scales) == ([False, True, False], [0.25, 0.25])
