"""The PyTorch modules behind ``EquivariantRegressor`` and ``EquivariantDynamics``."""

from symlift._core.errors import require

require("torch", "torch", "symlift.nn.equivariant")

from symlift._equivariant.nn.coefficients import Monomials, ScalarMLP  # noqa: E402
from symlift._equivariant.nn.hamiltonian import HamiltonianNetwork  # noqa: E402
from symlift._equivariant.nn.invariants import EquivariantBasis, InvariantScalars  # noqa: E402
from symlift._equivariant.nn.network import EquivariantNetwork  # noqa: E402

__all__ = [
    "EquivariantBasis",
    "EquivariantNetwork",
    "HamiltonianNetwork",
    "InvariantScalars",
    "Monomials",
    "ScalarMLP",
]
