"""Figures, the report and the JSON record of a fitted ``UnitsRegressor``."""
