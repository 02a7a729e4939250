"""What the equivariant estimators share: constant vectors, fitting, and the model file."""

import warnings
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from copy import deepcopy
from functools import wraps
from numbers import Integral
from typing import TYPE_CHECKING, Any, TypeVar, cast

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from symlift._core.archive import Arrays, State, decode, encode
from symlift._core.errors import InputError, require, whole_number
from symlift._core.random import Seed, generator
from symlift._core.threads import idle_cores
from symlift._core.verdict import Verdict
from symlift._dimensions.quantities import PLAIN, measured
from symlift._equivariant.common.evidence import ActiveSymmetry, HiddenVectorEvidence
from symlift._equivariant.common.inputs import constant_vectors, hidden_count, unit_vectors

if TYPE_CHECKING:
    from torch import Tensor

    from symlift._equivariant.nn.network import EquivariantNetwork
    from symlift._equivariant.sparse.fitting import Builder, NetworkFit
    from symlift._equivariant.sparse.problems import LeastSquares

_CALIBRATION_VIEWS = 20_000
"""Enough to know the size and the range of each invariant."""

Blueprint = dict[str, Any]
"""The arguments of an ``EquivariantNetwork`` that say what its columns are."""

Method = TypeVar("Method", bound=Callable[..., Any])


def isolated(method: Method) -> Method:
    """Run a method free of the caller's gradient mode, autocast and default device."""

    @wraps(method)
    def run(owner: Any, *arguments: Any, **options: Any) -> Any:
        kind = owner if isinstance(owner, type) else type(owner)
        torch = require("torch", "torch", kind.__name__)
        with ExitStack() as stack:
            stack.enter_context(torch.inference_mode(False))
            stack.enter_context(torch.no_grad())
            for device in ("cpu", "cuda"):
                if torch.is_autocast_enabled(device):
                    stack.enter_context(torch.autocast(device, enabled=False))
            if torch.empty(0).device.type != "cpu":  # PyTorch 2.4 names no default in a context
                stack.enter_context(torch.device("cpu"))
            return method(owner, *arguments, **options)

    return cast(Method, run)


def is_flexible(network: "EquivariantNetwork", most: int = 4) -> bool:
    """Whether a law has a neural part, or more than ``most`` terms for each body."""
    inputs = len(network.features.members[1])
    return network.mlp is not None or len(network.terms) > most * max(
        inputs // 2, network.signature.n_outputs
    )


