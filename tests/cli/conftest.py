from pathlib import Path
from typing import NamedTuple

import pytest
from PIL import Image

import lineament as lm
from lineament.cli import main


class Ran(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def run(tmp_path, monkeypatch, capsys, model_path, test_set):
    """Runs a command line in a folder with leaf.lineament, photos/, labels.csv and boxes.csv."""
    monkeypatch.chdir(tmp_path)
    Path("leaf.lineament").write_bytes(model_path.read_bytes())
    Path("photos").mkdir()
    samples = [lm.Sample(f"photos/{index}.png", sample.points) for index, sample in enumerate(test_set[:10])]
    boxes = ["image,x0,y0,x1,y1"]
    for sample, made in zip(samples, test_set, strict=False):
        Image.fromarray(made.image).save(sample.image, compress_level=0)
        boxes.append(",".join([sample.image.name, *map(str, made.box)]))
    lm.write_dataset(lm.Dataset(samples), "labels.csv")
    Path("boxes.csv").write_text("\n".join(boxes))

    def run(line):
        with pytest.raises(SystemExit) as ended:
            main(line.split())
        return Ran(ended.value.code, *capsys.readouterr())

    return run
