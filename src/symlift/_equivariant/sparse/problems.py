"""Regression, as least squares that is linear in a network's monomials."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import torch
from torch import Tensor

from symlift._equivariant.nn.network import EquivariantNetwork
from symlift._equivariant.sparse.designs import TermDesign, ValueDesign
from symlift._equivariant.sparse.selection import EXACT


@dataclass(frozen=True)
class LeastSquares:
    """Regression: rows ``x`` should give ``y``, and each row's miss is multiplied by ``weight``."""

    x: Tensor
    y: Tensor
    weight: Tensor

    resolution: ClassVar[float] = EXACT
    """A relative squared error below which no further term can be told from numerical error."""
    most_searched: ClassVar[int] = 3000
    """The most samples on which terms are chosen."""
    may_cap: ClassVar[bool] = True
    """Whether invariants may be capped at their training range."""

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: slice | Tensor) -> Self:
        return replace(self, x=self.x[rows], y=self.y[rows], weight=self.weight[rows])

    def rows(self) -> Tensor:
        """Typical inputs of the network."""
        return self.x

    def batch_size(self, network: EquivariantNetwork) -> int:
        return network.batch_size()

    def batches(self, network: EquivariantNetwork) -> Iterator[Self]:
        size = self.batch_size(network)
        return (self[start : start + size] for start in range(0, len(self), size))

    def target(self) -> Tensor:
        """What there is to explain, ``(n, n_outputs)``."""
        return self.y * self.weight[:, None]

    def residual(self, network: EquivariantNetwork) -> Tensor:
        return (self.y - network(self.x)) * self.weight[:, None]

    @torch.no_grad()
    def errors(self, network: EquivariantNetwork) -> Tensor:
        """The squared residual of each sample."""
        squares = [batch.residual(network).square().sum(1) for batch in self.batches(network)]
        return torch.cat(squares).nan_to_num(torch.inf, torch.inf)

    def typical(self, errors: Tensor) -> float:
        """The one figure by which models are compared."""
        return float(errors.mean())

    def design(self, network: EquivariantNetwork) -> TermDesign:
        return ValueDesign(network, self.x[:, None], self.weight[:, None, None])

    def refreshed(self, network: EquivariantNetwork, reweigh: bool = True) -> Self:
        """The problem again, with whatever depends on the model brought up to date."""
        return self
