import os

import pytest

from lineament import LineamentError
from lineament.labelling.worker import Worker


def test_a_worker_that_dies_is_told_of_and_replaced():
    worker = Worker()
    first = worker(os.getpid)
    with pytest.raises(LineamentError, match="training process ended"):
        worker(os._exit, 1)
    assert worker(os.getpid) not in (first, os.getpid())
    worker.close()
    with pytest.raises(LineamentError, match="ending"):
        worker(os.getpid)
