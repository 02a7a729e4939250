from .analysis import dimensional_analysis as dimensional_analysis
from .regressor import UnitsRegressor as UnitsRegressor
from .transformer import DimensionlessGroups as DimensionlessGroups
