"""Regression that is exactly indifferent to the axes, and if asked to units, origin and labels."""

from collections.abc import Hashable, Sequence
from fractions import Fraction
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils.validation import validate_data

from symlift._core.archive import Arrays, State, Storable
from symlift._core.errors import InputError
from symlift._core.random import Seed
from symlift._dimensions.dimension import Dimension
from symlift._dimensions.parsing import parse_unit
from symlift._equivariant.base import EquivariantModel
from symlift._equivariant.inputs import FEWEST_SAMPLES, finite
from symlift._equivariant.scales import RowScales
from symlift._equivariant.signature import Signature


class EquivariantRegressor(RegressorMixin, EquivariantModel, Storable):
    """Predict a scalar, vector or tensor that turns and mirrors with the inputs.

    The model is Σ_b c_b(invariant scalars) · basis_b, where each c_b is a sparse sum of monomials
    and, if that leaves something to learn, a neural network. It needs the ``torch`` extra.

    Parameters
    ----------
    inputs : list of "scalar", "vector" or "tensor"
        In column order. A vector takes ``dim`` columns, and a tensor ``dim**2``, row by row.
    output : "scalar", "vector" or "tensor"
    dim : int
    hidden_vectors : int or "auto"
        How many constant directions to learn; ``"auto"`` keeps as many as held-out data need.
    known_vectors : array of shape (k, dim), optional
        Constant vectors that are known, such as gravity. ``predict`` can be given others.
    translation_invariant : bool or list of int
        The inputs that are positions, of which only differences matter; True means every vector.
    interchangeable : list of tuples of int, optional
        The inputs of each particle, such as ``[(0, 2), (1, 3)]`` for two masses and two positions.
    units : list or mapping, optional
        A unit for each input or each column, or a mapping from column to unit.
    target_units : str, optional
        With ``units``, makes the model covariant under every change of units as well.
    max_iter : int
        The most L-BFGS iterations for a neural network; 0 keeps to monomials.
    device : str
    random_state : int, Generator or None
    verbose : bool

    Attributes
    ----------
    hidden_vectors_ : ndarray of shape (k, dim)
        Unit vectors. Data fix neither their signs nor, for several, more than their span.
    hidden_evidence_ : HiddenVectorEvidence or None
        Whether the data need them; None if ``hidden_vectors=0``.
    active_symmetry_ : ActiveSymmetry
        The subgroup that fixes the known vectors and the needed hidden ones.
    validation_error_ : float
        The RMS error on the 15% of samples that were held out, relative to the target's size.
    network_ : symlift.nn.equivariant.EquivariantNetwork
    n_iter_ : int
        The most iterations that a neural network took; 0 if none was needed.
    """

    def __init__(
        self,
        inputs: Sequence[str],
        output: str,
        dim: int = 3,
        hidden_vectors: int | str = 0,
        *,
        known_vectors: Any = None,
        translation_invariant: bool | Sequence[int] = False,
        interchangeable: Sequence[Sequence[int]] | None = None,
        units: Any = None,
        target_units: Any = None,
        max_iter: int = 2000,
        device: str = "cpu",
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.inputs = inputs
        self.output = output
        self.dim = dim
        self.hidden_vectors = hidden_vectors
        self.known_vectors = known_vectors
        self.translation_invariant = translation_invariant
        self.interchangeable = interchangeable
        self.units = units
        self.target_units = target_units
        self.max_iter = max_iter
        self.device = device
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any) -> Self:
        """Fit on ``X`` of shape ``(n, n_columns)`` and ``y`` of shape ``(n, dim**rank)``."""
        self._torch()
        from symlift._equivariant.sparse.problems import Problem

        signature = self._signature()
        X = self._rows(X, signature, reset=True)
        y = _targets(y, signature, len(X))
        names: list[Hashable] = list(getattr(self, "feature_names_in_", range(X.shape[1])))
        self._scales, sorts, unit = None, None, np.ones(len(X))
        if self.units is not None or self.target_units is not None:
            self._scales = RowScales.choose(signature, names, self.units, self.target_units, X)
            X, unit = self._scales.reduce(X)
            y = self._scales.target.to_si(y) / unit[:, None]
            sorts = list(map(str, self._scales.dimensions))
        # Misses are weighed in the target's own units, which are the same for every row.
        weight = unit / np.sqrt(np.mean(unit**2))
        centred = signature.output == "scalar"
        self._offset = float(np.average(y[:, 0], weights=weight**2)) if centred else 0.0
        y = y - self._offset
        size = float(np.sqrt(np.mean(weight**2 * (y**2).sum(1))))
        problem = Problem(*map(self._tensor, (X, y, weight / (size or 1))))
        blueprint = vars(signature) | {"sorts": sorts}
        self._fit(blueprint, problem, np.arange(len(X)), size, _parity(y, signature))
        return self

    def predict(
        self, X: Any, *, known_vectors: Any = None, hidden_vectors: Any = None
    ) -> np.ndarray:
        """Outputs of shape ``(n,)`` or ``(n, dim**rank)``, with other constant vectors if given."""
        network = self._with_vectors(known_vectors, hidden_vectors).requires_grad_(False)
        X, unit = self._rows(X, network.signature, reset=False), np.ones(1)
        if self._scales:
            X, unit = self._scales.reduce(X)
        blocks = self._tensor(X).split(network.batch_size())
        y = np.concatenate([network(block).cpu().numpy() for block in blocks])
        y = (y + self._offset) * unit[:, None]
        if self._scales:
            y = self._scales.target.from_si(y)
        return y[:, 0] if network.signature.output == "scalar" else y

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = self.output != "scalar"
        return tags

    def _signature(self) -> Signature:
        plain = Signature.checked(self.inputs, self.output, self.dim)
        vectors = [i for i, kind in enumerate(plain.inputs) if kind == "vector"]
        if (
            plain.output == "vector"
            and not (vectors or self.hidden_vectors)
            and self.known_vectors is None
        ):
            raise InputError(
                "No vector can be made without one among the inputs, since reversing every axis "
                "changes no scalar or tensor. Add a vector, or set hidden_vectors=1."
            )
        positions = self.translation_invariant
        if isinstance(positions, bool | np.bool_):
            positions = vectors if positions else []
        if self.interchangeable is True:
            raise InputError(
                "interchangeable lists each particle's inputs, as in [(0, 2), (1, 3)]."
            )
        return Signature.checked(
            self.inputs, self.output, self.dim, positions, self.interchangeable or ()
        )

    def _rows(self, X: Any, signature: Signature, reset: bool) -> np.ndarray:
        rows = finite(X, "X")
        if rows.ndim != 2 or rows.shape[1] != signature.n_columns:
            kinds = ", ".join(
                f"{signature.inputs.count(kind)} × {signature.width(kind)} for {kind}s"
                for kind in dict.fromkeys(signature.inputs)
            )
            raise InputError(
                f"X has shape {rows.shape}, but in {signature.dim} dimensions the declared inputs "
                f"take {signature.n_columns} columns ({kinds}). Check inputs and dim."
            )
        if reset and len(rows) < FEWEST_SAMPLES:
            raise InputError(f"A fit needs at least {FEWEST_SAMPLES} samples; got {len(rows)}.")
        try:
            validate_data(self, X, reset=reset, skip_check_array=True)
        except ValueError as error:
            raise InputError(str(error)) from error
        return rows

    def _export(self) -> tuple[State, Arrays]:
        state, arrays = super()._export()
        signature, params, scales = self.network_.signature, state["params"], self._scales
        params["translation_invariant"] = list(signature.positions) or False
        params["interchangeable"] = signature.particles or None
        if scales:
            params["units"], params["target_units"] = (
                list(map(str, scales.units)),
                str(scales.target),
            )
        state["yardsticks"] = scales and [list(map(str, d.exponents)) for d in scales.yardsticks]
        state["offset"], state["names"] = self._offset, getattr(self, "feature_names_in_", None)
        return state, arrays

    @classmethod
    def _restore(cls, state: State, arrays: Arrays) -> Self:
        model = super()._restore(state, arrays)
        signature = model.network_.signature
        model.n_features_in_, model._offset = signature.n_columns, float(state["offset"])
        if state["names"] is not None:
            model.feature_names_in_ = np.array(state["names"], object)
        model._scales = None
        if state["yardsticks"] is not None:
            model._scales = RowScales(
                signature,
                state["names"] or list(range(signature.n_columns)),
                [parse_unit(text) for text in model.units],
                parse_unit(model.target_units),
                [Dimension(tuple(map(Fraction, powers))) for powers in state["yardsticks"]],
            )
        return model


def _targets(y: Any, signature: Signature, n_samples: int) -> np.ndarray:
    y, width = finite(y, "y"), signature.width(signature.output)
    if y.shape[:1] != (n_samples,) or y.size != n_samples * width:
        raise InputError(
            f"y has shape {y.shape}, but {n_samples} samples of a {signature.output} in "
            f"{signature.dim} dimensions take ({n_samples}, {width}). Check output and dim."
        )
    return y.reshape(n_samples, width)


def _parity(y: np.ndarray, signature: Signature) -> int:
    """+1 if the targets are symmetric tensors, −1 if they are antisymmetric, and else 0."""
    if signature.output != "tensor":
        return 0
    y = y.reshape(-1, signature.dim, signature.dim)
    size = 1e-6 * np.linalg.norm(y)
    return next((sign for sign in (1, -1) if np.linalg.norm(y - sign * y.mT) <= size), 0)
