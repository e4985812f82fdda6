import dataclasses
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw

import lineament as lm
from lineament import synthetic
from lineament.methods import settings_of
from lineament.shapes.boxes import bounds, size_of
from lineament.shapes.similarity import as_points
from lineament.stages.clm.learning import learn_detectors
from lineament.training.folds import deal_folds
from lineament.training.groups import named_groups
from lineament.training.pipeline import usable_objects
from lineament.training.preparation import prepare


def errors(model, data, boxes=True):
    points = np.array([model.fit(sample.image, sample.box if boxes else None).points for sample in data])
    return np.linalg.norm(points - data.points, axis=2).mean(1) / size_of(data.points)


@pytest.mark.parametrize("points", [4, 200])
def test_ten_images_are_enough_for_few_points_or_many(points):
    model = lm.train(synthetic.objects(10, points))
    assert np.median(errors(model, synthetic.objects(10, points, seed=1), boxes=False)) < 0.01


def test_twenty_thousand_objects_train():
    data = synthetic.objects(250, 4, size=48)
    model = lm.train(lm.Dataset([*data] * 80))
    assert model.record.objects == 20_000
    assert np.median(errors(model, synthetic.objects(20, 4, seed=1, size=48))) < 0.01


def test_the_same_data_and_seed_give_the_same_file_on_any_number_of_threads(train_set, model_path, tmp_path):
    lm.train(train_set, jobs=3).save(tmp_path / "again.lineament")
    assert (tmp_path / "again.lineament").read_bytes() == model_path.read_bytes()


def test_objects_at_any_angle_are_fitted_and_found():
    model, unseen = lm.train(synthetic.objects(40, turn=3)), synthetic.objects(15, seed=1, turn=3)
    assert len(model.placement.angles) == 8
    assert errors(model, unseen).max() < 0.01
    assert errors(model, unseen, boxes=False).max() < 0.01


def test_missing_points_are_learned_from_and_wrong_labels_are_left_out(train_set, test_set):
    shapes = np.where(np.random.default_rng(0).random((40, 12, 1)) < 0.2, np.nan, train_set.points)
    shapes[7], shapes[9] = train_set[7].points * (1, -1) + (0, 160), np.nan
    data = lm.Dataset(lm.Sample(train_set[i].image, shape, source=f"{i}.pts") for i, shape in enumerate(shapes))
    model = lm.train(data)
    assert sorted(line.split(":")[0] for line in model.record.outliers) == ["7.pts", "9.pts"]
    assert errors(model, test_set).mean() < 0.005


def test_the_held_out_error_is_what_new_images_get(model, test_set):
    assert model.record.held_out_mean == pytest.approx(errors(model, test_set).mean(), rel=0.4)


def test_only_objects_that_look_symmetric_are_mirrored(train_set):
    symmetric = synthetic.objects(12, symmetric=True)
    examples = prepare(symmetric)
    assert (~examples.is_copy).sum() == 24
    assert examples.shapes[12, 1] == pytest.approx(
        examples.shapes[0, 11] * (-1, 1) + (examples.images[0].shape[1] - 1, 0)
    )
    assert not prepare(train_set).placement.symmetric

    def card(corner):
        image = Image.new("L", (160, 160))
        pen = ImageDraw.Draw(image)
        pen.rectangle((corner, corner, corner + 90, corner + 60), 220)
        pen.text((corner + 4, corner), "F7", 0, font_size=50)
        return lm.Sample(np.array(image), np.array([(0, 0), (90, 0), (90, 60), (0, 60)]) + corner)

    assert not prepare(lm.Dataset(map(card, range(25, 35)))).placement.symmetric


def test_all_unreadable_images_are_named_at_once(train_set, tmp_path):
    gone = [lm.Sample(tmp_path / name, train_set[0].points) for name in ("a.png", "b.png")]
    with pytest.raises(lm.LineamentError, match=r"a\.png.*\n.*b\.png"):
        lm.train(train_set + lm.Dataset(gone))


