"""The audit: does an answer depend on the units, axes, origin or labels of its table?"""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from symlift._audit.blame import blame
from symlift._audit.declarations import (
    declared_outputs,
    object_size,
    particle_encoding,
    table_encoding,
)
from symlift._audit.encoding import Encoding
from symlift._audit.probes import SYMMETRIES, Perturbation, group_probes, probes
from symlift._audit.report import BROKEN, AuditReport, Finding
from symlift._audit.subject import DOUBLE, kind_of, knows_units, name_of, response, seeded, verb_of
from symlift._audit.table import InputTable, read_inputs, read_target
from symlift._audit.trial import TOLERANCE, Conditions, Experiment
from symlift._core.data.containers import as_array
from symlift._core.errors import InputError
from symlift._core.progress import progress
from symlift._core.random import Seed, generator
from symlift._dimensions.headers import find_column, header_unit

if TYPE_CHECKING:
    from symlift._groups.group import Group

FEWEST_ROWS = 12  # a quarter is held out, and a spread needs three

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
    pseudovectors: _Groups = None,
    pseudoscalars: Iterable[Hashable] | None = None,
    species: Sequence[Hashable] | None = None,
    group: "Group | None" = None,
    output: str | Sequence[str] | Mapping[Any, str] = "scalar",
    per_particle: bool | Mapping[Any, bool] | None = None,
    symmetries: Iterable[str] | None = None,
    tolerance: float | None = None,
    random_state: Seed = 0,
    verbose: bool = False,
) -> AuditReport:
    """Check whether a model's answers depend on the units, axes, origin or labels of its data.

    The audit rewrites the data in other encodings, runs the model on each, converts the answers
    back and compares them. For each symmetry that is broken, it names the step of a pipeline or the
    submodule of a network that is at fault.

    Parameters
    ----------
    estimator : scikit-learn estimator or pipeline, function, or torch.nn.Module
        An estimator is cloned and refitted on three quarters of the rows in each encoding, and
        compared on the rest. A function or module is only called. To audit a fitted model as it
        stands, pass its ``predict``.
    X : data frame, or array of shape (n_samples, n_columns) or (n_samples, n_particles, width)
        The samples. With three axes, the declarations below refer to the last axis and hold for
        every particle. If none is made, that axis is one vector.
    y : array-like, optional
        The target. Transformers, clusterers and functions need none.
    units : str, list of str, or mapping from column to str, optional
        The unit of each column. Headers such as ``speed [m/s]`` and Pint quantities are read too.
        Other columns count as pure numbers, and may hold text.
    target_units : str, list of str, or mapping, optional
        The unit of the output, or of each of its columns. Without it, a target is a pure number,
        and a function's value may change by a constant factor.
    vectors, tensors, positions, pseudovectors : list of tuples of columns, optional
        The components of each object, as for :class:`symlift.encodings.Encoding`. Columns are
        labels, or indices for an array.
    pseudoscalars : list of columns, optional
        Numbers that change sign in a mirror.
    particles : list of tuples of columns, optional
        All the columns of each particle, in matching order. An ``X`` with three axes needs none.
    species : list, optional
        A label for each particle. Only particles with equal labels are exchanged.
    group : Group, optional
        A symmetry of the problem itself. An estimator is fitted once, and its answers must stay the
        same when held-out rows are moved by the group. With ``output="vector"``, they must move
        along. A group with named columns finds them in ``X``, and leaves the others alone.
    output : str, list of str or mapping, default="scalar"
        What the target or the function's value is made of: ``"scalar"``, ``"vector"``,
        ``"position"``, ``"tensor"``, ``"pseudovector"`` or ``"pseudoscalar"``. If a function
        returns a tuple or a mapping, give a list or a mapping of these; entries that you leave out
        are not checked. ``target_units`` and ``per_particle`` may then be mappings too.
    per_particle : bool or mapping, optional
        Whether the output has a part for each particle in turn, which must follow that particle
        when it is relabelled. By default this is read from the shapes of ``X`` and the output.
        Where they leave it open, the output passes if it behaves in either way.
    symmetries : list of str, optional
        Which of ``"units"``, ``"rotation"``, ``"reflection"``, ``"origin"``, ``"relabelling"`` and
        ``"group"`` to check. The default is all that the declarations allow.
    tolerance : float, optional
        A change of the output below this fraction of its spread is no violation. The default is
        1e-4, or the rounding error of a function's own dtype if that is larger.
    random_state : int, Generator or None, default=0
        The seed of the changes that are tried. It is fixed, so that a test is repeatable.
    verbose : bool, default=False
        Show progress on standard error.

    Returns
    -------
    AuditReport
        It has ``passed``, ``findings``, ``violations``, ``notes`` and ``to_dict()``. Each finding
        has a ``symmetry``, ``status``, ``size``, ``noise``, ``change``, ``step``, ``remedy`` and
        ``output``.

    Raises
    ------
    InputError
        If the model raises an error, or the declarations leave nothing to check.

    References
    ----------
    .. [1] "The passive symmetries of machine learning", whose section 4 defines these changes.

    Examples
    --------
    Springs that pull each particle to the centre of mass pass. Clipping their components does not.

    >>> import numpy as np
    >>> from symlift import audit
    >>> X = np.random.default_rng(0).standard_normal((50, 4, 3))
    >>> def forces(x):
    ...     return x.mean(axis=1, keepdims=True) - x
    >>> audit(forces, X, positions=[(0, 1, 2)], output="vector").passed
    True
    >>> report = audit(lambda x: forces(x).clip(-1, 1), X, output="vector")
    >>> [violation.symmetry for violation in report.violations]
    ['rotation']
    """
    table, kind, rng = read_inputs(X), kind_of(estimator, y is not None), generator(random_state)
    if tolerance is not None and not (isinstance(tolerance, Real) and 0 <= tolerance < np.inf):
        raise InputError(f"tolerance must be a number from 0 up; got {tolerance!r}.")
    y, target_units = read_target(y, target_units)
    _check_target(y, len(table.frame), kind)
    if target_units is None and isinstance(y, pd.Series) and kind == "regressor":
        target_units = header_unit(y.name)
    outputs = declared_outputs(output, target_units, per_particle)
    if kind != "function" and outputs[0].key is not None:
        raise InputError("Only a function or a module may have several outputs; give one kind.")
    families = {"vectors": vectors, "tensors": tensors, "positions": positions}
    families |= {"particles": particles, "pseudovectors": pseudovectors}
    encoding = _encoding(table, units, pseudoscalars, families)
    table = table.converted(encoding)
    targets = outputs[0].listed_units() if kind == "regressor" else []
    available = probes(encoding, table.frame, targets, knows_units(estimator), species, rng)
    chosen = _chosen(available, symmetries, group is not None)
    order, seed = rng.permutation(len(table.frame)), int(rng.integers(2**30))
    by_group = chosen.pop("group", None) is not None

    findings, notes = [], []
    if table.n_particles and not encoding.positions and symmetries is None:
        notes.append("No positions were declared, so a shift of the origin was not checked.")
    for each in outputs:
        setting = Conditions(table, y, encoding, each, tolerance, available, order, seed)
        if by_group:
            trial = _group_trial(estimator, kind, setting, group, rng)
            findings.append(_finding("group", trial.setting.probes, [trial]))
            notes += _caveats(trial, findings[-1:])
        if not chosen:
            continue
        trial = Experiment(estimator, setting)
        for symmetry in progress(chosen, "Auditing", verbose):
            trials = _particle_layouts(trial) if symmetry == "relabelling" else [trial]
            findings.append(_finding(symmetry, chosen[symmetry], trials))
        notes += _notes(trial.setting, kind) if "units" in chosen else []
        notes += _caveats(trial, findings[-len(chosen) :])
    if species is None and any(
        f.symmetry == "relabelling" and f.status == BROKEN for f in findings
    ):
        notes.append("All particles were taken to be alike. If they are not, give their species.")
    return AuditReport(name_of(estimator), tuple(findings), tuple(dict.fromkeys(notes)))


