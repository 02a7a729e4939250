"""Learning the energy of particles of several species, and with it the force on each."""

import warnings
from collections.abc import Hashable, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from symlift._core.archive import Arrays, State, Storable
from symlift._core.errors import InputError
from symlift._core.random import Seed, generator
from symlift._dimensions.quantities import PLAIN, measured
from symlift._equivariant.atomistic.fitting import fit_energy
from symlift._equivariant.atomistic.model import EnergyModel, Kernel
from symlift._equivariant.atomistic.ridge import Frames
from symlift._equivariant.atomistic.terms import Particles, spacing
from symlift._equivariant.evidence import ActiveSymmetry, HiddenVectorEvidence, stray_samples
from symlift._equivariant.inputs import (
    FEWEST_SAMPLES,
    finite,
    hidden_count,
    unit_vectors,
)
from symlift._equivariant.signature import count

MAX_PARTICLES, MAX_SPECIES, MAX_CENTRES = 128, 10, 12_000


class EquivariantPotential(RegressorMixin, BaseEstimator, Storable):
    """An energy of particles that ignores the axes, the origin and the order of like ones.

    The energy is a sum of pair potentials and, if they leave something to learn, of a Gaussian
    kernel on each particle's surroundings. Forces are its exact negative gradient, so they turn
    with the particles and conserve energy. It does not need PyTorch.

    Parameters
    ----------
    species : sequence of str or int
        A label for each particle, such as its element. Particles with one label are alike.
    hidden_vectors : int or "auto", default=0
        How many constant directions to learn, such as that of an applied field. ``"auto"`` keeps as
        many as held-out frames need.
    known_vectors : array of shape (k, dim), optional
        Constant directions that are known. Their lengths do not matter.
    translation_invariant : bool, default=True
        Whether the forces are the same wherever the system is. Set it to False for particles in a
        trap or around a fixed centre, and measure positions from that centre.
    n_centres : int, default=4500
        The most surroundings that the kernel compares a particle's with. More are slower and more
        accurate, and 0 keeps to pair potentials.
    random_state : int, Generator or None, default=None
        Chooses the held-out frames and the centres.
    verbose : bool, default=False
        Show progress.

    Attributes
    ----------
    energy_error_, force_error_ : float or None
        The mean absolute errors, in the units of the data, on the 15% of frames that were held out
        of a first fit. None for a quantity that was not given. The final fit uses all frames.
    validation_error_ : float
        The root mean square of the same errors, relative to the spread of the data.
    pairwise_ : bool
        Whether pair potentials were enough.
    hidden_vectors_ : ndarray of shape (k, dim)
        Unit vectors. Data fix neither their signs nor, for several, more than their span.
    hidden_evidence_ : HiddenVectorEvidence or None
        Whether the data need them. None if ``hidden_vectors=0``.
    active_symmetry_ : ActiveSymmetry
        The rotations and reflections that fix the known vectors and the needed hidden ones.
    columns_ : dict or None
        For a model that a command fitted, the columns of its table.

    References
    ----------
    Bartók, Payne, Kondor and Csányi, "Gaussian approximation potentials: the accuracy of quantum
    mechanics, without the electrons", 2010.

    Examples
    --------
    Two particles that repel each other with the energy 1/r:

    >>> import numpy as np
    >>> from symlift import EquivariantPotential
    >>> positions = np.random.default_rng(0).normal(size=(200, 2, 3))
    >>> energy = 1 / np.linalg.norm(positions[:, 0] - positions[:, 1], axis=1)
    >>> model = EquivariantPotential(["p", "p"], random_state=0).fit(positions, energy)
    >>> model.forces([[[0, 0, 0], [2, 0, 0]]])[0, :, 0].round(3)
    array([-0.25,  0.25])
    """

    columns_: dict[str, Any] | None

    def __init__(
        self,
        species: Sequence[Hashable],
        hidden_vectors: int | str = 0,
        *,
        known_vectors: Any = None,
        translation_invariant: bool = True,
        n_centres: int = 4500,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.species = species
        self.hidden_vectors = hidden_vectors
        self.known_vectors = known_vectors
        self.translation_invariant = translation_invariant
        self.n_centres = n_centres
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, positions: Any, energy: Any = None, forces: Any = None) -> Self:
        """Fit on energies, forces or both.

        Parameters
        ----------
        positions : array of shape (n_frames, n_particles, dim)
        energy : array of shape (n_frames,), optional
            Without it, the predicted energies are right only up to a constant.
        forces : array of shape (n_frames, n_particles, dim), optional
            In the unit of energy over that of length. Pint quantities are converted. Forces
            that contradict the energies, as gradients do by their sign, are refused.

        Returns
        -------
        self
        """
        species, anchored = _codes(self.species), not self.translation_invariant
        positions, length_unit = measured(positions, "positions")
        positions = _positions(positions, len(species))
        dim = positions.shape[2]
        wanted = hidden_count(self.hidden_vectors, dim)
        known = unit_vectors(self.known_vectors, "known_vectors", dim)
        if count(self.n_centres, "n_centres") > MAX_CENTRES:
            raise InputError(f"n_centres can be at most {MAX_CENTRES:,}; got {self.n_centres:,}.")
        if len(species) + anchored < 2:
            raise InputError(
                "One particle alone has no distances. Set translation_invariant=False, so that its "
                "distance from the origin counts."
            )
        energy, forces, energy_unit = _observations(positions, energy, forces, length_unit)
        length = spacing(positions, anchored)
        frames, scale, mean = Frames.reduced(positions, energy, forces, length)
        particles = Particles.seen_in(frames.positions, species, anchored)
        rng = generator(self.random_state)
        fit = fit_energy(particles, frames, known, wanted, self.n_centres, rng, self.verbose)

        self._length, self._scale, self._mean = length, scale, mean
        self._units, left = (length_unit, energy_unit), fit.unexplained
        self.energy_error_, self.force_error_ = (
            None if misses is None else float(abs(misses).mean() * unit)
            for misses, unit in ((left.energy, scale), (left.forces, scale / length))
        )
        self.validation_error_, self.columns_ = fit.error, None
        self._adopt(fit.model, len(known), fit.evidence, ActiveSymmetry.fixing(fit.needed))
        total, numbers = float((frames.target() ** 2).sum()), np.arange(len(frames))
        strays = stray_samples(frames.errors(fit.model), total, "frame", numbers)
        for doubt in (strays or fit.mismatch(), fit.evidence and fit.evidence.doubt(wanted)):
            if doubt:
                warnings.warn(doubt, stacklevel=2)
        return self

    def predict(
        self, positions: Any, *, known_vectors: Any = None, hidden_vectors: Any = None
    ) -> np.ndarray:
        """The energy of each frame.

        Parameters
        ----------
        positions : array of shape (n_frames, n_particles, dim)
        known_vectors, hidden_vectors : array of shape (k, dim), optional
            Directions to use in place of those of the fit.

        Returns
        -------
        ndarray of shape (n_frames,)
        """
        return self._evaluate(positions, known_vectors, hidden_vectors)[0]

    def forces(
        self, positions: Any, *, known_vectors: Any = None, hidden_vectors: Any = None
    ) -> np.ndarray:
        """The force on each particle, which is the negative gradient of ``predict``.

        It takes the arguments of ``predict``, and returns an array of the shape of ``positions``.
        """
        return self._evaluate(positions, known_vectors, hidden_vectors)[1]

    def score(self, positions: Any, energy: Any, sample_weight: Any = None) -> float:
        """R² of the predicted energies. ``energy`` may be a Pint quantity."""
        check_is_fitted(self)
        energy = finite(energy, "energy", self._units[1] or PLAIN)
        return super().score(positions, energy, sample_weight)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def _evaluate(
        self, positions: Any, known_vectors: Any = None, hidden_vectors: Any = None
    ) -> tuple[np.ndarray, np.ndarray]:
        check_is_fitted(self)
        model, dim = self._model, self.hidden_vectors_.shape[1]
        known, hidden = np.split(model.vectors, [len(model.vectors) - len(self.hidden_vectors_)])
        if known_vectors is not None:
            known = unit_vectors(known_vectors, "known_vectors", dim, len(known))
        if hidden_vectors is not None:
            hidden = unit_vectors(hidden_vectors, "hidden_vectors", dim, len(hidden))
        positions = finite(positions, "positions", self._units[0] or PLAIN)
        positions = _positions(positions, len(model.particles.species), dim) / self._length
        energy, forces = replace(model, vectors=np.r_[known, hidden]).evaluate(positions)
        return self._mean + self._scale * energy, self._scale / self._length * forces

    def _adopt(
        self,
        model: EnergyModel,
        n_known: int,
        evidence: HiddenVectorEvidence | None,
        symmetry: ActiveSymmetry,
    ) -> None:
        self.hidden_vectors_, self.pairwise_ = model.vectors[n_known:].copy(), not model.kernels
        self.hidden_evidence_, self.active_symmetry_, self._model = evidence, symmetry, model

    def _export(self) -> tuple[State, Arrays]:
        check_is_fitted(self)
        model, evidence = self._model, self.hidden_evidence_
        known = model.vectors[: len(model.vectors) - len(self.hidden_vectors_)]
        params = self.get_params() | {"species": list(self.species)}
        params["known_vectors"] = known if len(known) else None
        if not isinstance(self.random_state, Integral):
            params["random_state"] = None
        state = {
            "params": params,
            "n_kernels": len(model.kernels),
            "anchored": model.particles.anchored,
            "scales": [self._length, self._scale, self._mean, model.offset],
            "units": self._units,
            "columns": self.columns_,
            "errors": [self.energy_error_, self.force_error_, self.validation_error_],
            "evidence": evidence and vars(evidence),
        }
        arrays = {name: getattr(model, name) for name in ("vectors", "weights")}
        for kind, kernel in enumerate(model.kernels):
            arrays |= {f"{name}.{kind}": array for name, array in kernel._asdict().items()}
        arrays |= {"closest": model.particles.closest, "fixed_axes": self.active_symmetry_.axes}
        return state, arrays

    @classmethod
    def _restore(cls, state: State, arrays: Arrays) -> Self:
        self = cls(**state["params"])
        self._length, self._scale, self._mean, offset = map(float, state["scales"])
        self.energy_error_, self.force_error_, self.validation_error_ = state["errors"]
        self._units, self.columns_ = tuple(state["units"]), state["columns"]
        particles = Particles(_codes(self.species), bool(state["anchored"]), arrays["closest"])
        kernels = tuple(
            Kernel(*(arrays[f"{name}.{kind}"] for name in Kernel._fields))
            for kind in range(state["n_kernels"])
        )
        model = EnergyModel(particles, arrays["vectors"], kernels, arrays["weights"], offset)
        model.check()
        if evidence := state["evidence"]:
            evidence = HiddenVectorEvidence(evidence["n_needed"], tuple(evidence["errors"]))
        n_known = len(self.known_vectors or ())
        self._adopt(model, n_known, evidence, ActiveSymmetry(arrays["fixed_axes"]))
        return self


