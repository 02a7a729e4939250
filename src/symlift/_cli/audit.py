"""``symlift audit``."""

import runpy
import sys
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import symlift
from symlift._cli.shared.output import emit, json_option, quiet_option, seed_option
from symlift._cli.shared.reading import read_options, unit_option
from symlift._core.errors import InputError

if TYPE_CHECKING:
    from symlift._io.source import ReadOptions

_FAMILIES = {
    "vector": "The columns of one vector, as in vx,vy,vz.",
    "tensor": "The columns of one rank-2 tensor, row by row.",
    "position": "The columns of one vector that is measured from an arbitrary origin.",
    "pseudovector": "The columns of one axial vector, such as a magnetic field.",
    "pseudoscalar": "Columns that change sign in a mirror.",
    "particle": "All the columns of one of several interchangeable particles.",
}


def _family_options(command: Any) -> Any:
    for name, text in reversed(_FAMILIES.items()):
        option = click.option(f"--{name}", f"{name}s", multiple=True, metavar="COLUMNS", help=text)
        command = option(command)
    return command


@click.command()
@click.argument("model")
@click.argument("data", type=click.Path(exists=True))
@click.option(
    "--target", "targets", multiple=True, metavar="COLUMN", help="A column to predict; repeatable."
)
@unit_option
@_family_options
@click.option(
    "--output",
    type=click.Choice(["scalar", "vector", "position", "tensor", "pseudovector", "pseudoscalar"]),
    default="scalar",
    show_default=True,
    help="What the target is made of.",
)
@click.option(
    "--per-particle/--not-per-particle",
    default=None,
    help="Whether the target has a part for each particle. By default, either passes.",
)
@click.option(
    "--invariant-under",
    metavar="GROUP",
    help="A group to test: a name such as D4, or a saved Group or model that has one.",
)
@click.option(
    "--symmetry", "symmetries", multiple=True, metavar="NAME", help="Check only this one."
)
@click.option(
    "--tolerance",
    type=click.FloatRange(0),
    show_default="1e-4, or the rounding error of the model's dtype",
    help="The largest change that is no violation, as a fraction of the output's spread.",
)
@read_options
@seed_option
@json_option
@quiet_option
def audit(
    model: str,
    data: str,
    targets: tuple[str, ...],
    units: tuple[str, ...],
    output: str,
    per_particle: bool | None,
    invariant_under: str | None,
    symmetries: tuple[str, ...],
    tolerance: float | None,
    reading: "ReadOptions",
    seed: int,
    as_json: bool,
    quiet: bool,
    **families: tuple[str, ...],
) -> None:
    """Check whether a model depends on units, axes, origin or labels.

    MODEL names an estimator, an estimator class, a function of the table or a torch module in
    Python code, which is run: FILE.py:NAME or MODULE:NAME. DATA is a table whose headers may give
    units, as in "speed [m/s]". The exit status is 1 if a symmetry is broken.

    \b
    symlift audit sklearn.linear_model:Ridge runs.csv --target range --vector vx,vy,vz
    """
    from symlift._audit import audit as run_audit
    from symlift._dimensions.headers import header_unit
    from symlift._io.tables import read_table
    from symlift._io.tables.columns import ColumnChooser

    table = read_table(data, reading)
    chooser = ColumnChooser(table, units)
    labels: list[Any] = [*(table.names or range(table.shape[1]))]
    outputs = chooser.many(targets)
    members = {
        family: [chooser.many([entry]) for entry in found] for family, found in families.items()
    }
    named = [column for found in members.values() for group in found for column in group]
    groups: dict[str, Any] = {
        family: [[labels[column.position] for column in group] for group in found]
        for family, found in members.items()
    }
    groups["pseudoscalars"] = [label for group in groups["pseudoscalars"] for label in group]
    # Round brackets that hold no unit are part of a name.
    declared = {
        labels[c.position]: c.unit
        for c in chooser.all
        if c.unit and (header_unit(c.label) or f"({c.unit})" not in c.label)
    }
    rest = chooser.rest([*outputs, *named], words=True)  # a pipeline may encode its text columns
    inputs = sorted({column.position for column in (*rest, *named) if column not in outputs})
    if not inputs:
        raise InputError("--target leaves no column as an input.")
    X = table.cells(
        inputs, allow_missing=True, numeric=[j for j in inputs if labels[j] in declared]
    )
    y = None
    if positions := [column.position for column in outputs]:
        y = table.numbers(positions) if len(positions) > 1 else table.labels(positions[0])
    target_units = [declared.pop(labels[j], None) for j in positions]
    declared = {label: unit for label, unit in declared.items() if label in X}
    report = run_audit(
        _named_object(model),
        X,
        y,
        units=declared,
        target_units=target_units if any(target_units) else None,
        group=_named_group(invariant_under) if invariant_under else None,
        output=output,
        per_particle=per_particle,
        symmetries=symmetries or None,
        tolerance=tolerance,
        random_state=seed,
        verbose=not quiet,
        **groups,
    )
    emit(str(report), report.to_dict(), as_json)
    click.get_current_context().exit(0 if report.passed else 1)


def _named_group(spec: str) -> Any:
    if not (path := Path(spec)).exists() and path.suffix != ".npz":
        return symlift.Group.named(spec)
    saved = symlift.load(path / "model.npz" if path.is_dir() else path)
    return getattr(saved, "group_", saved)


def _named_object(spec: str) -> Any:
    """What ``FILE.py:NAME`` or ``MODULE:NAME`` stands for; a class gives its default instance."""
    source, _, name = spec.rpartition(":")
    if not source or not name.isidentifier():
        raise InputError(
            f"MODEL must be FILE.py:NAME or MODULE:NAME, as in sklearn.svm:SVR; got {spec!r}. "
            "Saved estimators are not opened, because unpickling can run anything: build the "
            "estimator in a small Python file, and the audit will fit it."
        )
    is_file = source.endswith(".py")
    sys.path.append(str(Path(source).parent if is_file else Path.cwd()))
    try:
        names = runpy.run_path(source) if is_file else None
        if names is not None and name not in names:
            raise AttributeError(f"the file defines no {name!r}")
        found = getattr(import_module(source), name) if names is None else names[name]
        return found() if isinstance(found, type) else found
    except (Exception, SystemExit) as error:
        raise InputError(f"{spec} cannot be loaded: {type(error).__name__}: {error}") from error


COMMANDS: list[click.Command] = [audit]
