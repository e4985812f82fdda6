import os
import tempfile

import pytest

import lineament as lm
from lineament import synthetic


@pytest.fixture(scope="session", autouse=True)
def own_state_folder():
    """Tests leave no receipts of their outputs among the user's."""
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_STATE_HOME"] = folder
        yield


@pytest.fixture(scope="session")
def train_set():
    return synthetic.objects(40, seed=1)


@pytest.fixture(scope="session")
def test_set():
    return synthetic.objects(20, seed=2)


@pytest.fixture(scope="session")
def model(train_set):
    return lm.train(train_set)


@pytest.fixture(scope="session")
def model_path(model, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "leaf.lineament"
    model.save(path)
    return path


@pytest.fixture(scope="module")
def brief_detector(model):
    """For modules that train whole models only to test other things. The shared model is trained in full before."""
    with pytest.MonkeyPatch.context() as patch:
        for name, value in {
            "stages.cascade.learning.FEWEST_SAMPLES": 1000,
            "stages.cascade.learning.FEWEST_DIMENSIONS": 300,
            "stages.cascade.learning.VALIDATION_SAMPLES": 400,
            "detection.learning.CANDIDATES": 300,
            "detection.template_learning.POSITIVES": 150,
            "detection.template_learning.BACKGROUND_WINDOWS": 400,
            "detection.template_learning.HARD_WINDOWS": 400,
            "detection.backgrounds.CLUTTER_PICTURES": 8,
        }.items():
            patch.setattr(f"lineament.{name}", value)
        yield
