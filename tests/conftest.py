import pytest

import lineament as lm
from lineament import synthetic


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
