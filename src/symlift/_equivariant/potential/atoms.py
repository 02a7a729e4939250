"""ASE's ``Atoms`` as arrays of one molecule, and units as ASE has them."""

import re
import sys
import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pint

from symlift._core.errors import InputError
from symlift._equivariant.common.inputs import finite

ASE_UNITS = "angstrom", "eV"

_VACUUM = 6.0
"""In ångström: a molecule this far from its periodic images counts as isolated."""

_SPACING = 0.6, 5.0
"""In ångström: the least and the most that lies between an atom and its nearest neighbour."""


def holds_atoms(frames: Any) -> bool:
    """Whether this is one ``Atoms`` or a sequence of them, such as a list or a trajectory."""
    if (ase := sys.modules.get("ase")) is None or hasattr(frames, "shape"):
        return False
    if isinstance(frames, ase.Atoms):
        return True
    return hasattr(frames, "__len__") and isinstance(next(iter(frames), None), ase.Atoms)


def without_lone_atoms(frames: Any) -> Any:
    """Training sets for other programs list each element alone, to fix its zero of energy."""
    kept = [a for a in frames if getattr(a, "info", {}).get("config_type") != "IsolatedAtom"]
    return kept if 0 < len(kept) < len(frames) else frames


@dataclass(frozen=True)
class Molecules:
    """Frames of one molecule. ``orders[f, i]`` is the atom of frame f that is particle i."""

    frames: list[Any]
    species: list[Any]
    orders: np.ndarray
    positions: np.ndarray

    @classmethod
    def gathered(cls, frames: Any, species: Sequence[Any] | None) -> "Molecules":
        """Put each frame's atoms in the order of ``species``, or else in the first frame's."""
        from ase import Atoms
        from ase.data import atomic_numbers

        frames = [frames] if isinstance(frames, Atoms) else list(frames)
        species = frames[0].get_chemical_symbols() if species is None else list(species)
        numbers = [
            int(s) if isinstance(s, Integral) else atomic_numbers.get(s, -1) for s in species
        ]
        places, orders = np.argsort(np.argsort(numbers, kind="stable")), []
        for f, atoms in enumerate(frames):
            if sorted(atoms.numbers) != sorted(numbers):
                census = ", ".join(f"{n} × {label}" for label, n in Counter(species).items())
                raise InputError(
                    f"Frame {f} holds {atoms.get_chemical_formula()}, but every frame must hold "
                    f"{census}. A potential serves one molecule or cluster, whose species must be "
                    "elements or atomic numbers."
                )
            finite(atoms.positions, f"The positions of frame {f}")
            _check_isolated(atoms, f)
            orders.append(np.argsort(atoms.numbers, kind="stable")[places])
        positions = [
            atoms.positions[order] * _stated_length(atoms)
            for atoms, order in zip(frames, orders, strict=True)
        ]
        return cls(frames, species, np.array(orders), np.array(positions))

    def in_own_order(self, vectors: np.ndarray) -> np.ndarray:
        """Vectors ``(n_frames, n_particles, 3)``, with the atoms of each frame as it lists them."""
        return np.take_along_axis(vectors, np.argsort(self.orders)[..., None], 1)

    def observed(self, energy: Any, forces: Any) -> tuple[np.ndarray | None, np.ndarray | None]:
        """The energies and forces: given as arrays, kept under the given names, or else found."""
        if energy is None or isinstance(energy, str):
            energy = self._stored("energy", "energ", energy)
        if forces is None or isinstance(forces, str):
            forces = self._stored("forces", "force", forces)
        if energy is None and forces is None:
            raise InputError(
                "These frames hold no energies and no forces. In extended XYZ, the comment line "
                "has energy=..., and Properties=species:S:1:pos:R:3:forces:R:3."
            )
        if forces is not None:
            forces = finite(forces, "forces", "eV/angstrom")
            if forces.shape == self.positions.shape:
                forces = np.take_along_axis(forces, self.orders[..., None], 1)
        return None if energy is None else finite(energy, "energy", "eV"), forces

    def _stored(self, standard: str, stem: str, name: str | None) -> np.ndarray | None:
        """A quantity of every frame: under ``name``, ASE's own, or the only one like it."""
        stores = [
            _store(atoms, () if standard == "energy" else (len(atoms), 3)) for atoms in self.frames
        ]
        names = sorted({key for store in stores for key in store})
        if name is None:
            likely = [standard] if standard in names else [n for n in names if stem in n.lower()]
            if len(likely) > 1:
                raise InputError(f"The frames hold {' and '.join(likely)}. Name the {standard}.")
            if not likely:
                return None
            name = likely[0]
        values = []
        for f, (atoms, store) in enumerate(zip(self.frames, stores, strict=True)):
            if name not in store:
                raise InputError(f"Frame {f} has no {name!r}; it has {', '.join(store) or 'none'}.")
            unit = _stated(atoms, r"(ref_|dft_)?energy", "eV")
            if standard == "forces":
                unit /= _stated_length(atoms)
                unit = _stated(atoms, r"(ref_|dft_)?forces?", "eV/angstrom", unit)
            values.append(store[name] * unit)
        return np.array(values)


