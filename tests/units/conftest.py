import numpy as np
import pandas as pd
import pytest

from symlift import UnitsRegressor


def _drag(n, seed):
    """The force on a sphere, over six decades of the Reynolds number, with 3% noise."""
    rng = np.random.default_rng(seed)
    logs = rng.uniform([-3, -3, 2.5, -3.5], [0, -1, 3.5, 0], (n, 4))
    X = pd.DataFrame(10**logs, columns=["v", "D", "rho", "mu"])
    reynolds = X.v * X.D * X.rho / X.mu
    force = X.rho * X.v**2 * X.D**2 * (24 / reynolds + 6 / (1 + reynolds**0.5) + 0.4)
    return X, (force * rng.normal(1, 0.03, n)).rename("F")


@pytest.fixture(scope="session")
def drag():
    return _drag


@pytest.fixture(scope="session")
def drag_units():
    return {"v": "m/s", "D": "m", "rho": "kg/m^3", "mu": "Pa*s"}


@pytest.fixture(scope="session")
def drag_model(drag_units):
    return UnitsRegressor(drag_units, "N", find_formula=False).fit(*_drag(80, 0))
