"""A dense mixing is undone however the signal was recorded, and the verdict says what is open."""

import numpy as np
import pytest
from scipy.signal import lfilter

import symlift
from symlift import InputError, SymmetryLift, datasets, metrics
from symlift._core.linalg import cayley
from symlift._domains.lattice import Lattice
from symlift._lifting.unmixing.starts.entropy import sharpest_alternation
from symlift._lifting.unmixing.starts.levels import levels_of
from symlift._lifting.unmixing.stationarity import MovingMoments
from symlift._lifting.whitening.samples import WhitenedSamples
from symlift._lifting.whitening.subspace import signal_rank

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
N = 12_000


def fit(X, hidden, periodic=False, **options):
    model = SymmetryLift(random_state=0, **options).fit(X)
    lifted = model.transform(X[:500]).reshape(500, *model.shape_)
    return model, metrics.signal_score(lifted, hidden[:500], periodic)


def spikes(numerator, denominator):
    rng = np.random.default_rng(0)
    events = rng.exponential(size=(N, 44)) * (rng.random((N, 44)) < 0.15)
    return lfilter(numerator, denominator, events)[:, 30:]


def test_an_offset_changes_nothing():
    hidden = np.maximum(datasets.make_gaussian_field(N, (4, 5), random_state=0) - 0.8, 0)
    X = datasets.mix(hidden.astype(np.float64), "rotation", 0).X
    for offset in (-X.mean(axis=0), np.arange(20)):
        model, score = fit(X + offset, hidden)
        assert model.verdict_.positive
        assert score > 0.999


def test_distorted_spins_of_any_size_are_found_exactly():
    gains = np.random.default_rng(0).uniform(0.5, 2, (N, 1))
    hidden = datasets.make_ising(N, 15, random_state=0) * gains
    model, score = fit(datasets.mix(hidden, "distortion", 0).X, hidden, periodic=True)
    assert (model.verdict_.status, model.mixing_) == ("found", "linear")
    assert score > 0.999


@pytest.mark.parametrize(("mixing", "kind"), [("distortion", "linear"), ("rotation", "orthogonal")])
def test_spins_that_noise_pushes_past_their_bounds_are_found(mixing, kind):
    hidden = datasets.make_ising(N, 21, random_state=0)
    hidden = hidden + 0.3 * np.random.default_rng(0).standard_normal(hidden.shape)
    model, score = fit(datasets.mix(hidden, mixing, 0).X, hidden, periodic=True)
    assert (model.verdict_.status, model.mixing_) == ("found", kind)
    assert score > 0.998


def test_two_modes_that_all_sites_share_do_not_fix_the_sites():
    rng = np.random.default_rng(0)
    noise = 0.4 * rng.standard_normal((N, 10))
    shared, own = (rng.choice([-1, 1], (N, count)) + 0.8 * noise for count in (1, 10))
    assert levels_of(shared, np.eye(10)).certainty < 3
    assert levels_of(own, np.eye(10)).certainty > 30


def test_moments_near_an_anchor_are_nearly_those_of_all_rows():
    rng = np.random.default_rng(0)
    z = (rng.exponential(size=(96_000, 10)) - 1).astype(np.float32)
    line, white, turn = Lattice.open((10,)), np.eye(10), rng.normal(0, 0.02, (10, 10))
    lift = cayley(turn - turn.T)

    def even(z, *lifts):
        moments = MovingMoments(z, line, sharpened=False)
        return [np.mean(moments.at(each, white)[0].blocks, axis=0) for each in lifts][-1]

    errors = [
        np.linalg.norm(each - even(z, lift))
        for each in (even(z, white, lift), even(z[:12_000], lift))
    ]
    assert 0 < errors[0] < errors[1] / 4


def test_steps_come_back_and_their_lack_of_skew_is_named():
    rng = np.random.default_rng(0)
    jumps = np.cumsum(rng.random((N, 14)) < 0.2, axis=1)
    hidden = np.take_along_axis(rng.uniform(-1, 1, (N, 15)), jumps, axis=1)
    hidden += 0.05 * rng.standard_normal(hidden.shape)
    model, score = fit(datasets.mix(hidden, "rotation", 0).X, hidden)
    assert score > 0.99
    assert model.verdict_.status == "approximate"
    assert "every second site" in model.verdict_.message


@pytest.mark.parametrize(
    "denominator", [[1, 0.6], [1, -0.3, 0.6]], ids=["anticorrelated", "band-pass"]
)
def test_neighbours_need_not_be_alike(denominator):
    hidden = spikes([1], denominator)
    model, score = fit(datasets.mix(hidden, "rotation", 0).X, hidden, shape=14)
    assert model.verdict_.positive
    assert score > 0.98


