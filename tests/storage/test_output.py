import os
import shutil
from pathlib import Path

import pytest

from lineament.errors import LineamentError
from lineament.storage.output import FITS, LABELS, MODEL, REPORT, Outputs, atomic_write, labels_from


def write(path, text="new"):
    with atomic_write(path) as temporary:
        temporary.write_text(text)


def test_folders_are_made_and_permissions_are_normal(tmp_path):
    write(path := tmp_path / "a" / "b" / "out.csv")
    (plain := tmp_path / "plain").write_text("")
    assert path.read_text() == "new"
    assert path.stat().st_mode == plain.stat().st_mode
    assert list(path.parent.iterdir()) == [path]


def test_an_interruption_leaves_the_old_file_alone(tmp_path):
    write(path := tmp_path / "out.csv", "old")
    with pytest.raises(KeyboardInterrupt), atomic_write(path) as temporary:
        temporary.write_text("half")
        raise KeyboardInterrupt
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX links and permissions")
def test_a_link_and_a_private_file_stay_so(tmp_path):
    write(path := tmp_path / "private", "old")
    path.chmod(0o600)
    (link := tmp_path / "link").symlink_to(path)
    write(link)
    assert (link.is_symlink(), path.read_text(), path.stat().st_mode & 0o777) == (True, "new", 0o600)


def test_impossible_places_are_named(tmp_path):
    with pytest.raises(LineamentError, match="it is a folder"):
        write(tmp_path)
    write(tmp_path / "file")
    with pytest.raises(LineamentError, match=r"out\.csv: cannot be written"):
        write(tmp_path / "file" / "out.csv")


@pytest.fixture
def here(tmp_path, monkeypatch):
    (folder := tmp_path / "work").mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    return folder


def produce(name, kind=FITS, text="x,y\n1,2\n", **options):
    with Outputs(**options) as outputs:
        outputs.claim(Path(name), kind)
        outputs.write_texts({Path(name): text})
    return Path(name)


def listing():
    return sorted(path.as_posix() for path in Path().rglob("*"))


def test_our_untouched_output_is_replaced_after_ordinary_use_and_nothing_else_is_left(here):
    path = produce("out/a.csv")
    os.utime(path, (0, 0))
    produce(path, text="second")
    shutil.copyfile(path, "copy.csv")
    assert produce("copy.csv", text="third").read_text() == "third"
    assert listing() == ["copy.csv", "out", "out/a.csv"]


@pytest.mark.parametrize("text", ["x,y\n1,3\n", "x,y\n", "x,y,note\n1,2,\n"])
def test_any_edit_is_kept_even_with_the_old_time(here, text):
    status = (path := produce("a.csv")).stat()
    path.write_text(text)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    with pytest.raises(LineamentError, match=r"a\.csv: this may hold labels, corrections.*--force"):
        produce(path)
    assert (path.read_text(), listing()) == (text, ["a.csv"])
    assert produce(path, text="new", force=True).read_text() == "new"


def test_with_no_state_folder_the_file_carries_its_proof_and_a_bare_copy_is_refused(here, monkeypatch):
    monkeypatch.setattr("lineament.storage.receipts._ledger", lambda receipt: Path(os.devnull) / "ledger")
    shutil.copyfile(path := produce("a.csv"), "copy.csv")
    with pytest.raises(LineamentError, match="--force"):
        produce("copy.csv")
    if not hasattr(os, "listxattr") or not os.listxattr(path):
        pytest.skip("this disk has no extended attributes")
    assert produce(path, text="new").read_text() == "new"


def test_what_replaces_what(here):
    one, two = (labels_from([name], Path("a")) for name in ("one.tps", "two.tps"))
    kinds, replaced = [FITS, REPORT, MODEL, LABELS, one, two], set()
    for old in kinds:
        for new in kinds:
            produce("a", old, text=old, force=True)
            try:
                produce("a", new, text=new)
                replaced.add((old, new))
            except LineamentError:
                assert Path("a").read_text() == old
    reruns = {(kind, kind) for kind in (FITS, REPORT, one, two)}
    assert replaced == reruns | {(FITS, LABELS), (FITS, one), (FITS, two)}


