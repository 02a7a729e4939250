"""Training a network's neural part by full-batch L-BFGS, stopped by held-out error."""

from copy import deepcopy

import numpy as np
import torch
from scipy.optimize import minimize
from torch import Tensor
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from symlift._core.threads import one_thread
from symlift._equivariant.nn.network import EquivariantNetwork
from symlift._equivariant.sparse.designs import TermDesign
from symlift._equivariant.sparse.polishing import polish
from symlift._equivariant.sparse.problems import LeastSquares

MOST_SAMPLES = 20_000  # with the next, bounds the time of a full-batch step
_MOST_BATCHES = 8
_CHECK_EVERY = 10  # iterations between looks at the held-out samples
_DECAY = 1e-3  # of the weights, relative to the present error


def train(
    network: EquivariantNetwork, fit: LeastSquares, held_out: LeastSquares, max_iter: int
) -> int:
    """Train in place, keep the parameters that did best on ``held_out``, and count iterations.

    Training runs in legs. Within one, the monomials and hidden vectors stand still, so the
    invariants are computed once; between legs they catch up by Gauss–Newton steps.
    """
    fit = fit[: min(MOST_SAMPLES // network.n_views + 50, _MOST_BATCHES * fit.batch_size(network))]
    watch = _Watch(network, held_out[: len(fit)])
    # SciPy's and PyTorch's thread pools would otherwise spin against each other.
    with one_thread():
        while (left := max_iter - watch.n_iter) > 0 and not watch.stalled():
            if not _leg(network, fit, watch, min(left, max(60, watch.n_iter))):
                break
            fit = polish(network, fit, 2)
            watch.check()
    network.load_state_dict(watch.best)
    return watch.n_iter


class _Watch:
    """Remembers the best state of a network, and notices when it has stopped improving."""

    def __init__(self, network: EquivariantNetwork, held_out: LeastSquares) -> None:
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


def _leg(network: EquivariantNetwork, fit: LeastSquares, watch: _Watch, n_iter: int) -> int:
    """Run up to ``n_iter`` iterations on the neural network alone, and say how many were run.

    It learns only what the monomials leave over, for which single precision is ample.
    """
    twin = deepcopy(network).float()
    assert network.mlp is not None and twin.mlp is not None  # noqa: PT018
    kept, working = list(network.mlp.parameters()), list(twin.mlp.parameters())
    batches: list[tuple[TermDesign, Tensor]] = []
    present = 0.0
    for batch in fit.batches(network):
        design, residual = batch.design(network), batch.residual(network)
        batches.append((design.single(), (residual + design.neural(network)).float()))
        present += float(residual.square().sum())

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        vector_to_parameters(twin.known.new_tensor(point), working)
        # The decay is relative to the present error, as a Gaussian prior is to the noise.
        total, slope = _DECAY / len(fit) * point @ point, 2 * _DECAY / len(fit) * point
        for design, goal in batches:
            with torch.enable_grad():
                miss = (goal - design.neural(twin)).square().sum() / (present or 1)
            slopes = torch.autograd.grad(miss, working, materialize_grads=True)
            total += float(miss)
            slope += torch.cat([part.flatten() for part in slopes]).cpu().numpy()
        return total, slope

    def step_done(point: np.ndarray) -> None:
        watch.n_iter += 1
        if watch.n_iter % (_CHECK_EVERY * (1 + watch.n_iter // 100)) == 0:
            vector_to_parameters(network.known.new_tensor(point), kept)
            watch.check()
            if watch.stalled():
                raise StopIteration

    start = parameters_to_vector(kept).cpu().numpy()
    options = {"maxiter": n_iter, "maxcor": 15, "ftol": 0, "gtol": 0}
    result = minimize(loss, start, method="L-BFGS-B", jac=True, callback=step_done, options=options)
    vector_to_parameters(network.known.new_tensor(result.x), kept)
    return int(result.nit)
