"""``symlift regress``, and what ``symlift apply`` does with its model."""

from __future__ import annotations

import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from symlift._cli.shared.output import (
    emit,
    json_option,
    out_option,
    quiet_option,
    results_folder,
    seed_option,
)
from symlift._cli.shared.reading import constant_option, hidden_count, read_options, unit_option
from symlift._core.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from symlift._io.tables import ReadOptions, Table
    from symlift._io.tables.columns import Column, ColumnChooser
    from symlift._units import UnitsRegressor


@click.command()
@click.argument("data", type=click.Path(path_type=Path))
@click.option("--target", required=True, metavar="COLUMN", help="The column to predict.")
@click.option(
    "--input",
    "inputs",
    metavar="COLUMN",
    multiple=True,
    help="A column to predict it from. By default, all the others.",
)
@click.option(
    "--sigma",
    metavar="COLUMN|VALUE",
    help="The target's error bars: a column, or one for all, as in '0.2 K' or '3%'. By default, a "
    "column named after the target, as h_err is.",
)
@click.option(
    "--formula",
    metavar="TEXT",
    help="Your own formula to fit, as in 'a + b*exp(-t/tau)'. Other names than columns and "
    "constants are its parameters.",
)
@click.option(
    "--per-source",
    metavar="PARAMETER",
    multiple=True,
    help="A parameter of --formula that takes a value for each --source.",
)
@unit_option
@constant_option
@click.option(
    "--hidden-constants",
    default="0",
    metavar="N|auto",
    callback=hidden_count,
    show_default=True,
    help="Unknown constants to find; 'auto' adds one only if the evidence asks for it.",
)
@click.option(
    "--signed",
    metavar="COLUMN",
    multiple=True,
    help="A column of one sign that may be zero or have the other sign in new data.",
)
@click.option(
    "--source",
    metavar="COLUMN",
    help="A column of laboratories, materials or runs, to give the error for an unseen one.",
)
@click.option("--no-formula", is_flag=True, help="Skip the search for a closed formula.")
@click.option("--skip-missing", is_flag=True, help="Leave out rows in which a value is missing.")
@out_option("model.npz", "report.html", "collapse.csv")
@read_options
@seed_option
@json_option
@quiet_option
def regress(
    data: Path,
    target: str,
    inputs: tuple[str, ...],
    sigma: str | None,
    formula: str | None,
    per_source: tuple[str, ...],
    units: tuple[str, ...],
    constants: tuple[str, ...],
    hidden_constants: int | str,
    signed: tuple[str, ...],
    source: str | None,
    no_formula: bool,
    skip_missing: bool,
    out: Path | None,
    reading: ReadOptions,
    seed: int,
    as_json: bool,
    quiet: bool,
) -> None:
    """Find a law that is indifferent to units, or fit a formula of your own.

    Units come from headers such as "speed [m/s]" or "speed (m/s)", a row of units, or --unit:

    \b
      symlift regress runs.csv --target depth --out result
      symlift regress cup.csv --target T --sigma 0.2 --formula "a + b*exp(-t/tau)"
    """
    from symlift._dimensions.headers import error_bars, split_pairs
    from symlift._io.tables import read_table
    from symlift._io.tables.columns import ColumnChooser
    from symlift._report.laws.record import model_record
    from symlift._units import UnitsRegressor

    table = read_table(data, reading)
    chooser = ColumnChooser(table, units)
    output, origin = chooser.one(target), [chooser.one(source)] if source else []
    errors = error_bars({column.name: column.unit for column in chooser.all}, output.name)
    bars = _bar_columns(chooser, sigma, [name for name in errors if errors[name] == output.name])
    errors |= {column.name: output.name for column in bars}
    taken = [output, *origin, *chooser.named(errors)]
    chosen = list(dict.fromkeys(chooser.many(inputs)))
    if formula is not None and not chosen:
        chosen = _columns_in(formula, chooser, output, split_pairs(constants, "--constant"))
    chosen = chosen or chooser.rest(taken)
    if named := [column.name for column in chosen if column.name in errors]:
        raise InputError(
            f"{named[0]!r} is the error bar of {errors[named[0]]!r}, so it cannot be an input. "
            "If it is a quantity of its own, rename it."
        )
    if output in chosen or not chosen:
        raise InputError(f"The inputs must be one or more columns other than {output.name!r}.")
    model = UnitsRegressor(
        units={column.name: column.required_unit() for column in chosen},
        target_units=output.required_unit(),
        constants=split_pairs(constants, "--constant"),
        hidden_constants=hidden_constants,
        formula=formula,
        per_source=list(per_source),
        signed=[column.name for column in chooser.many(signed)],
        find_formula=not no_formula,
        random_state=seed,
        verbose=not quiet,
    )
    frame = _complete_rows(table, [*chosen, output, *bars], skip_missing)
    X = frame.iloc[:, : len(chosen)]
    y = frame.iloc[:, len(chosen)].rename(f"{output.name} [{output.unit}]")
    labels = _labels(table, origin[0], frame.index) if origin else None
    sigmas = _sigmas(sigma, bars, frame)
    cells = {"sigma": [output, *bars][-1]} | {column.name: column for column in [*chosen, output]}
    with _naming_cells(table, cells, frame.index):
        model.fit(X, y, sigmas, source=labels)

    skipped = table.shape[0] - len(frame)
    lines = [f"Rows: {len(frame)}" + f", and {skipped} with missing values skipped" * bool(skipped)]
    for name, owner in errors.items():
        use = "weighs the fit" if name in [column.name for column in bars] else "is not used"
        lines.append(f"Not an input: {name}, the error bar of {owner}. It {use}.")
    lines.append(model.summary())
    record = {"rows": len(frame), "rows_skipped": skipped, **model_record(model)}
    record["outliers"] = frame.index[model.outliers_].to_numpy() + 1
    if out:
        _write(out, model, X, y, sigmas, labels, data.name)
        rest = ", report.html and collapse.csv" if model.law_ else " and report.html"
        lines.append(f"Wrote model.npz{rest} to {out}")
    emit("\n".join(lines), record, as_json)


