"""Learning the energy of particles of several species, and with it the force on each."""

import warnings
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from symlift._core.archive import Arrays, State, Storable, decode, encode
from symlift._core.data.numeric import placeholders
from symlift._core.errors import InputError, whole_number
from symlift._core.random import Seed, generator
from symlift._core.threads import idle_cores
from symlift._core.verdict import Verdict
from symlift._dimensions.quantities import PLAIN, measured
from symlift._equivariant.common.evidence import ActiveSymmetry, HiddenVectorEvidence
from symlift._equivariant.common.inputs import FEWEST_SAMPLES, finite, hidden_count, unit_vectors
from symlift._equivariant.potential.atoms import (
    ASE_UNITS,
    Molecules,
    holds_atoms,
    length_in_angstrom,
    without_lone_atoms,
)
from symlift._equivariant.potential.fitting import fit_energy
from symlift._equivariant.potential.frames import Frames
from symlift._equivariant.potential.model import EnergyModel, Prediction
from symlift._equivariant.potential.pairs import Particles, spacing
from symlift._equivariant.potential.verdict import judge_energy

if TYPE_CHECKING:
    from symlift._equivariant.potential.calculator import PotentialCalculator

MAX_PARTICLES, MAX_SPECIES, MAX_CENTRES = 128, 10, 12_000
"""Beyond these, a fit needs more than a few gigabytes."""


@dataclass(frozen=True)
class _FittedPotential:
    """What a fit leaves. ``model`` counts in ``length``, and in ``scale`` from ``mean``.

    ``units`` are those of length and energy, where they are known. ``errors`` are the held-out
    ones: of the energies, of the forces, and relative. A model from format 2 has no limit and no
    verdict.
    """

    model: EnergyModel
    n_known: int
    length: float
    scale: float
    mean: float
    units: tuple[str | None, str | None]
    errors: tuple[float | None, float | None, float]
    evidence: HiddenVectorEvidence | None
    symmetry: ActiveSymmetry
    limit: float | None
    verdict: Verdict | None
    n_iter: int


