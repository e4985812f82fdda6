import numpy as np
import pytest
from PIL import Image, ImageDraw

import lineament as lm
from lineament import synthetic
from lineament.methods import settings_of
from lineament.shapes.boxes import size_of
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
