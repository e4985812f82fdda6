import os

import pytest

from lineament.errors import LineamentError
from lineament.storage.output import atomic_write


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