def assert_covariant(estimator: Any, X: Any, y: Any = None, **options: Any) -> None:
    """Fail a test, with the whole report as its message, if :func:`audit` finds a violation.

    Parameters
    ----------
    estimator, X, y, **options
        As for :func:`audit`.

    Raises
    ------
    AssertionError
        If a symmetry is broken.

    Examples
    --------
    >>> import numpy as np
    >>> from symlift import assert_covariant
    >>> velocity = np.random.default_rng(0).standard_normal((20, 3))
    >>> assert_covariant(lambda v: (v**2).sum(axis=1), velocity, vectors=[(0, 1, 2)])
    """
    __tracebackhide__ = True
    if not (report := audit(estimator, X, y, **options)).passed:
        raise AssertionError(str(report))


def _encoding(
    table: InputTable, units: Any, pseudoscalars: Any, families: dict[str, Any]
) -> Encoding:
    labels = list(table.frame.columns)
    if not table.n_particles:
        return table_encoding(labels, units, table.units, pseudoscalars, **families)
    if families["particles"] is not None:
        raise InputError(
            "The second axis of X already counts the particles, so leave particles out. To say "
            "which of them are alike, give species."
        )
    labels = labels[: len(labels) // table.n_particles]
    if all(family is None for family in families.values()) and pseudoscalars is None:
        families = {"vectors": [labels]}
    own = {label: unit for label, unit in table.units.items() if label in labels}
    one = table_encoding(labels, units, own, pseudoscalars, **families)
    return particle_encoding(one, table.n_particles, len(labels))


def _group_trial(
    estimator: Any, kind: str, setting: Conditions, group: Any, rng: np.random.Generator
) -> Experiment:
    """A test of one fitted model. Refitted on moved rows, almost any model would move with them."""
    from symlift._groups.group import Group

    if not isinstance(group, Group) or (group.order, group.dimension) == (1, 0):
        raise InputError(f"group must be a symlift.Group that moves something; got {group!r}.")
    if setting.output.kind not in ("scalar", "vector"):
        raise InputError("Under a group, output must be 'scalar' or 'vector'.")
    table, labels = setting.table, list(setting.table.frame.columns)
    if group.columns and table.shape is None:
        labels = [find_column(name, labels)[0] for name in group.columns]
    if len(labels) != group.n_features:
        raise InputError(
            f"The group acts on {group.n_features} columns, and X has {len(labels)}. Name the "
            "columns of both, so that they can be matched."
        )
    # Rounding is imitated in the columns of a vector. Those that are only exchanged may be codes.
    is_exact = not group.dimension and np.isin(group.generators, (-1, 0, 1)).all()
    encoding = Encoding(vectors=[] if is_exact else [labels])
    tried = group_probes(group, encoding, labels, setting.output.kind, rng)
    output = replace(setting.output, kind="scalar", units=None, per_particle=False)
    if kind != "function":
        train, test = setting.split()
        estimator = _fitted(estimator, kind, setting, train)
        table = replace(table, frame=table.frame.iloc[test], original=table.plain(table.frame))
        setting = replace(setting, table=table, order=np.arange(len(test)))
    return Experiment(estimator, replace(setting, encoding=encoding, output=output, probes=tried))


def _fitted(estimator: Any, kind: str, setting: Conditions, rows: np.ndarray) -> Any:
    """The estimator, fitted on these rows, as a function of others."""
    model, table, name = seeded(estimator, setting.seed), setting.table, name_of(estimator)
    if not hasattr(model, verb_of(kind)):
        raise InputError(f"{name} has no answer for new rows, so no group can be tested on it.")
    y = None if setting.y is None else getattr(setting.y, "iloc", setting.y)[rows]
    try:
        model.fit(table.plain(table.frame.iloc[rows]), y)
    except Exception as error:
        raise InputError(f"{name} cannot be fitted on these data: {error}") from error

    def answers(X: Any) -> Any:
        return response(model, kind, X)

    answers.__name__ = name
    return answers


def _particle_layouts(trial: Experiment) -> list[Experiment]:
    """A trial for each way to read the output: as a whole, or with a part for each particle."""
    setting, n = trial.setting, len(trial.setting.encoding.particles)
    if setting.output.per_particle is not None or trial.targets is None:
        return [trial]
    if len(trial.targets.columns) % (n * object_size(setting.output.kind, setting.encoding.dim)):
        return [trial]
    shared = trial.declaring(replace(setting.output, per_particle=True))
    has_axis = setting.table.n_particles and len(trial.shape) > 2 and trial.shape[1] == n
    return [shared] if has_axis else [trial, shared]


def _finding(symmetry: str, changes: list[Perturbation], trials: list[Experiment]) -> Finding:
    """The verdict in the most favourable of the ``trials``."""
    outcomes = [(trial.judge(changes), trial) for trial in trials]
    found, trial = min(outcomes, key=lambda pair: (pair[0].status == BROKEN, pair[0].size))
    step, remedy = blame(trial, found.probe) if found.status == BROKEN else (None, None)
    change, key = found.probe.description, trial.setting.output.key
    return Finding(symmetry, found.status, found.size, found.noise, change, step, remedy, key)


def _check_target(y: Any, n_rows: int, kind: str) -> None:
    if n_rows < (least := 1 if kind == "function" else FEWEST_ROWS):
        raise InputError(f"This audit needs at least {least} rows; X has {n_rows}.")
    if y is not None and y.shape[:1] != (n_rows,):
        raise InputError(f"X has {n_rows} rows, but y has the shape {y.shape}.")
    if kind == "regressor" and len(bad := np.argwhere(~np.isfinite(as_array(y, "y")))):
        raise InputError(f"y{bad[0].tolist()} is missing or infinite. Fill it in, or drop the row.")


def _chosen(
    available: list[Perturbation], symmetries: Iterable[str] | None, has_group: bool
) -> dict[str, list[Perturbation]]:
    """The probes of each symmetry. An audit that could check nothing must not pass."""
    found = {name: [p for p in available if p.symmetry == name] for name in SYMMETRIES}
    possible = [name for name in SYMMETRIES if found[name] or (name == "group" and has_group)]
    symmetries = possible if symmetries is None else symmetries
    wanted = [symmetries] if isinstance(symmetries, str) else list(symmetries)
    if not wanted:
        raise InputError(
            "There is nothing to check. Declare the columns' units, or their vectors, tensors, "
            "positions or particles, or give a group."
        )
    for name in wanted:
        if name not in found:
            raise InputError(f"{name!r} is not one of the symmetries {', '.join(SYMMETRIES)}.")
        if name not in possible:
            raise InputError(f"{name!r} cannot be checked: no declared column would change.")
    return {name: found[name] for name in wanted}


def _caveats(trial: Experiment, findings: list[Finding]) -> list[str]:
    """Why a pass, or a small violation, may mean less than it seems to."""
    key, output = trial.setting.output.key, trial.run(None, 0)
    subject = "output" if key is None else f"output {key!r}"
    sizes = [finding.size for finding in findings if finding.status == BROKEN]
    caveats = {
        f"The {subject} is the same for every sample, so it could not show a violation. An "
        "untrained network whose last layer starts at zero does this.": not sizes
        and len(output) > 1
        and (output == output[0]).all(),
        f"The model's dtype cannot resolve small changes, so the tolerance for the {subject} was "
        f"{trial.tolerance:.2g}. Audit it in a higher precision for a sharper test.": (
            trial.setting.tolerance is None and trial.tolerance > TOLERANCE
        ),
        "A violation this small may be rounding that the model magnifies, as torch.cdist does. "
        "If it vanishes in float64, it is.": trial.epsilon > DOUBLE
        and min(sizes, default=np.inf) < min(0.1, 10 * np.sqrt(trial.epsilon)),
    }
    return [caveat for caveat, applies in caveats.items() if applies]


def _notes(setting: Conditions, kind: str) -> list[str]:
    units = setting.encoding.units
    notes = list(dict.fromkeys(note for unit in units.values() for note in unit.notes))
    if bare := [repr(c) for c in setting.table.frame if c not in units or not units[c].text]:
        shown = ", ".join(bare[:8]) + ", …" * (len(bare) > 8)
        notes.append(f"Columns with no unit were taken as pure numbers: {shown}.")
    if setting.output.units is None and kind == "regressor":
        notes.append("The target has no unit, so it was taken as a pure number.")
    if setting.output.units is None and kind == "function":
        notes.append("The output has no unit, so it was allowed to change by a constant factor.")
    return notes
