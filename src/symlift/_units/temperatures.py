"""Whether a column in degrees Celsius or Fahrenheit holds temperatures or their differences.

People write °C for both, and a law of one is no law of the other. So the table is fitted in each
reading, and temperatures are kept unless differences predict held-out rows clearly better.
"""

import warnings
from dataclasses import replace

import numpy as np

from symlift._core.errors import InputError
from symlift._dimensions.dimension import Unit
from symlift._units.fitting import Options, fit_model
from symlift._units.model import Setting

_SAMPLE = 100  # rows for each trial; a wrong zero is a gross error, and shows in far fewer
_SOLVED = 1e-3  # an error below this share of the target's spread needs no other reading
_ODDS = 1000  # the likelihood ratio at which chance is ruled out in a small table


def settle_zeros(
    setting: Setting, table: np.ndarray, options: Options, sigma: np.ndarray | None = None
) -> Setting:
    """``setting``, less the offset of each unit that the SI ``table`` shows to be a difference."""
    units = [*setting.columns.units, setting.target_unit]
    doubtful = tuple(j for j, unit in enumerate(units) if unit.offset)
    if not doubtful:
        return setting
    chosen = np.random.default_rng(0).permutation(len(table))[:_SAMPLE]
    sample, bars = table[chosen], None if sigma is None else sigma[chosen]
    options = replace(options, estimator=None, verbose=False)

    def error(differences: tuple[int, ...]) -> float:
        rows = sample - [unit.offset * (j in differences) for j, unit in enumerate(units)]
        try:
            with warnings.catch_warnings(action="ignore"):
                model = fit_model(setting, rows, options, np.random.default_rng(0), sigma=bars)[0]
        except InputError:  # this reading divides by zero, or the real fit will say what is wrong
            return np.inf
        return model.accuracy.median_relative_error * float(np.median(np.abs(rows[:, -1])))

    floor = _SOLVED * sample[:, -1].std()
    if not floor < (as_written := error(())) < np.inf:
        return setting
    trials = dict.fromkeys([*((j,) for j in doubtful), doubtful])
    least, best = min((max(error(trial), floor / 2), trial) for trial in trials)
    if as_written < least * max(2, _ODDS ** (1 / len(sample))):
        return setting
    units = [as_difference(unit) if j in best else unit for j, unit in enumerate(units)]
    columns = replace(setting.columns, units=tuple(units[:-1]))
    return replace(setting, columns=columns, target_unit=units[-1])


def as_difference(unit: Unit) -> Unit:
    note = f"A column in {unit.text!r} is read as a difference, since that fits far better."
    return replace(unit, offset=0.0, notes=(note,))
