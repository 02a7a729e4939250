import numpy as np
import pandas as pd
import pytest

from symlift import LieAlgebraFinder


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def cylinder():
    """Symmetric under O(2) about z, and skewed along it."""
    rng = np.random.default_rng(1)
    angle, radius = rng.uniform(0, 2 * np.pi, 8000), rng.uniform(1, 1.5, 8000)
    x, y = radius * np.cos(angle), radius * np.sin(angle)
    return pd.DataFrame({"x": x, "y": y, "z": rng.exponential(size=8000)})


@pytest.fixture(scope="session")
def about_z(cylinder):
    return LieAlgebraFinder(random_state=0).fit(cylinder)
