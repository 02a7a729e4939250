import numpy as np
import pytest
from scipy.integrate import solve_ivp
from scipy.linalg import subspace_angles
from scipy.optimize import approx_fprime

from symlift import LieAlgebraFinder
from symlift._symmetry.continuous.maps.polynomial import Polynomial

METRIC = np.diag([1.0, -1, -1, -1])


def fit(X, y, max_iter=70, **options):
    return LieAlgebraFinder(random_state=0, max_iter=max_iter, **options).fit(X, y)


def test_mass_gives_the_lorentz_algebra(rng):
    X = rng.standard_normal((2000, 4))
    mass = (X @ METRIC * X).sum(1)
    finder = fit(X, np.tanh(mass / 4))
    assert (finder.name_, finder.killing_signature_) == ("so(3,1)", (3, 3, 0))
    assert np.allclose(finder.invariant_forms_, [METRIC], atol=0.02)
    assert finder.closure_error_ < 0.02
    assert (abs(finder.basis_) > 0.05).sum() == 12
    assert finder.output_basis_ is None
    assert {reflection.status for reflection in finder.reflections_} == {"holds"}

    A, c = finder.basis_, finder.structure_constants_
    assert np.allclose(A[:, None] @ A - A @ A[:, None], np.tensordot(c, A, 1), atol=0.03)
    boosts = finder.sample(20, random_state=0)
    assert np.allclose(boosts.mT @ METRIC @ boosts, METRIC, atol=0.03)


@pytest.mark.parametrize("noise", [0, 0.01])
def test_no_generator_may_leave_the_sphere_that_the_rows_lie_on(rng, noise):
    X = rng.standard_normal((1500, 3))
    X /= np.linalg.norm(X, axis=1, keepdims=True)
    finder = fit(rng.normal(X, noise), np.sin(2 * X[:, 2] ** 2), max_iter=150)
    assert finder.name_ == "so(2)"
    assert abs(finder.fixed_directions_[0, 2]) > 0.999
    assert "1 quadratic equation" in str(finder.verdict_)


def test_the_mass_of_a_fast_pair_from_both_four_momenta(rng):
    """The mass is a small difference of large terms, and each particle keeps to its own shell."""
    mass, total = rng.uniform(1, 1.3, (1000, 1)), 10 * rng.standard_normal((1000, 3))
    energy = np.hypot(mass, np.linalg.norm(total, axis=1, keepdims=True))
    inner = rng.standard_normal((1000, 3))
    inner *= np.sqrt(mass**2 / 4 - 0.01) / np.linalg.norm(inner, axis=1, keepdims=True)
    columns = []
    for k in (inner, -inner):
        own = energy / 2 + (total * k).sum(1, keepdims=True) / mass
        columns += [own, k + total * (mass / 2 + own) / (energy + mass)]
    assert fit(np.hstack(columns).round(4), mass[:, 0].round(4)).name_ == "so(3,1)"


def test_classes_given_as_text(rng):
    X = rng.uniform(-1, 1, (3000, 3))
    finder = fit(X, np.where((X**2).sum(1) < 0.8, "inside", "outside"))
    assert finder.name_ == "so(3)"
    assert np.allclose(finder.basis_, -finder.basis_.mT, atol=0.05)


def test_vector_labels_turn_with_the_input(rng):
    def force(X):
        return X / (0.5 + (X**2).sum(1, keepdims=True)) + [0, 0, -1]

    X = rng.uniform(-1, 1, (2000, 3))
    finder = fit(X, force(X))
    assert finder.name_ == "so(2)"
    assert np.allclose(finder.fixed_directions_, [[0, 0, 1]], atol=0.02)
    assert np.allclose(finder.output_basis_, finder.basis_, atol=0.02)
    moved, forces = finder.augment(X, force(X), random_state=0)
    assert np.allclose(forces, force(moved), atol=0.03)


def test_a_screw_motion_is_affine(rng):
    X = rng.uniform(-1, 1, (2000, 3))
    x, y, z = X.T
    turned = np.c_[x * np.cos(z) + y * np.sin(z), y * np.cos(z) - x * np.sin(z)]
    finder = fit(X, turned, affine=True, labels="scalar")
    assert np.allclose(finder.basis_, [[[0, 1, 0], [-1, 0, 0], [0, 0, 0]]], atol=0.03)
    assert np.allclose(finder.translations_, [[0, 0, -1]], atol=0.03)


def test_a_map_without_symmetry(rng):
    X = rng.standard_normal((2000, 2))
    assert fit(X, (X**4).sum(1)).verdict_.status == "none"


def test_labels_that_are_noise_decide_nothing(rng):
    finder = fit(rng.standard_normal((1000, 3)), rng.standard_normal(1000))
    assert (finder.verdict_.status, len(finder.basis_)) == ("inconclusive", 0)
    assert "could not be predicted" in finder.verdict_.message


@pytest.mark.parametrize(("sign", "status"), [(1, "holds"), (-1, "violated")])
def test_a_proposed_boost(sign, status, rng):
    X = rng.standard_normal((1000, 2))
    finder = LieAlgebraFinder(random_state=0, max_iter=100)
    assert finder.test_generator([[0, 1], [sign, 0]], X, X**2 @ [1, -1]).status == status


def beam(n, rng):
    """Four-momenta that are far longer along one axis than across it, and their masses."""
    mass, p = rng.uniform(60, 120, n), rng.standard_normal((n, 3)) * [15, 15, 150]
    return np.c_[np.sqrt(mass**2 + (p**2).sum(1)), p], mass


def read_form(line):
    """The coefficients of a printed form that holds only squares."""
    terms = line.replace("− ", "+ −").replace("−", "-").split(" + ")
    factors = [term.strip().partition("x")[0].strip() for term in terms]
    return np.array([float(f + "1" if f in ("", "-") else f) for f in factors])


