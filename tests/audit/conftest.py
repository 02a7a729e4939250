import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def flight():
    """A velocity, a height and a temperature, with a target in metres."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(160, 3)) * [1, 2, 4], columns=["vx", "vy", "vz"])
    X["height"], X["heat"] = rng.uniform(1, 9, 160), rng.uniform(5, 30, 160)
    y = X.height + (X.vx**2 + X.vy**2 + X.vz**2) / 19.6 + X.vx + rng.normal(0, 0.1, 160)
    units = {"vx": "m/s", "vy": "m/s", "vz": "m/s", "height": "m", "heat": "degC"}
    return X, y, {"units": units, "vectors": [("vx", "vy", "vz")]}
