"""Two kinds of function of invariant scalars: products of powers, and a neural network."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

Monomial = tuple[tuple[int, int], ...]
"""Pairs of (feature, power), sorted by feature; the empty product is one.

Feature ``~k`` is 1/√(1 + x²) of feature k. Sums of its powers approximate what levels off, such as
a screened force, which sums of powers of x do badly.
"""

Term = tuple[int, Monomial]
"""A basis object, and the monomial that multiplies it."""


def times(monomial: Monomial, feature: int, power: int) -> Monomial:
    """``monomial`` multiplied by one feature to the given power."""
    powers = dict(monomial)
    powers[feature] = powers.get(feature, 0) + power
    return tuple(sorted(item for item in powers.items() if item[1]))


def derivatives(monomial: Monomial) -> list[tuple[int, int, Monomial]]:
    """For each factor: the feature x that it depends on, and ∂/∂x as a number times a monomial."""
    return [
        (k, n, times(monomial, k, -1)) if k >= 0 else (~k, -n, times(times(monomial, k, 2), ~k, 1))
        for k, n in monomial
    ]


class Monomials(nn.Module):
    """Products of integer powers of features, each given as pairs of (feature, power).

    The feature ``~k``, which is ``-k - 1``, stands for 1/√(1 + x²) of feature k.
    """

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
        self.n_soft = int((features < 0).sum())  # sorting has put these first
        self.register_buffer("features", torch.maximum(features, ~features), persistent=False)
        self.register_buffer("powers", powers, persistent=False)
        slot_table = torch.tensor(slots, dtype=torch.long).reshape(-1, longest).T
        self.register_buffer("slots", slot_table, persistent=False)

    def forward(self, features: Tensor, floors: Tensor) -> Tensor:
        """Map ``(..., k)`` to ``(..., n_monomials)``; a divisor is kept above its floor."""
        bases = features.reshape(-1, features.shape[-1]).T[self.features]
        n = self.n_soft
        lowest = torch.where(self.powers < 0, floors[self.features], -torch.inf)[n:, None]
        bases = torch.cat([(1 + bases[:n].square()).rsqrt(), bases[n:].clamp(min=lowest)])
        table = bases ** self.powers[:, None].to(bases.dtype)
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
