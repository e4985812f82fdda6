import shutil

import numpy as np
import pytest
from PIL import Image

import lineament as lm
from lineament.labelling import jobs
from lineament.labelling.documents import Annotation, Mark, Object, Point, Scheme, Settings
from lineament.labelling.learner import FEW, Learner
from lineament.labelling.saving import save
from lineament.labelling.variety import look_of, most_varied
from lineament.labelling.work import key_of


def write_labels(photos, shapes, path, checked=True):
    samples = [lm.Sample(photos / name, points, checked=checked) for name, points in shapes.items()]
    lm.write_dataset(lm.Dataset(samples), path)
    return path


def test_one_accepted_image_brings_proposals_which_are_not_stored(job):
    assert job.session.sheet(2).annotation.objects == []
    job.accept(1)
    job.catch_up()
    (proposed,) = job.session.sheet(2).annotation.objects
    assert not proposed.checked
    assert np.abs(proposed.points(job.work.scheme.ids) - job.truth(2)).max() < 4
    assert job.work.annotation(2) == Annotation()


def test_drafts_come_first_and_retraining_thins_out(job):
    job.learner = Learner(job.work, run=job.run, growth=0.5)
    for image in range(1, 13):
        job.accept(image)
        job.catch_up()
    assert [(len(data), draft) for data, draft in job.lessons] == [
        *((1, True), (2, True), (3, True)),
        *((5, False), (8, False), (12, False)),
    ]
    assert len(list(job.work.folder.glob("*.lineament"))) == 2


def test_only_checked_objects_are_learned(job):
    job.accept(1, 2)
    job.catch_up()
    job.work.write({key_of(3): job.session.sheet(3).annotation}, "tab-test")
    job.accept(2, shapes=[])
    job.catch_up()
    assert [sample.image.name for sample in job.lessons[-1][0]] == ["leaf1.png"]


def test_the_model_is_there_after_a_restart_and_is_trained_again_if_it_is_damaged(job, open_job):
    job.accept(1)
    job.catch_up()
    job.close()
    with open_job() as again:
        again.catch_up()
        assert again.learner.judge.file == job.learner.judge.file
        assert not again.lessons
    job.learner.judge.file.write_bytes(b"damaged")
    jobs.model_in.cache_clear()
    again = open_job()
    again.catch_up()
    assert again.session.sheet(2).annotation.objects


def test_a_failed_training_is_told_and_not_repeated_until_the_labels_change(job):
    def fail(function, *arguments):
        if function is jobs.learn and len(arguments[0]) == 1:
            raise lm.LineamentError("no memory")
        return job.run(function, *arguments)

    job.learner = Learner(job.work, run=fail)
    job.accept(1)
    job.catch_up()
    assert job.learner.problem == "no memory"
    job.accept(2)
    job.catch_up()
    assert job.learner.judge
    assert not job.learner.problem


def test_a_given_model_proposes_until_ours_is_better(open_job, model_path):
    job = open_job(given=model_path)
    assert job.session.sheet(1).annotation.objects
    job.accept(*range(1, FEW + 1))
    job.catch_up()
    assert len(job.lessons) == 1
    assert job.learner.judge.file == model_path.resolve()
    learner = Learner(job.work, job.learner._given, run=lambda *call: job.run(*call) or call[0] is jobs.learn)
    job.accept(FEW + 1)
    learner.step()
    assert learner.judge.file.parent == job.work.folder


def test_the_first_images_are_unlike_those_seen(open_job, photos):
    for number in range(2, 10):
        shutil.copy(photos / "leaf1.png", photos / f"leaf{number}.png")
    job = open_job()
    job.catch_up()
    assert job.session.names[job.session.next_image(after=1)] in ("leaf10.png", "leaf11.png", "leaf12.png")


def test_variety_takes_one_of_each_kind_before_an_oddity():
    rng = np.random.default_rng(0)
    kinds = rng.random((4, 24, 24))
    looks = [look_of(kinds[kind] + rng.normal(0, 0.02, (24, 24))) for kind in [3, *[0, 1, 2] * 5]]
    first, second, third, fourth, *_ = most_varied(looks)
    assert sorted(index % 3 for index in (first, second, third)) == [0, 1, 2]
    assert fourth == 0


