"""Regression that is exactly indifferent to the axes, and if asked to units, origin and labels."""

import warnings
from collections.abc import Hashable, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils.validation import check_is_fitted

from symlift._core.archive import Arrays, State, Storable
from symlift._core.data.containers import NamedRows, check_rows
from symlift._core.errors import InputError
from symlift._core.random import Seed, generator
from symlift._dimensions.dimension import Dimension
from symlift._dimensions.headers import header_unit
from symlift._dimensions.parsing import parse_unit
from symlift._dimensions.quantities import PLAIN, measured, rows_as_fitted
from symlift._equivariant.common.inputs import FEWEST_SAMPLES, finite
from symlift._equivariant.common.residuals import percent
from symlift._equivariant.common.signature import RANKS, Signature
from symlift._equivariant.nn.formula import formula, input_names
from symlift._equivariant.scales import RowScales, in_shared_units
from symlift._equivariant.sparse.base import Blueprint, EquivariantModel, isolated

if TYPE_CHECKING:
    from symlift._equivariant.sparse.fitting import NetworkFit
    from symlift._equivariant.sparse.problems import LeastSquares

_POOR = 0.1
"""Above this held-out error, the declared kinds are put to a test."""


class EquivariantRegressor(RegressorMixin, EquivariantModel, Storable):
    """Predict a scalar, vector or tensor that turns and mirrors with the inputs.

    The model is Σ_b c_b(invariant scalars) · basis_b, where each c_b is a sparse sum of monomials
    and, if that leaves something to learn, a neural network. It needs the ``torch`` extra.

    Parameters
    ----------
    inputs : list of str
        The kind of each input, in column order: "scalar", "vector", "tensor", "pseudoscalar" or
        "pseudovector". A vector takes ``dim`` columns, and a tensor ``dim**2``, row by row. In a
        mirror, a pseudoscalar or pseudovector changes sign once more than a true one. Torques and
        magnetic fields are pseudovectors, and in a plane they are pseudoscalars.
    output : str
        The kind of the target.
    dim : int, default=3
        The number of dimensions of space.
    hidden_vectors : int or "auto", default=0
        How many constant directions to learn. ``"auto"`` keeps as many as held-out data need.
    known_vectors : array of shape (k, dim), optional
        Constant vectors that are known, such as gravity. No change of units affects them.
    translation_invariant : bool or list of int, default=False
        The inputs that are positions, of which only differences matter. True means every vector.
        The output does not move with the origin, so predict a displacement and not a place.
    interchangeable : list of tuples of int, optional
        The inputs of each particle, such as ``[(0, 2), (1, 3)]`` for two masses and two positions.
    per_particle : bool, default=False
        Predict one output for each particle of ``interchangeable``, such as the force on it.
    units : list or mapping, optional
        A unit for each input or each column, or a mapping from column to unit. Pint quantities are
        converted to them. Every dimensional constant of the law must then be a column.
    target_units : str, optional
        With ``units``, makes the model covariant under every change of units as well.
    max_iter : int, default=2000
        The most L-BFGS iterations for a neural network. 0 keeps to monomials, which is faster.
    device : str, default="cpu"
        A PyTorch device that has double precision.
    random_state : int, Generator or None, default=0
    verbose : bool, default=False
        Show progress.

    Attributes
    ----------
    verdict_ : Verdict or None
        ``"found"`` if what the law leaves looks like noise. ``"approximate"`` if it has a pattern,
        but is under 1% of the target. Otherwise ``"none"``, with the likely cause. None for a
        model that was saved by a version without verdicts.
    formula_ : str or None
        The law as text, if it is a short sum without tensors or ``units``. The inputs go by the
        names of their columns, or else are x0, x1 and so on. h is a hidden vector, k a known one.
    validation_error_ : float
        The RMS error on the 15% of samples that were held out, relative to the size of the target,
        or to its spread for a scalar.
    hidden_vectors_ : ndarray of shape (k, dim)
        Unit vectors. Data fix neither their signs nor, for several, more than their span.
    hidden_evidence_ : HiddenVectorEvidence or None
        Whether the data need them. None if ``hidden_vectors=0``.
    active_symmetry_ : ActiveSymmetry
        The rotations and reflections that fix the known vectors and the needed hidden ones.
    network_ : symlift.nn.equivariant.EquivariantNetwork
    n_iter_ : int
        The most iterations that a neural network took, or 0 if none was needed.
    units_in_ : dict
        The units that ``X``, ``y`` and ``known_vectors`` came in, if ``units`` declares none. Later
        quantities are converted to them, and plain numbers and predictions are in them.
    columns_ : dict or None
        For a model that a command fitted, the columns of its table.

    References
    ----------
    Villar, Hogg, Yao, Kevrekidis and Schölkopf, "The passive symmetries of machine learning", 2023.

    Examples
    --------
    >>> import numpy as np
    >>> from symlift import EquivariantRegressor
    >>> arm, force = np.random.default_rng(0).normal(size=(2, 100, 3))
    >>> model = EquivariantRegressor(["vector", "vector"], "pseudovector", random_state=0)
    >>> print(model.fit(np.c_[arm, force], np.cross(arm, force)).formula_)
    y = 1 (x0×x1)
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
        per_particle: bool = False,
        units: Any = None,
        target_units: Any = None,
        max_iter: int = 2000,
        device: str = "cpu",
        random_state: Seed = 0,
        verbose: bool = False,
    ) -> None:
        self.inputs = inputs
        self.output = output
        self.dim = dim
        self.hidden_vectors = hidden_vectors
        self.known_vectors = known_vectors
        self.translation_invariant = translation_invariant
        self.interchangeable = interchangeable
        self.per_particle = per_particle
        self.units = units
        self.target_units = target_units
        self.max_iter = max_iter
        self.device = device
        self.random_state = random_state
        self.verbose = verbose

    @isolated
    def fit(self, X: Any, y: Any) -> Self:
        """Minimise the squared Euclidean error.

        Parameters
        ----------
        X : array or data frame of shape (n_samples, n_columns)
            The inputs. Equal rows count as one sample, with the mean of their targets.
        y : array of shape (n_samples,) or (n_samples, n_targets)
            Further axes, as in ``(n_samples, n_particles, dim)``, are flattened. If all tensors are
            symmetric, or all antisymmetric, so are the predictions.

        Returns
        -------
        self
        """
        from symlift._equivariant.diagnosis import judge_regression
        from symlift._equivariant.sparse.problems import LeastSquares

        signature = self._signature()
        rows = self._rows(X, signature, reset=True)
        names: list[Hashable] = list(getattr(self, "feature_names_in_", range(signature.n_columns)))
        self._scales, sorts, unit = None, None, np.ones(len(rows.values))
        if self.units is not None or self.target_units is not None:
            self._scales = RowScales.choose(signature, names, self.units, self.target_units, rows)
        declared = str(self._scales.target) if self._scales else None
        y, y_unit = _targets(y, signature, len(unit), declared)
        own = {} if self._scales else {"X": rows.units, "y": y_unit and [y_unit]}
        X = in_shared_units(rows.values, own.get("X"), signature, names)
        if self._scales:
            X, unit = self._scales.reduce(rows)
            y = self._scales.target.to_si(y) / unit[:, None]
            sorts = list(map(str, self._scales.dimensions))
        first, y, counts = _merged_repeats(rows.values, y)
        # Misses are weighed in the target's own units, which are the same for every row.
        X, weight = X[first], unit[first] * np.sqrt(counts)
        weight /= np.sqrt(np.mean(weight**2))
        centred = signature.output == "scalar"
        self._offset = float(np.average(y.mean(1), weights=weight**2)) if centred else 0.0
        y = y - self._offset
        size = float(np.sqrt(np.mean(weight**2 * (y**2).sum(1))))
        problem = LeastSquares(*map(self._tensor, (X, y, weight / (size or 1))))
        blueprint = vars(signature) | {"sorts": sorts}
        fit = self._search([(blueprint, problem)], np.arange(len(X)), size, _parity(y, signature))
        suspect = fit.error > _POOR and set(signature.inputs) != {"scalar"}
        mirror = self._wrong_kind(blueprint, fit, problem, size) if suspect else None
        verdict = judge_regression(fit.network, problem, first, fit.error, fit.n_held_out, mirror)
        self._keep(blueprint, fit, verdict)
        self.units_in_ |= {name: list(units) for name, units in own.items() if units}
        return self

    @isolated
    def predict(
        self, X: Any, *, known_vectors: Any = None, hidden_vectors: Any = None
    ) -> np.ndarray:
        """Predict the targets of new rows.

        Parameters
        ----------
        X : array or data frame of shape (n_samples, n_columns)
        known_vectors, hidden_vectors : array of shape (k, dim), optional
            Vectors to use in place of those of the fit.

        Returns
        -------
        ndarray of shape (n_samples,) for one scalar, and otherwise (n_samples, n_targets)
        """
        network = self._with_vectors(known_vectors, hidden_vectors).requires_grad_(False)
        signature = network.signature
        rows = self._rows(X, signature, reset=False)
        if self._scales:
            X, unit = self._scales.reduce(rows)
        else:
            X, unit = rows_as_fitted(self, rows).values, np.ones(1)
            X = in_shared_units(X, self.units_in_.get("X"), signature, rows.names)
        blocks = self._tensor(X).split(network.batch_size())
        y = np.concatenate([network(block).cpu().numpy() for block in blocks])
        y = (y + self._offset) * unit[:, None]
        if self._scales:
            y = self._scales.target.from_si(y)
        return y if RANKS[signature.output] or signature.per_particle else y[:, 0]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R² of the predictions. ``y`` may be a Pint quantity."""
        check_is_fitted(self)
        unit = str(self._scales.target) if self._scales else self.units_in_.get("y", [PLAIN])[0]
        y = measured(y, "y", unit)[0]
        return super().score(X, y.reshape(len(y), -1), sample_weight)

    @property
    def formula_(self) -> str | None:
        check_is_fitted(self)
        signature = self.network_.signature
        names = input_names(signature, getattr(self, "feature_names_in_", None))
        output = "y[i]" if signature.per_particle else "y"
        if self._scales or self._meaningless():
            return None
        return formula(self.network_, names, [output], self._offset)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.target_tags.multi_output = bool(RANKS.get(self.output) or self.per_particle)
        return tags

    def _wrong_kind(
        self, blueprint: Blueprint, fit: "NetworkFit", problem: "LeastSquares", size: float
    ) -> str | None:
        """Advice if a model that tells left from right does far better, as for a cross product."""
        from symlift._equivariant.sparse.fitting import quick_error

        rng = generator(self.random_state)
        handed = blueprint | {"inputs": (*blueprint["inputs"], "pseudoscalar")}
        handed["sorts"] = blueprint["sorts"] and [*blueprint["sorts"], "1"]
        ones = problem.x.new_ones(len(problem), 1)
        problem = replace(problem, x=self._torch().cat([problem.x, ones], 1))
        constants = fit.network.constants().cpu().numpy()
        try:
            error = quick_error(self._builder(handed, problem, constants, rng, size), problem, rng)
        except InputError:  # too many vectors to form their cross products
            return None
        if error >= fit.error / 2:
            return None
        return (
            f"It is only {percent(error)} if mirror images need not obey the same law. The output "
            "or an input probably has the wrong kind. Declare a cross product, torque or magnetic "
            "field as 'pseudovector', and a determinant or triple product as 'pseudoscalar'."
        )

    def _signature(self) -> Signature:
        plain = Signature.checked(self.inputs, self.output, self.dim)
        vectors = [i for i, kind in enumerate(plain.inputs) if kind == "vector"]
        if (
            plain.output == "vector"
            and not (vectors or self.hidden_vectors or plain.oriented)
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
        signature = Signature.checked(
            self.inputs,
            self.output,
            self.dim,
            positions,
            self.interchangeable or (),
            self.per_particle,
        )
        if len(signature.positions) == 1:
            raise InputError(
                "Translation invariance needs at least two positions: of a single one it leaves "
                "nothing. Add the point that it is measured from, or turn the option off."
            )
        return signature

    def _rows(self, X: Any, signature: Signature, reset: bool) -> NamedRows:
        rows = check_rows(self, X, reset=reset)
        # A header gives the unit of a column that is no quantity, unless `units` does.
        if reset and rows.names and self.units is None:
            given = zip(rows.names, rows.units or [None] * len(rows.names), strict=True)
            units = [unit or header_unit(name, strict=True) for name, unit in given]
            rows = replace(rows, units=units if any(units) else None)
        if reset and len(rows.values) < FEWEST_SAMPLES:
            raise InputError(
                f"A fit needs at least {FEWEST_SAMPLES} samples; got n_samples={len(rows.values)}."
            )
        if rows.values.shape[1] != signature.n_columns:
            kinds = ", ".join(
                f"{signature.inputs.count(kind)} × {signature.width(kind)} for {kind}s"
                for kind in dict.fromkeys(signature.inputs)
            )
            raise InputError(
                f"X has {rows.values.shape[1]} feature(s), but in {signature.dim} dimensions the "
                f"declared inputs take {signature.n_columns} columns ({kinds}). Check inputs "
                "and dim."
            )
        return replace(rows, values=finite(rows.values, "X"))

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
        state["yardsticks"] = scales and [
            list(map(str, d.exponents)) for d in scales.base_dimensions
        ]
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


def _targets(
    y: Any, signature: Signature, n_samples: int, unit: str | None
) -> tuple[np.ndarray, str | None]:
    """One row of targets for each sample, in ``unit`` or else in the first of their own."""
    if y is None:
        raise InputError("The fit requires y to be passed, but the target y is None.")
    y, unit = measured(y, "y", unit)
    y = finite(y, "y")
    if y.shape[:1] != (n_samples,) or y.size != n_samples * signature.n_targets:
        each = " for each particle" * signature.per_particle
        raise InputError(
            f"y has shape {y.shape}, but {n_samples} samples of a {signature.output}{each} in "
            f"{signature.dim} dimensions take ({n_samples}, {signature.n_targets}). Check output "
            "and dim."
        )
    return y.reshape(n_samples, -1), unit


def _merged_repeats(X: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The first of each set of equal rows, their mean target, and their number.

    A held-out copy of a training row would reward a model that only remembers the noise.
    """
    first, codes, counts = np.unique(X, True, True, True, axis=0)[1:]
    if len(first) < FEWEST_SAMPLES:
        warnings.warn(
            f"X has only {len(first)} distinct row(s), so none can be held out. validation_error_ "
            "and hidden_evidence_ say nothing about other inputs.",
            stacklevel=4,
        )
        return np.arange(len(X)), y, np.ones(len(X))
    sums, order = np.zeros((len(first), y.shape[1])), np.argsort(first)
    np.add.at(sums, codes, y)
    return first[order], (sums / counts[:, None])[order], counts[order]


def _parity(y: np.ndarray, signature: Signature) -> int:
    """+1 if the targets are symmetric tensors, −1 if they are antisymmetric, and else 0."""
    if signature.output != "tensor":
        return 0
    y = y.reshape(-1, signature.dim, signature.dim)
    size = 1e-6 * np.linalg.norm(y)
    return next((sign for sign in (1, -1) if np.linalg.norm(y - sign * y.mT) <= size), 0)
