import gc

import numpy as np
import pytest
from scipy.spatial.distance import cdist


def pytest_collection_finish():
    """Spare the garbage collector the millions of objects that the imports made."""
    gc.freeze()


@pytest.fixture(scope="session")
def field_at():
    """Draw a random field at some points, with a little sensor noise."""

    def draw(points, n_samples=3000, reach=2.0, seed=0):
        rng, points = np.random.default_rng(seed), np.reshape(points, (len(points), -1))
        root = np.linalg.cholesky(np.exp(-cdist(points, points) / reach))
        sources, noise = rng.standard_normal((2, n_samples, len(points)))
        return sources @ root.T + 0.15 * noise

    return draw
