import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(os.name == "nt", reason="needs a POSIX shell")


def shell(line, **options):
    command = ["sh", "-c", f'"$0" -m lineament {line}', sys.executable]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    ran = subprocess.run(command, stderr=subprocess.PIPE, text=True, env=environment, **options)
    return ran.returncode, ran.stderr


@pytest.mark.parametrize("line", ["--help", "--version", "info"])
def test_a_closed_standard_output_gives_one_line(line):
    assert shell(f"{line} >&-") == (141, "error: the output was closed before the end\n")


def test_a_reader_that_has_gone_gives_one_line():
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer) as pipe:
        assert shell("info", stdout=pipe) == (141, "error: the output was closed before the end\n")


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_a_full_disk_gives_one_line():
    assert shell("--version >/dev/full") == (1, "error: No space left on device\n")


def test_a_command_that_prints_nothing_needs_no_streams(tmp_path):
    assert shell("fit gone.png -o fits.csv >&- 2>&-", cwd=tmp_path) == (1, "")
    assert "gone.png" in (tmp_path / "fits.csv").read_text()
