"""Dynamics from trajectories as they are measured: uneven, gappy, noisy and without momenta."""

import re

import numpy as np
import pint
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import expm, subspace_angles

import symlift
from symlift import EquivariantDynamics, InputError
from symlift._equivariant.dynamics.trajectories import Motion
from symlift._equivariant.dynamics.windows import acceleration_windows
from symlift.datasets import make_pendulum


def linear_runs(stiffness, damping=0.0, lengths=(90, 60, 45), step=0.1, dim=2):
    """Exact positions under a = −stiffness @ q − damping · v at uneven times, and those times."""
    rng, eye = np.random.default_rng(0), np.eye(len(stiffness))
    matrix = np.block([[0 * eye, eye], [-np.array(stiffness), -damping * eye]])
    times = [100 + np.cumsum(rng.uniform(0.5, 1.5, n) * step) for n in lengths]
    states = [
        expm(matrix * (t - 100)[:, None, None]) @ rng.normal(size=(len(matrix), dim)) for t in times
    ]
    return [run[:, : len(eye)] for run in states], times


def fitted(q, times, *hidden, **options):
    return EquivariantDynamics(*hidden, max_iter=0, random_state=0, **options).fit(q, times=times)


def rounded(formula, digits=2):
    return re.sub(r"\b\d+\.\d+", lambda number: f"{float(number[0]):.{digits}g}", formula)


@pytest.fixture(scope="module")
def damped():
    q, times = linear_runs([[3]], damping=0.2)
    return fitted(q, times), q, times


def test_a_window_weighs_the_acceleration_exactly_at_any_times():
    t = np.sort(np.random.default_rng(0).uniform(0, 2, 20))
    motion = Motion.checked([(t**5)[:, None, None]], None, None, t)
    windows = acceleration_windows(motion)
    first, last = t[windows.frames[:, [0, -1]]].T[..., None]
    nodes = first + (last - first) * (np.polynomial.legendre.leggauss(5)[0] + 1) / 2
    assert_allclose((windows.quadrature * 20 * nodes**3).sum(1), windows.means.ravel(), rtol=1e-7)
    detour = np.einsum("nsot,nt->nso", windows.response, 20 * nodes**3)
    assert_allclose(
        windows.smooth[..., 0, 0] + detour, np.stack([nodes**5, 5 * nodes**4], 2), atol=1e-9
    )


def test_friction_is_found_printed_and_forecast(damped):
    model, q, times = damped
    assert rounded(model.formula_, 5) in ("a1 = −3 q1 − 0.2 v1", "a1 = −0.2 v1 − 3 q1")
    ahead = model.forecast([run[:9] for run in q], [t[:9] for t in times], [t[8:] for t in times])
    for forecast, run in zip(ahead, q, strict=True):
        assert_allclose(forecast, run[8:], atol=1e-5)
    with pytest.raises(InputError, match="no energy"):
        model.energy(q[0], q[0])


@pytest.mark.usefixtures("rough_paths")
def test_a_forecast_from_noisier_frames_than_the_fit_saw(damped):
    model, q, times = damped
    noisy = np.random.default_rng(0).normal(q[0][:32], 0.01)
    assert_allclose(
        model.forecast([noisy], times[0][:32], times[0][32:50]), [q[0][32:50]], atol=0.005
    )


def test_without_momenta_a_rollout_takes_velocities(damped):
    q, v = damped[0].rollout([[[1, 0]]], [[[0, 2]]], 1, dt=1.5)
    expected = expm(1.5 * np.array([[0, 1], [-3, -0.2]])) @ [[1, 0], [0, 2]]
    assert_allclose([q.ravel(), v.ravel()], expected, atol=1e-5)


@pytest.mark.usefixtures("rough_paths")
def test_noise_far_above_the_change_between_frames_is_averaged_away():
    q, times = linear_runs([[3]], lengths=[1200] * 3, step=0.01)
    noisy = np.random.default_rng(1).normal(q, 0.02)
    model = fitted(noisy, times)
    assert rounded(model.formula_) == "a1 = −3 q1"
    assert model.noise_ == pytest.approx(0.02, rel=0.2)
    ahead = model.forecast(noisy[:, :256], [t[:256] for t in times], [t[356:359] for t in times])
    assert_allclose(ahead, np.array(q)[:, 356:359], atol=0.012)