class EquivariantModel(BaseEstimator):
    """An estimator whose fitted part is one ``EquivariantNetwork``, in double precision."""

    hidden_vectors: int | str
    known_vectors: Any
    max_iter: int
    device: str
    random_state: Seed
    verbose: bool
    network_: "EquivariantNetwork"
    columns_: dict[str, Any] | None
    units_in_: dict[str, Any]
    verdict_: Verdict | None

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "network_")

    def _torch(self) -> Any:
        return require("torch", "torch", type(self).__name__)

    def _tensor(self, values: np.ndarray) -> "Tensor":
        torch = self._torch()
        try:
            return torch.tensor(np.ascontiguousarray(values, float), device=self.device)
        except (AssertionError, ImportError, RuntimeError, TypeError) as error:
            raise InputError(
                f"device={self.device!r} cannot hold double-precision tensors here "
                f"({str(error).splitlines()[0]}). Try device='cpu'."
            ) from error

    def _search(
        self,
        candidates: Sequence[tuple[Blueprint, "LeastSquares"]],
        groups: np.ndarray,
        output_scale: float,
        parity: int = 0,
    ) -> "NetworkFit":
        """Fit one of the networks that the blueprints describe; ``fit_network`` says which."""
        from symlift._equivariant.sparse.fitting import fit_network

        rng, (wanted, known) = generator(self.random_state), self._vectors(candidates[0][0]["dim"])
        max_iter = whole_number(self.max_iter, "max_iter")
        options = [
            (self._builder(blueprint, problem, known, rng, output_scale, parity), problem)
            for blueprint, problem in candidates
        ]
        for build, _ in options:
            build(wanted or 0)  # refuses a size past the limits before any work is done
        with idle_cores():
            return fit_network(options, groups, wanted, max_iter, rng, self.verbose)

    def _vectors(self, dim: int) -> tuple[int | None, np.ndarray]:
        """How many hidden vectors are asked for, and the known ones."""
        known = constant_vectors(self.known_vectors, "known_vectors", dim)
        return hidden_count(self.hidden_vectors, dim), known

    def _keep(self, blueprint: Blueprint, fit: "NetworkFit", verdict: Verdict) -> None:
        """Take on a fit, and warn of its doubts."""
        wanted, known = self._vectors(blueprint["dim"])
        self._blueprint, self.verdict_ = blueprint, verdict
        self.n_iter_, self.validation_error_, self.columns_ = fit.n_iter, fit.error, None
        unit = measured(self.known_vectors, "known_vectors")[1] if len(known) else None
        self.units_in_ = {"known_vectors": [unit]} if unit else {}
        self._adopt(fit.network, fit.evidence, ActiveSymmetry.fixing(np.r_[known, fit.needed]))
        for doubt in (
            fit.evidence and fit.evidence.doubt(wanted),
            not verdict.positive and verdict,
        ):
            if doubt:
                warnings.warn(str(doubt), stacklevel=4)

    def _meaningless(self) -> bool:
        """Whether the law is a long sum that the data do not bear out, which is not printed."""
        return (
            self.verdict_ is not None
            and not self.verdict_.positive
            and is_flexible(self.network_, 3)
        )

    def _builder(
        self,
        blueprint: Blueprint,
        problem: "LeastSquares",
        known: np.ndarray,
        rng: np.random.Generator,
        output_scale: float,
        parity: int = 0,
    ) -> "Builder":
        """Makes networks calibrated on ``problem``; see ``calibrate`` for ``parity``."""
        n_views = max(1, len(blueprint["particles"]) ** 2)
        chosen = rng.permutation(len(problem))[: _CALIBRATION_VIEWS // n_views + 5]
        typical = problem[self._torch().as_tensor(chosen)].rows()

        def build(n_hidden: int) -> "EquivariantNetwork":
            hidden = rng.standard_normal((n_hidden, blueprint["dim"]))
            network = self._build(blueprint, known, hidden, width=0)
            network.calibrate(typical, parity=parity, output_scale=output_scale)
            return network

        return build

    def _build(
        self, blueprint: Blueprint, known: np.ndarray, hidden: np.ndarray, width: int
    ) -> "EquivariantNetwork":
        torch = self._torch()
        from symlift._equivariant.nn.network import EquivariantNetwork

        network = EquivariantNetwork(
            **blueprint,
            hidden_vectors=len(hidden),
            known_vectors=known,
            width=width,
            generator=torch.Generator(),
        ).to(self.device, torch.float64)
        network.set_vectors(known=self._tensor(known), hidden=self._tensor(hidden))
        return network

    def _adopt(
        self,
        network: "EquivariantNetwork",
        evidence: HiddenVectorEvidence | None,
        symmetry: ActiveSymmetry,
    ) -> None:
        self.hidden_vectors_ = network.directions().detach().cpu().numpy()
        self.hidden_evidence_, self.active_symmetry_, self.network_ = evidence, symmetry, network

    def _with_vectors(self, known_vectors: Any, hidden_vectors: Any) -> "EquivariantNetwork":
        """A copy of the network on ``device``, with any new constant vectors in their places."""
        check_is_fitted(self)
        network = deepcopy(self.network_).to(self._tensor(np.zeros(0)).device)
        dim = network.signature.dim
        if hidden_vectors is not None:
            new = unit_vectors(hidden_vectors, "hidden_vectors", dim, len(network.hidden))
            network.set_vectors(hidden=new)
        if known_vectors is not None:
            (unit,) = self.units_in_.get("known_vectors", [PLAIN])
            known_vectors = measured(known_vectors, "known_vectors", unit)[0]
            new = constant_vectors(known_vectors, "known_vectors", dim, len(network.known))
            old = network.known.cpu().numpy()
            if not np.allclose(new @ new.T, old @ old.T, rtol=0, atol=1e-4 * (old**2).sum()):
                warnings.warn(
                    "The known vectors have other lengths or mutual angles than in training, and "
                    "data taken at one value cannot show how the law depends on those. The "
                    "prediction follows the simplest law that fitted.",
                    stacklevel=4,
                )
            network.set_vectors(known=self._tensor(new))
        return network

    def _export(self) -> tuple[State, Arrays]:
        check_is_fitted(self)
        params = self.get_params() | {"device": "cpu"}
        if not isinstance(self.random_state, Integral):
            params["random_state"] = None
        if self.known_vectors is not None:
            params["known_vectors"] = self.network_.known.tolist()
        evidence = self.hidden_evidence_
        state = {
            "params": params,
            "blueprint": self._blueprint,
            "terms": self.network_.terms,
            "evidence": evidence and vars(evidence),
            "verdict": self.verdict_ and encode(self.verdict_)[0],
            "columns": self.columns_,
            "n_iter": self.n_iter_,
            "validation_error": self.validation_error_,
        }
        arrays = {name: value.cpu().numpy() for name, value in self.network_.state_dict().items()}
        return state, arrays | {"fixed_axes": self.active_symmetry_.axes}

    @classmethod
    @isolated
    def _restore(cls, state: State, arrays: Arrays) -> Any:
        model = cls(**state["params"])
        model._blueprint, evidence = state["blueprint"], state["evidence"]
        if arrays["hidden"].shape[1] != model._blueprint["dim"]:
            raise ValueError("the arrays are of another dimension than the header says")
        width = len(arrays["mlp.second"]) if "mlp.second" in arrays else 0
        network = model._build(model._blueprint, arrays["known"], arrays["hidden"], width)
        network.set_terms([(b, tuple(map(tuple, monomial))) for b, monomial in state["terms"]])
        symmetry = ActiveSymmetry(arrays.pop("fixed_axes"))
        try:
            network.load_state_dict({name: model._tensor(a) for name, a in arrays.items()})
            network(model._tensor(np.ones(network.signature.n_columns)))
        except RuntimeError as error:
            raise ValueError("the arrays do not fit the network in the header") from error
        model.n_iter_, model.validation_error_ = state["n_iter"], state["validation_error"]
        model.columns_ = state["columns"]
        model.verdict_ = state["verdict"] and decode(Verdict, state["verdict"], {})
        evidence = evidence and decode(HiddenVectorEvidence, evidence, {})
        model._adopt(network, evidence, symmetry)
        return model
