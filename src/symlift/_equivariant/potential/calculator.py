"""A potential as ASE's dynamics and optimisers call it. Importing this module needs ASE."""

import warnings
from collections.abc import Callable
from typing import Any

from ase.calculators.calculator import Calculator, all_changes


class PotentialCalculator(Calculator):
    """``evaluate`` gives the results for one ``Atoms``, in ASE's units."""

    implemented_properties = ["energy", "free_energy", "forces"]  # noqa: RUF012

    def __init__(self, evaluate: Callable[[Any], dict[str, Any]]) -> None:
        super().__init__()
        self._evaluate, self.n_out_of_range = evaluate, 0

    def calculate(
        self, atoms: Any = None, properties: Any = ("energy",), system_changes: Any = all_changes
    ) -> None:
        super().calculate(atoms, properties, system_changes)
        self.results = self._evaluate(self.atoms)
        self.results["free_energy"] = self.results["energy"]
        if not self.results.get("in_range", True):
            self.n_out_of_range += 1
            if self.n_out_of_range == 1:
                warnings.warn(
                    "The atoms have left what the training frames cover, so their energy and "
                    "forces may be wrong. Compute frames like this one, and add them to the "
                    "training. The calculator's n_out_of_range counts such frames from now on.",
                    stacklevel=2,
                )