def test_unlike_bodies_and_like_ones():
    model = fitted(*linear_runs([[2, -2], [-0.5, 0.5]]), translation_invariant=True)
    assert rounded(model.formula_) == "a1 = −2 (q1 − q2)\na2 = 0.5 (q1 − q2)"
    model = fitted(
        *linear_runs(3 * np.eye(3) - 1), translation_invariant=True, interchangeable=True
    )
    assert rounded(model.formula_) == "a[i] = −1 Σ(j≠i) (q[i] − q[j])"


@pytest.mark.parametrize("momenta", [True, False])
@pytest.mark.usefixtures("rough_paths")
def test_dropped_frames_invent_no_vector_beside_gravity(momenta):
    data = make_pendulum(8, 40, dt=0.1, gravity=(0.6, -0.8), stiffness=[2], random_state=0)
    q = np.where(np.random.default_rng(0).random((8, 40, 1, 1)) < 0.15, np.nan, data.q)
    model = EquivariantDynamics("auto", max_iter=0, random_state=0)
    model.fit(q, data.p if momenta else None, data.dt)
    assert model.hidden_evidence_.n_needed == 1
    assert subspace_angles(model.hidden_vectors_.T, data.gravity[:, None])[0] < 1e-4
    ahead = model.forecast(data.q[:2, :5], 0.1 * np.arange(5), [2.0, 1.0])
    assert_allclose(ahead, data.q[:2, [20, 10]], atol=1e-3)


def test_a_hamiltonian_prints(swing, learned):
    sign = "−" if learned.hidden_vectors_[0] @ swing[0].gravity > 0 else "+"
    terms = re.findall(
        r"[−+] [^−+]+", rounded(learned.formula_, 4).replace("= −", "− ").replace("=", "+")
    )
    assert set(map(str.strip, terms)) == {
        "+ 0.5 |p1|²",
        "+ 1 |q1|²",
        "− 2 |q1|",
        f"{sign} 1 (q1·h)",
    }


@pytest.mark.usefixtures("brief_search", "rough_paths")
def test_dates_quantities_and_saving(tmp_path):
    units = pint.get_application_registry()
    (q,), (t,) = linear_runs([[3]], lengths=[60])
    dates = np.datetime64("1970-01-02") + (1e9 * t).astype("m8[ns]")
    model = fitted([q * units.m], [dates])
    assert rounded(model.formula_, 4) == "a1 = −3 q1"
    arguments = [100 * q[:5] * units.cm], dates[:5], dates[10:12]
    assert_allclose(model.forecast(*arguments), [q[10:12]], atol=1e-4)
    model.save(tmp_path / "model.npz")
    assert_array_equal(
        symlift.load(tmp_path / "model.npz").forecast(*arguments), model.forecast(*arguments)
    )


@pytest.mark.usefixtures("rough_paths")
def test_frames_that_jump_off_the_path_are_left_out_and_named(tmp_path):
    exact, times = linear_runs([[3]], lengths=[150] * 2)
    q = np.random.default_rng(0).normal(exact, 1e-3)
    q[0, 5] = np.nan
    q[0, [20, 70, 74]] += 0.3
    q[1, 0], q[1, 99] = 0, q[1, 98]
    with pytest.warns(UserWarning, match="Left out 5 frame.* frame 20 of trajectory 0"):
        model = fitted(q, times)
    assert rounded(model.formula_, 3) == "a1 = −3 q1"
    model.save(tmp_path / "model.npz")
    outliers = symlift.load(tmp_path / "model.npz").outliers_
    assert outliers.tolist() == [[0, 20], [0, 70], [0, 74], [1, 0], [1, 99]]
    ahead = model.forecast(q[:1, :21], times[0][:21], times[0][30:35])
    assert_allclose(ahead[0], exact[0][30:35], atol=0.005)


@pytest.mark.parametrize("noise", [0, 1e-3, 0.1])
def test_noise_and_sharp_turns_are_no_glitches(noise):
    data = make_pendulum(10, 200, dt=0.1, noise=noise, random_state=0)
    assert not len(Motion.checked(data.q, data.p, data.dt, None).glitches)


