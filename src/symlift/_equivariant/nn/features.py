"""From rows of columns to the invariants and basis objects of a signature, before any scaling."""

from collections.abc import Hashable, Sequence
from itertools import combinations
from math import comb
from typing import NamedTuple

import torch
from torch import Tensor, nn

from symlift._core.errors import InputError
from symlift._equivariant.common.signature import RANKS, Signature, is_pseudo
from symlift._equivariant.nn.invariants import (
    EquivariantBasis,
    InvariantScalars,
    cross_products,
    length,
)

MAX_VECTORS = 52  # the invariants grow with their square
MAX_TENSORS = 6  # the invariants grow with their products


class Views(NamedTuple):
    """The inputs as each view sees them. Every field starts with the axes ``(..., n_views)``."""

    scalars: Tensor
    vectors: Tensor
    tensors: Tensor


class Features(nn.Module):
    """The part of an ``EquivariantNetwork`` that has nothing to learn.

    Attributes
    ----------
    members : three lists of indices into the inputs
        The scalars, vectors and tensors of the first view.
    pairs : list of (int, int)
        The vectors whose differences are objects too.
    rough : list of int
        The vectors whose lengths are invariants.
    counts : four integers
        The numbers of scalars, differences, vectors with the constant ones, and tensors.
    """

    _pairs: Tensor

    def __init__(
        self,
        signature: Signature,
        n_constants: int,
        sorts: Sequence[Hashable] | None,
        smooth: Sequence[int],
        cosines: bool,
    ) -> None:
        super().__init__()
        self.signature, kinds = signature, signature.inputs
        views, columns = signature.views(), signature.columns
        ranks = [RANKS[kind] for kind in kinds]
        for rank in range(3):
            chosen = [[c for i in view if ranks[i] == rank for c in columns[i]] for view in views]
            table = torch.tensor(chosen, dtype=torch.long)
            self.register_buffer(f"_columns{rank}", table, persistent=False)
        alikes = [alike for alike in zip(*signature.particles, strict=True) if not ranks[alike[0]]]
        self.pooled = [alike[0] for alike in alikes]
        self._pooled_columns = [[columns[i][0] for i in alike] for alike in alikes]
        self.members = [[i for i in views[0] if ranks[i] == rank] for rank in range(3)]
        scalars, vectors, tensors = self.members
        _check_size(signature, len(vectors) + n_constants, len(tensors))
        self.positions = [j for j, i in enumerate(vectors) if i in signature.positions]
        self.rough = [j for j, i in enumerate(vectors) if i not in smooth]
        sort = [(i in signature.positions, kinds[i], sorts and sorts[i]) for i in vectors]
        self.pairs = [(a, b) for a, b in combinations(self.rough, 2) if sort[a] == sort[b]]
        ends = torch.tensor(self.pairs, dtype=torch.long).reshape(-1, 2).T
        self.register_buffer("_pairs", ends, persistent=False)
        self.invariants = InvariantScalars(lengths=self.rough, cosines=cosines and not smooth)
        self.basis = EquivariantBasis(signature.output.removeprefix("pseudo"))
        n_scalars = len(scalars) + len(alikes)
        self.counts = [n_scalars, len(self.pairs), len(vectors) + n_constants, len(tensors)]

    def views(self, x: Tensor) -> Views:
        """Split rows into objects, once for each ordered pair of interchangeable particles."""
        d, n_columns = self.signature.dim, self.signature.n_columns
        if x.shape[-1] != n_columns:
            raise InputError(f"The inputs take {n_columns} columns; got {x.shape[-1]}.")
        scalars, vectors, tensors = (x[..., self.get_buffer(f"_columns{r}")] for r in range(3))
        means = [x[..., None, alike].mean(-1, keepdim=True) for alike in self._pooled_columns]
        return Views(
            torch.cat([scalars, *(mean.expand(*scalars.shape[:-1], 1) for mean in means)], -1),
            vectors.unflatten(-1, (vectors.shape[-1] // d, d)),
            tensors.unflatten(-1, (tensors.shape[-1] // d**2, d, d)),
        )

    def objects(self, views: Views, constants: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Scalars, differences of vectors, vectors with the constant ones, and tensors."""
        scalars, vectors, tensors = views
        gaps = vectors[..., self._pairs[0], :] - vectors[..., self._pairs[1], :]
        if self.positions:
            vectors, places = vectors.clone(), vectors[..., self.positions, :]
            vectors[..., self.positions, :] = places - places.mean(-2, keepdim=True)
        vectors = torch.cat([vectors, constants.expand(*vectors.shape[:-2], -1, -1)], -2)
        return scalars, gaps, vectors, tensors

    def forward(
        self, views: Views, constants: Tensor, scales: Tensor, handedness: int = 1
    ) -> tuple[Tensor, Tensor]:
        """Invariants and basis of the objects, each of which is first divided by its scale."""
        scalars, gaps, vectors, tensors = (
            part / scale.reshape(len(scale), *[1] * rank)
            for part, scale, rank in zip(
                self.objects(views, constants), scales.split(self.counts), (0, 1, 1, 2), strict=True
            )
        )
        if self.signature.oriented:
            vectors = torch.cat([vectors, handedness * cross_products(vectors, tensors)], -2)
        given = tensors if tensors.shape[-3] else None
        # A final one keeps the list from being empty, and is muted as any constant is.
        ones = scalars.new_ones(*scalars.shape[:-1], 1)
        features = torch.cat([scalars, length(gaps), self.invariants(vectors, given), ones], -1)
        basis = self.basis(vectors, given)
        if self.basis.output == "vector":
            basis = torch.cat([basis, gaps], -2)
        elif self.basis.output == "tensor":
            basis = torch.cat([basis, (gaps[..., None] * gaps[..., None, :]).flatten(-2)], -2)
        if (n := self.signature.n_outputs) > 1:
            places = torch.eye(n).to(basis)[:, None, :, None]
            basis = (places * basis[..., None, :, None, :]).flatten(-2).flatten(-3, -2)
        return features, basis

    def parities(self) -> tuple[Tensor, Tensor]:
        """Which invariants change sign in a mirror, and which basis objects need such a factor.

        Beyond turning every object, a mirror negates the pseudo-inputs and the Levi-Civita symbol.
        Each product of them is even or odd under that, which one random example shows.
        """
        signature, source = self.signature, torch.Generator().manual_seed(0)
        x = torch.randn(4, signature.n_columns, generator=source, dtype=torch.float64)
        n_constants = self.counts[2] - len(self.members[1])
        constants = torch.randn(n_constants, signature.dim, generator=source, dtype=x.dtype)
        signs = [1 - 2 * is_pseudo(k) for k in signature.inputs for _ in range(signature.width(k))]
        scales = x.new_ones(sum(self.counts))
        features, basis = self(self.views(x), constants, scales)
        mirrored, images = self(self.views(x * x.new_tensor(signs)), constants, scales, -1)
        odd_bases = (basis * images).sum((0, 1, 3)) < 0
        return (features * mirrored).sum((0, 1)) < 0, odd_bases ^ is_pseudo(signature.output)


def _check_size(signature: Signature, n_vectors: int, n_tensors: int) -> None:
    n_crossed = comb(n_vectors, signature.dim - 1) + n_tensors * (signature.dim == 3)
    total = n_vectors + n_crossed * signature.oriented
    if n_tensors > MAX_TENSORS or total * (1 + 2 * n_tensors) > MAX_VECTORS:
        crossed = f", {n_crossed} cross products" * signature.oriented
        raise InputError(
            f"{n_vectors} vectors{crossed} and {n_tensors} tensors have too many invariants. The "
            f"limits are {MAX_TENSORS} tensors, and {MAX_VECTORS} for vectors × (1 + 2 × tensors). "
            "Particles that are declared interchangeable count as two, however many there are."
        )
