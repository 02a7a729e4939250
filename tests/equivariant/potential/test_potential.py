"""EquivariantPotential learns planted energies, and its symmetries and forces are exact."""

import warnings

import numpy as np
import pint
import pytest
from numpy.linalg import norm
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import subspace_angles
from scipy.stats import ortho_group

import symlift
from symlift import EquivariantPotential, InputError
from symlift._core.archive import read_archive, write_archive
from symlift._equivariant.potential.descriptors import COVALENT, DIFFUSE, Bonds, Descriptors
from symlift._equivariant.potential.pairs import Particles

SPECIES = ["O", "H", "H"]
CHARGES = np.array([-2.0, 1, 1])
AXIS = np.array([2, -1, 2]) / 3


def frames(n, seed=0, dim=3):
    rest = np.array([[0, 0, 0], [1, 0, 0], [-0.3, 1, 0]])[:, :dim]
    rng = np.random.default_rng(seed)
    return rng.normal(rest, 0.08, (n, 3, dim)) @ ortho_group.rvs(dim, n, random_state=rng)


def pairs(x):
    a, b, c = (norm(x[:, i] - x[:, j], axis=1) for i, j in [(0, 1), (0, 2), (1, 2)])
    return (1 - np.exp(1 - a)) ** 2 + (1 - np.exp(1 - b)) ** 2 + 1 / c**6


def bent(x):
    a, b = x[:, 1] - x[:, 0], x[:, 2] - x[:, 0]
    return pairs(x) + ((a * b).sum(1) / norm(a, axis=1) / norm(b, axis=1) + 0.3) ** 2


def in_field(x):
    return pairs(x) + 0.1 * x @ AXIS @ CHARGES + 0.1 * ((x[:, 1] - x[:, 2]) @ AXIS) ** 2


def forces(energy, x, step=1e-5):
    nudges = step * np.eye(x[0].size).reshape(-1, *x.shape[1:])
    slopes = [energy(x - nudge) - energy(x + nudge) for nudge in nudges]
    return np.transpose(slopes).reshape(x.shape) / (2 * step)


def fitted(energy, x=None, **options):
    x = frames(100) if x is None else x
    model = EquivariantPotential(SPECIES, **{"n_centres": 120, "random_state": 0} | options)
    return model.fit(x, energy(x), forces(energy, x))


def force_error(model, energy, x=None):
    x = frames(30, 1) if x is None else x
    return norm(model.forces(x) - forces(energy, x)) / norm(forces(energy, x))


@pytest.fixture(scope="module")
def water():
    """A kernel and a known vector, so that every kind of term takes part."""
    return fitted(lambda x: bent(x) + in_field(x), known_vectors=AXIS, n_centres=300)


@pytest.mark.parametrize("given", ["energy", "forces"])
@pytest.mark.parametrize("dim", [2, 3])
def test_pair_potentials_are_learned_from_either_kind_of_data(given, dim):
    x, new = frames(200, dim=dim), frames(30, 1, dim)
    data = {"energy": pairs(x), "forces": forces(pairs, x)}
    model = EquivariantPotential(SPECIES, random_state=0).fit(x, **{given: data[given]})
    assert model.pairwise_
    assert np.median(abs(model.forces(new) - forces(pairs, new))) < 1e-4
    assert np.median(abs(np.diff(model.predict(new) - pairs(new)))) < 1e-5
    assert (model.energy_error_ is None) == (given == "forces")


def test_the_kernel_learns_an_angle_and_its_reported_error_is_honest():
    model, new = fitted(bent), frames(100, 1)
    with pytest.warns(UserWarning, match="does not fit"):
        of_pairs = fitted(bent, n_centres=0)
    assert force_error(model, bent) < 0.02 < force_error(of_pairs, bent)
    assert model.verdict_.positive
    # The reported error is that before the last round of refinement, so it errs on the high side.
    assert 0.1 < abs(model.forces(new) - forces(bent, new)).mean() / model.force_error_ < 4


