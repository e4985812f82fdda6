import shutil
import sqlite3

import pytest

from lineament import LineamentError
from lineament.labelling.documents import Annotation, Point, Scheme
from lineament.labelling.store import FORMAT_VERSION, ConflictError
from lineament.labelling.work import Work, key_of


def test_work_moves_with_its_images_and_takes_in_new_ones(job, open_job, photos, tmp_path):
    job.accept(job.ids["leaf3.png"])
    job.close()
    (moved := tmp_path / "elsewhere").mkdir()
    for folder in (photos, job.places.work):
        shutil.move(folder, moved)
    shutil.copy(moved / "photos/leaf1.png", moved / "photos/a.png")
    for name in ("leaf2.png", "leaf3.png"):  # one that has been worked on is kept, in case it comes back
        (moved / "photos" / name).unlink()
    again = open_job(moved / "photos")
    assert list(again.ids)[:4] == ["a.png", "leaf1.png", "leaf3.png", "leaf4.png"]
    assert [name for name, image in again.ids.items() if again.work.state(image) == "checked"] == ["leaf3.png"]


def test_a_write_on_an_old_revision_is_refused_unless_it_follows_its_own_writer(job):
    key = key_of(1)
    job.work.write({key: Annotation(scale=1)}, "tab-a", base=0)
    with pytest.raises(ConflictError):
        job.work.write({key: Annotation(scale=2)}, "tab-b", base=0)
    assert job.work.annotation(1).scale == 1
    assert job.work.write({key: Annotation(scale=3)}, "tab-a", base=0) == {key: 2}
    assert job.work.write({key: Annotation(scale=4)}, "tab-b", base=2) == {key: 3}


def test_one_program_at_a_time(job):
    with pytest.raises(LineamentError, match="open in another"):
        Work(job.places.work)


def test_work_that_cannot_be_read_is_refused_and_left_alone(job):
    job.close()
    file = job.places.work / "work.sqlite"
    sqlite3.connect(file).execute(f"PRAGMA user_version = {FORMAT_VERSION + 1}").connection.close()
    with pytest.raises(LineamentError, match="later version"):
        Work(job.places.work)
    file.write_bytes(b"not a database" * 100)
    with pytest.raises(LineamentError, match=r"work\.sqlite: .*not a database"):
        Work(job.places.work)
    assert file.read_bytes() == b"not a database" * 100


def test_a_new_point_reopens_checked_images_and_removing_it_loses_nothing(job):
    job.accept(1)
    scheme = job.work.scheme
    job.work.write({"scheme": Scheme(points=[*scheme.points[1:], Point(id="new")])})
    assert job.work.state(1) == "incomplete"
    assert job.session.next_image() == 1
    job.work.write({"scheme": scheme})
    assert job.work.state(1) == "checked"
    assert (job.work.annotation(1).objects[0].points(scheme.ids) == job.truth(1)).all()


def test_a_scheme_finds_its_points_by_name_or_in_order():
    scheme = Scheme(points=[Point(id="a", name="tip"), Point(id="b"), Point(id="c", name="base")], joins=[("c", "a")])
    assert scheme.names(scheme.ids) == ("tip", "1", "base")
    assert scheme.ids_for(2, ["base", "tip"]) == ["c", "a"]
    assert scheme.ids_for(3, []) == ["a", "b", "c"]
    assert scheme.ids_for(2, []) is None
    assert scheme.edges(["a", "c"]) == ((1, 0),)
    with pytest.raises(ValueError, match="same name"):
        Scheme.of(2, ["tip", "tip"])
