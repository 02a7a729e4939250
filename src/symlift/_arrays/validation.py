"""Checking the samples and options that users hand to an estimator of channels."""

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from symlift._arrays.inputs.recording import as_recording
from symlift._core.data.containers import as_array, check_rows
from symlift._core.errors import InputError
from symlift._dimensions.quantities import remember_units, rows_as_fitted
from symlift._domains.geometry import DOMAINS, Domain, spacing


def forget(estimator: BaseEstimator) -> None:
    """A fit that fails must not leave the last one's answer."""
    for name in [n for n in vars(estimator) if n.endswith("_") or n in ("_lift", "_map")]:
        delattr(estimator, name)


def check_map_options(geometry: Any, channels_per_site: Any) -> Domain | None:
    """The domain, or None if it is to be found."""
    if not isinstance(channels_per_site, Integral) or channels_per_site < 1:
        raise InputError(
            f"channels_per_site must be a whole number, at least 1; got {channels_per_site!r}."
        )
    if geometry not in ("auto", *DOMAINS):
        raise InputError(f"geometry must be one of auto, {', '.join(DOMAINS)}; got {geometry!r}.")
    return DOMAINS.get(geometry)


def check_known(
    known: Any, names: list[str] | None, d: int, sites: np.ndarray | None, domain: Domain | None
) -> dict[int, np.ndarray]:
    """The known positions by column number."""
    if known is None:
        return {}
    if not isinstance(known, Mapping):
        raise InputError(
            f"known must map channels to positions, as in {{0: (1.5, 2)}}; got {known!r}."
        )
    result, widths = {}, {1, 2, 3}
    if sites is not None or domain:
        widths = {domain.n_coordinates} if sites is None and domain else {np.shape(sites)[1]}  # type: ignore[arg-type]
    for key, position in known.items():
        if names and key in names:
            column = names.index(key)
        elif isinstance(key, Integral) and 0 <= int(key) < d:
            column = int(key)
        else:
            raise InputError(f"known has {key!r}, which is no channel's name or column number.")
        at = np.atleast_1d(as_array(position, "known")).astype(float)
        if at.ndim != 1 or len(at) not in widths or not np.isfinite(at).all():
            counts = " or ".join(map(str, widths))
            raise InputError(f"known[{key!r}] must be {counts} finite number(s); got {position!r}.")
        if sites is not None:
            distances = np.linalg.norm(sites - at, axis=1)
            if distances.min() > 0.5 * spacing(sites)[distances.argmin()]:
                raise InputError(
                    f"known[{key!r}] is {position!r}, which is not one of the positions."
                )
        result[column], widths = at, {len(at)}
    return result


def check_samples(estimator: BaseEstimator, X: Any, reset: bool) -> Any:
    """A numeric 2-D array. Values are checked for NaN later, as they are read."""
    rows = check_rows(estimator, as_recording(X).samples, reset=reset, lazy=True)
    if reset:
        remember_units(estimator, X=rows.units)
    return rows_as_fitted(estimator, rows).values


def check_steps(t: Any, ndim: int) -> np.ndarray:
    steps = np.atleast_1d(t)
    if steps.shape != (ndim,) or steps.dtype.kind not in "iuf" or not np.isfinite(steps).all():
        raise InputError(f"t must be {ndim} finite number(s), a step for each axis; got {t!r}.")
    return steps.astype(np.float64)


def check_input_features(given: Sequence[str] | None, names: list[str] | None, count: int) -> None:
    if given is None:
        return
    if names is not None and list(given) != names:
        raise InputError("input_features is not equal to feature_names_in_.")
    if len(given) != count:
        raise InputError(f"input_features should have length equal to {count}; got {len(given)}.")
