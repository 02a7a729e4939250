"""``symlift audit``."""

from typing import TYPE_CHECKING, Any

import click

from symlift._cli.output import emit, json_option, quiet_option, seed_option
from symlift._cli.reading import read_options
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
@click.option(
    "--unit", "units", multiple=True, metavar="COLUMN=UNIT", help="A unit that no header gives."
)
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
    from contextlib import redirect_stdout
    from sys import stderr

    from symlift._audit import audit as run_audit
    from symlift._dimensions.columns import find_column, header_unit
    from symlift._io.tables import read_table

    table = read_table(data, reading)
    labels: list[Any] = [*(table.names or range(table.shape[1]))]

    def column(name: str) -> Any:
        """A column by its name, or by its number from 1 in a file with no header."""
        if table.names is None and name.strip().isdecimal() and 0 < int(name) <= len(labels):
            return int(name) - 1
        return find_column(name.strip(), labels)[0]

    declared = {c: unit for c in labels if (unit := table.units.get(c) or header_unit(c))}
    for entry in units:
        name, _, unit = entry.rpartition("=")
        if not name:
            raise InputError(f"--unit takes COLUMN=UNIT, as in speed=m/s; got {entry!r}.")
        declared[column(name)] = unit
    outputs = [column(name) for name in targets]
    groups: dict[str, Any] = {
        family: [[column(name) for name in group.split(",")] for group in found]
        for family, found in families.items()
    }
    named = {*declared, *(label for found in groups.values() for group in found for label in group)}
    groups["pseudoscalars"] = [label for group in groups["pseudoscalars"] for label in group]
    kept = table.signal(
        [j for j, label in enumerate(labels) if label not in outputs],
        measured=[j for j, label in enumerate(labels) if label in named],
        keep_empty=True,
        keep_text=True,  # a pipeline may encode its text columns
    )
    inputs = [labels[j] for j in kept]
    words = [label for label in table.text_columns() if label in inputs and label not in declared]
    X = table.frame([label for label in inputs if label not in words], allow_missing=True)
    for label in words:
        X[label] = table.labels(label)
    y = None
    if outputs:
        y = table.numbers(outputs) if len(outputs) > 1 else table.labels(outputs[0])
    target_units = [declared.pop(label, None) for label in outputs]
    with redirect_stdout(stderr):  # what the user's code prints must not spoil the result
        report = run_audit(
            _named_object(model),
            X[inputs],
            y,
            units=declared,
            target_units=target_units if any(target_units) else None,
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


def _named_object(spec: str) -> Any:
    """What ``FILE.py:NAME`` or ``MODULE:NAME`` stands for; a class gives its default instance."""
    import runpy
    import sys
    from importlib import import_module
    from pathlib import Path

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
