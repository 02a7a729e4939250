"""Learning the motion of any number of bodies from measured trajectories."""

import warnings
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from symlift._core.archive import Arrays, State, Storable
from symlift._core.errors import InputError, whole_number
from symlift._core.random import Seed
from symlift._core.verdict import Verdict
from symlift._dimensions.quantities import PLAIN
from symlift._equivariant.common.evidence import HiddenVectorEvidence
from symlift._equivariant.common.inputs import FEWEST_SAMPLES, finite
from symlift._equivariant.common.residuals import is_pattern
from symlift._equivariant.common.signature import phase_space, second_law
from symlift._equivariant.dynamics.forecasting import Forecaster
from symlift._equivariant.dynamics.shooting import short_laws
from symlift._equivariant.dynamics.trajectories import Motion, Units, clock_readings, interval
from symlift._equivariant.dynamics.verdict import (
    DRIVE,
    SERIAL,
    Leftover,
    judge_motion,
    judge_short_law,
)
from symlift._equivariant.dynamics.windows import (
    AccelerationWindows,
    acceleration_windows,
    disjoint,
    step_windows,
)
from symlift._equivariant.nn.formula import formula
from symlift._equivariant.sparse.base import Blueprint, EquivariantModel, is_flexible, isolated

if TYPE_CHECKING:
    from symlift._equivariant.dynamics.problems import PathProblem, WeakForm
    from symlift._equivariant.sparse.fitting import NetworkFit

MAX_ROLLOUT_VALUES = 2**28
"""So many numbers take 2 GiB."""

_SHORT = 2000
"""Up to this many frames, laws of few terms are fitted to the positions in a few seconds."""

_FAR = 50
"""An origin is suspect if it is this many times further away than the bodies range."""


class _Learned(NamedTuple):
    """``scale`` holds the typical position and momentum, and ``noise`` that of a coordinate."""

    blueprint: Blueprint
    fit: "NetworkFit"
    verdict: Verdict
    scale: np.ndarray
    noise: float


