from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
import tifffile
from PIL import Image

import lineament as lm
from lineament.storage.video import writing


@pytest.mark.parametrize("name", ["a.mp4", "a.tif"])
def test_a_model_that_reads_colour_is_given_it(model, test_set, tmp_path, name):
    grey = np.array(Image.fromarray(test_set[0].image).convert("L"))
    image = np.dstack([grey, 200 - grey // 2, np.zeros_like(grey)])  # its luma is flat
    if name == "a.tif":
        tifffile.imwrite(tmp_path / name, np.stack([image] * 2))
    else:
        with writing(tmp_path / name, Fraction(25), "") as add:
            add(image, 0)
            add(image, 0.04)
    red = replace(model, fitter=replace(model.fitter, channels=(1.0, 0.0, 0.0)))
    _, last = lm.track(red, tmp_path / name)
    assert abs(last.fits[0].points - model.fit(grey).points).mean() < 1


def test_frames_after_a_bad_page_keep_their_numbers(model, test_set, tmp_path):
    tifffile.imwrite(path := tmp_path / "a.tif", np.stack([test_set[0].image] * 5), compression="zlib")
    data, frames = bytearray(path.read_bytes()), []
    data[len(data) // 2 : len(data) // 2 + 50] = bytes(50)
    path.write_bytes(data)
    with pytest.raises(lm.LineamentError, match="frame 2 is missing"):
        frames.extend(lm.track(model, path, fps=2))
    assert [(frame.index, frame.time, *frame.fits) for frame in frames] == [(i, i / 2, 0) for i in (0, 1, 3, 4)]
