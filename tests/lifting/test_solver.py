"""The default solver finds planted lattices, on clean data and on arrays as they really are."""

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import ConvergenceWarning

from symlift import SymmetryLift, datasets, metrics
from symlift._domains.lattice import Lattice
from symlift._lifting.unmixing.starts.reflections import undo_reflections
from symlift._lifting.whitening.samples import WhitenedSamples


def shuffled_field(shape, n_samples=4000, periodic=False, **options):
    hidden = datasets.make_gaussian_field(
        n_samples, shape, periodic=periodic, random_state=0, **options
    )
    return datasets.mix(hidden, "shuffle", 1)


def signal(model, data, periodic=False):
    lifted = model.transform(data.X[:500]).reshape(500, *model.shape_)
    return metrics.signal_score(lifted, data.hidden[:500], periodic)


def distances(sites):
    """Steps between every two features, which no mirror image or order of axes changes."""
    return np.abs(sites[:, None] - sites).sum(axis=-1)


def true_sites(data):
    return np.transpose(np.unravel_index(data.mixing.argmax(axis=1), data.shape))


@pytest.mark.parametrize(
    ("shape", "periodic"),
    [
        ((37,), (False,)),
        ((24,), (True,)),
        ((5, 12), (False, False)),
        ((6, 11), (False, True)),
        ((8, 9), (True, True)),
        ((3, 4, 6), (False, False, False)),
    ],
)
def test_the_lattice_of_a_shuffle_is_found_untold(shape, periodic):
    data = shuffled_field(shape, periodic=periodic, smoothness=1)
    model = SymmetryLift(random_state=0).fit(data.X)
    assert sorted(zip(model.shape_, model.periodic_, strict=True)) == [
        *zip(shape, periodic, strict=True)
    ]
    assert (model.verdict_.status, model.mixing_) == ("found", "permutation")
    assert metrics.generator_score(model.generators_, data.mixing, shape, periodic) > 0.999
    assert any(periodic) or model.runner_up_.misfit_ratio > 2
    assert model.stability_.min() > 0.9


def test_shuffled_photographs_are_restored_exactly():
    data = datasets.mix(datasets.make_photo_patches(10_000, (7, 15), random_state=0), "shuffle", 0)
    model = SymmetryLift(random_state=0).fit(data.X)
    assert model.verdict_.positive
    np.testing.assert_array_equal(distances(model.sites_), distances(true_sites(data)))


def test_a_lopsided_grid_is_placed_with_its_shape_given():
    data = shuffled_field((4, 30), smoothness=(0.7, 3))
    model = SymmetryLift((4, 30), random_state=0).fit(data.X)
    np.testing.assert_array_equal(distances(model.sites_), distances(true_sites(data)))


@pytest.mark.parametrize(
    ("draw", "mixing", "kind"),
    [
        (lambda: datasets.make_bumps(40_000, 24, random_state=0), "rotation", "orthogonal"),
        (lambda: datasets.make_bumps(40_000, 24, random_state=0), "distortion", "linear"),
        (
            lambda: datasets.make_bumps(40_000, 24, signed=True, random_state=0),
            "rotation",
            "orthogonal",
        ),
        (lambda: datasets.make_pulses(60_000, 40, random_state=0), "rotation", "orthogonal"),
        (lambda: datasets.make_mnist_crops(30_000, 6, random_state=0), "rotation", "orthogonal"),
    ],
    ids=["rotation", "distortion", "no skew", "pulses", "digits"],
)
def test_a_dense_mixing_is_undone_untold(draw, mixing, kind):
    data = datasets.mix(draw(), mixing, 0)
    model = SymmetryLift(random_state=0).fit(data.X)
    assert (model.shape_, model.mixing_) == (data.shape, kind)
    assert model.verdict_.positive
    assert metrics.generator_score(model.generators_, data.mixing, data.shape) > 0.97
    assert signal(model, data) > 0.98


