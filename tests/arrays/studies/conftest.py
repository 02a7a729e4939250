from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import lfilter
from scipy.spatial.distance import cdist

from symlift._arrays.studies import sources

# An irregular array, so that no mirror image of it fits as well.
SITES = np.random.default_rng(4).uniform(-0.3, 0.3, (12, 2)) + np.argwhere(np.ones((3, 4)))


def simulate(seed, n_rows=1000, sites=SITES):
    """One subject, with a blur, gains and slightly displaced electrodes of their own."""
    rng = np.random.default_rng(seed)
    worn = sites + 0.05 * rng.standard_normal(sites.shape)
    root = np.linalg.cholesky(np.exp(-cdist(worn, worn) / rng.uniform(1.2, 2)))
    X = lfilter([1], [1, -0.7], rng.standard_normal((n_rows, len(sites))) @ root.T, axis=0)
    return X * rng.lognormal(0, 0.2, len(sites))


@pytest.fixture(scope="session")
def summaries():
    return {}


@pytest.fixture(autouse=True)
def _summarise_once(summaries, monkeypatch):
    """The same people take part in most of the studies, and their summaries are half the work."""
    summarise = sources.summarise

    def remembered(recording, positions, n_stretches):
        X, names = np.asarray(recording.samples.values), tuple(recording.channels.names or ())
        key = X.tobytes(), X.shape, names, recording.rate, recording.bad, n_stretches
        if key not in summaries:
            summaries[key] = summarise(recording, positions, n_stretches)
        return replace(summaries[key], positions=positions, channels=recording.channels)

    monkeypatch.setattr(sources, "summarise", remembered)


@pytest.fixture(scope="session")
def sites():
    return SITES


@pytest.fixture(scope="session")
def subject():
    return simulate


@pytest.fixture
def people():
    return [simulate(seed) for seed in range(10)]


@pytest.fixture(scope="session")
def heartbeat():
    """Twelve leads of a heart whose axis and waves vary, from its three limb electrodes."""

    def heartbeat(seed):
        rng, t = np.random.default_rng(seed), np.arange(1500)
        phase = t % rng.integers(90, 120)
        waves = np.exp(-(((phase[:, None] - [15, 35, 39, 65]) / [4, 2, 2, 8]) ** 2))
        axes = np.array([[0.1, 0.1, 0], [1, 0.8, -0.2], [-0.3, 0.1, -0.6], [0.3, 0.2, 0.2]])
        dipole = waves @ (axes + 0.08 * rng.standard_normal((4, 3)))
        angles = np.radians([115, 90, 70, 50, 25, 0])
        chest = np.c_[np.cos(angles), np.zeros(6), np.sin(angles)]
        limbs = np.array([[-0.5, -0.3, 0], [0.5, -0.3, 0], [0, 0.6, 0]])
        potentials = dipole @ np.r_[limbs, chest].T + 0.01 * rng.standard_normal((len(t), 9))
        ra, la, ll = potentials.T[:3]
        leads = [la - ra, ll - ra, ll - la, ra - (la + ll) / 2, la - (ra + ll) / 2]
        return np.column_stack([*leads, ll - (ra + la) / 2, potentials[:, 3:]])

    return heartbeat
