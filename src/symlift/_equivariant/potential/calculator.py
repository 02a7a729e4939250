"""A potential as ASE's dynamics and optimisers call it."""

import warnings
from copy import copy
from typing import Any

from sklearn.utils.validation import check_is_fitted

from symlift._core.errors import InputError, require
from symlift._equivariant.potential.atoms import Molecules, in_ase_units

try:
    from ase.calculators.calculator import Calculator
except ImportError:  # the class is public, so it must exist without ASE
    Calculator = object  # type: ignore[assignment, misc, unused-ignore]


class PotentialCalculator(Calculator):
    """The ASE calculator that :meth:`EquivariantPotential.calculator` returns.

    It needs the ``ase`` extra. It warns at the first frame that the training frames do not cover.

    Parameters
    ----------
    model : EquivariantPotential
        A fitted model. Fitting it again does not change the calculator.
    length_unit, energy_unit : str, optional
        The units of a fit to plain numbers, such as "bohr" and "kcal/mol".

    Attributes
    ----------
    results : dict
        The latest ``energy`` and ``forces``, the energy's ``uncertainty`` in eV, and ``in_range``.
    n_out_of_range : int
        The number of frames so far that were out of range.

    Examples
    --------
    >>> import numpy as np
    >>> from ase import Atoms
    >>> from symlift import EquivariantPotential
    >>> positions = np.random.default_rng(0).normal(size=(200, 2, 3))
    >>> energy = 1 / np.linalg.norm(positions[:, 0] - positions[:, 1], axis=1)
    >>> model = EquivariantPotential(["H", "H"]).fit(positions, energy)
    >>> atoms = Atoms("H2", [[0, 0, 0], [2, 0, 0]])
    >>> atoms.calc = model.calculator(length_unit="angstrom", energy_unit="eV")
    >>> print(round(atoms.get_potential_energy(), 3))
    0.5
    """

    implemented_properties = ["energy", "free_energy", "forces"]  # noqa: RUF012

    def __init__(
        self, model: Any, *, length_unit: str | None = None, energy_unit: str | None = None
    ) -> None:
        check_is_fitted(model)
        require("ase", "ase", "A calculator")
        if model.hidden_vectors_.shape[1] != 3:
            raise InputError("ASE works in three dimensions, and this model does not.")
        super().__init__()
        fit, given = model._fit, (length_unit, energy_unit)
        self._length, self._energy = in_ase_units(fit.units, given, fit.length, fit.scale)
        self._model, self.n_out_of_range = copy(model), 0

    def calculate(
        self, atoms: Any = None, properties: Any = ("energy",), system_changes: Any = ()
    ) -> None:
        """Fill ``results`` for these atoms. ASE calls this."""
        super().calculate(atoms, properties, system_changes)
        model, molecules = self._model, Molecules.gathered([self.atoms], self._model.species_)
        found = model._evaluate(molecules.positions / self._length)
        energy = self._energy * found.energy[0]
        forces = molecules.in_own_order(found.forces)[0] * self._energy / self._length
        self.results = {"energy": energy, "free_energy": energy, "forces": forces}
        if model._fit.limit is not None:
            spread = found.spread()[0]
            self.results["uncertainty"] = self._energy * spread
            self.results["in_range"] = spread <= model._limit()
        if not self.results.get("in_range", True):
            self.n_out_of_range += 1
            if self.n_out_of_range == 1:
                warnings.warn(
                    "The atoms have left what the training frames cover, so their energy and "
                    "forces may be wrong. Compute frames like this one, and add them to the "
                    "training. The calculator's n_out_of_range counts such frames from now on.",
                    stacklevel=2,
                )