def test_bad_training_input_says_what_is_wrong(train_set):
    def changed(change):
        return lm.Dataset(lm.Sample(sample.image, change(sample.points), source="all.tps") for sample in train_set)

    for data, cause in [
        (lm.Dataset([]), "at least one"),
        (changed(lambda points: points[:1]), "all.tps: training takes 2 to"),
        (changed(lambda points: np.vstack([points, (np.nan, np.nan)])), "point 12 is labelled in no image"),
        (changed(lambda points: points + 1000), "all.tps: the shape .* is off the image"),
    ]:
        with pytest.raises(lm.LineamentError, match=cause):
            lm.train(data)


def test_settings_are_checked_and_may_be_text():
    assert settings_of("fast", levels="2").levels == 2
    for method, changes, cause in [
        ("quick", {}, "no method 'quick'"),
        ("fast", {"speed": 1}, "no setting 'speed'"),
        ("fast", {"features": "es"}, "features of fast cannot be 'es'.*'orientation'"),
    ]:
        with pytest.raises(lm.LineamentError, match=cause):
            settings_of(method, **changes)


def mirror_image(sample):
    return lm.Sample(sample.image[:, ::-1], sample.points * (-1, 1) + (sample.image.shape[1] - 1, 0))


def test_one_object_is_enough_and_promises_nothing(test_set):
    model = lm.train(synthetic.objects(1, seed=5))
    fits = [model.fit(sample.image) for sample in test_set]
    assert np.median(errors(model, test_set, boxes=False)) < 0.015
    assert model.record.held_out_mean is None
    assert "too few" in dict(model.describe())["Held-out error"]
    assert max(fit.confidence for fit in fits) <= 0.75
    assert lm.evaluate(model, test_set).coverage() > 0.8
    assert not model.fit(np.full((160, 160), 90, np.uint8)).found


def test_both_sides_make_one_model(train_set, test_set):
    model = lm.train(lm.Dataset(mirror_image(s) if i % 3 == 0 else s for i, s in enumerate(train_set[:15])), draft=True)
    assert not model.record.outliers
    for sample in test_set[:5]:
        for boxed in (False, True):
            own, other = (
                model.fit(s.image, bounds(s.points) if boxed else None) for s in (sample, mirror_image(sample))
            )
            assert (own.mirrored, other.mirrored) == (False, True)
            assert abs(own.points - sample.points).mean() < 1
            assert other.points == pytest.approx(own.points * (-1, 1) + (159, 0), abs=0.05)
    frames = [mirror_image(test_set[0]).image] * 3
    assert [[fit.mirrored for fit in frame.fits.values()] for frame in lm.track(model, frames)] == [[True]] * 3


def rods(count, seed, pairs=False):
    """Capped rods at any angle, alone or two side by side."""
    rng, samples = np.random.default_rng(seed), []
    for _ in range(count):
        image, half = Image.new("L", (200, 200), int(rng.integers(40, 90))), 50 * np.exp(1j * rng.uniform(0, 7))
        ends = [
            100 + 100j + aside * 1j * half + np.array([-half, half]) for aside in ((-0.25, 0.25) if pairs else (0,))
        ]
        for tail, tip in ends:
            for start, shade in ((tail, 150), (0.25 * tail + 0.75 * tip, 250)):
                ImageDraw.Draw(image).line([start.real, start.imag, tip.real, tip.imag], shade, 13)
        samples += [lm.Sample(np.array(image), as_points(each)) for each in ends]
    return lm.Dataset(samples)


def test_two_points_are_enough_and_close_rods_stay_apart():
    model, test = lm.train(rods(12, 0)), rods(5, 1, pairs=True)
    for first, second in zip(test[::2], test[1::2], strict=True):
        found = np.array([fit.points for fit in model.find(first.image)])
        assert len(found) == 2
        assert all(abs(found - sample.points).max((1, 2)).min() < 5 for sample in (first, second))


def test_copies_mirror_images_and_named_groups_share_a_fold():
    data, rng = synthetic.objects(10, symmetric=True), np.random.default_rng(0)
    noisy = [lm.Sample((s.image + rng.normal(0, 2, s.image.shape)).clip(0, 255), s.points + 0.2) for s in data]
    flipped = [lm.Sample(s.image, s.points[np.roll(np.arange(12)[::-1], 1)]) for s in map(mirror_image, data)]
    folds = deal_folds(lm.Dataset([*data, *noisy, *flipped])).reshape(3, 10)
    assert (folds == folds[0]).all() and len(set(folds[0])) == 5
    folds = deal_folds(data, groups=[index % 3 for index in range(10)])
    assert (folds[3:] == folds[:-3]).all() and len(set(folds)) == 3


