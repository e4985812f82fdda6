import shutil

import numpy as np
import pytest
import tifffile
from PIL import Image

import lineament as lm
from lineament.formats import FORMATS
from lineament.labelling.documents import Annotation, Mark, Scheme, Settings
from lineament.labelling.opening import inspect_source
from lineament.labelling.places import Places
from lineament.labelling.saving import RefusedError, check_outputs, save, save_on_leaving
from lineament.labelling.work import key_of

NAMES = [f"vein {letter}" for letter in "abcdefghijkl"]


def test_finishing_fits_the_rest_and_keeps_checked_and_proposed_apart(job, photos):
    before = {file: file.read_bytes() for file in photos.iterdir()}
    job.work.write({"scheme": Scheme.of(12, NAMES, [(0, 1, 2)])})
    job.accept(1, 2)
    job.accept(3, shapes=[])
    for image in (2, 4):  # the one is checked, and stays so
        job.work.write({key_of(image): job.work.annotation(image).model_copy(update={"verdict": "skipped"})})
    written = save(job.session, job.places, "coco", with_fits=True)
    assert [file.name for file in written.files] == ["photos-labels.json", "photos-labels.lineament"]
    assert (written.checked, written.proposed) == (2, 8)
    data, model = lm.read_dataset(written.files[0]), lm.load(written.files[1])
    assert {sample.image.name: sample.checked for sample in data} == {
        f"leaf{number}.png": number < 3 for number in (1, 2, *range(5, 13))
    }
    assert max(np.abs(sample.points - job.truths[sample.image.name]).mean() for sample in data) < 2
    assert list(data.names) == list(model.names) == NAMES
    assert model.outlines == ((0, 1), (1, 2))
    assert [(len(data), draft) for data, draft in job.lessons] == [(2, False)]
    assert {file: file.read_bytes() for file in photos.iterdir()} == before


def test_every_format_has_a_place_of_its_own_and_gives_the_points_back(job, photos):
    job.accept(1, 2)
    formats = list(FORMATS)
    assert len({job.places.labels(format) for format in formats}) == len(formats)
    for format in formats:
        (path,) = save(job.session, job.places, format, with_fits=False).files
        points = lm.read_dataset(path, images=photos).points
        assert points == pytest.approx(np.array([job.truth(1), job.truth(2)]), abs=0.51), format
        assert Places.of(photos, path, format).work == job.places.work, format


def test_hidden_and_missing_points_and_each_kind_of_scale_are_saved(open_job, photos):
    pixels = np.asarray(Image.open(photos / "leaf1.png").convert("L"))
    tifffile.imwrite(photos / "z.tif", pixels, imagej=True, resolution=(4, 4), metadata={"unit": "mm"})
    job = open_job()
    job.accept(1, 2, job.ids["z.tif"], shapes=[job.truth(1)])
    (each,) = job.work.annotation(1).objects
    each.marks.update({"0": Mark(at=(5, 5), missing=True), "1": Mark(at=(6, 7), placed=True, hidden=True)})
    job.work.write({key_of(1): Annotation(objects=[each], verdict="accepted", scale=0.5)})

    def saved():
        return lm.read_dataset(save(job.session, job.places, "csv", with_fits=False).files)

    first = saved()[0]
    assert np.isnan(first.points[0]).all()
    assert first.hidden.tolist() == [False, True] + [False] * 10
    assert [sample.scale for sample in saved()] == [0.5, None, 0.25]
    job.work.write({"settings": Settings(scale=2)})
    assert [sample.scale for sample in saved()] == [0.5, 2, 2]


def test_what_a_label_file_holds_beside_points_comes_through(open_job, photos, truths):
    box, scheme = (30, 30, 130, 130), lm.dataset.Scheme("leaf", ((0, 1),), (4,))
    samples = [
        lm.Sample(photos / "leaf1.png", truths["leaf1.png"], specimen="A-17"),
        lm.Sample(photos / "leaf2.png", np.full((12, 2), np.nan), box),
    ]
    for name, parts in (("old.tps", ["curves"]), ("old.json", ["category", "edges"])):
        lm.write_dataset(lm.Dataset(samples, scheme=scheme), old := photos.parent / name)
        job = open_job(old, output=old.with_stem(f"new-{old.suffix[1:]}"))
        data = lm.read_dataset(save(job.session, job.places, job.places.format, with_fits=True).files[0])
        assert [getattr(data.scheme, part) for part in parts] == [getattr(scheme, part) for part in parts]
        assert data[0].specimen == ("A-17" if name == "old.tps" else "")
    assert data[1].box == pytest.approx(box)
    assert not data[1].checked
    assert data[1].points == pytest.approx(truths["leaf2.png"], abs=4)


def test_only_this_works_untouched_output_is_replaced(job, open_job):
    job.accept(1)
    for _ in range(2):
        save(job.session, job.places, "csv", with_fits=False)
    job.close()
    shutil.rmtree(job.places.work)
    with pytest.raises(lm.LineamentError, match="--force"):
        check_outputs(job.places, inspect_source(job.places), force=False)
    other, labels = open_job(), job.places.output.read_bytes()
    other.accept(2)
    with pytest.raises(RefusedError):
        save(other.session, other.places, "csv", with_fits=False)
    assert job.places.output.read_bytes() == labels
    save(other.session, other.places, "csv", with_fits=False, force=True)
    assert [sample.image.name for sample in lm.read_dataset(job.places.output)] == ["leaf2.png"]


def test_a_model_of_the_users_own_is_not_replaced(job, model_path):
    job.accept(1)
    shutil.copy(model_path, job.places.model)
    with pytest.raises(RefusedError, match=r"photos-labels\.lineament"):
        save(job.session, job.places, "csv", with_fits=True)


def test_leaving_saves_new_labels_but_takes_no_fits_away(job):
    notes = []

    def leave():
        return save_on_leaving(job.session, job.places, False, notes.append)

    assert leave() == []
    job.accept(1)
    assert [leave(), leave()] == [[job.places.output], []]
    save(job.session, job.places, "csv", with_fits=True)
    job.accept(2)
    assert leave() == []
    assert len(lm.read_dataset(job.places.output)) == 12
    assert "lacks your latest edits" in notes[-1]


def test_labels_saved_among_the_images_do_not_come_back_as_a_source(open_job, photos):
    with open_job(output=photos / "labels.csv") as job:
        job.accept(1)
        save(job.session, job.places, "csv", with_fits=True)
    assert list(open_job(output=photos / "labels.csv").work.states().values()) == ["checked"] + ["new"] * 11