class EquivariantDynamics(EquivariantModel, Storable):
    """A law of motion that is exactly indifferent to rotations and reflections.

    From positions and momenta it learns a Hamiltonian H(q, p), which conserves energy. From
    positions alone it learns each body's acceleration, as a function of the positions and, if the
    data call for it, of the velocities, which allows for friction and rigid links. Either law is a
    sparse sum of monomials in invariant scalars, plus a neural network if that leaves something to
    learn. One body in a short and noisy record, such as a filmed fall, gets a few of the forces of
    elementary mechanics instead. It needs the ``torch`` extra.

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
    verdict_ : Verdict or None
        ``"found"`` if the law leaves no more than the noise of the measurements. ``"approximate"``
        if it leaves under 1% of the motion, or if another short law fits as well. ``"none"`` if no
        such law fits, with the likely cause. ``"inconclusive"`` if noise hides the motion, and
        ``"unidentifiable"`` if only a flexible law fits, along a single orbit. None for a
        model that was saved by a version without verdicts.
    formula_ : str or None
        The law as text, if it is a short sum. Body 1 has the position q1, the momentum p1, the
        velocity v1 and the acceleration a1. h is a hidden vector, and k a known one.
    law_ : {"hamiltonian", "acceleration"}
        Which kind of law was learned.
    validation_error_ : float
        The RMS error on held-out stretches, relative to the size of a step or, without momenta, of
        the acceleration. It includes the noise of the measurements. A record that is too short to
        hold any out gives the error on all of it.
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
            The positions. Trajectories may differ in length. A frame with a NaN, or with a code
            such as −999, is left out.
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
        self._vectors(places.shape[-1])  # refuses faulty options before any work is done
        learn = self._learn_accelerations if p is None else self._learn_hamiltonian
        law = learn(motion, _rms(places) or 1)
        self._scale, self.noise_, self.outliers_ = law.scale, law.noise, motion.glitches
        self.dt_, self._units = motion.typical_step(), motion.units
        for doubt in self._doubts(places):
            warnings.warn(doubt, stacklevel=3)
        self._keep(law.blueprint, law.fit, law.verdict)
        return self

    @property
    def law_(self) -> str:
        return "hamiltonian" if self.network_.signature.output == "scalar" else "acceleration"

    @property
    def formula_(self) -> str | None:
        n_bodies, alike = self.n_bodies_, bool(self.network_.signature.particles)
        if self._meaningless():
            return None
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

        start, n_steps = (
            self._fitting_states(q0, p0, ("n",)),
            whole_number(n_steps, "n_steps", least=1),
        )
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

    def _learn_hamiltonian(self, motion: Motion, length: float) -> _Learned:
        """Fit H(q, p)."""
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
        fit = self._search([(blueprint, problem)], motion.blocks(pairs), energy)
        noise = np.broadcast_to(2**0.5 * motion.noise(), start.shape[:-1])
        verdict = _judged(fit, problem, motion, pairs, (start + end) / 2, noise)
        return _Learned(blueprint, fit, verdict, scale, motion.position_noise())

    def _learn_accelerations(self, motion: Motion, length: float) -> _Learned:
        """Fit a(q), or else a(q, v). A short and noisy record first gets a law of few terms."""
        windows, short = acceleration_windows(motion), None
        if windows.noisy and motion.states.shape[2] == 1 and len(motion.times) <= _SHORT:
            short = self._learn_few_terms(motion, length)
        if short and short.verdict.positive and not is_pattern(short.verdict.evidence[SERIAL]):
            return short
        candidates = [self._second_law(motion, windows, orders) for orders in (1, 2)]
        fit = self._search(candidates, motion.blocks(windows.frames), _rms(windows.means))
        blueprint, problem = candidates[fit.choice]
        noise = np.outer(windows.noise_gain, motion.noise()[0])
        verdict = _judged(fit, problem, motion, windows.frames, windows.smooth.mean(1), noise)
        # In a cramped record the search's verdict has little power, so it must be plainly better.
        better = short and verdict.positive and 3 * motion.position_noise() < short.noise
        if (
            short
            and not better
            and DRIVE not in verdict.evidence
            and (windows.cramped or short.verdict.positive)
        ):
            return short
        scale = np.array([length, _rms(windows.smooth[:, :, 1]) or 1])
        return _Learned(blueprint, fit, verdict, scale, motion.position_noise())

    def _learn_few_terms(self, motion: Motion, length: float) -> _Learned | None:
        """The best of ``short_laws``, as a network."""
        from symlift._equivariant.sparse.fitting import NetworkFit
        from symlift._equivariant.sparse.search import relative_error

        wanted, known = self._vectors(motion.states.shape[-1])
        windows = acceleration_windows(motion, fewest=6)
        laws = short_laws(motion, windows, known, wanted != 0, not self.translation_invariant)
        allowed = [law for law in laws if wanted in (None, len(law.field()))]
        if not allowed:
            return None
        law, states = allowed[0], windows.smooth[:, :, :, 0].reshape(-1, 2, known.shape[1])
        orders = 1 + any(force.vector == "v" for force in law.forces)
        blueprint, problem = self._second_law(motion, windows, orders)
        network = self._build(blueprint, known, law.field(), width=0)
        network.calibrate(problem.rows(), output_scale=_rms(windows.means))
        # The network's vectors are q, v if it has one, the known ones and the hidden one.
        places = {"q": 0, "v": 1, "k": orders, "h": orders + len(known)}
        terms = [
            (places[x] + n, ()) if x in "kh" or not n else (places[x], ((places[x], n),))
            for x, n in law.forces
        ]
        rows = self._tensor(states[:, :orders].reshape(len(states), -1))
        network.fit_terms(terms, rows, self._tensor(law.accelerations(states)))

        fewest = [next((rival for rival in laws if len(rival.field()) == k), law) for k in (0, 1)]
        errors = tuple(rival.noise / max(each.noise for each in laws) for rival in fewest)
        evidence = None if wanted == 0 else HiddenVectorEvidence(len(laws[0].field()), errors)
        error = relative_error(network, problem) ** 0.5
        fit = NetworkFit(network, error, evidence, laws[0].field(), 0, 0, 0)
        verdict = judge_short_law(allowed, motion.position_noise())
        return _Learned(
            blueprint, fit, verdict, np.array([length, _rms(states[:, 1]) or 1]), law.noise
        )

    def _second_law(
        self, motion: Motion, windows: AccelerationWindows, orders: int
    ) -> tuple[Blueprint, "WeakForm"]:
        """A law of the positions or, with two ``orders``, of the velocities as well."""
        from symlift._equivariant.dynamics.problems import WeakForm

        free, alike = bool(self.translation_invariant), bool(self.interchangeable)
        arrays = (windows.means, windows.quadrature)
        nodes = (windows.smooth[:, :, :orders], windows.response[:, :, :orders])
        means, quadrature, smooth, response = map(self._tensor, arrays + nodes)
        n_bodies, dim = motion.states.shape[2:]
        blueprint = second_law(n_bodies, dim, free, alike, velocities=orders == 2)
        return blueprint, WeakForm.over(means, quadrature, smooth, response, alike)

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


def _judged(
    fit: "NetworkFit",
    problem: "PathProblem",
    motion: Motion,
    frames: np.ndarray,
    states: np.ndarray,
    noise: np.ndarray,
) -> Verdict:
    """The verdict on samples that span ``frames``, in each of whose vectors is this ``noise``."""
    problem = problem.refreshed(fit.network, reweigh=False)
    targets = problem.target()
    misses = np.concatenate([b.residual(fit.network).cpu() for b in problem.batches(fit.network)])
    total = problem.typical(targets.square().sum(1)) or 1
    error = (problem.typical(targets.new_tensor(misses).square().sum(1)) / total) ** 0.5
    expected = (noise * problem.gain[..., 0].cpu().numpy()) ** 2 * motion.states.shape[-1]
    apart = disjoint(frames)
    left = Leftover(
        targets.cpu().numpy()[apart],
        misses[apart],
        states[apart].reshape(len(apart), -1),
        motion.times[frames[apart]].mean(1),
        max(error, fit.error) if is_flexible(fit.network) else error,
        float(np.sqrt(expected.sum() / len(frames) / total)),
    )
    return judge_motion(left, is_flexible(fit.network), fit.n_held_out)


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
