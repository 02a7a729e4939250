"""Estimators of marginal and joint entropy, in nats per dimension (appendices C.3 and C.4)."""

import math

import torch
from torch import Tensor, nn

from symlift._core.errors import InputError

_HALF_LOG_2PI = 0.5 * math.log(2 * math.pi)
_RANK_SHARPNESS = 3.3  # α of equation 39
_SHIFT_FLOOR = 1e-2  # variance below which a direction's lack of invariance stops counting


class MarginalEntropy(nn.Module):
    """The mean entropy of single sites, as the cross-entropy to Gaussian mixtures (equation 37).

    Maps ``(batch, ...)`` to a scalar. It is an upper bound: minimise it over this module's
    parameters to make it tight. The input should have a variance near 1.

    Parameters
    ----------
    n_sites : int
        The number of mixtures: one for each site, or 1 for a mixture that all sites share.
    n_components : int
        Gaussians in each mixture.
    min_scale : float
        A floor on their widths. Without one, the entropy of a discrete signal falls without end.
    """

    def __init__(self, n_sites: int = 1, *, n_components: int = 4, min_scale: float = 0.03) -> None:
        super().__init__()
        self.min_scale = min_scale
        centres = torch.linspace(-1, 1, n_components)
        self.means = nn.Parameter(centres[:, None, None].repeat(1, n_sites, 1))
        self.log_scales = nn.Parameter(torch.zeros_like(self.means))
        self.logits = nn.Parameter(torch.zeros_like(self.means))

    def forward(self, y: Tensor) -> Tensor:
        # With the batch as the last axis, every operation runs over long contiguous rows.
        sites = y.reshape(len(y), -1).T.contiguous()
        scales = self.log_scales.exp() + self.min_scale
        heights = self.logits.log_softmax(0) - scales.log()
        terms = heights - ((sites - self.means) * (math.sqrt(0.5) / scales)).square()
        # Unlike logsumexp, this keeps far Gaussians out of denormal numbers, which are slow.
        peak = terms.detach().amax(0)
        log_density = (terms - peak).clamp(min=-30).exp().sum(0).log() + peak
        return _HALF_LOG_2PI - log_density.mean()


class JointEntropy(nn.Module):
    """The Gaussian entropy per dimension of the leading ``rank`` directions (equation 38).

    With eigenvalues λ_1 ≥ λ_2 ≥ ... of the covariance and w_l = sigmoid(3.3 (rank − l)), it is
    Σ w_l ½ log(2πe λ_l) / Σ w_l. Without a rank, all weights are 1.

    No eigensolver is called, since those wait for the GPU. The module keeps a basis, and in
    training mode each call moves it one step of orthogonal iteration towards the eigenvectors. The
    Cholesky pivots of the covariance in that basis stand in for the eigenvalues. This gives a lower
    bound that is exact, with its gradient, once the basis has settled, and always without a rank.

    ``floor`` is added to each eigenvalue, so that a lift of low rank has a finite entropy.
    """

    basis: Tensor

    def __init__(self, n_sites: int, *, floor: float = 1e-4) -> None:
        super().__init__()
        self.floor = floor
        self.register_buffer("basis", torch.eye(n_sites))

    def forward(self, covariance: Tensor, rank: float | None = None) -> Tensor:
        """The entropy for a covariance of the sites, such as ``y.flatten(1).T.cov()``."""
        d = len(self.basis)
        if covariance.shape != (d, d):
            raise InputError(f"Expected a {d} × {d} covariance; got {tuple(covariance.shape)}.")
        # Rounding errors grow with the largest eigenvalue, and the floor must stay above them.
        floor = self.floor + 4 * torch.finfo(covariance.dtype).eps * covariance.detach().trace()
        covariance = covariance + torch.diag(floor.expand(d))
        if rank is None:
            weights = covariance.new_ones(d)
        else:
            if self.training:
                self.basis = torch.linalg.qr(covariance.detach() @ self.basis).Q.contiguous()
            covariance = self.basis.T @ covariance @ self.basis
            order = torch.arange(1, d + 1, dtype=covariance.dtype, device=covariance.device)
            weights = torch.sigmoid((_RANK_SHARPNESS * (rank - order)).clamp(min=-30))
        log_widths = torch.linalg.cholesky_ex(covariance).L.diagonal().log()
        return weights @ log_widths / weights.sum() + (_HALF_LOG_2PI + 0.5)


def gaussian_invariance(covariance: Tensor, shape: tuple[int, ...]) -> Tensor:
    """The invariance loss on an open lattice, with Gaussian entropies in place of the critics.

    JS(P ‖ Q) = h(M) − (h(P) + h(Q))/2, and M has the mean of the two covariances. Axes are weighted
    as in appendix F.1. The result is 0 exactly when the covariance depends on offsets alone.
    """
    d, ndim = len(covariance), len(shape)
    floor = _SHIFT_FLOOR + 4 * torch.finfo(covariance.dtype).eps * covariance.detach().trace()
    pairs = (covariance + torch.diag(floor.expand(d))).reshape(shape + shape)
    terms = []
    for axis, size in enumerate(shape):
        p, q = (
            pairs.narrow(axis, first, size - 1)
            .narrow(axis + ndim, first, size - 1)
            .reshape(d - d // size, -1)
            for first in (0, 1)
        )
        factors = torch.linalg.cholesky_ex(torch.stack([(p + q) / 2, p, q])).L
        h = factors.diagonal(dim1=1, dim2=2).log().sum(1)
        terms.append(size**2 / d * (h[0] - h[1:].mean()))
    return torch.stack(terms).mean()
