import numpy as np
import pytest

from symlift import EquivariantDynamics
from symlift._equivariant.dynamics import forecasting
from symlift._equivariant.sparse import search
from symlift.datasets import make_pendulum


@pytest.fixture
def brief_search(monkeypatch):
    """For tests whose subject does not depend on the length of the search for terms."""
    for name, value in {"_ROUNDS": 0, "_PLAIN_ROUNDS": 1, "_SHORTLIST": 20}.items():
        monkeypatch.setattr(search, name, value)


@pytest.fixture
def rough_paths(monkeypatch):
    """For forecasts that are limited by noise, or whose precision is not the subject."""
    monkeypatch.setattr(forecasting, "_TOLERANCE", 1e-7)


@pytest.fixture(scope="session")
def swing():
    """One spring under a slanted gravity: training stretches, and longer test trajectories."""
    options = {"gravity": np.array([2, -1, 2]) / 3, "stiffness": [2], "random_state": 0}
    return make_pendulum(40, warm_up=20, **options), make_pendulum(3, 11, **options)


@pytest.fixture(scope="session")
def learned(swing):
    train, _ = swing
    return EquivariantDynamics(hidden_vectors=1, random_state=0).fit(train.q, train.p, train.dt)
