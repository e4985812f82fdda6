"""Model files of every released format open whole, and fit as they did. Nothing in these folders is ever rewritten."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from safetensors import safe_open

import lineament as lm
from lineament import synthetic

FORMAT_1 = Path(__file__).parent / "format-1"
EXPECTED = {
    f"{path.parent.name}/{method}": expected
    for path in sorted(Path(__file__).parent.glob("format-*/fits.json"))
    for method, expected in json.loads(path.read_text()).items()
}


@pytest.mark.parametrize("method", EXPECTED)
def test_a_released_model_fits_as_it_did_and_again_once_saved(method, tmp_path):
    opened = lm.load(Path(__file__).parent / f"{method}.lineament")
    opened.save(tmp_path / "again.lineament")
    leaves = np.hsplit(np.array(Image.open(FORMAT_1 / "leaves.png")), 3)
    truth = synthetic.objects(3, points=4, seed=2)[2].points
    for model in (opened, lm.load(tmp_path / "again.lineament")):
        facts = dict(model.describe())
        for label in ("Settings", "Point names", "Trained on", "Held-out error", "Stage 1", "Terms of use"):
            assert facts[label] == EXPECTED[method]["describe"][label]
        for leaf, expected in zip(leaves, EXPECTED[method]["fits"], strict=True):
            fit = model.fit(leaf, **expected["given"])
            # How the others follow a pin is the release's, and not the file's.
            if pins := expected["given"].get("pins"):
                assert fit["tip"].tolist() == pins["tip"]
                assert abs(fit.points - truth).mean() < abs(expected["points"] - truth).mean() + 0.3
                continue
            np.testing.assert_allclose(fit.points, expected["points"], atol=1e-3)
            np.testing.assert_allclose(fit.covariance.ravel(), expected["covariance"], rtol=1e-2, atol=1e-4)
            assert fit.confidence == pytest.approx(expected["confidence"], abs=1e-3)
            assert fit.hidden.tolist() == expected["hidden"]


def test_the_first_model_that_was_released_still_fits():
    model = lm.load(FORMAT_1 / "first.lineament")
    for sample in synthetic.objects(5, points=4, seed=2):
        fit = model.fit(sample.image)
        assert abs(fit.points - sample.points).mean() < 0.5
        assert fit.confidence > 0.9


def test_the_files_hold_every_record_of_format_1():
    held = set()
    for path in FORMAT_1.glob("*.lineament"):
        with safe_open(path, "numpy") as file:
            held.update(re.findall(r'"record": "(\w+)"', file.metadata()["lineament"]))
    assert held == json.loads((FORMAT_1 / "records.json").read_text()).keys()
