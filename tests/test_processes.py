import os
import time
from functools import partial
from operator import call

import numpy as np
import pytest
from PIL import Image

import lineament as lm
from lineament.batch.processes import Assistants


def test_a_process_takes_work_and_its_failure_loses_none():
    assistants = Assistants(call)
    try:
        assistants.hire(1, os.getpid)
        deadline = time.monotonic() + 120
        while assistants(os.getpid) == os.getpid():
            assert time.monotonic() < deadline
            time.sleep(0.05)
        with pytest.raises(ValueError, match="no number"):
            assistants(partial(int, "no number"))
        assert assistants(os.getpid) == os.getpid()
    finally:
        assistants.close()


def test_processes_give_the_threads_results(model, test_set, tmp_path, monkeypatch):
    answers, ask = [], Assistants._ask
    monkeypatch.setattr(Assistants, "_ask", lambda *arguments: answers.append(done := ask(*arguments)) or done)
    Image.fromarray(test_set[0].image).save(tmp_path / "leaf.png")
    expected, deadline = model.fit(tmp_path / "leaf.png"), time.monotonic() + 120
    images = iter(lambda: tmp_path / "leaf.png" if len(answers) < 3 and time.monotonic() < deadline else None, None)
    for result in lm.fit_images(model, images, jobs=2):
        assert np.array_equal(result.fit.points, expected.points)
    assert len(answers) >= 3
