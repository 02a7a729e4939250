"""Learning the motion of any number of bodies from short stretches of it."""

from numbers import Real
from typing import Any, Self

import numpy as np

from symlift._core.archive import Arrays, State, Storable
from symlift._core.errors import InputError
from symlift._core.random import Seed
from symlift._equivariant.base import EquivariantModel
from symlift._equivariant.inputs import FEWEST_SAMPLES, finite
from symlift._equivariant.signature import count, phase_space

MAX_ROLLOUT_VALUES = 2**28


class EquivariantDynamics(EquivariantModel, Storable):
    """A Hamiltonian H(q, p) that is exactly indifferent to rotations and reflections.

    H is a sparse sum of monomials in the invariant scalars of the positions, momenta and constant
    vectors and, if that leaves something to learn, a neural network. Masses and force laws are
    learned, and H need not split into kinetic and potential energy. It needs the ``torch`` extra.

    Parameters
    ----------
    hidden_vectors : int or "auto"
        How many constant directions to learn; ``"auto"`` keeps as many as held-out data need.
    known_vectors : array of shape (k, dim), optional
        Constant vectors that are known, such as gravity. ``rollout`` can be given others.
    translation_invariant : bool
        H depends on differences of positions alone, so the total momentum is conserved.
    interchangeable : bool
        All bodies are alike.
    max_iter : int
        The most L-BFGS iterations for a neural network; 0 keeps to monomials.
    device : str
    random_state : int, Generator or None
    verbose : bool

    Attributes
    ----------
    hidden_vectors_, hidden_evidence_, active_symmetry_, network_, n_iter_
        As for ``EquivariantRegressor``.
    validation_error_ : float
        The RMS miss of one held-out step, relative to the length of a step.
    dt_ : float
    """

    def __init__(
        self,
        hidden_vectors: int | str = 0,
        *,
        known_vectors: Any = None,
        translation_invariant: bool = False,
        interchangeable: bool = False,
        max_iter: int = 1000,
        device: str = "cpu",
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.hidden_vectors = hidden_vectors
        self.known_vectors = known_vectors
        self.translation_invariant = translation_invariant
        self.interchangeable = interchangeable
        self.max_iter = max_iter
        self.device = device
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, q: Any, p: Any, dt: float) -> Self:
        """Fit on positions and momenta of shape ``(n, steps, bodies, dim)``, ``dt`` apart."""
        self._torch()
        from symlift._equivariant.sparse.problems import Collocation

        states, dt = _states(q, p, ("n", "steps", "bodies", "dim")), _interval(dt)
        n, steps, _, n_bodies, dim = states.shape
        if n * (steps - 1) < FEWEST_SAMPLES:
            raise InputError(
                f"A fit needs at least {FEWEST_SAMPLES} pairs of consecutive states; {n} "
                f"trajectories of {steps} states have {n * (steps - 1)}."
            )
        start, end = (s.reshape(-1, 2, n_bodies, dim) for s in (states[:, :-1], states[:, 1:]))
        if self.translation_invariant:
            _check_momentum((end - start)[:, 1])
        places = start[:, 0] - start[:, 0].mean(1, keepdims=True) * self.translation_invariant
        scale = np.array([_rms(places) or 1, _rms(start[:, 1]) or 1])
        # An energy of this size moves the bodies about as far as they are seen to move.
        energy = (scale[1] * _rms((end - start)[:, 0]) + scale[0] * _rms((end - start)[:, 1])) / dt
        problem = Collocation.between(
            self._tensor(start), self._tensor(end), dt, self.interchangeable
        )
        blueprint = phase_space(n_bodies, dim, self.translation_invariant, self.interchangeable)
        self._fit(blueprint, problem, np.repeat(np.arange(n), steps - 1), energy)
        self.dt_, self._scale = dt, scale
        return self

    def rollout(
        self,
        q0: Any,
        p0: Any,
        n_steps: int,
        *,
        dt: float | None = None,
        known_vectors: Any = None,
        hidden_vectors: Any = None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Positions and momenta ``(n, n_steps, bodies, dim)`` after starts ``(n, bodies, dim)``.

        ``dt`` is that of the training data unless given, as are the constant vectors.
        """
        network = self._with_vectors(known_vectors, hidden_vectors).requires_grad_(False)
        from symlift._equivariant.nn.hamiltonian import integrate

        start, n_steps = self._fitting_states(q0, p0, ("n",)), count(n_steps, "n_steps", least=1)
        if start.size * n_steps > MAX_ROLLOUT_VALUES:
            raise InputError(
                f"This rollout would hold {start.size * n_steps:,} numbers, and the limit is "
                f"{MAX_ROLLOUT_VALUES:,}. Ask for fewer steps, or a longer dt."
            )
        dt = self.dt_ if dt is None else _interval(dt)
        # A longer interval than in training is covered in equal parts of about that length.
        parts = int(np.ceil(dt / self.dt_ - 1e-9))
        scale = self._tensor(self._scale)
        path = integrate(network, self._tensor(start), n_steps, dt, parts, scale).cpu().numpy()
        return path[:, :, 0], path[:, :, 1]

    def energy(
        self, q: Any, p: Any, *, known_vectors: Any = None, hidden_vectors: Any = None
    ) -> np.ndarray:
        """The learned H, up to a constant, of states of shape ``(..., bodies, dim)``."""
        network = self._with_vectors(known_vectors, hidden_vectors).requires_grad_(False)
        states = self._fitting_states(q, p, ("...",) * (finite(q, "q").ndim - 2))
        rows = self._tensor(states.reshape(-1, network.signature.n_columns))
        values = [network(block).cpu().numpy() for block in rows.split(network.batch_size())]
        return np.concatenate(values).reshape(states.shape[:-3])

    def _fitting_states(self, q: Any, p: Any, leading: tuple[str, ...]) -> np.ndarray:
        states, signature = _states(q, p, (*leading, "bodies", "dim")), self.network_.signature
        if states.shape[-2:] != (len(signature.inputs) // 2, signature.dim):
            raise InputError(
                f"The model was fitted on {len(signature.inputs) // 2} bodies in {signature.dim} "
                f"dimensions; got {states.shape[-2]} in {states.shape[-1]}."
            )
        return states

    def _export(self) -> tuple[State, Arrays]:
        state, arrays = super()._export()
        return state | {"dt": self.dt_, "state_scale": self._scale}, arrays

    @classmethod
    def _restore(cls, state: State, arrays: Arrays) -> Self:
        model = super()._restore(state, arrays)
        model.dt_, model._scale = _interval(state["dt"]), np.reshape(state["state_scale"], 2)
        return model


def _states(q: Any, p: Any, axes: tuple[str, ...]) -> np.ndarray:
    """Positions and momenta as one array, ``(..., 2, bodies, dim)``."""
    q, p = finite(q, "q"), finite(p, "p")
    if q.shape != p.shape or q.ndim != len(axes) or not q.size:
        raise InputError(
            f"q and p must both have the shape ({', '.join(axes)}), with no empty axis; got "
            f"{q.shape} and {p.shape}."
        )
    return np.stack([q, p], -3)


def _interval(dt: Any) -> float:
    if not isinstance(dt, Real) or not 0 < float(dt) < np.inf:
        raise InputError(f"dt must be one positive number, the time between states; got {dt!r}.")
    return float(dt)


def _rms(vectors: np.ndarray) -> float:
    return float(np.sqrt((vectors**2).sum(-1).mean()))


def _check_momentum(kicks: np.ndarray) -> None:
    """Refuse a steady drift in the total momentum, which noise does not produce."""
    total = kicks.sum(1)
    drift = np.linalg.norm(total.mean(0))
    if drift > max(5 * _rms(total - total.mean(0)) / len(total) ** 0.5, 0.01 * _rms(kicks)):
        raise InputError(
            "The total momentum drifts, as it does in a uniform field, and a translation-invariant "
            "Hamiltonian conserves it. Set translation_invariant=False and hidden_vectors='auto'."
        )
