from importlib import resources

import numpy as np
import pytest
from matplotlib import cbook
from PIL import Image

import lineament as lm

# Model-labelled, from the picture: the centres of the eyes, and of the mouth.
FEATURES = {range(36, 42): (222, 191), range(42, 48): (304, 187), range(48, 68): (265, 278)}


@pytest.fixture(scope="module")
def face_model():
    return lm.load()


@pytest.fixture(scope="module")
def portrait():
    return Image.open(cbook.get_sample_data("grace_hopper.jpg", asfileobj=False))


def test_the_bundled_model_is_small_and_states_its_terms(face_model):
    folder = resources.files("lineament") / "models"
    assert len((folder / "face.lineament").read_bytes()) <= 10_000_000
    assert "Research use only" in face_model.terms
    assert "research use only" in (folder / "TERMS.md").read_text(encoding="utf-8")


def test_the_face_in_a_real_photo_is_found(face_model, portrait):
    (fit,) = face_model.find(portrait)
    assert fit.confidence > 0.9
    for points, place in FEATURES.items():
        assert fit.points[points].mean(0) == pytest.approx(place, abs=6)


def test_a_crowd_is_found_whole(face_model, portrait):
    face = np.asarray(portrait.crop((130, 60, 400, 380)).reduce(3))
    assert len(face_model.find(np.tile(face, (6, 8, 1)))) == 48


def test_a_photo_without_a_face_has_none(face_model, portrait):
    assert face_model.find(portrait.crop((0, 360, 512, 600))) == []
