"""Models built on invariant scalars. PyTorch is imported only when one is fitted or loaded."""

from symlift._equivariant.dynamics.estimator import EquivariantDynamics
from symlift._equivariant.potential.estimator import EquivariantPotential
from symlift._equivariant.regressor import EquivariantRegressor

__all__ = ["EquivariantDynamics", "EquivariantPotential", "EquivariantRegressor"]
