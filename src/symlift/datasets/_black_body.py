"""Noisy black-body spectra."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.constants import c, h, k

from symlift._core.errors import InputError
from symlift._core.random import Seed, generator

_FAINTEST = 1e6  # W/m^3


def make_black_body(
    temperatures: Sequence[float] = (300, 1000, 3000, 10_000, 30_000),
    *,
    n_wavelengths: int = 40,
    noise: float = 0.1,
    random_state: Seed = None,
) -> tuple[pd.DataFrame, pd.Series]:
    """Simulate noisy measurements of the spectra of black bodies, which follow Planck's law.

    The table does not list Planck's constant, so it is a test of the search for a hidden constant.
    Radiances below 10⁶ W/m³ are dropped, as a detector would miss them.

    Parameters
    ----------
    temperatures : sequence of float
        The temperature of each body, in kelvin.
    n_wavelengths : int
        The number of wavelengths. They run from 10 nm towards 100 µm, evenly spaced in the
        logarithm.
    noise : float
        The standard deviation of the error of a radiance, relative to that radiance.
    random_state : int, Generator or None
        The seed.

    Returns
    -------
    X : DataFrame
        The columns ``wavelength [m]`` and ``T [K]``.
    y : Series
        The spectral radiance per steradian, named ``radiance [W/m^3]``.

    References
    ----------
    "The passive symmetries of machine learning", section 5.

    Examples
    --------
    >>> from symlift import datasets
    >>> X, y = datasets.make_black_body(random_state=0)
    >>> list(X.columns), y.name
    (['wavelength [m]', 'T [K]'], 'radiance [W/m^3]')
    """
    kelvin = np.atleast_1d(np.asarray(temperatures, float))
    if not (kelvin.size and (kelvin > 0).all() and n_wavelengths > 0 and noise >= 0):
        raise InputError("Temperatures and n_wavelengths must be positive, and noise not negative.")
    grid = np.meshgrid(np.logspace(-8, -4, n_wavelengths, endpoint=False), kelvin)
    wavelength, temperature = (axis.ravel() for axis in grid)
    with np.errstate(over="ignore"):
        radiance = 2 * h * c**2 / wavelength**5 / np.expm1(h * c / (wavelength * k * temperature))
    radiance *= 1 + noise * generator(random_state).standard_normal(radiance.shape)
    seen = radiance > _FAINTEST
    X = pd.DataFrame({"wavelength [m]": wavelength[seen], "T [K]": temperature[seen]})
    return X, pd.Series(radiance[seen], name="radiance [W/m^3]")