def _bar_columns(chooser: ColumnChooser, flag: str | None, named: list[Any]) -> list[Column]:
    """The column of the target's error bars, if there is one. A number in the flag is a value."""
    if flag is not None:
        is_value = re.match(r"\s*[-+.\d]", flag) and flag not in [c.name for c in chooser.all]
        return [] if is_value else [chooser.one(flag)]
    if len(named) > 1:
        raise InputError(
            f"Both {named[0]!r} and {named[1]!r} are errors of the target. Choose one with --sigma."
        )
    return chooser.named(named)


def _sigmas(flag: str | None, bars: list[Column], frame: pd.DataFrame) -> pd.Series | None:
    """The error bars, with their unit in their name unless it is the target's."""
    import pandas as pd

    from symlift._dimensions.parsing import parse_quantity

    if bars:
        values, unit = frame.iloc[:, -1], bars[0].unit if bars[0].stated else None
    elif flag is not None:
        number, parsed = parse_quantity(flag.replace("%", " %"), "--sigma")
        values = pd.Series(number, frame.index)
        unit = None if re.fullmatch(r"[-+.\deE ]+", flag) else str(parsed)
    else:
        return None
    return values.rename(f"sigma [{unit}]" if unit else "sigma")


def _columns_in(
    formula: str, chooser: ColumnChooser, target: Column, constants: Mapping[str, str]
) -> list[Column]:
    """Those that a formula names. The others then need no units, and may have gaps."""
    from symlift._units.formulas.parsing import parse_formula

    columns = [column for column in chooser.all if column != target]
    used = parse_formula(formula, [*(c.name for c in columns), *constants], target.name).variables
    return [column for column in columns if column.name in used]


