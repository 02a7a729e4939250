from itertools import combinations

import numpy as np
import pytest
from scipy.linalg import block_diag, subspace_angles
from scipy.stats import ortho_group

from symlift import LieAlgebraFinder
from symlift._symmetry.continuous.distributions.families import Products
from symlift._symmetry.continuous.distributions.rigidity import RIGID, Violation, rigidity
from symlift._symmetry.continuous.distributions.sphericity import is_spherical, round_parts
from symlift._symmetry.continuous.eigenproblem.whitening import fit_whitening


def planes(d):
    return np.array([np.outer(a, b) - np.outer(b, a) for a, b in combinations(np.eye(d), 2)])


def shell(n, d, rng, norm=2):
    u = rng.standard_normal((n, d))
    return u / np.linalg.norm(u, norm, axis=1)[:, None] * rng.uniform(1, 2, (n, 1))


def circle(angle):
    return np.c_[np.cos(angle), np.sin(angle)]


def angles(n, rng):
    return rng.uniform(0, 2 * np.pi, n)


def two_vectors(n, rng):
    a = shell(n, 3, rng)
    across = np.cross(a, rng.standard_normal((n, 3)))
    return np.c_[a, a + across / np.linalg.norm(across, axis=1, keepdims=True)]


def fit(X, **options):
    return LieAlgebraFinder(random_state=0, **options).fit(X)


def statuses(finder):
    return {reflection.name: reflection.status for reflection in finder.reflections_}


J = planes(2)[0]
PLANTED = {
    "so(4)": lambda n, rng: (shell(n, 4, rng), planes(4)),
    "so(3)": lambda n, rng: (two_vectors(n, rng), [block_diag(g, g) for g in planes(3)]),
    "so(2)^2": lambda n, rng: (
        np.c_[circle(angles(n, rng)), circle(angles(n, rng))],
        [block_diag(J, 0 * J), block_diag(0 * J, J)],
    ),
    "so(2)": lambda n, rng: (
        np.c_[circle(t := angles(n, rng)), circle(2 * t)] + rng.normal(0, 0.05, (n, 4)),
        [block_diag(J, 2 * J)],
    ),
}


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize("name", PLANTED)
def test_planted_algebra_is_found_through_a_distortion(name, seed):
    rng = np.random.default_rng(seed)
    X, truth = PLANTED[name](6000, rng)
    view = ortho_group.rvs(X.shape[1], random_state=rng) * rng.uniform(0.5, 2, X.shape[1])
    finder = fit(X @ view.T)
    k = len(truth)
    assert (finder.verdict_.status, finder.name_, len(finder.basis_)) == ("found", name, k)
    colour = np.linalg.cholesky(np.cov(X.T))
    spans = (np.linalg.solve(view, finder.basis_ @ view), np.array(truth))
    whitened = (np.linalg.solve(colour, span @ colour).reshape(k, -1).T for span in spans)
    assert subspace_angles(*whitened).max() < min(0.06, 3 * finder.basis_error_)
    assert finder.spectrum_[k - 1] <= finder.threshold_
    assert (finder.spectrum_[k:] > finder.threshold_).all()
    assert not finder.gaussian_


@pytest.mark.parametrize(
    "make",
    [
        lambda rng: rng.uniform(-1, 1, (5000, 3)),
        lambda rng: np.sort(rng.laplace(size=(5000, 2)).view("f8,f8"), axis=0).view(float),
        lambda rng: rng.standard_cauchy((5000, 3)),
        lambda rng: rng.integers(0, 2, (1000, 4)),
        lambda rng: circle(np.pi / 6 * rng.integers(12, size=5000)) * rng.uniform(1, 2, (5000, 1)),
    ],
    ids=["cube", "sorted", "cauchy", "bits", "twelve spokes"],
)
def test_no_symmetry_is_an_answer(make, rng):
    X = make(rng)
    finder = fit(X)
    assert finder.verdict_.status == "none"
    assert finder.basis_.shape == (0, X.shape[1], X.shape[1])
    assert finder.structure_constants_.shape == (0, 0, 0)


@pytest.mark.parametrize("seed", range(3))
def test_a_slight_asymmetry_is_not_claimed(seed):
    rng = np.random.default_rng(seed)
    for X in (shell(3000, 6, rng, norm=4), rng.standard_t(3, (400, 2))):
        assert len(fit(X).basis_) == 0


@pytest.mark.parametrize(
    "make", [lambda rng: rng.uniform(-1, 1, (400, 6)), lambda rng: shell(1000, 3, rng, norm=4)]
)
def test_few_rows_can_rule_out_every_rotation(make, rng):
    X = make(rng)
    assert fit(X @ rng.standard_normal((X.shape[1],) * 2)).verdict_.status == "none"


