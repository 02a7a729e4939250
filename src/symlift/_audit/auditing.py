"""The audit: does an answer depend on the units, axes, origin or labels of its table?"""

from collections.abc import Hashable, Iterable, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from symlift._audit.blame import blame
from symlift._audit.declarations import as_frame, header_unit, table_encoding
from symlift._audit.probes import SYMMETRIES, Probe, probes
from symlift._audit.report import BROKEN, AuditReport, Finding
from symlift._audit.subject import kind_of, name_of
from symlift._audit.trial import Setting, Trial
from symlift._core.errors import InputError
from symlift._core.progress import progress
from symlift._core.random import Seed, generator
from symlift._equivariant.inputs import finite

FEWEST_ROWS = 12

_Groups = Iterable[Sequence[Hashable]] | None


def audit(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    units: Any = None,
    target_units: Any = None,
    vectors: _Groups = None,
    tensors: _Groups = None,
    positions: _Groups = None,
    particles: _Groups = None,
    output: str = "scalar",
    symmetries: Iterable[str] | None = None,
    tolerance: float = 1e-4,
    random_state: Seed = 0,
    verbose: bool = False,
) -> AuditReport:
    """Rewrite the data in other encodings, and see whether the answers still agree.

    Parameters
    ----------
    estimator : scikit-learn estimator or pipeline, function, or torch module
        An estimator is cloned and refitted on three quarters of the rows in each encoding, and
        compared on the rest. A function or module is only called; to audit a fitted model as it
        stands, pass its ``predict``.
    X : data frame or array of shape (n, n_columns)
    y : array, optional
        Transformers, clusterers and functions need none.
    units : mapping from column to unit, or a list with one per column
        Headers such as ``speed [m/s]`` are read too.
    target_units : str, or a list with one per output column
    vectors, tensors, positions, particles : lists of tuples of columns
        As for ``symlift.encodings.Encoding``.
    output : "scalar", "vector", "position" or "tensor"
        What the target, or the function's value, is made of.
    symmetries : list of str, optional
        Which of "units", "rotation", "reflection", "origin" and "relabelling" to check; by
        default, all that the declarations allow.
    tolerance : float
        A change of the output below this fraction of its spread is no violation.
    random_state : int, Generator or None
    verbose : bool

    Returns
    -------
    AuditReport
        Its ``violations`` each have a ``symmetry``, ``size``, ``step`` and ``remedy``.
    """
    frame, kind, rng = as_frame(X), kind_of(estimator, y is not None), generator(random_state)
    if not isinstance(tolerance, Real) or not 0 <= float(tolerance) < np.inf:
        raise InputError(f"tolerance must be a number from 0 up; got {tolerance!r}.")
    y = _checked_target(y, len(frame), kind)
    families = {"vectors": vectors, "tensors": tensors, "positions": positions}
    encoding = table_encoding(list(frame.columns), units, **families, particles=particles)
    if target_units is None and isinstance(y, pd.Series) and kind == "regressor":
        target_units = header_unit(y.name)
    chosen = _chosen(probes(encoding, frame, _knows_units(estimator), rng), symmetries)
    setting = Setting(
        frame,
        y,
        not isinstance(X, pd.DataFrame),
        encoding,
        output,
        target_units,
        tolerance,
        rng.permutation(len(frame)),
        int(rng.integers(2**30)),
    )
    trial, findings = Trial(estimator, setting), []
    for symmetry in progress(chosen, "Auditing", verbose):
        found = trial.judge(chosen[symmetry])
        cause = blame(estimator, setting, found.probe) if found.status == BROKEN else ()
        change = found.probe.description
        findings.append(Finding(symmetry, found.status, found.size, found.noise, change, *cause))
    notes = _notes(setting, kind) if "units" in chosen else []
    return AuditReport(name_of(estimator), tuple(findings), tuple(notes))


def assert_covariant(estimator: Any, X: Any, y: Any = None, **options: Any) -> None:
    """Raise ``AssertionError``, with the whole report, if ``audit`` finds a violation."""
    __tracebackhide__ = True
    if not (report := audit(estimator, X, y, **options)).passed:
        raise AssertionError(str(report))


def _checked_target(y: Any, n_rows: int, kind: str) -> Any:
    if n_rows < (least := 1 if kind == "function" else FEWEST_ROWS):
        raise InputError(f"This audit needs at least {least} rows; X has {n_rows}.")
    if y is None:
        return None
    y = y if isinstance(y, pd.Series | pd.DataFrame) else np.asarray(y)
    if y.shape[:1] != (n_rows,):
        raise InputError(f"X has {n_rows} rows, but y has the shape {y.shape}.")
    if kind == "regressor":
        finite(y, "y")
    return y


def _knows_units(estimator: Any) -> bool:
    model = getattr(estimator, "__self__", estimator)
    params = model.get_params() if hasattr(model, "get_params") else {}
    return any(name.split("__")[-1] == "units" for name in params)


def _chosen(available: list[Probe], symmetries: Iterable[str] | None) -> dict[str, list[Probe]]:
    """The probes of each symmetry. An audit that could check nothing must not pass."""
    found = {name: [p for p in available if p.symmetry == name] for name in SYMMETRIES}
    if symmetries is None:
        symmetries = [name for name in SYMMETRIES if found[name]]
    wanted = [symmetries] if isinstance(symmetries, str) else list(symmetries)
    if not wanted:
        raise InputError(
            "There is nothing to check. Declare the columns' units, or their vectors, tensors, "
            "positions or particles."
        )
    for name in wanted:
        if name not in found:
            raise InputError(f"{name!r} is not one of the symmetries {', '.join(SYMMETRIES)}.")
        if not found[name]:
            raise InputError(f"{name!r} cannot be checked: no declared column would change.")
    return {name: found[name] for name in wanted}


def _notes(setting: Setting, kind: str) -> list[str]:
    units = setting.encoding.units
    notes = list(dict.fromkeys(note for unit in units.values() for note in unit.notes))
    if bare := [repr(c) for c in setting.X.columns if c not in units or not units[c].text]:
        shown = ", ".join(bare[:8]) + ", …" * (len(bare) > 8)
        notes.append(f"Columns with no unit were taken as pure numbers: {shown}.")
    if setting.target_units is None and kind == "regressor":
        notes.append("The target has no unit, so it was taken as a pure number.")
    if setting.target_units is None and kind == "function":
        notes.append("The output has no unit, so it was allowed to change by a constant factor.")
    return notes