def test_the_phase_on_a_ring_is_not_vouched_for():
    rng = np.random.default_rng(0)
    events = rng.exponential(size=(N, 13))
    hidden = events + 0.7 * np.roll(events, 1, axis=1) + 0.3 * np.roll(events, 2, axis=1)
    verdict = fit(datasets.mix(hidden, "rotation", 0).X, hidden, periodic=True)[0].verdict_
    assert verdict.status == "approximate"
    assert "filter is left undetermined" in verdict.message


@pytest.fixture(scope="module")
def sensors():
    """Forty sensors of unequal noise see a line of 12 sites."""
    rng = np.random.default_rng(0)
    hidden = datasets.make_bumps(20_000, 12, random_state=0)
    clean = hidden @ rng.standard_normal((12, 40)) / 40**0.5
    X = clean + np.geomspace(0.003, 0.06, 40) * rng.standard_normal(clean.shape)
    return X, clean, *fit(X, hidden)


def test_more_sensors_than_sites_lift_to_the_smaller_lattice(sensors):
    _, _, model, score = sensors
    assert (model.shape_, model.verdict_.status) == ((12,), "approximate")
    assert "filter is left undetermined" in model.verdict_.message
    assert score > 0.96


def test_the_way_back_removes_sensor_noise(sensors, tmp_path):
    X, clean, model, _ = sensors
    model.save(tmp_path / "model.npz")
    back = symlift.load(tmp_path / "model.npz").inverse_transform(model.transform(X))
    assert np.std(back - clean) < 0.4 * np.std(X - clean)  # an even projection leaves 0.55
    np.testing.assert_allclose(model.transform(back), model.transform(X), atol=1e-5)


def test_the_group_moves_the_signal_and_leaves_the_noise(sensors):
    X, _, model, _ = sensors
    X = X[:50]
    lifted, stepped = model.transform(X), model.transform(X @ model.generators_[0].T)
    np.testing.assert_allclose(stepped[:, 1:], lifted[:, :-1], atol=1e-5)
    np.testing.assert_allclose(model.transform(model.act(X, 3)), np.roll(lifted, 3, 1), atol=1e-5)
    np.testing.assert_allclose(model.act(model.act(X, 3), -3), X, atol=1e-5)


def test_a_shape_that_would_drop_signal_is_refused(sensors):
    with pytest.raises(InputError, match="8 sites"):
        SymmetryLift(8).fit(sensors[0])


@pytest.mark.parametrize("smoothness", [0.7, 1.5, 3])
def test_a_signal_that_sinks_into_its_noise_keeps_its_rank(smoothness):
    X = datasets.make_gaussian_field(5000, (40,), smoothness=smoothness, random_state=0)
    assert signal_rank(np.cov(X.T), 40) == 40


def test_the_neural_solver_refuses_too_many_features_before_reading_them():
    X = np.zeros((600, 1025))
    X[-1] = np.nan
    with pytest.raises(InputError, match="at most 1024 features"):
        SymmetryLift(solver="neural").fit(X)


@pytest.mark.parametrize("seed", range(3))
def test_few_rows_do_not_trade_a_right_lift_for_a_luckier_verdict(seed):
    data = datasets.mix(datasets.make_bumps(5000, 16, random_state=seed), "rotation", seed)
    model = SymmetryLift(16, random_state=0).fit(data.X)
    assert model.verdict_.positive
    assert metrics.generator_score(model.generators_, data.mixing, (16,)) > 0.97


def test_the_fastest_wave_gets_its_sign_from_the_entropy():
    X = datasets.make_bumps(40_000, 24, random_state=0)
    X = X - X.mean(axis=0)
    variances, frame = (part[..., ::-1] for part in np.linalg.eigh(np.cov(X.T)))
    z = (X @ frame / np.sqrt(variances)).astype(np.float32)
    whitened, wave = (
        WhitenedSamples(z, [], frame, frame, variances / variances.mean()),
        (-1) ** np.arange(24),
    )
    faint = wave @ frame / variances
    wrong = frame - 2 * np.outer(frame @ faint, faint) / (faint @ faint)
    assert np.diag(wrong @ frame.T).min() < 0.92
    np.testing.assert_array_equal(sharpest_alternation(whitened, frame, wave), frame)
    assert np.diag(sharpest_alternation(whitened, wrong, wave) @ frame.T).min() > 0.98
