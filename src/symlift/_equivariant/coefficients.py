"""Two kinds of function of invariant scalars: products of powers, and a neural network."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

Monomial = tuple[tuple[int, int], ...]
"""Pairs of (feature, power), sorted by feature; the empty product is one."""

Term = tuple[int, Monomial]
"""A basis object, and the monomial that multiplies it."""


def times(monomial: Monomial, feature: int, power: int) -> Monomial:
    """``monomial`` multiplied by one feature to the given power."""
    powers = dict(monomial)
    powers[feature] = powers.get(feature, 0) + power
    return tuple(sorted(item for item in powers.items() if item[1]))


class Monomials(nn.Module):
    """Products of integer powers of features, each given as pairs of (feature, power)."""

    features: Tensor
    powers: Tensor
    slots: Tensor

    def __init__(self, monomials: Sequence[Monomial]) -> None:
        super().__init__()
        one = (0, 0)
        factors = sorted({one, *(factor for monomial in monomials for factor in monomial)})
        place = {factor: i for i, factor in enumerate(factors)}
        longest = max([1, *map(len, monomials)])
        slots = [[place[f] for f in (*m, *[one] * (longest - len(m)))] for m in monomials]
        features, powers = torch.tensor(factors).T
        self.register_buffer("features", features, persistent=False)
        self.register_buffer("powers", powers, persistent=False)
        slot_table = torch.tensor(slots, dtype=torch.long).reshape(-1, longest).T
        self.register_buffer("slots", slot_table, persistent=False)

    def forward(self, features: Tensor, floors: Tensor) -> Tensor:
        """Map ``(..., k)`` to ``(..., n_monomials)``; a divisor is kept above its floor."""
        bases = features.reshape(-1, features.shape[-1]).T[self.features]
        lowest = torch.where(self.powers < 0, floors[self.features], -torch.inf)
        table = bases.clamp(min=lowest[:, None]) ** self.powers[:, None].to(bases.dtype)
        product = table[self.slots[0]]
        for slot in self.slots[1:]:
            product = product * table[slot]
        return product.reshape(len(product), *features.shape[:-1]).movedim(0, -1)


class ScalarMLP(nn.Module):
    """A smooth network with two hidden layers, from ``(..., n_views, n_inputs)`` to coefficients.

    The second layer also sees the first one's mean over the views, so each view knows of the
    others while their order stays immaterial.
    """

    def __init__(
        self,
        n_inputs: int,
        n_outputs: int,
        *,
        width: int = 48,
        generator: torch.Generator | None = None,
    ) -> None:
        super().__init__()

        def weights(rows: int, columns: int, gain: float) -> nn.Parameter:
            return nn.Parameter(torch.randn(rows, columns, generator=generator) * gain / rows**0.5)

        self.first, self.first_bias = weights(n_inputs, width, 0.7), weights(1, width, 0.7)
        self.second, self.second_bias = weights(width, width, 1), weights(1, width, 0.3)
        self.pooled = weights(width, width, 0.3)
        self.last, self.last_bias = weights(width, n_outputs, 0.01), weights(1, n_outputs, 0)

    def forward(self, inputs: Tensor) -> Tensor:
        hidden = nn.functional.silu(inputs @ self.first + self.first_bias)
        mixed = hidden @ self.second + self.second_bias
        if inputs.shape[-2] > 1:
            mixed = mixed + hidden.mean(-2, keepdim=True) @ self.pooled
        return nn.functional.silu(mixed) @ self.last + self.last_bias
