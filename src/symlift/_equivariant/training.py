"""Training a network's neural part by full-batch L-BFGS, stopped by held-out error."""

from copy import deepcopy

import numpy as np
import torch
from scipy.optimize import minimize
from threadpoolctl import threadpool_limits
from torch import Tensor
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from symlift._equivariant.designs import Design
from symlift._equivariant.network import EquivariantNetwork
from symlift._equivariant.problems import Problem
from symlift._equivariant.search import polish

MOST_SAMPLES = 20_000
_MOST_BATCHES = 8
_CHECK_EVERY = 10
_DECAY = 1e-3


def train(network: EquivariantNetwork, fit: Problem, held_out: Problem, max_iter: int) -> int:
    """Train in place, keep the parameters that did best on ``held_out``, and count iterations.

    Training runs in legs. Within one, the monomials and hidden vectors stand still, so the
    invariants are computed once; between legs they catch up by Gauss–Newton steps.
    """
    fit = fit[: min(MOST_SAMPLES, _MOST_BATCHES * fit.batch_size(network))]
    watch = _Watch(network, held_out[: len(fit)])
    # SciPy's and PyTorch's thread pools would otherwise spin against each other.
    with threadpool_limits(1, "blas"):
        while (left := max_iter - watch.n_iter) > 0 and not watch.stalled():
            if not _leg(network, fit, watch, min(left, max(60, watch.n_iter))):
                break
            fit = polish(network, fit, 2)
            watch.check()
    network.load_state_dict(watch.best)
    return watch.n_iter


class _Watch:
    """Remembers the best state of a network, and notices when it has stopped improving."""

    def __init__(self, network: EquivariantNetwork, held_out: Problem) -> None:
        self.network, self.held_out = network, held_out
        self.best = deepcopy(network.state_dict())
        self.n_iter = self.last_progress = 0
        self.lowest = self.milestone = np.inf

    def check(self) -> None:
        self.held_out = self.held_out.refreshed(self.network, reweigh=False)
        error = self.held_out.typical(self.held_out.errors(self.network))
        if error < self.lowest:
            self.lowest, self.best = error, deepcopy(self.network.state_dict())
        if error < 0.95 * self.milestone:
            self.milestone, self.last_progress = error, self.n_iter

    def stalled(self) -> bool:
        return self.n_iter - self.last_progress > max(100, self.n_iter // 3)


def _leg(network: EquivariantNetwork, fit: Problem, watch: _Watch, n_iter: int) -> int:
    """Run up to ``n_iter`` iterations on the neural network alone, and say how many were run."""
    assert network.mlp is not None
    parameters = list(network.mlp.parameters())
    batches: list[tuple[Design, Tensor]] = []
    present = 0.0
    for batch in fit.batches(network):
        design, residual = batch.design(network), batch.residual(network)
        batches.append((design, residual + design.neural(network)))
        present += float(residual.square().sum())

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        weights = network.known.new_tensor(point)
        vector_to_parameters(weights, parameters)
        # The decay is relative to the present error, as a Gaussian prior is to the noise.
        total, slope = _DECAY / len(fit) * weights @ weights, 2 * _DECAY / len(fit) * weights
        for design, goal in batches:
            with torch.enable_grad():
                miss = (goal - design.neural(network)).square().sum() / (present or 1)
            slopes = torch.autograd.grad(miss, parameters, materialize_grads=True)
            total, slope = total + miss, slope + torch.cat([part.flatten() for part in slopes])
        return float(total), slope.cpu().numpy()

    def step_done(_: np.ndarray) -> None:
        watch.n_iter += 1
        if watch.n_iter % max(_CHECK_EVERY, watch.n_iter // 200 * _CHECK_EVERY) == 0:
            watch.check()
            if watch.stalled():
                raise StopIteration

    start = parameters_to_vector(parameters).cpu().numpy()
    options = {"maxiter": n_iter, "maxcor": 20, "ftol": 0, "gtol": 0}
    result = minimize(loss, start, method="L-BFGS-B", jac=True, callback=step_done, options=options)
    vector_to_parameters(network.known.new_tensor(result.x), parameters)
    return int(result.nit)