def _codes(species: Any) -> np.ndarray:
    """Each particle's species as a number from 0, in order of first appearance."""
    labels = list(species) if np.ndim(species) == 1 else []
    if not labels:
        raise InputError(
            f"species must list a label for each particle, like ['O', 'H', 'H']; got {species!r}."
        )
    codes = {label: code for code, label in enumerate(dict.fromkeys(labels))}
    if len(labels) > MAX_PARTICLES or len(codes) > MAX_SPECIES:
        raise InputError(
            f"The limits are {MAX_PARTICLES} particles and {MAX_SPECIES} species; got "
            f"{len(labels)} particles of {len(codes)} species."
        )
    return np.array([codes[label] for label in labels])


def _positions(values: np.ndarray, n_particles: int, dim: int | None = None) -> np.ndarray:
    if values.ndim != 3 or values.shape[1:] != (n_particles, dim or max(values.shape[2], 1)):
        raise InputError(
            f"positions must have the shape (n_frames, {n_particles}, {dim or 'dim'}), with one "
            f"particle for each entry of species; got {values.shape}."
        )
    return finite(values, "positions")


def _observations(
    positions: np.ndarray, energy: Any, forces: Any, length_unit: str | None
) -> tuple[np.ndarray | None, np.ndarray | None, str | None]:
    """The energies and the forces, and the unit of energy if it came with them."""
    if energy is None and forces is None:
        raise InputError("Give energy, forces or both.")
    if len(positions) < FEWEST_SAMPLES:
        raise InputError(f"A fit needs at least {FEWEST_SAMPLES} frames; got {len(positions)}.")
    unit = None
    if energy is not None:
        energy, unit = measured(energy, "energy")
        if energy.shape not in [(len(positions),), (len(positions), 1)]:
            raise InputError(f"energy must have the shape ({len(positions)},); got {energy.shape}.")
        energy = finite(energy.ravel(), "energy")
    if forces is not None:
        forces, own = measured(
            forces, "forces", unit and length_unit and f"({unit})/({length_unit})"
        )
        if own and unit and not length_unit:
            raise InputError("The energies and forces have units, so the positions need one too.")
        if own and length_unit and not unit:
            unit = f"({own})*({length_unit})"
        forces = finite(forces, "forces")
        if forces.shape != positions.shape:
            raise InputError(
                f"forces must have the shape of positions, {positions.shape}; got {forces.shape}."
            )
    return energy, forces, unit
