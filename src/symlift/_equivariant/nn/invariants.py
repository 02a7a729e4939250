"""Scalars that do not depend on the axes, and objects that turn with them.

Every O(d)-equivariant function of vectors is Σ_b c_b(invariants) · basis_b. Both parts are built
by contracting indices alone, so reflections are respected too. Saved models refer to invariants
and basis objects by position: their order is part of the file format.
"""

from collections.abc import Sequence
from itertools import combinations

import torch
from torch import Tensor, nn

# A cosine divides by √(|v|² + _SOFT²), so that it falls smoothly to zero with the vector.
_SOFT = 1e-4


def length(vectors: Tensor) -> Tensor:
    """The Euclidean norm of the last axis, with finite derivatives of every order at zero."""
    return vectors.square().sum(-1).clamp_min(torch.finfo(vectors.dtype).tiny ** 0.5).sqrt()


class InvariantScalars(nn.Module):
    """Lengths, inner products, cosines and traces of vectors and rank-2 tensors.

    Parameters
    ----------
    lengths : indices, optional
        The vectors whose length is wanted; by default, all.
    cosines : bool
        Whether to give the cosine of each pair of vectors. It expects vectors of order one.
    """

    def __init__(self, *, lengths: Sequence[int] | None = None, cosines: bool = True) -> None:
        super().__init__()
        self.lengths = slice(None) if lengths is None else list(lengths)
        self.cosines = cosines

    def forward(self, vectors: Tensor, tensors: Tensor | None = None) -> Tensor:
        """Map ``(..., m, d)`` and ``(..., t, d, d)`` to ``(..., n_invariants)``.

        Lengths come first, then squared lengths, other inner products, cosines and traces.
        """
        parts = _parts(vectors, tensors)
        images = torch.cat([vectors, _apply(parts, vectors)], -2)
        gram = images @ images.mT
        found = [length(vectors[..., self.lengths, :])]
        if tensors is not None:
            found.append(length(tensors.flatten(-2)))
        found += [gram.diagonal(dim1=-2, dim2=-1), _upper(gram, offset=1)]
        if self.cosines:
            directions = vectors * (vectors.square().sum(-1, keepdim=True) + _SOFT**2).rsqrt()
            found.append(_upper(directions @ directions.mT, offset=1))
        if parts.shape[-3]:
            found += _traces(parts)
        return torch.cat(found, -1)


class EquivariantBasis(nn.Module):
    """The scalars, vectors or tensors that an output of kind ``output`` is a combination of.

    Each tensor given is symmetric or antisymmetric, so a model can keep to one of the two.
    """

    def __init__(self, output: str) -> None:
        super().__init__()
        self.output = output

    def forward(self, vectors: Tensor, tensors: Tensor | None = None) -> Tensor:
        """Map ``(..., m, d)`` and ``(..., t, d, d)`` to ``(..., n_basis, d**rank)``."""
        *batch, m, d = vectors.shape
        if self.output == "scalar":
            return vectors.new_ones(*batch, 1, 1)
        if self.output == "vector" and not m:  # reversing all axes changes no scalar or tensor
            return vectors.new_zeros(*batch, 1, d)
        parts = _parts(vectors, tensors)
        words = torch.cat([parts, _products(parts), *_powers(parts, 3, d - 1)], -3)
        if self.output == "vector":
            return torch.cat([vectors, _apply(words, vectors)], -2)
        images = torch.cat([vectors, _apply(parts, vectors)], -2)
        i, j = torch.triu_indices(m, images.shape[-2], device=vectors.device)
        mixed = torch.cat([vectors[..., i, :, None] * images[..., j, None, :], words], -3)
        identity = torch.eye(d).to(vectors).expand(*batch, 1, d, d)
        return torch.cat([identity, mixed + mixed.mT, mixed - mixed.mT], -3).flatten(-2)


def cross_products(vectors: Tensor, tensors: Tensor) -> Tensor:
    """What the Levi-Civita symbol makes of ``(..., m, d)`` and ``(..., t, d, d)``.

    There is a pseudovector for every d − 1 vectors and, in three dimensions, one for each tensor's
    antisymmetric part. Their inner products with the vectors are the determinants.
    """
    m, d = vectors.shape[-2:]
    subsets = list(combinations(range(m), d - 1))
    chosen = vectors[..., torch.tensor(subsets, dtype=torch.long).reshape(len(subsets), d - 1), :]
    if d == 3:
        axial = (tensors - tensors.mT)[..., [1, 2, 0], [2, 0, 1]] / 2
        return torch.cat([torch.linalg.cross(*chosen.unbind(-2)), axial], -2)
    minors = (chosen[..., [j for j in range(d) if j != i]] for i in range(d))
    return torch.stack([(-1) ** i * minor.det() for i, minor in enumerate(minors)], -1)


def _parts(vectors: Tensor, tensors: Tensor | None) -> Tensor:
    """The symmetric parts of the tensors, then their antisymmetric parts."""
    if tensors is None:
        *batch, _, d = vectors.shape
        return vectors.new_zeros(*batch, 0, d, d)
    return torch.cat([tensors + tensors.mT, tensors - tensors.mT], -3) / 2


def _apply(matrices: Tensor, vectors: Tensor) -> Tensor:
    """Every matrix times every vector."""
    if not matrices.shape[-3]:
        return vectors[..., :0, :]
    return (vectors.unsqueeze(-3) @ matrices.mT).flatten(-3, -2)


def _products(parts: Tensor) -> Tensor:
    return (parts.unsqueeze(-3) @ parts.unsqueeze(-4)).flatten(-4, -3)


def _powers(parts: Tensor, first: int, last: int) -> list[Tensor]:
    return [torch.linalg.matrix_power(parts, n) for n in range(first, last + 1)]


def _upper(square: Tensor, offset: int = 0) -> Tensor:
    i, j = torch.triu_indices(square.shape[-2], square.shape[-1], offset, device=square.device)
    return square.flatten(-2).index_select(-1, i * square.shape[-1] + j)


def _traces(parts: Tensor) -> list[Tensor]:
    """tr A, tr AB, tr ABC and tr AABB, and higher powers up to d, which fix the eigenvalues."""
    flat, products = parts.flatten(-2), _products(parts).flatten(-2)
    words = torch.cat([parts, *_powers(parts, 5, parts.shape[-1])], -3)
    return [
        words.diagonal(dim1=-2, dim2=-1).sum(-1),
        _upper(flat @ flat.mT),
        (products @ flat.mT).flatten(-2),
        products.square().sum(-1),
    ]
