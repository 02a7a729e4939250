"""Full-batch L-BFGS on all of a network's parameters, stopped by held-out error."""

import numpy as np
import torch
from scipy.optimize import OptimizeResult, minimize
from threadpoolctl import threadpool_limits
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from symlift._equivariant.network import EquivariantNetwork
from symlift._equivariant.problems import Problem

_CHECK_EVERY = 10
_LEG = 300
_DECAY = 1e-3


def train(network: EquivariantNetwork, fit: Problem, held_out: Problem, max_iter: int) -> int:
    """Train in place, keep the parameters that did best on ``held_out``, and count iterations."""
    trainer = _Trainer(network, fit, held_out)
    # SciPy's and PyTorch's thread pools would otherwise spin against each other.
    with threadpool_limits(1, "blas"):
        while trainer.n_iter < max_iter and trainer.leg(min(_LEG, max_iter - trainer.n_iter)):
            pass
    trainer.load(trainer.best)
    return trainer.n_iter


class _Trainer:
    def __init__(self, network: EquivariantNetwork, fit: Problem, held_out: Problem) -> None:
        assert network.mlp is not None
        self.network, self.fit, self.held_out = network, fit, held_out
        self.decayed = list(network.mlp.parameters())
        self.parameters = [*self.decayed, network.weights, network.hidden]
        self.start = parameters_to_vector(self.parameters).detach().clone()
        # The monomials are fitted already, so they move in steps the size of what they left over.
        self.stride = torch.ones_like(self.start)
        self.stride[sum(p.numel() for p in self.decayed) :] = network.mlp_scale.clamp_max(1)
        self.current = self.best = np.zeros(len(self.start))
        self.n_iter = self.last_progress = 0
        self.lowest = self.milestone = np.inf
        self.loss_unit = 1.0

    def load(self, point: np.ndarray) -> None:
        moved = self.start + self.stride * self.start.new_tensor(point)
        vector_to_parameters(moved, self.parameters)

    def leg(self, n_iter: int) -> bool:
        """Run on with the problem and the weight decay brought up to date; say if it helped."""
        self.load(self.current)
        self.fit = self.fit.refreshed(self.network)
        self.held_out = self.held_out.refreshed(self.network, reweigh=False)
        self.loss_unit = float(self.fit.errors(self.network).sum()) or 1.0
        options = {"maxiter": n_iter, "maxcor": 20, "ftol": 0, "gtol": 0}
        result = minimize(
            self._loss,
            self.current,
            method="L-BFGS-B",
            jac=True,
            callback=self._watch,
            options=options,
        )
        self.current = result.x
        return bool(result.nit == n_iter) and not self._stalled()

    def _loss(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        self.load(point)
        self.network.zero_grad()
        with torch.enable_grad():
            # Relative to the present error, as a Gaussian prior is to the noise variance.
            loss = _DECAY / len(self.fit) * sum(p.square().sum() for p in self.decayed)
            loss.backward()
            total = float(loss.detach())
            for batch in self.fit.batches(self.network):
                loss = batch.residual(self.network).square().sum() / self.loss_unit
                loss.backward(inputs=self.parameters)
                total += float(loss.detach())
        slopes = [torch.zeros_like(p) if p.grad is None else p.grad for p in self.parameters]
        return total, (self.stride * torch.cat([s.flatten() for s in slopes])).cpu().numpy()

    def _watch(self, intermediate_result: OptimizeResult) -> None:
        self.n_iter += 1
        if self.n_iter % _CHECK_EVERY != 1:
            return
        self.load(intermediate_result.x)
        error = self.held_out.typical(self.held_out.errors(self.network))
        if error < self.lowest:
            self.lowest, self.best = error, intermediate_result.x.copy()
        if error < 0.97 * self.milestone:
            self.milestone, self.last_progress = error, self.n_iter
        if self._stalled():
            raise StopIteration

    def _stalled(self) -> bool:
        return self.n_iter - self.last_progress > max(100, self.n_iter // 3)
