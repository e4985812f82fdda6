from pathlib import Path

import pytest
from PIL import Image

from lineament.cli import main


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def put():
    """Makes a text file, or without text an image of 120 x 64 pixels."""

    def make(name, text=None):
        (path := Path(name)).parent.mkdir(parents=True, exist_ok=True)
        if text is None:
            Image.effect_noise((120, 64), 50).save(path)
        else:
            path.write_text(text, "utf-8")
        return path

    return make


@pytest.fixture
def run(capsys):
    """Runs a command, and gives its exit status and all that it printed."""

    def command(line):
        with pytest.raises(SystemExit) as caught:
            main(line.split())
        return caught.value.code, "".join(capsys.readouterr())

    return command
