import numpy as np
import pytest

from lineament.storage.images import Picture


@pytest.fixture(scope="session")
def colour():
    """A smooth picture from black to white, which no turn, mirror image or order of channels is like."""
    y, x = np.mgrid[:48, :70]
    picture = np.dstack([30 + 3 * x, 20 + y + 2 * x, 230 - 4 * y]).astype(np.uint8)
    picture[:16, :16], picture[16:32, :16] = 255, 0
    return picture


@pytest.fixture(scope="session")
def grey(colour):
    return colour[..., 1].copy()


@pytest.fixture(scope="session")
def assert_shows():
    def check(source, expected, mean_error=0.0):
        picture = Picture(source)
        assert picture.size == expected.shape[1::-1]
        assert abs(picture.rgb() - np.atleast_3d(expected).astype(int)).mean() <= mean_error

    return check