@pytest.mark.parametrize("periodic", [False, True])
def test_a_local_reflection_is_undone_and_a_right_frame_is_left_alone(periodic):
    lattice = Lattice((9, 10), (periodic,) * 2)
    X = datasets.make_gaussian_field(20_000, (9, 10), periodic=periodic, random_state=0)
    X = X.reshape(-1, 90)
    variances, frame = (part[..., ::-1] for part in np.linalg.eigh(np.cov(X.T)))
    whitened = WhitenedSamples(X, [], frame, frame, variances / variances.mean())
    normal = np.zeros(90)
    normal[[44, 34, 43, 45, 54]] = np.array([5, -1, -1, -1, -1]) / 29**0.5
    mended = undo_reflections(whitened, frame - 2 * np.outer(normal, normal @ frame), lattice)
    assert np.diag(mended @ frame.T).min() > 0.95
    np.testing.assert_array_equal(undo_reflections(whitened, frame, lattice), frame)


def test_distorted_spins_come_back_as_a_ring():
    data = datasets.mix(datasets.make_ising(20_000, 17, random_state=0), "distortion", 0)
    model = SymmetryLift(random_state=0).fit(data.X)
    assert (model.shape_, model.periodic_, model.mixing_) == ((17,), (True,), "linear")
    assert signal(model, data, periodic=True) > 0.999


def test_a_short_ring_comes_back_although_all_its_sites_are_nearly_equal():
    data = datasets.mix(datasets.make_ising(10_000, 7, random_state=0), "distortion", 0)
    model = SymmetryLift(7, "linear", random_state=0).fit(data.X)
    assert metrics.generator_score(model.generators_, data.mixing, (7,), True) > 0.99


def test_rotated_photographs_come_back():
    photos = pytest.importorskip("skimage.data")
    images = np.stack([photos.camera(), photos.grass(), photos.gravel(), photos.brick()]) / 255
    hidden = datasets.make_photo_patches(60_000, (7, 7), images=images, random_state=0)
    data = datasets.mix(hidden, "rotation", 0)
    model = SymmetryLift((7, 7), "orthogonal", random_state=0).fit(data.X)
    assert model.verdict_.positive
    assert metrics.generator_score(model.generators_, data.mixing, data.shape) > 0.9
    assert signal(model, data) > 0.99  # 0.8 if the mean brightness has the wrong sign


def test_too_few_steps_give_a_warning_with_advice():
    X = datasets.mix(datasets.make_bumps(5000, 10, random_state=0), "rotation", 0).X
    with pytest.warns(ConvergenceWarning, match="higher max_iter"):
        SymmetryLift(10, "orthogonal", max_iter=1, random_state=0).fit(X)


def test_gains_and_polarity_are_reported_and_do_not_move_a_channel():
    data, rng = shuffled_field((5, 8)), np.random.default_rng(0)
    gains = rng.uniform(0.2, 5, 40) * np.where(np.arange(40) % 7, 1, -1)
    model = SymmetryLift(random_state=0).fit(data.X * gains)
    np.testing.assert_array_equal(distances(model.sites_), distances(true_sites(data)))
    np.testing.assert_allclose(model.gains_, gains / np.median(np.abs(gains)), rtol=0.1)
    assert model.verdict_.status == "approximate"
    assert "gain and polarity" in model.verdict_.message


def test_dead_copied_and_noisy_channels_are_named():
    data = shuffled_field((5, 8))
    noise = np.random.default_rng(0).standard_normal(len(data.X))
    frame = pd.DataFrame(data.X).add_prefix("ch")
    model = SymmetryLift(random_state=0).fit(frame.assign(dead=3.0, copy=frame.ch7, noise=noise))
    assert set(model.set_aside_) == {"dead", "copy", "noise"}
    assert "ch7" in model.set_aside_["copy"]
    np.testing.assert_array_equal(distances(model.sites_[:40]), distances(true_sites(data)))


@pytest.mark.parametrize("shape", ["auto", (13, 5)])
@pytest.mark.parametrize("average_reference", [False, True])
def test_64_electrodes_fill_all_but_one_site_of_their_grid(shape, average_reference):
    data = shuffled_field((13, 5), smoothness=(1.5, 1))
    kept = true_sites(data).any(axis=1)
    X = data.X[:, kept] - average_reference * data.X[:, kept].mean(axis=1, keepdims=True)
    model = SymmetryLift(shape, random_state=0).fit(X)
    assert model.verdict_.positive
    np.testing.assert_array_equal(distances(model.sites_), distances(true_sites(data)[kept]))


def test_fewer_samples_than_features_suffice_for_a_shuffle():
    data = shuffled_field((300,), n_samples=250)
    model = SymmetryLift(random_state=0).fit(data.X)
    np.testing.assert_array_equal(distances(model.sites_), distances(true_sites(data)))