def test_groups_are_named_by_folder_pattern_or_table(tmp_path):
    paths = [tmp_path / name for name in ("a/m1_0.png", "a/m2_0.png", "b/m1_1.png")]
    for path in paths:
        path.parent.mkdir(exist_ok=True)
        path.touch()
    data, table = lm.Dataset(lm.Sample(path, np.eye(2)) for path in paths), tmp_path / "groups.csv"
    assert [Path(group).name for group in named_groups(data, "folder")] == ["a", "a", "b"]
    assert named_groups(data, r"(m\d)_\d\.") == ["m1", "m2", "m1"]
    table.write_text("image,group\na/m1_0.png,x\na/m2_0.png,y\nm1_1.png,y\n")
    assert named_groups(data, str(table)) == ["x", "y", "y"]
    with pytest.raises(lm.LineamentError, match=r"no group for .*m2_0"):
        named_groups(data, r"m1_\d\.")


def test_unchecked_fits_teach_but_are_never_measured_on(train_set):
    data = lm.Dataset(dataclasses.replace(s, checked=i < 6) for i, s in enumerate(train_set[:20]))
    examples = prepare(data, copies=False)
    assert (len(examples), examples.independent) == (20, 6)
    assert examples.held(range(5)).tolist() == list(range(6))
    assert len(set(examples.folds[:6])) == 5
    record = lm.train(data[4:], draft=True).record
    assert (record.held_out_mean, record.unchecked) == (None, 14)


def test_an_unusual_shape_is_kept_and_a_sure_error_can_be(train_set):
    shapes = train_set.points
    shapes[:4, :, 1] = 80 + (shapes[:4, :, 1] - 80) * 0.45
    shapes[9] = np.roll(shapes[9][np.argsort(np.arange(12) % 5)], 2, 0)
    data = lm.Dataset(lm.Sample(sample.image, shape) for sample, shape in zip(train_set, shapes, strict=True))
    kept, lines = usable_objects(data, keep_outliers=False, jobs=1)
    assert set(range(40)) - set(kept) == {9}
    assert "object 9: left out of training: the points seem to be in another order" in lines
    assert len(usable_objects(data, keep_outliers=True, jobs=1)[0]) == 40


def test_hidden_points_teach_the_shape_and_not_the_appearance(train_set):
    def parts(shade):
        samples = []
        for index, sample in enumerate(train_set[:8]):
            image, (x, y) = sample.image.copy(), sample.points[0].astype(int)
            image[y - 2 : y + 2, x - 2 : x + 2] = shade if index < 4 else 0
            samples.append(lm.Sample(image, sample.points, hidden=(np.arange(12) == 0) & (index < 4)))
        examples = prepare(lm.Dataset(samples), copies=False)
        assert examples.known.all() and examples.visible.sum() == 8 * 12 - 4
        return learn_detectors(examples, "ni", 40).filters[0]

    np.testing.assert_allclose(parts(0), parts(255), atol=1e-6)


def in_hue_alone(data):
    """The leaves' grey levels as a change from green to red, at one luma."""
    rng = np.random.default_rng(0)
    tints = (
        (s.image.mean(2, keepdims=True) - 128) * (0.587, -0.299, 0) + rng.normal(128, 2, (160, 160, 1)) for s in data
    )
    return lm.Dataset(lm.Sample(tint.astype(np.uint8), s.points) for tint, s in zip(tints, data, strict=True))


def test_colour_is_read_only_where_it_helps_and_grey_images_still_fit(model, train_set, test_set):
    assert model.fitter.channels is None
    coloured = lm.train(in_hue_alone(train_set[:10]) + train_set[10:14])
    assert sum(coloured.fitter.channels) == pytest.approx(1)
    grey = lm.Dataset(lm.Sample(sample.image.mean(2), sample.points) for sample in test_set)
    for data in (in_hue_alone(test_set), grey):
        assert np.median(errors(coloured, data, boxes=False)) < 0.01