def in_ase_units(
    known: Sequence[str | None], given: Sequence[str | None], spacing: float, work: float
) -> tuple[float, float]:
    """A model's units of length and energy in ångström and eV.

    Where neither the fit nor the caller names them, they must be ASE's as far as the ``spacing`` of
    the atoms and the ``work`` of a typical force along it can tell.
    """
    factors = []
    for own, other, unit in zip(known, given, ASE_UNITS, strict=True):
        factors.append(_factor(own or other or unit, unit))
        if own and other and not np.isclose(factors[-1], _factor(other, unit), atol=0):
            raise InputError(f"This model was fitted in {own}, and not in {other}.")
    if not all(own or other for own, other in zip(known, given, strict=True)):
        advice = "Name its units, as in calculator(length_unit='angstrom', energy_unit='kcal/mol')."
        if not (_SPACING[0] < spacing * factors[0] < _SPACING[1] and work * factors[1] < 8):
            raise InputError(f"This model's numbers are not those of eV and ångström. {advice}")
        warnings.warn(f"This model's numbers are taken as eV and ångström. {advice}", stacklevel=4)
    return factors[0], factors[1]


def length_in_angstrom(unit: str | None, spacing: float) -> float:
    """A model's unit of length. If it has none, the ``spacing`` of its atoms must suit ångström."""
    if unit:
        return _factor(unit, "angstrom")
    advice = "Pass positions as an array in the units of the fit, or fit with units."
    if not _SPACING[0] < spacing < _SPACING[1]:
        raise InputError(f"Atoms are in ångström, and this model's lengths are not. {advice}")
    warnings.warn(f"This model's lengths are taken as ångström. {advice}", stacklevel=4)
    return 1.0


def _factor(unit: str, wanted: str) -> float:
    """The size of ``unit`` in the ``wanted`` one. "Per mole" means for each molecule."""
    registry = pint.get_application_registry()
    spelled = re.sub(r"(?i)\bang\b|\bA\b", "angstrom", unit)
    spelled = re.sub(r"\bHa\b", "hartree", spelled)
    spelled = re.sub(r"(?i)hartree|bohr|angstrom", lambda match: match[0].lower(), spelled)
    try:
        size = registry.Quantity(1.0, spelled)
        if "[substance]" in size.dimensionality:
            size = size / registry.Quantity(1, "avogadro_constant")
        return float(size.m_as(wanted))
    except Exception as error:  # Pint's parser raises errors of many kinds
        raise InputError(f"{unit!r} is not a unit that converts to {wanted}.") from error


def _stated(atoms: Any, quantity: str, wanted: str, otherwise: float = 1.0) -> float:
    """The size of the unit that a frame states, as in ``energy_unit="kcal/mol"``."""
    for key, unit in atoms.info.items():
        if re.fullmatch(f"({quantity})_units?", key.lower()):
            return _factor(str(unit), wanted)
    return otherwise


def _stated_length(atoms: Any) -> float:
    return _stated(atoms, "length|distance|positions?|pos", "angstrom")


def _store(atoms: Any, shape: tuple[int, ...]) -> dict[str, np.ndarray]:
    """A frame's numbers of this shape, by name. No calculator is ever set running."""
    values = atoms.info | atoms.arrays
    if atoms.calc is not None and not atoms.calc.check_state(atoms):
        values |= atoms.calc.results
    arrays = {name: np.asarray(value) for name, value in values.items() if name != "positions"}
    return {name: a for name, a in arrays.items() if a.shape == shape and a.dtype.kind in "if"}


def _check_isolated(atoms: Any, frame: int) -> None:
    """Refuse a periodic cell, unless it is only a box of vacuum around a whole molecule."""
    periodic = atoms.pbc & atoms.cell.any(1)
    if not periodic.any():
        return
    # Along each axis, the empty slab between the atoms and their next images.
    heights = 1 / np.linalg.norm(np.linalg.inv(atoms.cell.complete()), axis=0)
    gaps = (1 - np.ptp(atoms.get_scaled_positions(wrap=False), axis=0)) * heights
    if gaps[periodic].min() * _stated_length(atoms) < _VACUUM:
        raise InputError(
            f"Frame {frame} is periodic, with less than {_VACUUM:g} Å of vacuum between the atoms "
            "and their images, and this potential has no periodic boundaries. For a single "
            "molecule, join any parts that the cell's edge has cut apart, and set pbc to False."
        )
