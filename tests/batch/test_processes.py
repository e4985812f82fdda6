import os
import time
from contextlib import closing
from functools import partial
from operator import call

import numpy as np
import pytest
from PIL import Image

import lineament as lm
from lineament.batch.processes import WorkerPool


@pytest.fixture
def pool():
    with closing(WorkerPool(call)) as pool:
        pool.start(1, os.getpid)
        deadline = time.monotonic() + 120
        while pool(os.getpid) == os.getpid():
            assert time.monotonic() < deadline
            time.sleep(0.05)
        yield pool


def test_an_error_in_a_process_is_raised_with_its_traceback(pool):
    with pytest.raises(ValueError, match="no number") as raised:
        pool(partial(int, "no number"))
    assert "Traceback" in str(raised.value.__cause__)


def test_a_process_that_dies_is_reported_and_loses_no_work(pool):
    os.kill(pool(os.getpid), 9)
    with pytest.warns(UserWarning, match="a worker process has ended"):
        assert pool(os.getpid) == os.getpid()


def test_processes_give_the_threads_results(model, test_set, tmp_path, monkeypatch):
    answered, ask = [], WorkerPool.__call__

    def watched(pool, work):
        answered.append(pool._idle._value > 0)
        return ask(pool, work)

    monkeypatch.setattr(WorkerPool, "__call__", watched)
    Image.fromarray(test_set[0].image).save(tmp_path / "leaf.png")
    expected, deadline = model.fit(tmp_path / "leaf.png"), time.monotonic() + 120
    images = iter(lambda: tmp_path / "leaf.png" if sum(answered) < 3 and time.monotonic() < deadline else None, None)
    for result in lm.fit_images(model, images, jobs=2):
        assert np.array_equal(result.fit.points, expected.points)
    assert sum(answered) >= 3
