"""A regression's verdict is positive when only noise is left, and otherwise names the cause."""

import numpy as np
import pytest

from symlift import EquivariantRegressor

RNG = np.random.default_rng(0)
V, NOISE = RNG.normal(size=(2, 400, 3))
DRAG = -np.linalg.norm(V, axis=1, keepdims=True) * V


def verdict(y):
    return EquivariantRegressor(["vector"], "vector", max_iter=0).fit(V, y).verdict_


@pytest.mark.parametrize(
    "noise", [0, 0.5 * NOISE, 0.2 * NOISE * DRAG], ids=["none", "even", "uneven"]
)
def test_noise_is_no_fault(noise):
    assert verdict(DRAG + noise).status == "found"


@pytest.mark.parametrize(
    ("extra", "cause"),
    [
        (np.array([0, 0, 0.3]), "hidden_vectors='auto'"),
        (np.outer(np.sin(np.arange(400) / 20), [0.3, 0, 0]), "depend on time"),
        (0.2 * V * np.sign(np.sin(12 * np.linalg.norm(V, axis=1, keepdims=True))), "rougher"),
        (5 * NOISE[::-1], "more than half of the variance"),
    ],
    ids=["direction", "time", "roughness", "missing input"],
)
def test_what_is_not_noise_is_named(extra, cause):
    with pytest.warns(UserWarning, match=cause):
        assert not verdict(DRAG + 0.05 * NOISE + extra).positive