@pytest.mark.parametrize("kind", ["neighbours", "pasted"])
def test_near_copies_of_a_frame_do_not_vouch_for_each_other(kind):
    rng = np.random.default_rng(0)
    which = np.repeat(range(20), 6) if kind == "neighbours" else np.tile(range(20), 6)
    x = rng.normal(frames(20)[which], 1e-4 * (kind == "neighbours"))
    with pytest.warns(UserWarning, match="does not fit"):
        model = EquivariantPotential(SPECIES).fit(x, rng.normal(size=20)[which])
    assert not model.verdict_.positive
    assert model.validation_error_ > 0.5


@pytest.mark.parametrize("given", ["energy", "forces"])
def test_refinement_makes_up_for_few_centres(given):
    x, new = frames(150), frames(30, 1)
    data = {given: bent(x) if given == "energy" else forces(bent, x)}
    with warnings.catch_warnings(action="ignore"):
        rough, fine = (
            EquivariantPotential(SPECIES, n_centres=16, max_iter=n).fit(x, **data) for n in (0, 40)
        )
    assert rough.n_iter_ == 0 < fine.n_iter_
    assert force_error(fine, bent, new) < force_error(rough, bent, new) / 2


def test_frames_unlike_the_training_frames_are_out_of_range(water):
    x = frames(50, 3)
    assert water.in_range(x).mean() >= 0.9
    for scale in (0.4, 2, 50):
        assert not water.in_range(scale * x).any()
        assert water.uncertainty(scale * x).min() > 2 * np.median(water.uncertainty(x))
    misses = water.predict(x) - bent(x) - in_field(x)
    assert 0.2 < np.sqrt(np.mean((misses / water.uncertainty(x)) ** 2)) < 5


def test_noise_is_told_from_misfit():
    x, rng = frames(200), np.random.default_rng(0)
    model = EquivariantPotential(SPECIES, n_centres=0)
    assert model.fit(x, forces=rng.normal(forces(pairs, x), 0.2)).verdict_.status == "found"
    assert model.validation_error_ > 0.1
    with pytest.warns(UserWarning, match="zero may shift with time"):
        model.fit(x, pairs(x) + 0.3 * (np.arange(200) > 100), forces(pairs, x))


@pytest.mark.parametrize("dim", [1, 2, 3, 4])
@pytest.mark.parametrize("fading", [COVALENT, DIFFUSE])
def test_descriptors_are_invariant_and_their_gradients_exact(dim, fading):
    rng = np.random.default_rng(dim)
    x, vectors = 2 * rng.normal(size=(3, 5, dim)), np.eye(dim)[:1]
    particles = Particles.seen_in(x, np.array([0, 1, 1, 2, 0]), anchored=True)
    bonds, turn = Bonds.seen_in(particles, x, fading), np.linalg.qr(rng.normal(size=(dim, dim)))[0]
    described, order = Descriptors(particles, bonds, x, vectors), [4, 2, 1, 3, 0]
    moved = Descriptors(particles, bonds, x[:, order] @ turn, vectors @ turn)
    assert_allclose(moved.values, described.values[:, order], atol=1e-12)
    mix = rng.normal(size=(described.values.shape[-1], 1))
    numeric = forces(
        lambda y: -(Descriptors(particles, bonds, y, vectors).values @ mix).sum((1, 2)), x
    )
    assert_allclose(described.gradients(range(5), mix).sum(1).reshape(x.shape), numeric, atol=1e-5)


def test_a_wild_frame_is_named():
    x = frames(100)
    energy = pairs(x) + 100 * (np.arange(100) == 37)
    with pytest.warns(UserWarning, match=r"frame\(s\): 37,"):
        EquivariantPotential(SPECIES, n_centres=0, random_state=0).fit(x, energy, forces(pairs, x))


