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
    """Planck's law, as in section 5 of "The passive symmetries of machine learning".

    Each temperature, in kelvin, is seen at wavelengths from 10 nm towards 100 µm, evenly spaced in
    the logarithm. The radiance is multiplied by ``1 + noise * N(0, 1)``, and values below 10⁶ W/m³
    are dropped, as a detector would miss them.

    Returns
    -------
    X : DataFrame with the columns ``wavelength [m]`` and ``T [K]``
    y : Series named ``radiance [W/m^3]``, per steradian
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