class EquivariantPotential(RegressorMixin, BaseEstimator, Storable):
    """An energy of particles that ignores the axes, the origin and the order of like ones.

    The energy is a sum of pair potentials and, if they leave something to learn, of a Gaussian
    process on each particle's surroundings. Forces are its exact negative gradient, so they turn
    with the particles and conserve energy. It does not need PyTorch.

    Wherever it takes positions, it also takes a list of ASE's ``Atoms``, in any order of the atoms.

    Parameters
    ----------
    species : sequence of str or int, optional
        A label for each particle, such as its element. Particles with one label are alike. It is
        needed unless the fit is given ``Atoms``.
    hidden_vectors : int or "auto", default=0
        How many constant directions to learn, such as that of an applied field. ``"auto"`` keeps as
        many as held-out frames need.
    known_vectors : array of shape (k, dim), optional
        Constant directions that are known. Their lengths do not matter.
    translation_invariant : bool, default=True
        Whether the forces are the same wherever the system is. Set it to False for particles in a
        trap or around a fixed centre, and measure positions from that centre.
    n_centres : int, default=4500
        The most surroundings that a first fit compares a particle's with. 0 keeps to pair
        potentials.
    max_iter : int, default=40
        The most iterations that refine this fit with all the surroundings in the training frames.
        0 gives a smaller and faster model, with up to twice the error.
    random_state : int, Generator or None, default=0
        Chooses the held-out frames and the centres.
    verbose : bool, default=False
        Show progress.

    Attributes
    ----------
    verdict_ : Verdict or None
        ``"found"`` if the held-out frames keep only noise. ``"approximate"`` if they keep under 10%
        and show no fault, as is usual for a molecule. Otherwise ``"none"``, with the likely cause.
        None for a model that was saved by a version without verdicts.
    species_ : list
        The label of each particle, in the order that arrays of positions must have.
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
    n_iter_ : int
        The iterations of refinement that were kept.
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
    >>> model = EquivariantPotential(["p", "p"]).fit(positions, energy)
    >>> model.forces([[[0, 0, 0], [2, 0, 0]]])[0, :, 0].round(3)
    array([-0.25,  0.25])
    """

    columns_: dict[str, Any] | None

    def __init__(
        self,
        species: Sequence[Hashable] | None = None,
        hidden_vectors: int | str = 0,
        *,
        known_vectors: Any = None,
        translation_invariant: bool = True,
        n_centres: int = 4500,
        max_iter: int = 40,
        random_state: Seed = 0,
        verbose: bool = False,
    ) -> None:
        self.species = species
        self.hidden_vectors = hidden_vectors
        self.known_vectors = known_vectors
        self.translation_invariant = translation_invariant
        self.n_centres = n_centres
        self.max_iter = max_iter
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, positions: Any, energy: Any = None, forces: Any = None) -> Self:
        """Fit on energies, forces or both.

        Parameters
        ----------
        positions : array of shape (n_frames, n_particles, dim), or list of Atoms
            ``Atoms`` bring their energies and forces, in eV and ångström. If they keep them under
            names of their own, such as "REF_energy", give those names as the next arguments.
        energy : array of shape (n_frames,), optional
            Without it, the predicted energies are right only up to a constant.
        forces : array of shape (n_frames, n_particles, dim), optional
            In the unit of energy over that of length. Pint quantities are converted. Forces
            that contradict the energies, as gradients do by their sign, are refused.

        Returns
        -------
        self
        """
        labels, anchored = self.species, not self.translation_invariant
        positions = list(positions) if isinstance(positions, Iterator) else positions
        if from_atoms := holds_atoms(positions):
            molecules = Molecules.gathered(without_lone_atoms(positions), labels)
            labels, (energy, forces) = molecules.species, molecules.observed(energy, forces)
            positions = molecules.positions
        species = _codes(labels)
        positions, length_unit = measured(positions, "positions")
        positions = _positions(positions, len(species))
        dim = positions.shape[2]
        wanted = hidden_count(self.hidden_vectors, dim)
        known = unit_vectors(self.known_vectors, "known_vectors", dim)
        if whole_number(self.n_centres, "n_centres") > MAX_CENTRES:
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
        effort = self.n_centres, whole_number(self.max_iter, "max_iter")
        with idle_cores():
            rng = generator(self.random_state)
            fit = fit_energy(particles, frames, known, wanted, *effort, rng, self.verbose)
            verdict = judge_energy(fit, frames)
        left = fit.unexplained
        of_energy, of_forces = (
            None if misses is None else float(abs(misses).mean() * unit)
            for misses, unit in ((left.energy, scale), (left.forces, scale / length))
        )
        fitted = _FittedPotential(
            fit.model,
            len(known),
            length,
            scale,
            mean,
            ASE_UNITS if from_atoms else (length_unit, energy_unit),
            (of_energy, of_forces, verdict.evidence["held-out error"].value),
            fit.evidence,
            ActiveSymmetry.fixing(fit.needed),
            fit.limit,
            verdict,
            fit.n_iter,
        )
        self._adopt(fitted, labels, None)
        for doubt in (
            not verdict.positive and verdict,
            fit.evidence and fit.evidence.doubt(wanted),
        ):
            if doubt:
                warnings.warn(str(doubt), stacklevel=2)
        return self

    def predict(
        self, positions: Any, *, known_vectors: Any = None, hidden_vectors: Any = None
    ) -> np.ndarray:
        """The energy of each frame.

        Parameters
        ----------
        positions : array of shape (n_frames, n_particles, dim), or list of Atoms
        known_vectors, hidden_vectors : array of shape (k, dim), optional
            Directions to use in place of those of the fit.

        Returns
        -------
        ndarray of shape (n_frames,)
        """
        return self._evaluate(positions, known_vectors, hidden_vectors).energy

    def forces(
        self, positions: Any, *, known_vectors: Any = None, hidden_vectors: Any = None
    ) -> np.ndarray:
        """The force on each particle, which is the negative gradient of ``predict``.

        It takes the arguments of ``predict``, and returns an array of the shape of ``positions``.
        """
        return self._evaluate(positions, known_vectors, hidden_vectors).forces

    def uncertainty(
        self, positions: Any, *, known_vectors: Any = None, hidden_vectors: Any = None
    ) -> np.ndarray:
        """The standard error of each frame's energy, ``(n_frames,)``.

        It takes the arguments of ``predict``. It is scaled to the errors of the held-out frames,
        and grows away from the training frames. Far from them it only ranks frames, and bounds
        nothing.
        """
        prediction = self._evaluate(positions, known_vectors, hidden_vectors)
        self._limit()
        return prediction.spread()

    def in_range(
        self, positions: Any, *, known_vectors: Any = None, hidden_vectors: Any = None
    ) -> np.ndarray:
        """Which frames the training frames cover, as booleans ``(n_frames,)``.

        It takes the arguments of ``predict``. A frame is covered if its ``uncertainty`` is at most
        twice what 95% of the held-out frames stayed under.
        """
        return self._evaluate(positions, known_vectors, hidden_vectors).spread() <= self._limit()

    def calculator(
        self, *, length_unit: str | None = None, energy_unit: str | None = None
    ) -> "PotentialCalculator":
        """An ASE calculator, for dynamics and optimisers. It needs the ``ase`` extra.

        Parameters
        ----------
        length_unit, energy_unit : str, optional
            The units of a fit to plain numbers, such as "bohr" and "kcal/mol".

        Returns
        -------
        PotentialCalculator
        """
        from symlift._equivariant.potential.calculator import PotentialCalculator

        return PotentialCalculator(self, length_unit=length_unit, energy_unit=energy_unit)

    def score(self, positions: Any, energy: Any, sample_weight: Any = None) -> float:
        """R² of the predicted energies. ``energy`` may be a Pint quantity."""
        check_is_fitted(self)
        energy = finite(energy, "energy", self._fit.units[1] or PLAIN)
        return super().score(positions, energy, sample_weight)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fit")

    def _limit(self) -> float:
        if self._fit.limit is None:
            raise InputError("This model was saved without its uncertainty. Fit it again.")
        return self._fit.limit * self._fit.scale

    def _evaluate(
        self, positions: Any, known_vectors: Any = None, hidden_vectors: Any = None
    ) -> Prediction:
        """In the units of the fit."""
        check_is_fitted(self)
        fit, dim = self._fit, self.hidden_vectors_.shape[1]
        positions = list(positions) if isinstance(positions, Iterator) else positions
        if holds_atoms(positions):
            molecules = Molecules.gathered(positions, self.species_)
            length = length_in_angstrom(fit.units[0], fit.length)
            found = self._evaluate(molecules.positions / length, known_vectors, hidden_vectors)
            return found._replace(forces=molecules.in_own_order(found.forces))
        known, hidden = np.split(fit.model.vectors, [fit.n_known])
        if known_vectors is not None:
            known = unit_vectors(known_vectors, "known_vectors", dim, len(known))
        if hidden_vectors is not None:
            hidden = unit_vectors(hidden_vectors, "hidden_vectors", dim, len(hidden))
        positions = finite(positions, "positions", fit.units[0] or PLAIN)
        positions = _positions(positions, len(self.species_), dim) / fit.length
        model = replace(fit.model, vectors=np.r_[known, hidden])
        energy, forces, deviations = (fit.scale * part for part in model.evaluate(positions))
        return Prediction(fit.mean + energy, forces / fit.length, deviations)

    def _adopt(self, fit: _FittedPotential, species: Any, columns: dict[str, Any] | None) -> None:
        self._fit, self.species_, self.columns_ = fit, list(species), columns
        self.hidden_vectors_ = fit.model.vectors[fit.n_known :].copy()
        self.hidden_evidence_, self.active_symmetry_ = fit.evidence, fit.symmetry
        self.energy_error_, self.force_error_, self.validation_error_ = fit.errors
        self.verdict_, self.n_iter_, self.pairwise_ = fit.verdict, fit.n_iter, not fit.model.kernels

    def _export(self) -> tuple[State, Arrays]:
        check_is_fitted(self)
        state, arrays = encode(self._fit)
        known = self._fit.model.vectors[: self._fit.n_known]
        state["parameters"] = self._export_setup(
            species=None if self.species is None else list(self.species),
            known_vectors=known if len(known) else None,
        )["parameters"]
        return state | {"species": self.species_, "columns": self.columns_}, arrays

    @classmethod
    def _restore(cls, state: State, arrays: Arrays) -> Self:
        self, fit = cls(**state["parameters"]), decode(_FittedPotential, state, arrays)
        if missing := self.get_params().keys() - state["parameters"].keys():
            raise KeyError(min(missing))
        if not np.array_equal(_codes(state["species"]), fit.model.particles.species):
            raise ValueError("the species are not those of the model")
        fit.model.check()
        self._adopt(fit, state["species"], state["columns"])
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
        if (coded := placeholders(energy)).any():
            raise InputError(
                f"energy[{coded.argmax()}] is {energy[coded][0]:g}, a code for a missing value. "
                "Drop that frame."
            )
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
