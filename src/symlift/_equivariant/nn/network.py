"""The equivariant network: invariants, a function of them, and the basis that it weights."""

from collections.abc import Hashable, Sequence
from itertools import combinations
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from symlift._core.errors import InputError
from symlift._equivariant.nn.coefficients import Monomials, ScalarMLP, Term
from symlift._equivariant.nn.invariants import EquivariantBasis, InvariantScalars, length
from symlift._equivariant.signature import RANKS, Signature

MAX_VECTORS = 52
MAX_TENSORS = 6
_BATCH_CELLS = 2_000_000
# Smaller than this, beside inputs of order one, is the rounding of single-precision data.
_NEGLIGIBLE = 1e-6


class Views(NamedTuple):
    """The inputs as each view sees them. Every field starts with the axes ``(..., n_views)``."""

    scalars: Tensor
    vectors: Tensor
    tensors: Tensor


class EquivariantNetwork(nn.Module):
    """An O(d)-equivariant map from rows of scalars, vectors and tensors to one such object.

    It computes Σ_b c_b(invariants) · basis_b, where c is a neural network plus any monomials
    given to ``set_terms``. Call ``calibrate`` once on training inputs, then train as usual.

    Parameters
    ----------
    inputs, output, dim
        As for ``EquivariantRegressor``.
    hidden_vectors : int
        How many constant directions to learn, in the parameter ``hidden``.
    known_vectors : array of shape (k, dim), optional
        Constant vectors, kept in the buffer ``known``.
    positions : indices into ``inputs``
        Vectors of which only the differences matter.
    particles : groups of indices into ``inputs``
        Groups that can be exchanged without changing the output.
    sorts : one label per input, optional
        Vectors with the same label may be subtracted; by default, positions from positions and
        the rest from the rest.
    smooth : indices into ``inputs``
        Vectors that must enter by inner products alone, since lengths and cosines have a kink at
        zero. Naming any turns all cosines off.
    width : int
        Units in each hidden layer; 0 leaves the neural network out.
    generator : torch.Generator, optional
        The source of the initial weights.
    """

    known: Tensor
    input_scale: Tensor
    feature_gain: Tensor
    feature_mean: Tensor
    feature_spread: Tensor
    floors: Tensor
    limits: Tensor
    basis_gain: Tensor
    output_scale: Tensor
    mlp_scale: Tensor

    def __init__(
        self,
        inputs: Sequence[str],
        output: str,
        dim: int = 3,
        *,
        hidden_vectors: int = 0,
        known_vectors: Any = None,
        positions: Sequence[int] = (),
        particles: Sequence[Sequence[int]] = (),
        sorts: Sequence[Hashable] | None = None,
        smooth: Sequence[int] = (),
        width: int = 48,
        generator: torch.Generator | None = None,
    ) -> None:
        super().__init__()
        self.signature = signature = Signature.checked(inputs, output, dim, positions, particles)
        self.hidden = nn.Parameter(torch.randn(hidden_vectors, dim, generator=generator))
        known = torch.zeros(0) if known_vectors is None else torch.as_tensor(known_vectors)
        self.register_buffer("known", known.to(self.hidden, copy=True).reshape(-1, dim))
        views, columns = signature.views(), signature.columns
        self.n_views = len(views)
        self._columns = [
            torch.tensor(
                [[c for i in view if inputs[i] == kind for c in columns[i]] for view in views],
                dtype=torch.long,
            )
            for kind in RANKS
        ]
        self._pooled = [
            [columns[i][0] for i in alike]
            for alike in zip(*signature.particles, strict=True)
            if inputs[alike[0]] == "scalar"
        ]
        vectors = [i for i in views[0] if inputs[i] == "vector"]
        n_tensors = sum(inputs[i] == "tensor" for i in views[0])
        _check_size(len(vectors) + hidden_vectors + len(self.known), n_tensors)
        self._positions = [j for j, i in enumerate(vectors) if i in signature.positions]
        rough = [j for j, i in enumerate(vectors) if i not in smooth]
        sort = [(i in signature.positions, sorts and sorts[i]) for i in vectors]
        pairs = [(a, b) for a, b in combinations(rough, 2) if sort[a] == sort[b]]
        self._pairs = torch.tensor(pairs, dtype=torch.long).reshape(-1, 2).T
        self.invariants = InvariantScalars(lengths=rough, cosines=not smooth)
        self.basis = EquivariantBasis(output)

        sample = self.views(torch.ones(1, signature.n_columns))
        objects = self._objects(sample)
        self._counts = [part.shape[2] for part in objects]
        self.n_magnitudes = self._counts[0] + len(pairs) + len(rough) + n_tensors
        self.squares = {self.n_magnitudes + j for j in rough}  # of lengths that are features too
        self.register_buffer("input_scale", torch.ones(sum(self._counts)))
        features, basis = self._raw(sample)
        for name, size, value in [
            ("feature_gain", features.shape[-1:], 1.0),
            ("feature_mean", features.shape[-1:], 0.0),
            ("feature_spread", features.shape[-1:], 1.0),
            ("floors", features.shape[-1:], 0.0),
            ("basis_gain", basis.shape[-2:-1], 1.0),
            ("output_scale", (), 1.0),
            ("mlp_scale", (), 1.0),
        ]:
            self.register_buffer(name, torch.full(size, value))
        self.register_buffer("limits", torch.empty(2, features.shape[-1]))
        self.release()
        self.set_terms([])
        self.set_mlp(width, generator)

    def set_terms(self, terms: Sequence[Term], weights: Tensor | None = None) -> None:
        """Replace the monomials: each term is (basis index, ((invariant, power), ...))."""
        self.terms = list(terms)
        self.monomials = Monomials([monomial for _, monomial in terms]).to(self.known.device)
        self._bases = torch.tensor([b for b, _ in terms], dtype=torch.long).to(self.known.device)
        self.weights = nn.Parameter(
            self.known.new_zeros(len(terms)) if weights is None else weights.to(self.known)
        )

    @property
    def layout(self) -> Signature:
        """Another name for ``signature``."""
        return self.signature

    def set_weights(self, weights: Tensor) -> None:
        """Replace the weights of the monomials."""
        self.weights.data = weights.to(self.known, copy=True)

    def set_mlp(
        self, width: int, generator: torch.Generator | None = None, *, scale: float | None = None
    ) -> None:
        """Replace the neural network by a fresh one, or by none if ``width`` is 0.

        ``scale`` is the expected size of its output, relative to that of the whole model.
        """
        sizes = len(self.feature_gain), len(self.basis_gain)
        self.width = width
        self.mlp = (
            ScalarMLP(*sizes, width=width, generator=generator).to(self.known) if width else None
        )
        if scale is not None:
            self.mlp_scale.fill_(scale)

    def set_vectors(self, *, known: Any = None, hidden: Any = None) -> None:
        """Replace the known vectors, the hidden ones or both by as many others."""
        if known is not None:
            self.known = torch.as_tensor(known).to(self.known, copy=True)
        if hidden is not None:
            self.hidden.data = torch.as_tensor(hidden).to(self.known, copy=True)

    def point(self, index: int | slice, direction: Any) -> None:
        """Replace the hidden vector at ``index``, or several."""
        self.hidden.data[index] = torch.as_tensor(direction).to(self.known)

    def confine(self, features: Sequence[int], lowest: Tensor, highest: Tensor) -> None:
        """Cap these invariants at their entries in ``lowest`` and ``highest``."""
        self.limits[:, features] = torch.stack([lowest, highest])[:, features]

    def release(self) -> None:
        """Lift the lower and upper ``limits`` that a fit may have put on the invariants."""
        self.limits[0], self.limits[1] = -torch.inf, torch.inf

    def directions(self) -> Tensor:
        """The hidden vectors as they are used, at unit length."""
        return nn.functional.normalize(self.hidden)

    def batch_size(self) -> int:
        """How many rows can be evaluated at once in some tens of megabytes."""
        basis = len(self.basis_gain) * self.signature.width(self.signature.output)
        return max(1, _BATCH_CELLS // (self.n_views * (len(self.feature_gain) + basis + 100)))

    def forward(self, x: Tensor) -> Tensor:
        """Map ``(..., n_columns)`` to ``(..., dim**rank)``."""
        features, basis = self.describe(self.views(x))
        coefficients = features.new_zeros(basis.shape[:-1])
        if self.terms:
            values = self.monomials(features, self.floors) * self.weights
            coefficients = coefficients.index_add(-1, self._bases, values)
        if self.mlp is not None:
            coefficients = coefficients + self.neural(features)
        return self.output_scale * (coefficients[..., None] * basis).sum(-2).mean(-2)

    def neural(self, features: Tensor) -> Tensor:
        """The neural network's share of the coefficients."""
        assert self.mlp is not None
        return self.mlp_scale * self.mlp((features - self.feature_mean) / self.feature_spread)

    def views(self, x: Tensor) -> Views:
        """Split rows into objects, once for each ordered pair of interchangeable particles."""
        if x.shape[-1] != self.signature.n_columns:
            raise InputError(
                f"The inputs take {self.signature.n_columns} columns; got {x.shape[-1]}."
            )
        d = self.signature.dim
        scalars, vectors, tensors = (x[..., columns] for columns in self._columns)
        means = [x[..., None, alike].mean(-1, keepdim=True) for alike in self._pooled]
        return Views(
            torch.cat([scalars, *(mean.expand(*scalars.shape[:-1], 1) for mean in means)], -1),
            vectors.unflatten(-1, (vectors.shape[-1] // d, d)),
            tensors.unflatten(-1, (tensors.shape[-1] // d**2, d, d)),
        )

    def describe(self, views: Views) -> tuple[Tensor, Tensor]:
        """Invariants ``(..., n_views, k)`` and basis ``(..., n_views, b, dim**rank)``, rescaled."""
        features, basis = self._raw(views)
        return (features * self.feature_gain).clamp(*self.limits), basis * self.basis_gain[:, None]

    @torch.no_grad()
    def calibrate(self, x: Tensor, *, parity: int = 0, output_scale: float | None = None) -> None:
        """Scale each object as a whole to order one, and mute what is constant or repeated.

        A ``parity`` of +1 keeps a tensor output symmetric, and −1 antisymmetric.
        ``output_scale`` is the typical size of an output.
        """
        if output_scale:
            self.output_scale.fill_(output_scale)
        views = self.views(x.reshape(-1, x.shape[-1]))
        sizes = torch.cat([_rms(part.flatten(0, 1)) for part in self._objects(views)])
        self.input_scale.copy_(torch.where(sizes > 0, sizes, 1))
        features, basis = (part.flatten(0, 1) for part in self._raw(views))
        spread, size = features.std(0), _rms(features)
        varies = spread > _NEGLIGIBLE * size
        varies[: self._counts[0]] = (spread > 1e-12)[: self._counts[0]]
        self.feature_gain.copy_(_gains(features[..., None] * varies[:, None]))
        if parity:
            basis = basis.unflatten(-1, (self.signature.dim, -1))
            basis = (basis + parity * basis.mT).flatten(-2) / 2
        self.basis_gain.copy_(_gains(basis))
        features = features * self.feature_gain
        self.feature_mean.copy_(features.mean(0))
        self.feature_spread.copy_(torch.where(self.feature_gain > 0, features.std(0), 1))
        # Only magnitudes that stay clear of zero may divide, and never by much less than was seen.
        least = features.amin(0)
        least[self.n_magnitudes :] = 0
        self.floors.copy_(torch.where(least > _NEGLIGIBLE, least / 10, 0))

    def _objects(self, views: Views) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Scalars, differences of vectors, vectors with the constant ones, and tensors."""
        scalars, vectors, tensors = views
        gaps = vectors[..., self._pairs[0], :] - vectors[..., self._pairs[1], :]
        if self._positions:
            vectors, places = vectors.clone(), vectors[..., self._positions, :]
            vectors[..., self._positions, :] = places - places.mean(-2, keepdim=True)
        constants = torch.cat([self.known, self.directions()])
        vectors = torch.cat([vectors, constants.expand(*vectors.shape[:-2], -1, -1)], -2)
        return scalars, gaps, vectors, tensors

    def _raw(self, views: Views) -> tuple[Tensor, Tensor]:
        scalars, gaps, vectors, tensors = (
            part / scale.reshape(len(scale), *[1] * rank)
            for part, scale, rank in zip(
                self._objects(views),
                self.input_scale.split(self._counts),
                (0, 1, 1, 2),
                strict=True,
            )
        )
        given = tensors if tensors.shape[-3] else None
        # A final one keeps the list from being empty, and is muted as any constant is.
        ones = scalars.new_ones(*scalars.shape[:-1], 1)
        features = torch.cat([scalars, length(gaps), self.invariants(vectors, given), ones], -1)
        basis = self.basis(vectors, given)
        if self.signature.output == "vector":
            basis = torch.cat([basis, gaps], -2)
        elif self.signature.output == "tensor":
            basis = torch.cat([basis, (gaps[..., None] * gaps[..., None, :]).flatten(-2)], -2)
        return features, basis


def _check_size(n_vectors: int, n_tensors: int) -> None:
    if n_tensors > MAX_TENSORS or n_vectors * (1 + 2 * n_tensors) > MAX_VECTORS:
        raise InputError(
            f"{n_vectors} vectors and {n_tensors} tensors have too many invariants. The limits are "
            f"{MAX_TENSORS} tensors, and {MAX_VECTORS} for vectors × (1 + 2 × tensors). Particles "
            "that are declared interchangeable count as two, however many there are."
        )


def _rms(objects: Tensor) -> Tensor:
    """The root mean square Euclidean norm of each object in ``(n, n_objects, ...)``."""
    return objects[..., None].square().flatten(2).sum(2).mean(0).sqrt()


def _gains(objects: Tensor) -> Tensor:
    """One over the size of each object; zero if negligible or a multiple of an earlier one."""
    size = _rms(objects)
    gains = torch.where(size > _NEGLIGIBLE, 1 / size, 0)
    # Multiples stay multiples under a random projection, and nothing else becomes one.
    rows = objects.movedim(1, 0).flatten(1) * gains[:, None]
    probe = torch.randn(rows.shape[1], 16, generator=torch.Generator().manual_seed(0))
    sketch = nn.functional.normalize(rows.double() @ probe.to(rows.device, torch.float64))
    repeated = ((sketch @ sketch.T).abs().tril(-1) > 1 - 1e-12).any(1)
    return gains * ~repeated
