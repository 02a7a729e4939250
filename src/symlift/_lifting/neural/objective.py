"""The lifting loss and the estimators' losses, from one forward and one backward pass."""

import math
from typing import Any

import torch
from torch import Tensor, nn

from symlift._lifting.neural.critics import ShiftInvariance
from symlift._lifting.neural.entropy import JointEntropy, MarginalEntropy, gaussian_invariance
from symlift._lifting.neural.layer import LiftingLayer
from symlift._lifting.neural.schedule import Stage
from symlift._lifting.neural.settings import NeuralSettings

CURVES = ("loss", "invariance", "resolution", "infomax")

# Added to the data's unit-scale variances in the joint entropy, so that the lift has a reason to
# keep directions in which the data hardly vary. At full rank it only adds a constant.
_RIDGE = 1e-2


class Objective(nn.Module):
    """The lifting layer with its estimators, for data on its principal axes.

    The lift minimises  invariance + α (mean marginal − h) − β h,  where h is the joint entropy,
    plus γ times the invariance term's Gaussian form. The critics maximise the invariance term, and
    the mixtures minimise the marginal entropy. Without ``critics``, only the Gaussian form is left.
    """

    variances: Tensor

    def __init__(
        self,
        shape: tuple[int, ...],
        variances: Tensor,
        settings: NeuralSettings,
        periodic: tuple[bool, ...] | None,
        linear: bool,
        rng: torch.Generator,
        *,
        critics: bool = True,
    ) -> None:
        super().__init__()
        assert settings.padding is not None
        assert settings.patch is not None
        d = math.prod(shape)
        self.settings = settings
        self.weights: Any = settings.invariance, settings.resolution, settings.infomax
        self.register_buffer("variances", variances + _RIDGE)
        self.lift = LiftingLayer(
            shape, padding=settings.padding, linear=linear, fourier=settings.coarse_to_fine, rng=rng
        )
        self.invariance: nn.Module = _NoCritics()
        if critics:
            self.invariance = ShiftInvariance(
                shape, periodic=periodic, patch=settings.patch, channels=settings.channels, rng=rng
            )
        self.marginal = MarginalEntropy(1 if settings.shared_marginals else d)
        self.joint = JointEntropy(d)

    def forward(
        self, batch: Tensor, matrix: Tensor, stage: Stage, rng: torch.Generator | None = None
    ) -> tuple[Tensor, Tensor]:
        """A scalar whose gradient is the right one for every parameter, and the ``CURVES``."""
        weight, alpha, beta = self.weights
        y = (batch @ matrix.T).unflatten(1, self.lift.shape)
        invariance = self.invariance(_weigh_gradient(y, -weight), rng)
        marginal = self.marginal(_weigh_gradient(y, alpha))
        # The lift is linear, so its covariance over all the data costs no more than the batch's.
        covariance = matrix * self.variances @ matrix.T
        joint = self.joint(covariance, stage.rank)
        gamma = self.settings.gaussian_invariance
        guide = gamma * gaussian_invariance(covariance, self.lift.shape) if gamma else 0.0
        surrogate = marginal - invariance - (alpha + beta) * joint + guide
        with torch.no_grad():
            resolution = marginal - joint
            loss = weight * invariance + alpha * resolution - beta * joint + guide
            curves = torch.stack([loss, invariance, resolution, -joint])
        return surrogate, curves


class _NoCritics(nn.Module):
    def forward(self, y: Tensor, rng: torch.Generator | None) -> Tensor:
        return y.new_zeros(())


def _weigh_gradient(y: Tensor, weight: float) -> Tensor:
    """The value of ``y``, through which gradients flow back multiplied by ``weight``."""
    return torch.lerp(y.detach(), y, weight)
