"""Short, noisy films get laws of few terms, and motion that no such law fits is told so."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import solve_ivp

import symlift
from symlift import EquivariantDynamics

FILM = np.arange(45) / 15


def path(acceleration, start, times):
    def rates(t, state):
        return [state[1], acceleration(t, *state)]

    return solve_ivp(rates, times[[0, -1]], start, t_eval=times, rtol=1e-9, atol=1e-12).y[0]


def filmed(exact, noise, n_runs=2):
    runs = np.random.default_rng(0).normal(exact, noise, (n_runs, *exact.shape))
    return runs.reshape(n_runs, len(exact), 1, -1)


def fitted(q, times, **options):
    return EquivariantDynamics(max_iter=0, **options).fit(q, times=times)


@pytest.mark.parametrize(
    ("drag", "term"),
    [(lambda v: 0, ""), (lambda v: 0.5 * v, " v1"), (lambda v: 0.02 * v * abs(v), "|v1| v1")],
)
@pytest.mark.usefixtures("rough_paths")
def test_a_filmed_fall_gives_gravity_and_just_the_drag_that_it_has(drag, term):
    exact = path(lambda t, q, v: -9.81 - drag(v), [47, 0], FILM)
    q = filmed(exact, 0.035)
    model = fitted(q, FILM, hidden_vectors="auto", translation_invariant=True)
    assert model.verdict_.status == "found"
    assert len(model.network_.terms) == 1 + bool(term)
    assert model.formula_.endswith(term or " h")
    assert float(model.formula_.split()[2]) == pytest.approx(9.81, abs=0.15)
    assert model.hidden_vectors_.tolist() == [[-1]]
    assert model.noise_ == pytest.approx(0.035, rel=0.25)
    assert_allclose(model.forecast(q[:, :20], FILM[:20], FILM[-1:]), exact[-1], atol=0.15)


def test_a_throw_in_any_units_with_dropped_frames(tmp_path):
    t = FILM[:24]
    q = filmed(np.c_[3 * t, 7 * t - 4.905 * t**2], 0.01, n_runs=1)
    q[0, 5], q[0, 17] = np.nan, -999
    options = {"hidden_vectors": "auto", "translation_invariant": True}
    model = fitted(q, t, **options)
    assert_allclose(model.hidden_vectors_, [[0, -1]], atol=0.01)
    other = fitted(np.where(q == -999, np.nan, 1e3 * q), 1e-2 * t, **options)
    assert float(other.formula_.split()[2]) == pytest.approx(
        1e7 * float(model.formula_.split()[2]), rel=1e-4
    )
    model.save(tmp_path / "model.npz")
    assert symlift.load(tmp_path / "model.npz").verdict_.message == model.verdict_.message


def test_a_fall_without_leave_to_find_gravity_has_no_law():
    with pytest.warns(UserWarning, match="No such law fits.*hidden_vectors='auto'"):
        model = fitted(filmed(47 - 4.905 * FILM**2, 0.01), FILM, translation_invariant=True)
    assert not model.verdict_.positive


def test_a_swing_that_dies_away_in_the_noise_keeps_its_damping():
    t = np.arange(0, 20, 0.05)
    model = fitted(filmed(path(lambda t, q, v: -4 * q - 0.5 * v, [1, 0], t), 0.003, 1), t)
    assert model.verdict_.status == "found"
    assert_allclose(
        [float(model.formula_.replace("−", "").split()[k]) for k in (2, 4)], [4, 0.5], 0.02
    )


def test_a_drive_is_named_with_its_period():
    t = np.arange(0, 20, 0.05)
    free, driven = (
        filmed(path(lambda t, q, v, f=f: f * np.cos(1.3 * t) - 4 * q - 0.5 * v, [1, 0], t), 0, 1)
        for f in (0, 1)
    )
    assert fitted(free, t).verdict_.status == "found"
    with pytest.warns(UserWarning, match="depends on time.*period of about 4.8"):
        assert not fitted(driven, t).verdict_.positive


@pytest.mark.parametrize(("start", "hidden"), [([3, 1], 0), ([1.5, 1], "auto")])
def test_predators_and_prey_obey_no_such_law(start, hidden):
    t = np.arange(0, 20, 0.05)
    counts = solve_ivp(
        lambda t, s: [s[0] * (1 - s[1]), s[1] * (s[0] - 1)],
        (0, 20),
        start,
        t_eval=t,
        rtol=1e-9,
        atol=1e-12,
    ).y.T
    with pytest.warns(UserWarning, match="No such law fits"):
        model = fitted(counts[None, :, None], t, hidden_vectors=hidden)
    assert not model.verdict_.positive
    assert model.formula_ is None or len(model.network_.terms) <= 3


def test_a_hamiltonian_that_fits_is_found(learned):
    assert learned.verdict_.status == "found"