def _complete_rows(table: Table, used: list[Column], skip_missing: bool) -> pd.DataFrame:
    import numpy as np
    import pandas as pd

    from symlift._units.design.checks import FEWEST_ROWS

    values = table.numbers([column.position for column in used], allow_missing=True)
    if not skip_missing and len(gaps := np.argwhere(np.isnan(values))):
        raise InputError(
            f"{table.place(gaps[0, 0], used[gaps[0, 1]].position)}: the value is missing. Fill it "
            "in, leave out such rows with --skip-missing, or the column with --drop."
        )
    frame = pd.DataFrame(values, columns=[column.name for column in used]).dropna()
    if len(frame) < FEWEST_ROWS:
        raise InputError(f"A fit needs {FEWEST_ROWS} complete rows; the table has {len(frame)}.")
    return frame


def _labels(table: Table, column: Column, rows: Sequence[int]) -> list[str]:
    labels = table.labels(column.position)[rows]
    return [label if isinstance(label, str) else f"{label:.15g}" for label in labels]


@contextmanager
def _naming_cells(
    table: Table, columns: Mapping[Any, Column], rows: Sequence[int]
) -> Iterator[None]:
    """Give a cell that the model refuses by its place in the file."""
    from symlift._units.design.checks import CellError

    try:
        yield
    except CellError as error:
        place = table.place(rows[error.row], columns[error.column].position)
        raise InputError(f"{place} {error.fault}") from error


def _write(
    out: Path, model: UnitsRegressor, X: Any, y: Any, sigma: Any, source: Any, file: str
) -> None:
    from symlift._io.results import write_table
    from symlift._report.laws.report import law_report

    with results_folder(out) as stage:
        model.save(stage / "model.npz")
        page = law_report(model, X, y, sigma, source, file)
        (stage / "report.html").write_text(page, encoding="utf-8")
        if model.law_:
            collapse = model.collapse(X, y)
            write_table(stage / "collapse.csv", collapse.to_numpy(), list(collapse.columns))


def predict_table(model: UnitsRegressor, table: Table) -> pd.DataFrame:
    """Predictions, their 95% intervals, and 1 or 0 for whether the training data cover each row.

    The table's own units are converted.
    """
    import numpy as np
    import pandas as pd

    from symlift._dimensions.columns import check_constants, column_to_si
    from symlift._io.tables.columns import ColumnChooser

    chooser = ColumnChooser(table)
    columns = chooser.all
    fixed = [column for column in columns if table.names and column.name in (model.constants or ())]
    for column in fixed:
        cells = table.numbers([column.position], allow_missing=True)
        label = f"{column.name} [{column.unit}]" if column.unit else column.name
        check_constants({label: cells[~np.isnan(cells)]}, model.constants)
    names = [name for name in model.units_ if isinstance(name, str)]
    if table.names and names:
        columns = chooser.named(names)
    else:
        columns = [columns[j] for j in table.match(None, len(model.units_))]
    values = table.numbers([column.position for column in columns])
    sizes = model._model.references
    converted = [
        unit.from_si(column_to_si(values[:, j], name, unit, columns[j].unit_as(name), sizes[j]))
        for j, (name, unit) in enumerate(model.units_.items())
    ]
    X = np.column_stack(converted)
    with _naming_cells(table, dict(zip(model.units_, columns, strict=True)), range(len(X))):
        predicted = model.predict(X)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # `predict` has warned
        result = np.column_stack([predicted, model.predict_interval(X, level=0.95)])
    ends = ("", " lower 95%", " upper 95%")
    labels = [f"{model._model.setting.target_name}{end} [{model.target_units_}]" for end in ends]
    frame = pd.DataFrame(result, columns=labels)
    if model.n_design_points_:  # a file of format version 1 does not record the range
        frame["in_range"] = model.in_range(X).astype(int)
    return frame


COMMANDS: list[click.Command] = [regress]