def test_later_the_worst_image_is_next_and_the_forecast_follows_the_tolerance(open_job, photos, model):
    Image.new("L", (160, 160), 90).save(photos / "leaf9.png")
    (photos / "leaf8.png").write_bytes(b"no image")
    job = open_job()
    job.accept(*range(1, FEW + 1))
    corrections = []
    for tolerance in (0.001, 0.5):
        job.work.write({"settings": Settings(tolerance=tolerance)})
        job.catch_up()
        corrections.append(job.session.forecast().corrections)
    assert job.session.next_image() == job.ids["leaf9.png"]
    assert "leaf8.png" in job.session.sheet(job.ids["leaf8.png"]).problem
    assert corrections == pytest.approx([6, 1], abs=0.2)
    assert job.session.forecast().error == model.record.held_out_mean


def test_corrections_that_the_model_did_not_foresee_raise_the_forecast(open_job, model_path):
    job = open_job(given=model_path)
    job.work.write({"settings": Settings(tolerance=0.2)})
    job.catch_up()
    assert job.session.forecast().corrections < 0.1
    for image, move in zip((1, 2, 3), (0, 5, 30), strict=True):
        shown = job.session.sheet(image).annotation
        marks = {id: Mark(at=np.add(at, move * (id == "3")), placed=True) for id, at in shown.shown.objects[0].items()}
        objects = [Object(marks=marks, checked=True)]
        job.work.write({key_of(image): shown.model_copy(update={"objects": objects, "verdict": "accepted"})})
    forecast = job.session.forecast()
    assert (forecast.trials, forecast.corrections) == (3, pytest.approx(9 / 4, abs=0.1))


def test_a_review_of_labels_begins_with_the_wrong_one_and_moves_nothing(open_job, photos, truths):
    shapes = {name: points.round(3) for name, points in truths.items()}
    shapes["leaf7.png"][4] += 14
    job = open_job(write_labels(photos, shapes, photos.parent / "old.csv"))
    wrong = job.ids["leaf7.png"]
    assert job.session.next_image() == wrong  # by its shape
    job.catch_up()
    assert job.session.next_image() == wrong  # by the model
    (shown,) = job.session.sheet(wrong).annotation.objects
    assert shown.points(job.work.scheme.ids) == pytest.approx(shapes["leaf7.png"])
    assert [id for id, mark in shown.marks.items() if mark.suggestion] == ["4"]
    assert shown.marks["4"].suggestion == pytest.approx(truths["leaf7.png"][4], abs=3)


def test_fits_stay_unchecked_and_a_changed_file_does_not_replace_edits(open_job, photos, truths):
    path = write_labels(photos, truths, photos.parent / "fits.csv", checked=False)
    with open_job(path) as job:
        assert set(job.work.states().values()) == {"proposed"}
        job.accept(1)
        job.catch_up()
        assert [sample.checked for sample in job.lessons[-1][0]] == [True] + [False] * 11
    path.unlink()
    job = open_job(write_labels(photos, {name: points + 5 for name, points in truths.items()}, path, checked=False))
    for image, shift in ((1, 0), (2, 5)):
        points = job.work.annotation(image).objects[0].points(job.work.scheme.ids)
        assert points == pytest.approx(job.truth(image) + shift, abs=1e-3)


def test_a_point_that_is_added_later_is_proposed_beside_the_checked_ones(open_job, model_path):
    job = open_job()
    job.work.write({"scheme": Scheme.of(11)})
    job.accept(1, shapes=[job.truth(1)[:11]])
    job.work.write({"scheme": Scheme(points=[*job.work.scheme.points, Point(id="11")])})
    job.accept(2)
    job.catch_up()
    assert job.session.next_image() == 1
    (shown,) = job.session.sheet(1).annotation.objects
    points = shown.points(job.work.scheme.ids)
    assert (points[:11] == job.truth(1)[:11]).all()
    assert points[11] == pytest.approx(job.truth(1)[11], abs=3)
    job.work.write({key_of(1): Annotation(objects=[shown], verdict="accepted", scale=2)})  # any edit stores it
    assert job.work.state(1) == "incomplete"
    for with_fits in (False, True):
        sample = lm.read_dataset(save(job.session, job.places, "csv", with_fits=with_fits).files[0])[0]
        assert (sample.checked, np.isnan(sample.points).any()) == (not with_fits, not with_fits)


def test_several_objects_are_proposed_once_an_image_has_had_several(open_job, photos, test_set):
    for name, pair in (("leaf1.png", test_set[:2]), ("leaf2.png", test_set[2:4])):
        Image.fromarray(np.hstack([sample.image for sample in pair])).save(photos / name)
    job = open_job()
    job.accept(1, shapes=[test_set[0].points, test_set[1].points + np.array([160, 0])])
    job.catch_up()
    assert len(job.session.sheet(2).annotation.objects) == 2