def test_few_rows_do_not_rule_out_a_true_rotation(rng):
    for _ in range(5):
        X = np.c_[rng.standard_normal((400, 2)), rng.uniform(-1, 1, (400, 2))]
        assert fit(X).verdict_.status != "none"


def test_the_error_of_whitening_does_not_make_circles_rigid(rng):
    untested = Violation(np.eye(3), np.eye(3), 2)
    for _ in range(5):
        X = np.c_[circle(angles(400, rng)), rng.integers(2, size=400)]
        assert rigidity(fit_whitening(X).transform(X), untested, rng) < RIGID


def test_an_octagon_beside_a_circle_is_not_round(rng):
    X = np.c_[circle(np.pi / 4 * rng.integers(8, size=2000)), circle(angles(2000, rng))]
    X = (X + rng.normal(0, 0.1, X.shape)) * 1.4
    assert sorted(round_parts(X, planes(4)[[0, 5]], rng)) == [False, True]


def test_the_description_of_a_cylinder(about_z):
    assert np.allclose(about_z.basis_, planes(3)[:1], atol=0.05)
    assert np.allclose(about_z.fixed_directions_, [[0, 0, 1]], atol=0.03)
    forms = [np.diag([1, 1, 0]), np.diag([0, 0, 1])]
    assert np.allclose(about_z.invariant_forms_, forms, atol=0.05)
    assert statuses(about_z) == {
        "mirror": "holds",
        "flip of the fixed directions": "violated",
        "inversion": "violated",
    }
    assert np.linalg.det(about_z.reflections_[0].matrix) == pytest.approx(-1)
    assert "y·∂x" in about_z.summary()


def test_a_handed_distribution_has_no_mirror(rng):
    angle, radius = angles(8000, rng), rng.uniform(1, 2, 8000)
    lagging = circle(angle + radius) * rng.uniform(1, 2, (8000, 1))
    finder = fit(np.c_[circle(angle) * radius[:, None], lagging])
    assert statuses(finder) == {"mirror": "violated", "inversion": "holds"}


def test_gaussian_data_are_flagged(rng):
    X = rng.standard_normal((10_000, 3)) @ rng.standard_normal((3, 3))
    many, few = fit(X), fit(X[:1000])
    assert (many.name_, few.verdict_.status) == ("so(3)", "inconclusive")
    for finder in (many, few):
        assert finder.gaussian_
        assert "covariance" in str(finder.verdict_)


def test_units_of_the_columns_do_not_matter(cylinder, about_z):
    units = np.array([1e-9, 1, 1e12])
    (scaled,) = fit(cylinder * units).basis_ * units / units[:, None]
    assert np.allclose(scaled / scaled[0, 1], about_z.basis_[0], atol=0.03)


def test_a_rotation_about_another_point_needs_affine(rng):
    centre = np.array([30.0, -10])
    X = circle(angles(3000, rng)) + centre
    linear, affine = fit(X), fit(X, affine=True)
    assert linear.verdict_.status == "none"
    assert "affine=True" in str(linear.verdict_)
    assert np.allclose(affine.basis_[0], J, atol=0.1)
    assert np.allclose(-np.linalg.solve(affine.basis_[0], affine.translations_[0]), centre, 0.01)
    assert "x0·∂x1" in affine.summary()
    assert np.allclose(np.linalg.norm(affine.augment(X, random_state=0) - centre, axis=1), 1, 0.1)


def test_constant_columns_and_outliers_are_set_aside(cylinder):
    X = np.c_[cylinder, np.ones(len(cylinder))]
    X[:3, 0] = 1e4
    finder = fit(X)
    assert finder.name_ == "so(2)"
    assert "3 of 4 dimensions" in str(finder.verdict_)
    assert "outliers" in str(finder.verdict_)


def test_dependent_rows_need_groups(rng):
    groups = np.arange(2000).repeat(10)
    X = shell(2000, 3, rng)[groups] + rng.normal(0, 0.01, (20_000, 3))
    assert LieAlgebraFinder(random_state=0).fit(X, groups=groups).name_ == "so(3)"
    unaware = fit(X)
    assert len(unaware.basis_) == 0
    assert "groups" in str(unaware.verdict_)


def test_a_table_pasted_thrice_keeps_its_verdict(rng):
    finder = fit(np.tile(shell(3000, 3, rng), (3, 1)))
    assert finder.name_ == "so(3)"
    assert "counted as one" in str(finder.verdict_)
    assert fit(np.tile(rng.uniform(-1, 1, (3000, 3)), (3, 1))).verdict_.status == "none"
    assert fit(rng.integers(-2, 3, (3000, 3))).verdict_.status == "none"