@pytest.mark.parametrize("units", [[1, 1, 1, 1], [1, 1e3, 1, 1e-2]])
def test_the_summary_has_every_term_at_any_scale(units, rng):
    X, mass = beam(1000, rng)
    finder = fit(X * units, mass)
    assert finder.name_ == "so(3,1)"
    assert "y² is a polynomial of degree 2" in finder.verdict_.message
    form, lines = np.diag(finder.invariant_forms_[0]), finder.summary().splitlines()
    assert np.allclose(form / form[0] * np.square(units), np.diag(METRIC), rtol=1e-6)
    printed = read_form(lines[lines.index("Invariant quadratic forms") + 1])
    assert np.allclose(printed, form, rtol=0.01, atol=0)
    assert [line.count("∂") for line in lines if "∂" in line] == [2] * 6


def test_a_measured_mass_near_the_light_cone(rng):
    """A dilation hardly changes such a mass, and must still be rejected."""
    mass, p = rng.uniform(0.9, 1.1, 2000), 20 * rng.standard_normal((2000, 3))
    X = np.c_[np.sqrt(mass**2 + (p**2).sum(1)), p].round(4)
    finder = fit(X, mass)
    assert finder.name_ == "so(3,1)"
    assert np.allclose(
        finder.invariant_forms_[0] / finder.invariant_forms_[0, 0, 0], METRIC, 0, 1e-4
    )


@pytest.mark.parametrize(
    ("law", "name"),
    [
        (lambda x, r: 1 / r, "so(3)"),
        (lambda x, r: np.exp(-(r**2)), "so(3)"),
        (lambda x, r: r**2 + 1e-3 * x**3, "so(2)"),
    ],
)
def test_polynomial_maps_are_exact(law, name, rng):
    X = rng.standard_normal((500, 3))
    finder = fit(X, law(X[:, 0], np.linalg.norm(X, axis=1)))
    assert finder.name_ == name
    assert np.allclose(finder.basis_, -finder.basis_.mT, atol=1e-7)


@pytest.mark.parametrize("d", [3, 6])
def test_a_ripple_that_the_fit_misses_is_no_symmetry(d, rng):
    X = rng.standard_normal((1500, d))
    finder = fit(X, (X**2).sum(1) + 0.3 * np.sin(8 * X[:, 0]))
    assert finder.verdict_.status == "inconclusive"
    assert "the part of y that it misses" in finder.verdict_.message


def test_a_missed_ripple_may_be_symmetric(rng):
    X = rng.standard_normal((1500, 3))
    r = np.linalg.norm(X, axis=1)
    assert fit(X, r**2 + 0.1 * np.sin(8 * r)).name_ == "so(3)"


def test_a_polynomial_has_the_slopes_of_its_values(rng):
    Z = rng.standard_normal((200, 3))
    model = Polynomial(Z, rng.standard_normal((200, 2)), 3)
    expected = approx_fprime(Z[0], lambda z: model.predict(z[None])[0])
    assert np.allclose(model.jacobian(Z[:1])[0], expected, atol=1e-6)


@pytest.mark.parametrize("seed", range(4))
def test_a_noisy_power_law_is_found_within_its_stated_error(seed):
    rng = np.random.default_rng(seed)
    X = rng.uniform(1, 2, (3000, 3))
    finder = fit(X, X[:, 0] * X[:, 1] ** 2 / X[:, 2] * rng.normal(1, 0.01, 3000))
    assert (finder.verdict_.status, len(finder.basis_)) == ("found", 2)
    scalings = np.array([np.diag([1, 0, 1]), np.diag([0, 1, 2])])
    angles = subspace_angles(finder.basis_.reshape(2, -1).T, scalings.reshape(2, -1).T)
    assert angles.mean() < 3 * finder.basis_error_ < 0.05


@pytest.mark.parametrize(("spread", "step"), [(0.05, 0.1), (0.02, 0.2)])
def test_nearly_circular_orbits_are_not_credited_with_exact_extra_symmetries(spread, step, rng):
    def flow(_, state):
        q, p = state.reshape(2, 2, -1)
        return np.r_[p, -q / (q**2).sum(0) ** 1.5].ravel()

    radius, angle = 1 + 2 * spread * rng.uniform(-1, 1, 200), rng.uniform(0, 2 * np.pi, 200)
    speed, c, s = rng.normal(1, spread, 200) / np.sqrt(radius), np.cos(angle), np.sin(angle)
    start, times = np.r_[radius * c, radius * s, -speed * s, speed * c], step * np.arange(21)
    path = solve_ivp(flow, times[[0, -1]], start, "DOP853", times, rtol=1e-10, atol=1e-10).y
    path = path.reshape(4, 200, -1).transpose(1, 2, 0)
    X, Y = path[:, :-1].reshape(-1, 4), path[:, 1:].reshape(-1, 4)
    finder = LieAlgebraFinder().fit(X, Y, groups=np.arange(200).repeat(20))
    assert finder.verdict_.status == "approximate"
    assert "may hold only to within" in finder.verdict_.message
    turn, span = np.kron(np.eye(2), [[0, 1], [-1, 0]]), finder.basis_.reshape(-1, 16).T
    assert subspace_angles(span, turn.reshape(16, 1))[0] < 0.05


def test_a_slightly_broken_symmetry_is_approximate(rng):
    X = rng.standard_normal((1000, 2))
    finder = fit(X, (X**2).sum(1) + 0.01 * X[:, 0] ** 3)
    assert (finder.verdict_.status, finder.name_) == ("approximate", "so(2)")
    assert 0.003 < finder.verdict_.evidence["asymmetry of approximate generators"].value < 0.03
