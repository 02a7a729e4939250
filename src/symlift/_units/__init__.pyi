from .regressor import UnitsRegressor as UnitsRegressor
from .transformer import DimensionlessGroups as DimensionlessGroups