def test_a_requested_count_is_marked_approximate(rng):
    finder = fit(rng.uniform(-1, 1, (5000, 3)), n_generators=3)
    assert (finder.verdict_.status, len(finder.basis_)) == ("approximate", 3)


def test_proposed_generators(cylinder):
    finder = LieAlgebraFinder(random_state=0)
    turn, tilt = planes(3)[:2]
    assert finder.test_generator(turn, cylinder).status == "holds"
    for wrong in (tilt, np.eye(3), turn + 0.2 * tilt):
        assert finder.test_generator(wrong, cylinder).status == "violated"
    shifted = cylinder + np.array([2, 0, 0])
    assert finder.test_generator(turn, shifted).status == "violated"
    assert finder.test_generator(turn, shifted, translation=[0, 2, 0]).status == "holds"


def test_a_true_generator_is_rarely_rejected(rng):
    finder = LieAlgebraFinder(random_state=rng)
    tests = [finder.test_generator(J, shell(1000, 2, rng)) for _ in range(30)]
    assert sum(test.status == "violated" for test in tests) <= 1
    assert 0.7 < np.mean([test.violation for test in tests]) < 1.6


def test_sampled_elements_fill_the_group(rng):
    elements = fit(shell(10_000, 3, rng)).sample(2000, random_state=0)
    assert np.allclose(elements @ elements.mT, np.eye(3), atol=0.08)
    # Under the Haar measure the trace of a rotation has mean 0 and variance 1.
    traces = np.trace(elements, axis1=1, axis2=2)
    assert (traces.mean(), traces.var()) == pytest.approx((0, 1), abs=0.12)


def test_augmented_rows_stay_on_their_orbits(cylinder, about_z):
    labels = np.arange(50)
    moved, repeated = about_z.augment(cylinder[:50], labels, n_copies=3, random_state=0)
    before = cylinder.iloc[repeated].reset_index(drop=True)
    assert np.array_equal(repeated, np.tile(labels, 3))
    assert np.allclose(np.hypot(moved.x, moved.y), np.hypot(before.x, before.y), 0.1)
    assert np.allclose(moved.z, before.z, atol=0.1)
    assert np.std(moved.x - before.x) > 1
    gentle = about_z.augment(cylinder[:50], scale=0.1, random_state=0)
    assert 0.01 < abs(gentle - cylinder[:50]).max().max() < 0.17


def test_products_have_the_flux_of_their_definition(rng):
    rows = np.c_[rng.laplace(size=(300, 3)) / 2**0.5, np.ones(300)]
    family = Products([rows], rows)
    slopes = np.einsum("qij,nj->nqi", family._forms, rows)
    values = np.einsum("nqi,ni->nq", slopes, rows) / 2
    odd = family._odd
    gradient = values[:, odd, None, None] * slopes[:, None]
    gradient += values[:, None, :, None] * slopes[:, odd, None]
    direct = np.einsum("nabi,nj,ab->abij", gradient[..., :-1], rows, family._scales)
    assert np.allclose(family.flux(0), direct.reshape(-1, 3, 4), atol=0.05, rtol=1e-3)


def test_sphericity_accepts_spheres_only(rng):
    assert sum(is_spherical(shell(500, 3, rng), rng) for _ in range(40)) >= 39
    assert not is_spherical(shell(2000, 3, rng, norm=4), rng)


def disc(n, thickness, rng):
    return np.c_[circle(angles(n, rng)) * rng.uniform(1, 2, (n, 1)), rng.normal(0, thickness, n)]


def degrees_between(a, b):
    return np.degrees(subspace_angles(np.reshape(a, (-1, 1)), np.reshape(b, (-1, 1)))[0])


@pytest.mark.parametrize("thickness", [0.05, 1e-4, 0])
def test_the_axis_of_a_thin_disc_is_sharp(thickness, rng):
    axes = ortho_group.rvs(3, random_state=rng)
    finder = fit(disc(3000, thickness, rng) @ axes)
    miss = degrees_between(finder.fixed_directions_, axes[2])
    assert miss < min(0.3, 4 * np.degrees(finder.direction_error_) + 1e-9)
    assert np.allclose(finder.basis_, -finder.basis_.mT)


def test_a_sheared_disc_keeps_its_shear_and_admits_its_error(rng):
    shear = np.array([[1, 0, 0], [0, 1.5, 0], [1, 0, 1]])
    finder = fit(disc(3000, 0.1, rng) @ shear)
    error = np.degrees(finder.direction_error_)
    assert degrees_between(finder.fixed_directions_, shear[2]) < 3 * error < 40
    assert error > 2
    assert f"Error of a fixed direction: about {error:.2g}°" in finder.summary()
