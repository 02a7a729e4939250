"""The invariance loss: Jensen-Shannon divergences from convolutional critics (C.5 and F.1)."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from symlift._core.errors import InputError
from symlift._lifting.neural.layer import lattice_shape

_EMBEDDING = 4  # d_e of equation 40
_NETWORK_NORM = 10.0  # appendix C.5.4
_READOUT_SIDE = 4  # sites a side at which pooling stops and a dense layer takes over


class JensenShannon(nn.Module):
    """The divergence ½ KL(P‖M) + ½ KL(Q‖M), with M = (P + Q)/2, between two fields on a lattice.

    Maps two batches ``(batch, *shape)`` to a scalar, in nats. Each KL term is the Donsker-Varadhan
    bound E_P f − log E_M exp f (equation 12) with a critic f of its own, so maximise the result
    over this module's parameters to make it tight.

    A critic adds position embeddings, and applies a strided convolution, then convolutions with
    stochastic pooling until no side is above 4, then a linear readout. The product of its layers'
    spectral norms is at most 10. The two critics run as the two groups of each convolution.
    """

    def __init__(
        self, shape: Sequence[int], *, channels: int = 8, rng: torch.Generator | None = None
    ) -> None:
        super().__init__()
        self.shape = tuple(shape)
        # A line is treated as an image of one row: PyTorch's fast layout needs two axes.
        self._grid = (1, *shape) if len(shape) == 1 else self.shape
        kernel = (1, 3) if len(shape) == 1 else (3,) * len(shape)
        self._margin = tuple(side // 2 for side in kernel)
        widths, sides = [_EMBEDDING, channels], _halved(_halved(self._grid))
        while max(sides) > _READOUT_SIDE:
            widths.append(channels)
            sides = _halved(sides)

        def draw(*size: int) -> Tensor:
            return torch.randn(size, generator=rng) / math.sqrt(math.prod(size[1:]))

        self.positions = nn.Parameter(torch.randn(*self._grid, 2 * _EMBEDDING, generator=rng) / 4)
        self.kernels = nn.ParameterList(draw(2 * channels, width, *kernel) for width in widths)
        self.biases = nn.Parameter(torch.zeros(len(widths), 2 * channels))
        self.readout = nn.Parameter(torch.zeros(2, channels * math.prod(sides)))

    def forward(self, p: Tensor, q: Tensor, rng: torch.Generator | None = None) -> Tensor:
        if p.shape != q.shape or p.shape[1:] != self.shape:
            raise InputError(
                f"Expected two equal batches of fields of shape {self.shape}; got "
                f"{tuple(p.shape)} and {tuple(q.shape)}."
            )
        n = len(p)
        f = self._critics(torch.cat([p, q]), rng)
        log_mean_exp = f.logsumexp(0) - math.log(2 * n)
        return (f[:n, 0].mean() + f[n:, 1].mean() - log_mean_exp.sum()) / 2

    def _critics(self, fields: Tensor, rng: torch.Generator | None) -> Tensor:
        """Both critics' values, ``(len(fields), 2)``."""
        limit = _NETWORK_NORM ** (1 / (len(self.kernels) + 1))
        convolve = functional.conv2d if len(self._grid) == 2 else functional.conv3d
        # Channels stay last in memory throughout, which is the fast layout on a CPU.
        h = (fields.reshape(len(fields), *self._grid, 1) + self.positions).movedim(-1, 1)
        for depth, (kernel, bias) in enumerate(zip(self.kernels, self.biases, strict=True)):
            stride = 1 if depth else 2
            h = convolve(h, limit_norm(kernel, limit), bias, stride, self._margin, groups=2)
            if depth:
                # A row of p and its row of q share their draws, which cancels most of the noise.
                clocks = h.new_empty(len(h) // 2, 1, *h.shape[2:]).exponential_(generator=rng)
                h = stochastic_pool(h, torch.cat([clocks, clocks]))
            h = h.relu()
        features = h.movedim(1, -1).flatten(1, -2).unflatten(2, (2, -1))
        readout = limit_norm(self.readout, limit).view(2, features.shape[1], -1)
        return (features * readout.transpose(0, 1)).sum((1, 3))


class ShiftInvariance(nn.Module):
    """The invariance loss: how far a lattice signal is from its one-step shifts (equation 9).

    Maps ``(batch, *shape)`` to the mean over axes l of (d_l²/d) · JS(Y ‖ Y shifted along l), with
    the weights of appendix F.1. Maximise it over this module's parameters; minimise it over the
    signal. With ``patch`` above 1, the same loss of a coarse-grained signal is added (C.5.3); an
    axis shorter than two patches stays as it is. Shifts wrap around the axes marked ``periodic``,
    and on the others only the sites that overlap are compared.
    """

    def __init__(
        self,
        shape: Sequence[int],
        *,
        periodic: Sequence[bool] | None = None,
        patch: int = 1,
        channels: int = 8,
        rng: torch.Generator | None = None,
    ) -> None:
        super().__init__()
        self.shape = lattice_shape(shape)
        self.periodic = (False,) * len(shape) if periodic is None else tuple(periodic)
        if len(self.periodic) != len(shape):
            raise InputError(f"periodic needs one entry for each axis of {shape}; got {periodic}.")
        self.divergences = nn.ModuleList(
            JensenShannon(
                [n - (other == axis and not closed) for other, n in enumerate(self.shape)],
                channels=channels,
                rng=rng,
            )
            for axis, closed in enumerate(self.periodic)
        )
        self.patches = tuple(patch if size >= 2 * patch else 1 for size in self.shape)
        self.coarse = None
        if max(self.patches) > 1:
            counts, spare = zip(*map(divmod, self.shape, self.patches), strict=True)
            rings = [closed and not left for closed, left in zip(self.periodic, spare, strict=True)]
            self.coarse = ShiftInvariance(counts, periodic=rings, channels=channels, rng=rng)

    def forward(self, y: Tensor, rng: torch.Generator | None = None) -> Tensor:
        terms = []
        for axis, divergence in enumerate(self.divergences):
            size = self.shape[axis]
            if self.periodic[axis]:
                pair = y, y.roll(-1, axis + 1)
            else:
                pair = y.narrow(axis + 1, 0, size - 1), y.narrow(axis + 1, 1, size - 1)
            terms.append(size**2 / math.prod(self.shape) * divergence(*pair, rng))
        loss = torch.stack(terms).mean()
        if self.coarse is not None:
            loss = loss + self.coarse(coarse_grain(y, self.patches, rng), rng)
        return loss


def limit_norm(weights: Tensor, limit: float) -> Tensor:
    """Scale each critic's half of ``weights`` so that its spectral norm is at most ``limit``.

    The norm is bounded by the Schatten 16-norm, which takes three products and keeps no state.
    """
    matrices = weights.reshape(2, len(weights) // 2, -1) / limit
    power = torch.linalg.matrix_power(matrices @ matrices.mT, 4)
    excess = power.square().sum((1, 2), keepdim=True).clamp(min=1) ** (1 / 16)
    return (matrices * (limit / excess)).reshape(weights.shape)


def stochastic_pool(h: Tensor, clocks: Tensor) -> Tensor:
    """Keep one activation in each window of side 2, with probability proportional to its size.

    Negative activations count as zero, and are kept only where a window holds no other.

    ``clocks`` are unit exponential draws. Of clocks that run at the rates h, the one with rate h_i
    rings first with probability h_i / Σ h, so the winner is the largest h / clock.
    """
    pool = functional.max_pool2d if h.ndim == 4 else functional.max_pool3d
    window = [min(2, side) for side in h.shape[2:]]
    rates = h.detach() / (clocks + torch.finfo(h.dtype).eps)
    _, winners = pool(rates, window, ceil_mode=True, return_indices=True)
    sites, picks = (values.movedim(1, -1).flatten(1, -2) for values in (h, winners))
    return sites.gather(1, picks).unflatten(1, winners.shape[2:]).movedim(-1, 1)


def coarse_grain(y: Tensor, patches: Sequence[int], rng: torch.Generator | None = None) -> Tensor:
    """One site from each patch, at an offset drawn for each sample and axis (equation 41)."""
    rows = torch.arange(len(y), device=y.device)
    for axis, patch in enumerate(patches, 1):
        count = y.shape[axis] // patch
        offsets = torch.randint(patch, (len(y),), generator=rng, device=y.device)
        blocks = y.narrow(axis, 0, count * patch).unflatten(axis, (count, patch))
        y = blocks.movedim(axis + 1, 1)[rows, offsets]
    return y


def _halved(sides: Sequence[int]) -> list[int]:
    return [(side + 1) // 2 for side in sides]