@pytest.mark.parametrize("seed", range(4))
def test_no_longer_sum_of_powers_stands_in_for_hookes_law(seed):
    data = make_pendulum(
        6, 150, dt=0.05, gravity=(0, -1), stiffness=[2], noise=1e-3, random_state=seed
    )
    model = fitted(data.q, 0.05 * np.arange(150), known_vectors=data.gravity)
    terms = re.findall(
        r"[−+] [^−+]+", rounded(model.formula_).replace("= −", "− ").replace("=", "+")
    )
    assert set(map(str.strip, terms)) == {"+ 1 k", "− 2 q1", "+ 2 q1 / |q1|"}


@pytest.mark.filterwarnings("ignore:Left out")
def test_a_slip_of_several_frames_does_not_drown_the_motion():
    exact, times = linear_runs([[3]], lengths=[400] * 2, step=0.03)
    q = np.random.default_rng(0).normal(exact, 1e-3)
    q[0, 70:73] += 0.3
    assert rounded(fitted(q, times).formula_) == "a1 = −3 q1"


def test_a_projectile_needs_no_origin():
    rng, t = np.random.default_rng(0), np.linspace(0, 2, 30)
    start, speed = rng.normal(size=(2, 8, 1, 1, 2))
    gravity, moved = np.array([0, -9.8]), (1 - np.exp(-t / 2))[:, None, None]
    q = 50 + start + 2 * gravity * t[:, None, None] + 2 * (5 * speed - 2 * gravity) * moved
    model = fitted(q, t, translation_invariant=True, known_vectors=gravity)
    assert rounded(model.formula_, 4) in ("a1 = 1 k − 0.5 v1", "a1 = −0.5 v1 + 1 k")
    assert_allclose(model.forecast(q[:, :9] - 500, t[:9], t[9:]), q[:, 9:] - 500, atol=1e-4)


@pytest.mark.usefixtures("brief_search")
def test_an_origin_far_from_the_motion_is_pointed_out():
    t = np.linspace(0, 6, 40)
    q = np.c_[320 + np.cos(t), 240 + np.sin(t)][None, :, None]
    with pytest.warns(UserWarning, match="origin") as caught:
        fitted(q, t)
    assert "stay close to (320, 240), far from the origin" in str(caught[0].message)


def test_a_random_walk_has_no_law():
    q = np.random.default_rng(0).normal(size=(3, 60, 1, 2)).cumsum(1).cumsum(1)
    with pytest.warns(UserWarning, match="No such law fits|explains less than half"):
        fitted(q, np.arange(60))


@pytest.mark.usefixtures("brief_search", "rough_paths")
def test_a_forecast_that_runs_away_is_refused():
    q, times = linear_runs([[-4]], lengths=[12] * 3, dim=1)
    with pytest.raises(InputError, match="diverges"):
        fitted(q, times).forecast(q, times, [109.5])


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda m, q, t: EquivariantDynamics().fit(q), "either dt"),
        (lambda m, q, t: EquivariantDynamics().fit(q, dt=1, times=t), "either dt"),
        (lambda m, q, t: fitted(q, t[:2]), "2 rows for 3 trajectories"),
        (lambda m, q, t: fitted(q, t[0]), "Trajectory 1 has 60 frames, but 90 times"),
        (lambda m, q, t: fitted(q, [x.round() for x in t]), "trajectory 0 must rise"),
        (lambda m, q, t: fitted(q[0], t[0]), r"Write \[q\] for a single"),
        (lambda m, q, t: fitted([q[0][:8]], t[0][:8]), "at least 10 triples"),
        (lambda m, q, t: fitted([q[0] * np.nan], t[0]), "have 0"),
        (lambda m, q, t: m.forecast(q, t, [1.0]), "observed until"),
        (lambda m, q, t: m.forecast(q, t, [1e9]), "100,000 steps"),
        (lambda m, q, t: m.forecast([q[0][:1]], [0], [1.0]), "two whole frames"),
        (lambda m, q, t: m.forecast([q[0][..., :1]], t[0], [200]), "in 2 dimensions"),
    ],
)
def test_mistakes_are_named(damped, mistake, message):
    with pytest.raises(InputError, match=message):
        mistake(*damped)