def test_forces_are_the_gradient_even_closer_than_in_training(water):
    x = frames(4, 2) * np.reshape([1, 1, 0.5, 3], (4, 1, 1))
    assert not water.pairwise_
    assert_allclose(water.forces(x), forces(water.predict, x, 1e-4), rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_axes_origin_and_labels(water, seed):
    x, turn = frames(5, seed), ortho_group.rvs(3, random_state=seed)
    moved, options = x[:, [0, 2, 1]] @ turn, {"known_vectors": AXIS @ turn}
    assert_allclose(water.predict(moved, **options), water.predict(x), atol=1e-7)
    assert_allclose(
        water.forces(moved + 9, **options), water.forces(x)[:, [0, 2, 1]] @ turn, atol=1e-6
    )
    assert abs(water.predict(x[:, [1, 0, 2]]) - water.predict(x)).min() > 1e-3


def test_a_hidden_field_is_found():
    model = fitted(in_field, hidden_vectors="auto", n_centres=0)
    assert model.hidden_evidence_.n_needed == 1
    assert subspace_angles(model.hidden_vectors_.T, AXIS[:, None])[0] < 1e-3
    assert model.active_symmetry_.group == "O(2)"


def test_no_field_is_claimed_for_noisy_frames_that_all_point_one_way():
    rng = np.random.default_rng(0)
    x = frames(2)[0] + rng.normal(0, 0.08, (100, 3, 3))
    model = EquivariantPotential(SPECIES, "auto", n_centres=100, random_state=0)
    model.fit(x, forces=rng.normal(forces(bent, x), 0.02))
    assert model.hidden_evidence_.n_needed == 0


def test_a_trap_needs_the_origin():
    def trapped(x):
        return pairs(x) + (x.mean(1) ** 2).sum(1) + (x**2).sum((1, 2))

    x = frames(100) + np.random.default_rng(1).normal(size=(100, 1, 3))
    with pytest.warns(UserWarning, match="translation_invariant=False"):
        fitted(trapped, x, n_centres=0)
    assert (
        force_error(fitted(trapped, x, translation_invariant=False), trapped, x[:20] * 1.02) < 0.02
    )


@pytest.mark.parametrize("n_frames", [12, 100])
@pytest.mark.parametrize(("factor", "cause"), [(-1, "sign"), (0.529, "unit"), (23.06, "unit")])
def test_forces_of_the_wrong_sign_or_unit_are_refused(factor, cause, n_frames):
    x = frames(n_frames)
    with pytest.raises(ValueError, match=cause):
        EquivariantPotential(SPECIES, n_centres=0, random_state=0).fit(
            x, pairs(x), factor * forces(pairs, x)
        )


def test_quantities_are_converted_and_units_do_not_matter():
    units, x = pint.get_application_registry(), frames(60)
    pulls = (forces(pairs, x) * units("eV/angstrom")).to("N")
    model = EquivariantPotential(SPECIES, random_state=0)
    model.fit((x * units.angstrom).to("m"), (pairs(x) * units.eV).to("J"), pulls)
    assert_allclose(model.predict(0.1 * x * units.nm) / 1.602176634e-19, pairs(x), atol=1e-4)


def test_saving_and_a_damaged_file(water, tmp_path):
    water.save(path := tmp_path / "model.npz")
    assert_array_equal(symlift.load(path).forces(frames(3)), water.forces(frames(3)))
    kind, state, arrays = read_archive(path)
    write_archive(path, kind, state, arrays | {"model.weights": arrays["model.weights"][:-1]})
    with pytest.raises(InputError, match="damaged"):
        symlift.load(path)


@pytest.mark.parametrize(
    ("species", "data", "message"),
    [
        ("OHH", (frames(20), np.ones(20)), "a label for each particle"),
        (["H"] * 300, (frames(20), np.ones(20)), "limits are 128 particles"),
        (["H"] * 2, (frames(20), np.ones(20)), r"shape \(n_frames, 2, dim\)"),
        (["H"], (frames(20)[:, :1], np.ones(20)), "One particle alone"),
        (SPECIES, (frames(20),), "energy, forces or both"),
        (SPECIES, (frames(5), np.ones(5)), "at least 10 frames"),
        (SPECIES, (frames(20), np.ones(19)), r"shape \(20,\)"),
        (SPECIES, (frames(20), None, frames(20)[:, :2]), "shape of positions"),
        (SPECIES, (frames(20), np.ma.masked_equal(range(20), 7)), r"energy\[7\] is missing"),
    ],
)
def test_mistakes_are_named(species, data, message):
    with pytest.raises(InputError, match=message):
        EquivariantPotential(species).fit(*data)


def test_a_constant_energy_gives_no_force():
    x = np.random.default_rng(0).normal(size=(20, 2, 3))
    model = EquivariantPotential([1, 1]).fit(x, np.full(20, 7.0))
    assert (model.predict(x) == 7).all()
    assert not model.forces(x).any()
