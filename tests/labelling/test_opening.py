import av
import numpy as np
import pytest
from PIL import Image

import lineament as lm
from lineament.labelling.opening import inspect_source, take_in
from lineament.labelling.places import Places


def test_the_same_work_opens_from_any_directory(photos, monkeypatch):
    monkeypatch.chdir(photos)
    for source in (photos, type(photos)(), type(photos)("../photos")):
        assert Places.of(source).work.resolve() == photos.parent / "photos-labels.work"


def test_a_folder_opens_with_the_labels_that_it_has(open_job, photos, truths):
    sample = lm.Sample(photos / "leaf2.png", truths["leaf2.png"], scale=0.1)
    lm.write_dataset(lm.Dataset([sample]), photos / "some.tps")
    (photos / "notes.csv").write_text("specimen,site\n1,north\n")
    job = open_job()
    assert list(job.work.states().values()) == ["new", "labelled"] + ["new"] * 10
    assert job.work.annotation(2).scale == 0.1


def test_a_folder_of_labels_opens_the_images_that_they_name(open_job, photos, truths, tmp_path):
    lm.write_dataset(lm.Dataset([lm.Sample(photos / "leaf2.png", truths["leaf2.png"])]), tmp_path / "apart/some.tps")
    assert list(open_job(tmp_path / "apart").ids) == ["leaf2.png"]


def test_names_make_the_points_of_new_work_only(job):
    for names in (["tip", "base"], ["other"]):
        take_in(job.work, inspect_source(job.places), point_names=names)
        assert job.work.scheme.names(job.work.scheme.ids) == ("tip", "base")


def test_bad_sources_are_refused(open_job, photos, truths, tmp_path, model_path):
    (tmp_path / "empty").mkdir()
    (tmp_path / "notes.docx").write_text("no video")
    lm.write_dataset(lm.Dataset([lm.Sample(photos / "leaf1.png", truths["leaf1.png"][:5])]), tmp_path / "five.tps")
    for name, cause in {"empty": "no images", "absent": "no such file", "notes.docx": "not a video"}.items():
        with pytest.raises(lm.LineamentError, match=f"{name}.*{cause}"):
            open_job(tmp_path / name)
    with pytest.raises(lm.LineamentError, match="the model has 12 points, and the labels have 5"):
        open_job(tmp_path / "five.tps", given=model_path)


def test_a_video_gives_one_frame_of_each_scene_and_the_same_ones_again(test_set, tmp_path):
    scenes = [0] * 20 + [1] * 4 + [2] * 6
    with av.open(tmp_path / "clip.mp4", "w") as video:
        stream = video.add_stream("libx264", rate=25, width=160, height=160)
        for scene in scenes:
            video.mux(stream.encode(av.VideoFrame.from_ndarray(test_set[scene].image)))
        video.mux(stream.encode())
    places = Places.of(tmp_path / "clip.mp4")
    frames = inspect_source(places, frames=3).images
    assert [scenes[int(frame.stem.removeprefix("clip-"))] for frame in frames] == [0, 1, 2]
    for frame, sample in zip(frames, test_set, strict=False):
        assert np.abs(np.asarray(Image.open(frame), float) - sample.image).mean() < 5
    places.work.mkdir()
    assert inspect_source(places).images == frames
    assert set(inspect_source(places, frames=5).images) > set(frames)
