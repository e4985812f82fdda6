import dataclasses
import json

import numpy as np
import pytest
from PIL import Image

import lineament as lm
from lineament.cli import main
from lineament.evaluation import evaluating
from lineament.evaluation.evaluating import cross_validate, recipe_of


def offset(model, sample, **changes):
    """The sample with each label as many pixels to the right of its fit as the point's number."""
    points = model.fit(sample.image, sample.box).points + np.arange(12)[:, None] * (1, 0)
    return dataclasses.replace(sample, points=points, **changes)


@pytest.mark.parametrize(
    ("scales", "scale", "unit", "within"),
    [((None, None), None, 1, 3), ((0.5, 0.5), None, 0.5, 5), ((9, None), 0.25, 0.25, 9), ((0.5, None), None, 0.5, 5)],
)
def test_distances_and_the_tolerance_are_in_units_or_else_pixels(model, test_set, scales, scale, unit, within):
    data = lm.Dataset((offset(model, test_set[i], scale=scales[i]) for i in (0, 1)), "abcdefghijkl")
    evaluation = lm.evaluate(model, data, tolerance=2.1, scale=scale)
    figures, landmark = evaluation.figures(), evaluation.landmarks()[3]
    assert (figures["distance"], figures["within"]) == pytest.approx((5.5 * unit, within / 12))
    assert (landmark["name"], landmark["distance"], landmark["within"]) == ("d", pytest.approx(3 * unit), unit < 1)
    assert bool(evaluation.notes) == (scales[0] != scales[1])


def test_the_points_of_an_object_that_is_not_found_are_not_within_a_tolerance(model, test_set):
    data = lm.Dataset([offset(model, test_set[0]), lm.Sample(np.zeros((160, 160)), test_set[0].points)])
    figures = lm.evaluate(model, data, tolerance=1000).figures()
    assert (figures["within"], figures["distance"]) == pytest.approx((0.5, 5.5))


def test_unchecked_fits_are_no_truth(model, test_set):
    own = dataclasses.replace(test_set[0], points=model.fit(test_set[0].image).points, checked=False)
    evaluation = lm.evaluate(model, lm.Dataset([own, test_set[1]]))
    assert (evaluation.objects, evaluation.found) == (1, 1)
    assert evaluation.mean == evaluation.errors[1] == lm.evaluate(model, test_set[1:2]).mean
    with pytest.raises(lm.LineamentError, match="nobody has checked"):
        lm.evaluate(model, lm.Dataset([own]))


def test_nothing_is_lost_where_points_are_reordered_or_only_some_objects_have_boxes(model, test_set):
    names, (left, right) = tuple("abcdefghijkl"), test_set[:2]
    pair = np.hstack([left.image, right.image])
    boxed = lm.Sample(pair, left.points[::-1], left.box, np.arange(12) == 0, 0.5)
    data = lm.Dataset([boxed, lm.Sample(pair, right.points[::-1] + np.array([160, 0]))], names[::-1])
    evaluation = lm.evaluate(dataclasses.replace(model, names=names), data)
    assert (evaluation.data[0].scale, list(np.flatnonzero(evaluation.data[0].hidden))) == (0.5, [11])
    assert evaluation.fits[0].points == pytest.approx(model.fit(pair, left.box).points, abs=0.2)
    assert evaluation.errors.max() < 0.05


def test_images_of_the_training_set_are_told(model, train_set, test_set):
    evaluation = lm.evaluate(model, train_set[:2] + test_set[:1])
    assert evaluation.trained_on == 2
    assert "2 of the objects were in the training set" in evaluation.notes[0]
    assert lm.evaluate(model, test_set[:1]).notes == ()


def test_each_object_is_fitted_by_a_model_that_saw_none_of_its_group(model, test_set, monkeypatch):
    seen = []
    monkeypatch.setattr(evaluating, "train", lambda data, *_, **options: seen.append(options["groups"]) or model)
    data, groups = test_set[:9], list("aabbccdde")
    evaluation = cross_validate(data, 3, groups=groups)
    unseen = [[groups[data.samples.index(sample)] for sample in part] for _, part in evaluation.folds]
    assert all(sorted(a + b) == groups and set(a).isdisjoint(b) for a, b in zip(seen, unseen, strict=True))
    assert evaluation.errors == pytest.approx(lm.evaluate(model, data).errors)
    with pytest.raises(lm.LineamentError, match=r"6 folds.*there are 5"):
        cross_validate(data, 6, groups=groups)


def test_folds_are_trained_as_the_given_model_was(model):
    record = dataclasses.replace(model.record, settings=(("features", "es"), ("modes", "(3, 7)")))
    assert recipe_of(model) == {"method": "fast"}
    assert recipe_of(dataclasses.replace(model, method="prob", record=record))["features"] == "es"


def test_the_command_gives_every_landmark_by_name(model, model_path, test_set, tmp_path, capsys):
    Image.fromarray(test_set[0].image).save(tmp_path / "a.png")
    lm.write_dataset(lm.Dataset([lm.Sample(tmp_path / "a.png", test_set[0].points)]), tmp_path / "a.tps")
    names = [f"vein{index}" for index in range(12)]
    line = ["evaluate", tmp_path, "-m", model_path, "--scale", 0.5, "--tolerance", 50, "--point-names", ",".join(names)]
    for form in (["--json"], []):
        with pytest.raises(SystemExit):
            main([*map(str, line), *form])
    first, table = capsys.readouterr().out.split("\n", 1)
    figures = json.loads(first)
    assert (figures["within"], figures["unit"], [row["name"] for row in figures["landmarks"]]) == (1, "scale", names)
    assert np.mean([row["mean"] for row in figures["landmarks"]]) == pytest.approx(figures["mean"])
    assert 0.3 < figures["followed"] < 1.1
    assert all(words in table for words in ("Within 50 units", "Followed", "vein11"))
