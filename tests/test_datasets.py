"""The example signals are what they claim: seeded, local and shift invariant."""

from functools import partial

import numpy as np
import pytest
from scipy.stats import skew

from symlift import InputError, datasets

SIGNALS = {
    "bumps": (partial(datasets.make_bumps, size=20), (20,)),
    "pulses": (partial(datasets.make_pulses, size=20), (20,)),
    "ising": (partial(datasets.make_ising, size=20), (20,)),
    "field": (partial(datasets.make_gaussian_field, shape=(5, 8)), (5, 8)),
    "photos": (partial(datasets.make_photo_patches, shape=(5, 8)), (5, 8)),
}


def correlation(a, b):
    return np.corrcoef(a.ravel(), b.ravel())[0, 1]


def assert_stationary_and_local(signals):
    for axis in range(1, signals.ndim):
        sites = np.moveaxis(signals, axis, 0).reshape(signals.shape[axis], -1)
        assert np.ptp(sites.mean(axis=1)) < 0.1 * sites.std()
        assert np.ptp(sites.std(axis=1)) < 0.1 * sites.std()
        near = [correlation(sites[i], sites[i + 1]) for i in range(len(sites) - 1)]
        assert np.ptp(near) < 0.05
        assert min(near) > max(correlation(sites[0], sites[4]), 0.5)


@pytest.mark.parametrize(("make", "shape"), SIGNALS.values(), ids=SIGNALS)
def test_signals_are_seeded_stationary_and_local(make, shape):
    signals = make(10_000, random_state=0)
    assert (signals.shape, signals.dtype) == ((10_000, *shape), np.float32)
    assert_stationary_and_local(signals)
    first, again, other = (make(5, random_state=seed) for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_mnist_crops_are_local_and_never_blank():
    crops = datasets.make_mnist_crops(10_000, 7, random_state=0)
    assert (crops.shape, crops.min(), crops.max()) == ((10_000, 7, 7), 0, 1)
    assert crops.any(axis=(1, 2)).all()
    assert min(correlation(crops[:, :, i], crops[:, :, i + 1]) for i in range(6)) > 0.7


def test_signed_bumps_have_no_skew():
    plain, signed = (datasets.make_bumps(5000, 20, signed=s, random_state=0) for s in (False, True))
    assert skew(plain, axis=None) > 1 > 0.15 > abs(skew(signed, axis=None))


def test_spins_are_two_valued_and_close_into_a_ring():
    spins = datasets.make_ising(5000, 20, random_state=0)
    assert np.unique(spins).tolist() == [-1, 1]
    assert correlation(spins[:, 0], spins[:, -1]) > 0.7


def test_a_field_closes_only_where_asked():
    field = datasets.make_gaussian_field(2000, (12, 12), periodic=(True, False), random_state=0)
    assert correlation(field[:, 0], field[:, -1]) > 0.8
    assert abs(correlation(field[:, :, 0], field[:, :, -1])) < 0.1


def test_patches_are_cut_from_the_images_given():
    images = np.arange(2 * 6 * 7).reshape(2, 6, 7)
    patches = datasets.make_photo_patches(500, (2, 3), images=images, random_state=0)
    assert (patches - patches[:, :1, :1] == images[0, :2, :3]).all()
    assert (patches.min(), patches.max()) == (0, images.max())


@pytest.mark.parametrize("mixing", ["none", "shuffle", "dst", "rotation", "distortion"])
def test_the_ground_truth_explains_the_samples(mixing):
    hidden = datasets.make_gaussian_field(10, (3, 4), random_state=0)
    data = datasets.mix(hidden, mixing, random_state=0)
    assert (data.shape, data.X.dtype) == ((3, 4), np.float32)
    np.testing.assert_allclose(data.X, hidden.reshape(10, 12) @ data.mixing.T, atol=1e-5)
    gains = np.linalg.svd(data.mixing, compute_uv=False)
    assert 0.75 <= gains.min() <= gains.max() <= 1.33
    assert np.allclose(gains, 1) == (mixing != "distortion")
    assert np.array_equal(data.mixing, np.eye(12)) == (mixing == "none")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: datasets.mix(np.zeros((3, 4)), "blur"), "mixing must be one of"),
        (lambda: datasets.make_photo_patches(1, (9, 9), images=np.ones((1, 5, 5))), "do not fit"),
        (lambda: datasets.make_gaussian_field(0, (4, 4)), "n_samples"),
        (lambda: datasets.make_bumps(10, 2.5), "whole numbers"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
