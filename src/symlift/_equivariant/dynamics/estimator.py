"""Learning the motion of any number of bodies from measured trajectories."""

import warnings
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from symlift._core.archive import Arrays, State, Storable
from symlift._core.errors import InputError
from symlift._core.random import Seed
from symlift._dimensions.quantities import PLAIN
from symlift._equivariant.common.evidence import UNEXPLAINED
from symlift._equivariant.common.inputs import FEWEST_SAMPLES, finite
from symlift._equivariant.common.signature import count, phase_space, second_law
from symlift._equivariant.dynamics.forecasting import Forecaster
from symlift._equivariant.dynamics.trajectories import Motion, Units, clock_readings, interval
from symlift._equivariant.dynamics.windows import acceleration_windows, step_windows
from symlift._equivariant.nn.formula import formula
from symlift._equivariant.sparse.base import EquivariantModel, isolated

MAX_ROLLOUT_VALUES = 2**28

_FAR = 50
"""An origin is suspect if it is this many times further away than the bodies range."""


class EquivariantDynamics(EquivariantModel, Storable):
    """A law of motion that is exactly indifferent to rotations and reflections.

    From positions and momenta it learns a Hamiltonian H(q, p), which conserves energy. From
    positions alone it learns each body's acceleration, as a function of the positions and, if the
    data call for it, of the velocities, which allows for friction and rigid links. Either law is a
    sparse sum of monomials in invariant scalars, plus a neural network if that leaves something to
    learn. It needs the ``torch`` extra.

    Parameters
    ----------
    hidden_vectors : int or "auto", default=0
        How many constant directions to learn, such as that of gravity. ``"auto"`` keeps as many as
        held-out data need.
    known_vectors : array of shape (k, dim), optional
        Constant vectors that are known.
    translation_invariant : bool, default=False
        Whether the law depends on differences of positions alone. A Hamiltonian then conserves the
        total momentum. Otherwise, measure positions from the fixed point, such as a pivot.
    interchangeable : bool, default=False
        Whether all bodies are alike.
    max_iter : int, default=1000
        The most L-BFGS iterations for a neural network. 0 keeps to monomials, which is faster.
    device : str, default="cpu"
        A PyTorch device that has double precision.
    random_state : int, Generator or None, default=0
    verbose : bool, default=False
        Show progress.

    Attributes
    ----------
    formula_ : str or None
        The law as text, if it is a short sum. Body 1 has the position q1, the momentum p1, the
        velocity v1 and the acceleration a1. h is a hidden vector, and k a known one.
    law_ : {"hamiltonian", "acceleration"}
        Which kind of law was learned.
    validation_error_ : float
        The RMS error on held-out stretches, relative to the size of a step or, without momenta, of
        the acceleration. It includes the noise of the measurements.
    noise_ : float
        An estimate, on the high side, of the standard deviation of the noise in a position.
    outliers_ : ndarray of shape (n_outliers, 2)
        The trajectory and the frame of each measurement that was left out because it jumps off the
        path of its neighbours, as when a tracker slips. A forecast ignores such frames too.
    n_bodies_ : int
        The number of bodies.
    dt_ : float
        The median time between frames.
    hidden_vectors_, hidden_evidence_, active_symmetry_, network_, n_iter_, columns_
        As for :class:`EquivariantRegressor`.

    References
    ----------
    Villar, Hogg, Yao, Kevrekidis and Schölkopf, "The passive symmetries of machine learning", 2023.

    Examples
    --------
    A mass on a spring, seen at uneven times:

    >>> import numpy as np
    >>> from symlift import EquivariantDynamics
    >>> t = np.cumsum(np.random.default_rng(0).uniform(0.02, 0.1, 200))
    >>> q = np.stack([np.cos(2 * t), 0.5 * np.sin(2 * t)], axis=1)[None, :, None]
    >>> model = EquivariantDynamics(random_state=0).fit(q, times=t)
    >>> print(model.formula_)
    a1 = −4 q1
    >>> model.forecast(q, t, at=[5 * np.pi + np.pi / 8]).round(3)
    array([[[[0.707, 0.354]]]])
    """

    _units: Units

    def __init__(
        self,
        hidden_vectors: int | str = 0,
        *,
        known_vectors: Any = None,
        translation_invariant: bool = False,
        interchangeable: bool = False,
        max_iter: int = 1000,
        device: str = "cpu",
        random_state: Seed = 0,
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

    @isolated
    def fit(self, q: Any, p: Any = None, dt: Any = None, *, times: Any = None) -> Self:
        """Learn the law from trajectories.

        Parameters
        ----------
        q : array of shape (n, steps, bodies, dim), or a list of arrays (steps, bodies, dim)
            The positions. Trajectories may differ in length. A frame with a NaN is left out.
        p : array or list like ``q``, optional
            The momenta. Velocities will do if the masses are equal.
        dt : float, optional
            The time between frames, if it is always the same.
        times : array of shape (n, steps) or (steps,), or a list of arrays (steps,), optional
            The time of each frame, in place of ``dt``. Dates and durations count in seconds.

        Returns
        -------
        self
        """
        motion = Motion.checked(q, p, dt, times)
        size = 3 if p is None else 2
        if (found := len(motion.windows(size))) < FEWEST_SAMPLES:
            runs = "triples" if p is None else "pairs"
            raise InputError(
                f"A fit needs at least {FEWEST_SAMPLES} {runs} of consecutive frames; these "
                f"trajectories have {found}."
            )
        places = motion.states[:, 0]
        if self.translation_invariant:
            places = places - places.mean(1 if places.shape[1] > 1 else 0, keepdims=True)
        fit = self._fit_accelerations if p is None else self._fit_hamiltonian
        self._scale = fit(motion, _rms(places) or 1)
        self.dt_, self._units = motion.typical_step(), motion.units
        self.noise_, self.outliers_ = motion.position_noise(), motion.glitches
        for doubt in self._doubts(places):
            warnings.warn(doubt, stacklevel=3)
        return self

    @property
    def law_(self) -> str:
        return "hamiltonian" if self.network_.signature.output == "scalar" else "acceleration"

    @property
    def formula_(self) -> str | None:
        n_bodies, alike = self.n_bodies_, bool(self.network_.signature.particles)
        labels = ["[i]"] + ["[j]"] * (n_bodies - 1) if alike else range(1, n_bodies + 1)
        letters = "qp" if self.law_ == "hamiltonian" else "qv"
        names = [f"{letter}{label}" for letter in letters for label in labels]
        outputs = [f"a{label}" for label in labels][: self.network_.signature.n_outputs]
        return formula(self.network_, names, ["H"] if self.law_ == "hamiltonian" else outputs)

    @isolated
    def forecast(
        self, q: Any, times: Any, at: Any, *, known_vectors: Any = None, hidden_vectors: Any = None
    ) -> Any:
        """Continue observed positions to later times.

        The velocities or momenta are those with which the law best fits the latest frames.

        Parameters
        ----------
        q, times
            As for ``fit``. Each trajectory needs at least two frames.
        at : array of shape (n, m) or (m,), or a list of arrays
            The times to forecast. None may come before its trajectory's last frame.
        known_vectors, hidden_vectors : array of shape (k, dim), optional
            Vectors to use in place of those of the fit.

        Returns
        -------
        ndarray of shape (n, m, bodies, dim)
            The positions, or a list of arrays if the rows of ``at`` differ in length.
        """
        network = self._with_vectors(known_vectors, hidden_vectors).requires_grad_(False)
        from symlift._equivariant.nn.hamiltonian import motion

        seen = Motion.checked(q, None, None, times, self._fitted_units())
        self._check_bodies(seen.states)
        runs, clocks = seen.separate()
        ats = clock_readings(at, "at", len(runs), seen.units[2])[0]
        _check_size(sum(map(len, ats)) * seen.states[:1].size)

        def field(states: np.ndarray) -> np.ndarray:
            blocks = self._tensor(states).split(network.batch_size())
            return np.concatenate([motion(network, block).cpu().numpy() for block in blocks])

        noise = max(self.noise_, seen.position_noise())
        ahead = Forecaster(field, self._scale, self.dt_, noise).forecast(runs, clocks, ats)
        return np.array(ahead) if len(set(map(len, ahead))) == 1 else ahead

    @isolated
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
        """Run the law forward from known states.

        Parameters
        ----------
        q0, p0 : array of shape (n, bodies, dim)
            Positions and momenta. A model that was fitted without momenta takes velocities.
        n_steps : int
        dt : float, optional
            The time between steps. By default it is ``dt_``.
        known_vectors, hidden_vectors : array of shape (k, dim), optional
            Vectors to use in place of those of the fit.

        Returns
        -------
        q, p : ndarray of shape (n, n_steps, bodies, dim)
            The states after the start.
        """
        network = self._with_vectors(known_vectors, hidden_vectors).requires_grad_(False)
        from symlift._equivariant.nn.hamiltonian import integrate

        start, n_steps = self._fitting_states(q0, p0, ("n",)), count(n_steps, "n_steps", least=1)
        _check_size(start.size * n_steps)
        dt = self.dt_ if dt is None else interval(dt, self._fitted_units()[2])[0]
        # A longer interval than in training is covered in equal parts of about that length.
        parts = int(np.ceil(dt / self.dt_ - 1e-9))
        scale = self._tensor(self._scale)
        path = integrate(network, self._tensor(start), n_steps, dt, parts, scale).cpu().numpy()
        return path[:, :, 0], path[:, :, 1]

    @isolated
    def energy(
        self, q: Any, p: Any, *, known_vectors: Any = None, hidden_vectors: Any = None
    ) -> np.ndarray:
        """The learned H, up to a constant, of states of shape ``(..., bodies, dim)``."""
        network = self._with_vectors(known_vectors, hidden_vectors).requires_grad_(False)
        if self.law_ != "hamiltonian":
            raise InputError(
                "This model learned accelerations from positions alone, so it has no energy. To "
                "learn one, give fit the momenta as well."
            )
        states = self._fitting_states(q, p, ("...",) * (finite(q, "q", self._units[0]).ndim - 2))
        rows = self._tensor(states.reshape(-1, network.signature.n_columns))
        values = [network(block).cpu().numpy() for block in rows.split(network.batch_size())]
        return np.concatenate(values).reshape(states.shape[:-3])

    def _doubts(self, places: np.ndarray) -> Iterator[str]:
        centre = places.mean((0, 1))
        if np.linalg.norm(centre) > _FAR * _rms(places - centre) > 0:
            yield (
                f"The bodies stay close to ({', '.join(f'{x:.4g}' for x in centre)}), far from the "
                "origin, which the law treats as a fixed point. Unless the origin is a pivot or a "
                "centre of force, measure the positions from one that is. Otherwise the offset can "
                "pass for a hidden vector."
            )
        if len(self.outliers_):
            run, frame = self.outliers_[0]
            yield (
                f"Left out {len(self.outliers_)} frame(s) that jump off the path of their "
                f"neighbours. The first is frame {frame} of trajectory {run}, counting from 0."
            )
        if self.validation_error_ > UNEXPLAINED:
            yield (
                f"The law explains less than half of the motion (held-out error "
                f"{self.validation_error_:.2g}), so do not trust its formula or forecasts. The "
                "frames may be too noisy or too far apart, or the law may need a hidden vector, "
                "another origin or a body that was not recorded."
            )

    def _fit_hamiltonian(self, motion: Motion, length: float) -> np.ndarray:
        """Fit H(q, p), and return the typical position and momentum."""
        from symlift._equivariant.dynamics.problems import Collocation

        pairs, (n_bodies, dim) = step_windows(motion), motion.states.shape[2:]
        start, end = motion.states[pairs.T]
        dt = np.diff(motion.times[pairs])[:, 0]
        rates = (end - start) / dt[:, None, None, None]
        if self.translation_invariant:
            _check_momentum(rates[:, 1])
        scale = np.array([length, _rms(start[:, 1]) or 1])
        # An energy of this size moves the bodies about as far as they are seen to move.
        energy = scale[1] * _rms(rates[:, 0]) + scale[0] * _rms(rates[:, 1])
        problem = Collocation.between(
            self._tensor(start), self._tensor(end), self._tensor(dt), self.interchangeable
        )
        blueprint = phase_space(n_bodies, dim, self.translation_invariant, self.interchangeable)
        self._fit([(blueprint, problem)], motion.blocks(pairs), energy)
        return scale

    def _fit_accelerations(self, motion: Motion, length: float) -> np.ndarray:
        """Fit a(q), or else a(q, v), and return the typical position and velocity."""
        from symlift._equivariant.dynamics.problems import WeakForm

        windows, candidates = acceleration_windows(motion), []
        free, alike = bool(self.translation_invariant), bool(self.interchangeable)
        n_bodies, dim = motion.states.shape[2:]
        means, quadrature = self._tensor(windows.means), self._tensor(windows.quadrature)
        for orders in (1, 2):
            smooth, response = (
                self._tensor(a[:, :, :orders]) for a in (windows.smooth, windows.response)
            )
            blueprint = second_law(n_bodies, dim, free, alike, velocities=orders == 2)
            candidates.append(
                (blueprint, WeakForm.over(means, quadrature, smooth, response, alike))
            )
        self._fit(candidates, motion.blocks(windows.frames), _rms(windows.means))
        return np.array([length, _rms(windows.smooth[:, :, 1]) or 1])

    @property
    def n_bodies_(self) -> int:
        check_is_fitted(self)
        signature = self.network_.signature
        if self.law_ == "hamiltonian":
            return len(signature.inputs) // 2
        return signature.n_targets // signature.dim

    def _check_bodies(self, states: np.ndarray) -> None:
        n_bodies, dim = self.n_bodies_, self.network_.signature.dim
        if states.shape[-2:] != (n_bodies, dim):
            raise InputError(
                f"The model was fitted on {n_bodies} bodies in {dim} dimensions; got "
                f"{states.shape[-2]} in {states.shape[-1]}."
            )

    def _fitted_units(self) -> Units:
        length, momentum, time = (unit or PLAIN for unit in self._units)
        return length, momentum, time

    def _fitting_states(self, q: Any, p: Any, leading: tuple[str, ...]) -> np.ndarray:
        """Positions and momenta as one array, ``(..., 2, bodies, dim)``."""
        length, momentum, time = self._fitted_units()
        if self.law_ != "hamiltonian" and length and time:
            momentum = f"({length})/({time})"  # such a model takes velocities
        q, p = finite(q, "q", length), finite(p, "p", momentum)
        axes = (*leading, "bodies", "dim")
        if q.shape != p.shape or q.ndim != len(axes) or not q.size:
            raise InputError(
                f"q and p must both have the shape ({', '.join(axes)}), with no empty axis; got "
                f"{q.shape} and {p.shape}."
            )
        self._check_bodies(q)
        return np.stack([q, p], -3)

    def _export(self) -> tuple[State, Arrays]:
        state, arrays = super()._export()
        state |= {"dt": self.dt_, "state_scale": self._scale}
        state |= {"noise": self.noise_, "units": self._units, "outliers": self.outliers_}
        return state, arrays

    @classmethod
    def _restore(cls, state: State, arrays: Arrays) -> Self:
        model = super()._restore(state, arrays)
        model.dt_, model._scale = interval(state["dt"])[0], np.reshape(state["state_scale"], 2)
        model.noise_ = float(state["noise"])
        model.outliers_ = np.array(state["outliers"], int).reshape(-1, 2)
        model._units = tuple(state["units"])
        return model


def _check_size(n_values: int) -> None:
    if n_values > MAX_ROLLOUT_VALUES:
        raise InputError(
            f"This motion would hold {n_values:,} numbers, and the limit is "
            f"{MAX_ROLLOUT_VALUES:,}. Ask for fewer steps, further apart."
        )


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
