"""The equivariant network: invariants, a function of them, and the basis that it weights."""

from collections.abc import Hashable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from symlift._core.errors import InputError
from symlift._equivariant.common.signature import Signature
from symlift._equivariant.nn.coefficients import Monomial, Monomials, ScalarMLP, Term
from symlift._equivariant.nn.features import Features, Views
from symlift._equivariant.nn.scaling import NEGLIGIBLE, gains, rms

_BATCH_CELLS = 2_000_000  # 16 MB at once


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
    cosines : bool
        Whether the cosines between vectors are among the invariants.
    per_particle : bool
        Give an output for each of ``particles``, in their order.
    n_outputs : int
        How many unrelated objects of the kind ``output`` to give, side by side.
    width : int
        Units in each hidden layer; 0 leaves the neural network out.
    generator : torch.Generator, optional
        The source of the initial weights.

    Examples
    --------
    >>> import torch
    >>> from symlift.nn.equivariant import EquivariantNetwork
    >>> x = torch.randn(32, 7)
    >>> network = EquivariantNetwork(["scalar", "vector", "vector"], "pseudovector")
    >>> network.calibrate(x)
    >>> network(x).shape
    torch.Size([32, 3])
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
    odd_features: Tensor
    odd_bases: Tensor
    _bases: Tensor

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
        cosines: bool = True,
        per_particle: bool = False,
        n_outputs: int = 1,
        width: int = 48,
        generator: torch.Generator | None = None,
    ) -> None:
        super().__init__()
        self.signature = signature = Signature.checked(
            inputs, output, dim, positions, particles, per_particle, n_outputs
        )
        self.hidden = nn.Parameter(torch.randn(hidden_vectors, dim, generator=generator))
        known = torch.zeros(0) if known_vectors is None else torch.as_tensor(known_vectors)
        self.register_buffer("known", known.to(self.hidden, copy=True).reshape(-1, dim))
        self.features = features = Features(
            signature, hidden_vectors + len(self.known), sorts, smooth, cosines
        )
        self.invariants, self.basis = features.invariants, features.basis
        self.n_views = len(signature.views())
        n_scalars, n_gaps, _, n_tensors = features.counts
        self.n_magnitudes = n_scalars + n_gaps + len(features.rough) + n_tensors
        self.squares = {self.n_magnitudes + j for j in features.rough}  # of lengths, also features
        self.register_buffer("input_scale", torch.ones(sum(features.counts)))
        odd_features, odd_bases = features.parities()
        self.register_buffer("odd_features", odd_features, persistent=False)
        self.register_buffer("odd_bases", odd_bases, persistent=False)
        self._odd = odd_features.tolist(), odd_bases.tolist()
        for name, size, value in [
            ("feature_gain", odd_features.shape, 1.0),
            ("feature_mean", odd_features.shape, 0.0),
            ("feature_spread", odd_features.shape, 1.0),
            ("floors", odd_features.shape, 0.0),
            ("basis_gain", odd_bases.shape, 1.0),
            ("output_scale", (), 1.0),
            ("mlp_scale", (), 1.0),
        ]:
            self.register_buffer(name, torch.full(size, value))
        self.register_buffer("limits", torch.empty(2, len(odd_features)))
        self.release()
        self.set_terms([])
        self.set_mlp(width, generator)

    def set_terms(self, terms: Sequence[Term], weights: Tensor | None = None) -> None:
        """Replace the monomials: each term is (basis index, ((invariant, power), ...))."""
        if not all(map(self.allows, terms)):
            raise InputError("A term has the wrong parity: it would not mirror as the output does.")
        self.terms = list(terms)
        self.monomials = Monomials([monomial for _, monomial in terms]).to(self.known.device)
        bases = torch.tensor([b for b, _ in terms], dtype=torch.long)
        self.register_buffer("_bases", bases.to(self.known.device), persistent=False)
        self.weights = nn.Parameter(
            self.known.new_zeros(len(terms)) if weights is None else weights.to(self.known)
        )

    @torch.no_grad()
    def fit_terms(self, terms: Sequence[Term], x: Tensor, y: Tensor) -> None:
        """Replace the monomials by these, with the weights that best map ``x`` to ``y``."""
        columns = y.new_zeros(y.numel(), len(terms))
        for j, term in enumerate(terms):
            self.set_terms([term], y.new_ones(1))
            columns[:, j] = self(x).flatten()
        self.set_terms(terms, torch.linalg.pinv(columns) @ y.flatten())

    def allows(self, term: Term) -> bool:
        """Whether a term mirrors as the output does."""
        return self._odd[1][term[0]] == self.is_odd(term[1])

    def is_odd(self, monomial: Monomial) -> bool:
        """Whether a monomial changes sign in a mirror."""
        return bool(sum(power for k, power in monomial if k >= 0 and self._odd[0][k]) % 2)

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
        reach = torch.maximum(-lowest, highest)  # an odd invariant's range must mirror with it
        ends = torch.stack([lowest, highest]).where(
            ~self.odd_features, torch.stack([-reach, reach])
        )
        self.limits[:, features] = ends[:, features]

    def release(self) -> None:
        """Lift the lower and upper ``limits`` that a fit may have put on the invariants."""
        self.limits[0], self.limits[1] = -torch.inf, torch.inf

    def directions(self) -> Tensor:
        """The hidden vectors as they are used, at unit length."""
        return nn.functional.normalize(self.hidden)

    def constants(self) -> Tensor:
        """The known vectors, then the hidden ones."""
        return torch.cat([self.known, self.directions()])

    def batch_size(self) -> int:
        """How many rows can be evaluated at once in some tens of megabytes."""
        basis = (
            len(self.basis_gain)
            * self.signature.width(self.signature.output)
            * self.signature.n_outputs
        )
        return max(1, _BATCH_CELLS // (self.n_views * (len(self.feature_gain) + basis + 100)))

    def forward(self, x: Tensor) -> Tensor:
        """Map ``(..., n_columns)`` to ``(..., dim**rank)``, or to several such side by side."""
        features, basis = self.describe(self.views(x))
        coefficients = features.new_zeros(basis.shape[:-1])
        if self.terms:
            values = self.monomials(features, self.floors) * self.weights
            coefficients = coefficients.index_add(-1, self._bases, values)
        if self.mlp is not None:
            coefficients = coefficients + self.neural(features)
        return self.output_scale * self.gather((coefficients[..., None, :] @ basis).squeeze(-2))

    def gather(self, values: Tensor) -> Tensor:
        """Average ``(..., n_views, k)`` over all views, or for each particle over its own."""
        if self.n_views == 1:
            return values.squeeze(-2)
        return self.by_output(values).mean(-2).flatten(-2)

    def by_output(self, values: Tensor) -> Tensor:
        """Split the axis of views into the particles that get an output, and the views of each."""
        signature = self.signature
        return values.unflatten(-2, (len(signature.particles) if signature.per_particle else 1, -1))

    def neural(self, features: Tensor) -> Tensor:
        """The neural network's share of the coefficients."""

        def raw(features: Tensor) -> Tensor:
            assert self.mlp is not None
            inputs = self.by_output((features - self.feature_mean) / self.feature_spread)
            return self.mlp_scale * self.mlp(inputs).flatten(-3, -2)

        if not self.signature.oriented:
            return raw(features)
        mirrored = raw(torch.where(self.odd_features, -features, features))
        return (raw(features) + torch.where(self.odd_bases, -mirrored, mirrored)) / 2

    def views(self, x: Tensor) -> Views:
        """Split rows into objects, once for each ordered pair of interchangeable particles."""
        return self.features.views(x)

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
        sizes = torch.cat(
            [rms(part.flatten(0, 1)) for part in self.features.objects(views, self.constants())]
        )
        self.input_scale.copy_(torch.where(sizes > 0, sizes, 1))
        features, basis = (part.flatten(0, 1) for part in self._raw(views))
        spread, size = features.std(0), rms(features)
        varies = spread > NEGLIGIBLE * size
        n_scalars = self.features.counts[0]
        varies[:n_scalars] = (spread > 1e-12)[:n_scalars]
        varies |= self.odd_features  # even a constant one tells left from right
        self.feature_gain.copy_(gains(features[..., None] * varies[:, None]))
        if parity:
            basis = basis.unflatten(-1, (self.signature.dim, -1))
            basis = (basis + parity * basis.mT).flatten(-2) / 2
        self.basis_gain.copy_(gains(basis))
        features = features * self.feature_gain
        self.feature_mean.copy_(features.mean(0))
        self.feature_spread.copy_(torch.where(self.feature_gain > 0, features.std(0), 1))
        self.feature_mean[self.odd_features], self.feature_spread[self.odd_features] = 0, 1
        # Only magnitudes that stay clear of zero may divide, and never by much less than was seen.
        least = features.amin(0)
        least[self.n_magnitudes :], least[self.odd_features] = 0, 0
        self.floors.copy_(torch.where(least > NEGLIGIBLE, least / 10, 0))

    def _raw(self, views: Views) -> tuple[Tensor, Tensor]:
        return self.features(views, self.constants(), self.input_scale)