def test_only_a_model_replaces_a_model(here):
    shutil.copyfile(Path(__file__).parents[1] / "released/format-1/fast.lineament", "m")
    with pytest.raises(LineamentError, match="--force"):
        produce("m")
    assert produce("m", MODEL, text="new").read_text() == "new"


def test_an_input_under_any_name_and_a_read_only_file_stay(here):
    os.link(path := produce("a.csv"), "link.csv")
    with pytest.raises(LineamentError, match="one of the inputs"):
        produce("link.csv", inputs=[None, "./a.csv"])
    path.chmod(0o444)
    with pytest.raises(LineamentError, match="read-only"):
        produce(path)


@pytest.mark.parametrize(
    ("other", "files"),
    [("new/../new/a", None), ("new/A", None), ("new/a/b", None), ("new/a", []), ("new", [Path("new/a")])],
)
def test_two_outputs_cannot_share_a_name_even_by_force(here, other, files):
    with pytest.raises(LineamentError, match=r"one file|a file and a folder"), Outputs(force=True) as outputs:
        outputs.claim(Path("new/a"), FITS)
        outputs.claim(Path(other), REPORT, files)
    assert listing() == []


def test_two_runs_cannot_share_an_output_but_may_share_a_folder(here):
    with Outputs() as first, Outputs() as second:
        first.claim(Path("a.csv"), FITS)
        first.claim(Path("out"), FITS, [Path("out/1.pts")])
        with pytest.raises(LineamentError, match="another run"):
            produce(here / "a.csv", force=True)
        with pytest.raises(LineamentError, match="another run"), Outputs() as third:
            third.claim(here / "out", FITS, [here / "out/1.pts"])
        second.claim(Path("out"), FITS, [Path("out/2.pts")])
    produce("a.csv")
    assert listing() == ["a.csv"]


def test_a_correction_saved_during_the_run_and_the_result_are_both_kept(here):
    path = produce("a.csv")
    with pytest.raises(LineamentError, match=r"kept in a\.new\.csv"), Outputs() as outputs:
        outputs.claim(path, FITS)
        with outputs.table(path) as file:
            file.write("result")
            path.write_text("corrected")
    assert {name: Path(name).read_text() for name in listing()} == {"a.csv": "corrected", "a.new.csv": "result"}


def test_the_result_is_kept_when_another_program_holds_the_file(here, monkeypatch):
    def held(*_):
        raise PermissionError(13, "Access is denied")

    produce("a.csv", text="old")
    monkeypatch.setattr(Path, "replace", held)
    for name in ("a.new.csv", "a.new-2.csv"):
        with pytest.raises(LineamentError, match=f"Access is denied; the result is kept in {name}"):
            produce("a.csv", text=name)
        assert Path(name).read_text() == name
    assert (Path("a.csv").read_text(), len(listing())) == ("old", 3)
    monkeypatch.setattr(Path, "rename", held)
    with pytest.raises(LineamentError) as refusal:
        produce("a.csv", text="last")
    assert Path(str(refusal.value).partition("kept in ")[2]).read_text() == "last"


def test_the_result_is_kept_when_a_folder_has_taken_its_name(here):
    with pytest.raises(LineamentError, match=r"kept in m\.new"), Outputs() as outputs:
        outputs.claim(path := Path("m"), MODEL)
        path.mkdir()
        outputs.write_texts({path: "result"})
    assert Path("m.new").read_text() == "result"


def test_a_broken_run_is_kept_apart_only_if_it_differs_from_the_earlier_one(here):
    for text in ("some", "some", "so"):
        with pytest.raises(LineamentError, match="damaged"), Outputs() as outputs:
            outputs.claim(Path("a.csv"), FITS)
            with outputs.table(Path("a.csv")) as file:
                file.write(text)
                raise LineamentError("damaged")
    assert {name: Path(name).read_text() for name in listing()} == {"a.csv": "some", "a.partial.csv": "so"}


def test_a_folder_loses_its_stale_files(here):
    one, two = Path("out/a.pts"), Path("out/a.2.pts")
    for texts in ({one: "1", two: "2"}, {one: "3"}):
        with Outputs() as outputs:
            outputs.claim(Path("out"), FITS, [one, two])
            outputs.write_texts(texts, stale=[one, two])
    assert (listing(), one.read_text()) == (["out", "out/a.pts"], "3")
