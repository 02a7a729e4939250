"""The lifting convolution as a trainable layer, and a fitted lift as a fixed one."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from sklearn.utils.validation import check_is_fitted
from torch import Tensor, nn

from symlift._core.errors import InputError

_SMALL_PHASE = 1e-3  # appendix F.4


def lattice_shape(shape: Sequence[int]) -> tuple[int, ...]:
    """``shape`` as a tuple, if the neural modules can work on it."""
    if not 1 <= len(shape) <= 3 or min(shape) < 2:
        raise InputError(
            f"The neural modules take one to three axes of two sites or more; got {tuple(shape)}."
        )
    return tuple(int(size) for size in shape)


class LiftingLayer(nn.Module):
    """The lifting convolution y_n = φᵀ exp(−Σ_a n_a L_a) x (equations 8 and 35).

    Maps ``(..., d)`` to ``(..., *shape)``, with d = prod(shape) and n counted in unit steps from
    the centre of the lattice. The generators L_a act on a padded space of dimension D, which is
    split into D/2 planes. Each L_a turns plane k at the rate ``phases[a, k]``, so the generators
    are antisymmetric and commute whatever the parameters are. Only d rows of their shared real
    eigenbasis meet the data: these are the columns of ``frame``, once orthonormalised.

    Parameters
    ----------
    shape : sequence of int
        The lattice, of one to three axes.
    padding : int
        Sites added to each axis (appendix F.3). The first is then rounded up to an even length.
    linear : bool
        Learn a map K to apply before the lift, for mixing that is not orthogonal.
    fourier : bool
        Start the phases on the padded lattice's Fourier grid, with a flat filter. If false, the
        phases start near zero and the filter at zero, as in the paper: pass ``noise`` at first.
    rng : torch.Generator, optional
        The source of the initial parameters. The default is PyTorch's own.
    """

    sites: Tensor
    wavenumbers: Tensor

    def __init__(
        self,
        shape: Sequence[int],
        *,
        padding: int = 6,
        linear: bool = False,
        fourier: bool = True,
        rng: torch.Generator | None = None,
    ) -> None:
        super().__init__()
        self.shape = lattice_shape(shape)
        if padding < 0:
            raise InputError(f"padding must be 0 or more; got {padding}.")
        self._padded = [size + padding for size in self.shape]
        self._padded[0] += self._padded[0] % 2
        d, grid = math.prod(self.shape), _fourier_grid(self._padded)
        planes = grid.shape[1]
        sites = _mesh([torch.arange(size) - (size - 1) / 2 for size in self.shape])
        self.register_buffer("sites", sites.T, persistent=False)
        # Each plane's frequency on the grid, in half waves across the lattice.
        wavenumbers = grid.norm(dim=0) * d ** (1 / len(self.shape)) / math.pi
        self.register_buffer("wavenumbers", wavenumbers, persistent=False)

        frame = torch.linalg.qr(torch.randn(2 * planes, d, generator=rng)).Q
        self.frame = nn.Parameter(frame.contiguous())
        small = _SMALL_PHASE * torch.randn(grid.shape, generator=rng)
        self.phases = nn.Parameter(grid if fourier else small)
        self.filter = nn.Parameter(_flat_filter(planes) * fourier)
        self.linear = nn.Parameter(torch.eye(d)) if linear else None

    def forward(self, x: Tensor) -> Tensor:
        return (x @ self.matrix().T).unflatten(-1, self.shape)

    def matrix(
        self,
        *,
        noise: float = 0.0,
        bandwidth: float = math.inf,
        rng: torch.Generator | None = None,
    ) -> Tensor:
        """The lifting matrix, ``(n_sites, d)``, with rows in row-major order.

        Gaussian ``noise`` is added to the filter before it is normalised (appendix F.5). Planes
        whose wavenumber is above ``bandwidth``, in half waves across the lattice, fade out of it.
        """
        phi: Tensor = self.filter
        if noise:
            phi = phi + noise * torch.empty_like(phi).normal_(generator=rng)
        if bandwidth < math.inf:
            phi = phi * torch.sigmoid(bandwidth - self.wavenumbers)
        matrix = self._orbit(phi) @ orthonormal_columns(self.frame)
        if self.linear is None:
            return matrix
        # The entropy terms would otherwise grow K without bound.
        return matrix @ self.linear * (math.sqrt(len(matrix)) / self.linear.norm())

    def lie_algebra(self) -> Tensor:
        """The generators L_a, ``(n_axes, D, D)``. The data are the first d coordinates."""
        first, second = self._eigenbasis().chunk(2)
        half = torch.einsum("ak,ki,kj->aij", self.phases, first, second)
        return half - half.mT

    def resolution_filter(self) -> Tensor:
        """The unit vector φ, ``(D,)``, in the coordinates of ``lie_algebra``."""
        return nn.functional.normalize(self.filter.flatten(), dim=0) @ self._eigenbasis()

    @torch.no_grad()
    def start_from(self, matrix: Tensor) -> None:
        """Set the parameters so that the layer applies ``matrix``, up to one positive factor.

        Without a linear map, the layer takes the nearest orthogonal matrix.
        """
        d = len(self.sites)
        if matrix.shape != (d, d):
            raise InputError(f"The lifting matrix must be {d} × {d}; got {tuple(matrix.shape)}.")
        left, gains, right = torch.linalg.svd(matrix.to(self.frame))
        self.phases.copy_(_fourier_grid(self._padded))
        self.filter.copy_(_flat_filter(self.filter.shape[1]))
        # On the Fourier grid, the orbit of a flat filter has orthonormal rows.
        self.frame.copy_(self._orbit(self.filter).T @ left @ right)
        if self.linear is not None:
            self.linear.copy_(right.T * (gains / gains.square().mean().sqrt()) @ right)

    @torch.no_grad()
    def retract(self) -> None:
        """Make ``frame`` orthonormal again. The output is unchanged; call it now and then in a long
        training run, because gradient steps slowly spoil the frame's condition.
        """
        self.frame.copy_(orthonormal_columns(self.frame))

    def _orbit(self, phi: Tensor) -> Tensor:
        """exp(Σ n_a L_a) φ/‖φ‖ in the eigenbasis, one row for each site n."""
        first, second = nn.functional.normalize(phi.flatten(), dim=0).view_as(phi)
        angles = self.sites @ self.phases
        cos, sin = angles.cos(), angles.sin()
        return torch.cat([cos * first + sin * second, cos * second - sin * first], dim=1)

    def _eigenbasis(self) -> Tensor:
        """The frame, completed to an orthogonal matrix. The lift ignores how it is completed."""
        frame = orthonormal_columns(self.frame)
        rest = torch.linalg.qr(frame.detach(), mode="complete").Q[:, frame.shape[1] :]
        return torch.cat([frame, rest], dim=1)


class FittedLift(nn.Module):
    """A fitted ``SymmetryLift``, from either solver, as the first layer of an ordinary CNN.

    Maps ``(batch, n_features)`` to ``(batch, 1, *shape_)``: the model's ``transform``, laid out as
    a one-channel image. With ``trainable``, the matrix is a parameter and can be fine-tuned.
    """

    def __init__(self, model: Any, *, trainable: bool = False) -> None:
        super().__init__()
        check_is_fitted(model, "components_")
        self.shape = tuple(model.shape_)
        weight = torch.tensor(model.components_, dtype=torch.get_default_dtype())
        self.weight = nn.Parameter(weight, requires_grad=trainable)

    def forward(self, x: Tensor) -> Tensor:
        if x.shape[-1] != self.weight.shape[1]:
            raise InputError(
                f"The lift was fitted on {self.weight.shape[1]} features, but the input has shape "
                f"{tuple(x.shape)}. Give each sample as one flat row."
            )
        return nn.functional.linear(x, self.weight).unflatten(-1, (1, *self.shape))


def orthonormal_columns(frame: Tensor) -> Tensor:
    """Gram-Schmidt by Cholesky: unlike an eigensolver or matrix_exp, it never waits for a GPU."""
    factor = torch.linalg.cholesky_ex(frame.mT @ frame, upper=True).L
    return torch.linalg.solve_triangular(factor, frame, upper=True, left=False)


def _mesh(axes: list[Tensor]) -> Tensor:
    """Every combination of the axes' values, as columns in row-major order."""
    return torch.stack(torch.meshgrid(*axes, indexing="ij")).flatten(1)


def _fourier_grid(padded: list[int]) -> Tensor:
    """One frequency of each conjugate pair, ``(n_axes, D/2)``.

    The grid is offset by half a step, so that no frequency is its own conjugate.
    """
    axes = [(torch.arange(size) - (size - 1) / 2) * (2 * math.pi / size) for size in padded]
    return _mesh([axes[0][padded[0] // 2 :], *axes[1:]])


def _flat_filter(planes: int) -> Tensor:
    return torch.stack([torch.ones(planes), torch.zeros(planes)])
