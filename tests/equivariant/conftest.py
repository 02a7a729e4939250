import numpy as np
import pytest

from symlift import EquivariantDynamics
from symlift.datasets import make_pendulum


@pytest.fixture(scope="session")
def swing():
    """One spring under a slanted gravity: training stretches, and longer test trajectories."""
    options = {"gravity": np.array([2, -1, 2]) / 3, "stiffness": [2], "random_state": 0}
    return make_pendulum(40, warm_up=20, **options), make_pendulum(3, 11, **options)


@pytest.fixture(scope="session")
def learned(swing):
    train, _ = swing
    return EquivariantDynamics(hidden_vectors=1, random_state=0).fit(train.q, train.p, train.dt)
