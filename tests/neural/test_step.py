"""Settings, schedules, and one training step."""

import json
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from torch.utils._python_dispatch import TorchDispatchMode

from symlift import InputError
from symlift._lifting.neural.entropy import gaussian_invariance
from symlift._lifting.neural.objective import Objective
from symlift._lifting.neural.parallel import Team
from symlift._lifting.neural.schedule import Schedule, Stage
from symlift._lifting.neural.settings import NeuralSettings, for_lattice
from symlift._lifting.neural.trainer import Trainer


def make_objective(shape, rng, **settings):
    settings = for_lattice(NeuralSettings(**settings), shape)
    objective = Objective(shape, torch.linspace(2, 0.1, np.prod(shape)), settings, None, True, rng)
    for divergence in objective.invariance.divergences:
        divergence.readout.data.normal_(generator=rng)
    return objective


@pytest.mark.parametrize(
    ("name", "epochs", "weight"),
    [("paper-1d", 10_000, 0.25), ("paper-mnist15", 20_000, 0.2), ("paper-mnist27", 30_000, 0.1)],
)
def test_presets_are_table_2(name, epochs, weight):
    s = NeuralSettings.preset(name)
    assert s.max_iter * s.batch_size == epochs * 500_000
    assert (s.batch_size, s.learning_rate, s.critic_learning_rate) == (5000, 1e-4, 1e-3)
    assert (s.decay, s.invariance, s.resolution, s.infomax) == (0.1, 1, weight, weight)
    assert NeuralSettings.preset(name, max_iter=5).max_iter == 5


@pytest.mark.parametrize(
    ("shape", "given", "rehearsals"),
    [
        ((33,), {}, 16),
        ((15,), {}, 0),
        ((33,), {"max_iter": 100}, 0),
        ((33,), {"start": "warm", "rehearsals": 3}, 0),
        ((5,), {"max_iter": 100, "rehearsals": 3}, 3),
    ],
)
def test_only_a_large_cold_start_is_rehearsed_unasked(shape, given, rehearsals):
    assert for_lattice(NeuralSettings(**given), shape).rehearsals == rehearsals


def test_settings_survive_json():
    settings = NeuralSettings(max_iter=np.int64(9), decay=np.float32(0.5), checkpoint=Path("a.npz"))
    assert NeuralSettings(**json.loads(json.dumps(asdict(settings)))) == settings


def test_settings_need_no_torch():
    code = "import sys, symlift._lifting.neural.settings; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("start", "hot"),
        ("max_iter", 0),
        ("max_iter", 1e4),
        ("batch_size", None),
        ("channels", True),
        ("learning_rate", 0),
        ("resolution", -1),
        ("infomax", float("nan")),
        ("invariance", "1"),
        ("decay", 10),
        ("damped_critics", "no"),
        ("checkpoint", 3),
    ],
)
def test_bad_settings_are_named(name, value):
    with pytest.raises(InputError, match=rf"NeuralSettings\.{name} must be"):
        NeuralSettings(**{name: value})


def test_unknown_preset_lists_the_known_ones():
    with pytest.raises(InputError, match="paper-1d"):
        NeuralSettings.preset("paper")


def test_the_papers_schedule_is_equations_49_and_50():
    settings = NeuralSettings.preset("paper-1d", max_iter=10_000)
    stages = list(map(Schedule(settings, 25_000, 63, np.ones(3)), range(10_000)))
    rates = np.array([stage.lifting_rate for stage in stages])
    assert_allclose(rates, np.geomspace(1, 0.1, 10_000, endpoint=False))
    flow = np.cumsum(rates)
    assert [stage.rank for stage in stages] == np.ceil(63 * flow / flow[-1]).tolist()
    assert stages[50].noise == pytest.approx(0.1 / np.e)  # ten epochs of five batches


@pytest.mark.parametrize("shape", [(2,), (15,), (6, 9)])
def test_coarse_to_fine_ends_at_full_rank_and_full_band(shape, rng):
    objective = make_objective(shape, rng, max_iter=100)
    wavenumbers = objective.lift.wavenumbers.numpy()
    stages = list(map(Schedule(objective.settings, 1000, np.prod(shape), wavenumbers), range(100)))
    ranks = [stage.rank or np.inf for stage in stages]
    assert ranks == sorted(ranks)
    assert ranks[0] <= 1
    assert ranks[-1] >= np.prod(shape)
    assert stages[-1].bandwidth > wavenumbers.max() + 0.5


def test_one_backward_pass_gives_each_network_its_own_gradient(rng):
    weights = {"invariance": 0.7, "resolution": 0.2, "infomax": 0.4, "gaussian_invariance": 0.3}
    objective = make_objective((5,), rng, **weights).eval()
    batch = torch.randn(32, 5, generator=rng)
    matrix = objective.lift.matrix()
    surrogate, curves = objective(batch, matrix, Stage(1, 1, 1, rank=3), rng.manual_seed(1))
    surrogate.backward(retain_graph=True)

    y = batch @ matrix.T
    divergence, marginal = objective.invariance(y, rng.manual_seed(1)), objective.marginal(y)
    covariance = matrix @ objective.variances.diag() @ matrix.T
    joint, guide = objective.joint(covariance, 3), gaussian_invariance(covariance, (5,))
    loss = 0.7 * divergence + 0.2 * (marginal - joint) - 0.4 * joint + 0.3 * guide
    assert_allclose(curves, torch.stack([loss, divergence, marginal - joint, -joint]).data, 1e-5)
    for module, own_loss in [
        (objective.lift, loss),
        (objective.invariance, -divergence),
        (objective.marginal, marginal),
    ]:
        for parameter in module.parameters():
            (expected,) = torch.autograd.grad(own_loss, parameter, retain_graph=True)
            assert_allclose(parameter.grad, expected, atol=1e-4)


class Operations(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.names = set()

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        self.names.add(function.overloadpacket.__name__)
        return function(*args, **(kwargs or {}))


def test_a_step_calls_nothing_that_waits_for_the_device(rng):
    waiting = {"_local_scalar_dense", "_linalg_check_errors", "_linalg_eigh", "_linalg_svd"}
    waiting |= {"linalg_matrix_exp", "nonzero", "equal", "lift_fresh"}
    objective = make_objective((6, 2), rng, patch=3)
    trainer = Trainer(objective, torch.randn(50, 12, generator=rng), Team(torch.device("cpu")), 0)
    trainer.step(0)
    with Operations() as operations:
        curves = trainer.step(1)
        objective.lift.retract()
    assert not operations.names & waiting
    with Operations() as operations:
        curves[0].item()
    assert operations.names & waiting


def test_the_loss_stays_on_its_device(rng):
    """Tensors on the meta device have no values to read, and do not mix with others."""
    objective = make_objective((6,), rng, patch=3).to("meta")
    matrix = objective.lift.matrix(noise=0.1, bandwidth=2.0)
    surrogate, curves = objective(torch.empty(8, 6, device="meta"), matrix, Stage(1, 1, 1, rank=2))
    surrogate.backward()
    assert curves.is_meta
    assert all(parameter.grad.is_meta for parameter in objective.parameters())
