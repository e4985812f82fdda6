import dataclasses
import re
from html.parser import HTMLParser

import numpy as np
import pytest
import scipy.stats
from PIL import Image

import lineament as lm
from lineament.batch import Result, review
from lineament.evaluation.errors import measure
from lineament.evaluation.result import Evaluation
from lineament.plotting.drawing import HIDDEN_COLOUR, close_up
from lineament.plotting.ellipses import ellipse_outlines

MARKUP = "<script>&$x^$"
SQUARE = np.array([[20.0, 30], [180, 30], [180, 170], [20, 170]])


def fit_at(points, confidence=1.0, covariance=((4, 0), (0, 4)), hidden=()):
    covariances = np.tile(np.array(covariance, float), (len(points), 1, 1))
    return lm.Fit(points, covariances, confidence, np.isin(np.arange(len(points)), hidden))


def evaluation_of(model, fits, truth):
    accuracy = measure([fit.points for fit in fits], truth)
    data = lm.Dataset(lm.Sample(np.zeros((200, 200)), points) for points in truth)
    return Evaluation(accuracy.errors, accuracy.point_errors, None, model, data, tuple(fits))


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.addresses, self.text = set(), [], ""
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data

    def is_plain(self):
        return "script" not in self.tags and all(address.startswith("data:") for address in self.addresses)


def test_each_label_takes_the_nearest_object_of_its_image(model, test_set):
    left, right = test_set[:2]
    pair = np.hstack([left.image, right.image])
    data = lm.Dataset([lm.Sample(pair, right.points + np.array([160, 0])), lm.Sample(pair, left.points)])
    assert lm.evaluate(model, data).errors.max() < 0.05


def test_a_neighbours_fit_does_not_count_as_finding_an_object(model, test_set):
    sample = test_set[0]
    half_empty = np.pad(sample.image, ((0, 0), (0, 160), (0, 0)), mode="edge")
    data = lm.Dataset(lm.Sample(half_empty, sample.points + shift) for shift in np.array([(160, 0), (0, 0)]))
    evaluation = lm.evaluate(model, data)
    assert [fit.found for fit in evaluation.fits] == [False, True]
    assert evaluation.errors[0] == pytest.approx(160 / np.ptp(sample.points, axis=0).mean(), rel=0.02)


def test_named_points_are_matched_by_name(model, test_set):
    names = tuple("abcdefghijkl")
    backwards = lm.Dataset((lm.Sample(s.image, s.points[::-1], s.box) for s in test_set[:3]), names[::-1])
    named = dataclasses.replace(model, names=names)
    assert lm.evaluate(named, backwards).errors == pytest.approx(lm.evaluate(model, test_set[:3]).errors)


def test_every_unreadable_image_is_listed(model, test_set, tmp_path):
    data = lm.Dataset(lm.Sample(tmp_path / name, test_set[0].points) for name in ("a.png", "b.png"))
    with pytest.raises(lm.LineamentError, match=r"a\.png: No such.*\n.*b\.png: No such"):
        lm.evaluate(model, data)


def test_students_t_errors_fill_their_ellipses_as_promised(model):
    covariance = (9, -5), (-5, 4)
    shape = np.array(covariance) * scipy.stats.chi2.ppf(0.9, 2) / (2 * scipy.stats.f.ppf(0.9, 2, 4))
    truth = SQUARE + scipy.stats.multivariate_t(shape=shape, df=4, seed=0).rvs((1000, 4))
    evaluation = evaluation_of(model, [fit_at(SQUARE, covariance=covariance)] * 1000, truth)
    assert evaluation.coverage([0.2, 0.5, 0.9]) == pytest.approx([0.2, 0.5, 0.9], abs=0.02)
    ring = ellipse_outlines(np.zeros((1, 2)), np.array([covariance], float))[0]
    assert np.einsum("ni,ij,nj->n", ring, np.linalg.inv(covariance), ring) == pytest.approx(4.605, abs=1e-3)


def test_auc_counts_the_pairs_in_the_right_order(model):
    good, failed = (0.9, 0.8, 0.5), (0.5, 0.85)
    fits = [fit_at(SQUARE, confidence) for confidence in good] + [fit_at(SQUARE + 50, c) for c in failed]
    assert evaluation_of(model, fits, [SQUARE] * 5).auc == pytest.approx(3.5 / 6)


def test_a_report_is_self_contained_and_keeps_names_as_text(model, test_set, tmp_path):
    named = dataclasses.replace(model, names=tuple(f"{MARKUP}{index}" for index in range(12)), terms=MARKUP)
    nothing = evaluation_of(model, [lm.Fit.missing(12)], test_set.points[:1])
    lm.write_report({MARKUP: lm.evaluate(named, test_set[:2]), "blind": nothing}, tmp_path / "report.html")
    page = Page((tmp_path / "report.html").read_text(encoding="utf-8"))
    assert page.is_plain()
    assert all(words in page.text for words in (f"{MARKUP}11", "blind", "not found", "Mode 1"))
    assert len(page.addresses) == 7
    for shown in (Page(named._repr_html_()), Page(model.fit(test_set[0].image)._repr_html_())):
        assert shown.is_plain()
        assert "svg" in shown.tags
    assert "no object" in lm.Fit.missing(12)._repr_html_()


def test_a_review_ranks_and_counts_by_the_worst_point(model, test_set, tmp_path, monkeypatch):
    monkeypatch.setattr(review, "SHOWN", 2)
    monkeypatch.setattr(review, "LISTED", 5)
    page, points = review.Review(model), np.linspace(0, 100, 12)[:, None].repeat(2, 1)
    for radius in np.random.default_rng(0).permutation(100) / 10 + 0.05:
        covariance = np.tile(np.eye(2) * 1e-4, (12, 1, 1))
        covariance[7] = np.eye(2) * radius**2 / 4.6052
        page.add(Result(test_set[0].image, 0, lm.Fit(points, covariance, 0.99, np.zeros(12, bool))))
    page.add(Result(f"{MARKUP}.png", 0, lm.Fit.missing(12), "damaged"))
    page.write(tmp_path / "review.html")
    shown = Page((tmp_path / "review.html").read_text(encoding="utf-8"))
    assert shown.is_plain()
    assert re.findall(r"point 7 within (\d\.\d)", shown.text) == ["9.9", "9.8", "9.7", "9.6", "9.5"]
    assert all(words in shown.text for words in (f"{MARKUP}.png", "100fitted", "50to check"))


def test_dots_are_centred_on_their_points_and_the_image_is_left_alone():
    image = np.zeros((200, 200, 3), np.uint8)
    drawn = np.asarray(lm.draw(image, fit_at(SQUARE + 0.25, hidden=[2]), ellipses=False))
    ink = drawn[:60, :60, 1].astype(float)
    assert (np.indices(ink.shape) * ink).sum(axis=(1, 2)) / ink.sum() == pytest.approx([30.25, 20.25], abs=0.15)
    assert tuple(drawn[170, 180]) == HIDDEN_COLOUR
    assert not image.any()


@pytest.mark.parametrize("shift", [-150, 150, 5000])
def test_objects_that_leave_the_image_can_be_drawn(shift):
    image, fit = Image.new("I;16", (200, 200)), fit_at(SQUARE + shift, covariance=((1e6, 0), (0, 1)))
    assert lm.draw(image, {7: fit, 8: lm.Fit.missing(4)}).size == (200, 200)
    assert np.asarray(close_up(image, fit, truth=SQUARE, side=90)).max() > 200
