"""``symlift apply``."""

from __future__ import annotations

import warnings
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from symlift._cli import dynamics, equivariant, potential, regress
from symlift._cli.shared.output import check_result, emit, json_option, quiet_option, result_file
from symlift._cli.shared.reading import read_options
from symlift._core.errors import InputError

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

    from symlift._io.tables import ReadOptions, Table

_STREAMED = ("SymmetryLift", "ChannelMap")
_PREDICTORS = {
    "UnitsRegressor": regress.predict_table,
    "EquivariantRegressor": equivariant.predict_table,
    "EquivariantDynamics": dynamics.predict_table,
    "EquivariantPotential": potential.predict_table,
}


@click.command()
@click.argument("model", type=click.Path(path_type=Path))
@click.argument("data", type=click.Path(path_type=Path))
@click.option(
    "--out",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="The file to write: .csv, .tsv or .npy.",
)
@read_options
@json_option
@quiet_option
def apply(
    model: Path, data: Path, out: Path, reading: ReadOptions, as_json: bool, quiet: bool
) -> None:
    """Use a saved model on new rows.

    MODEL is a model.npz, or the folder that holds one. A map or a lift gives the samples in their
    places, and a regressor its predictions. Columns of DATA are matched to the model's by name.

    \b
      symlift apply result/model.npz new.csv --out lifted.csv
    """
    from symlift._io.models import load
    from symlift._io.molecules import is_molecule_file, read_molecules
    from symlift._io.recordings.reading import read_samples
    from symlift._io.results import check_table_path

    check_table_path(out)
    check_result(out)
    fitted = load(model / "model.npz" if model.is_dir() else model)
    kind = type(fitted).__name__
    if kind not in _PREDICTORS and not hasattr(fitted, "transform"):
        raise InputError(
            f"{model} holds a model of kind {kind}, which does not map rows to rows. "
            "Open it in Python with symlift.load."
        )
    if hasattr(fitted, "verbose"):
        fitted.verbose = not quiet
    of_atoms = kind == "EquivariantPotential" and is_molecule_file(data)
    table: Any = (
        read_molecules(data) if of_atoms else read_samples(data, replace(reading, every_row=True))
    )
    with result_file(out) as scratch:
        if of_atoms:
            n_rows, columns = _write_predictions(
                potential.predict_molecules(fitted, table), scratch
            )
        elif kind in _PREDICTORS:
            n_rows, columns = _write_predictions(_PREDICTORS[kind](fitted, table), scratch)
        else:
            n_rows, columns = _write_transformed(fitted, table, scratch)

    record = {"model": kind, "n_samples": n_rows, "columns": columns, "files": [str(out)]}
    if verdict := getattr(fitted, "verdict_", None):
        record["status"] = verdict.status
        if kind.startswith("Equivariant") and not verdict.positive:
            warnings.warn(f"Do not rely on these predictions. {verdict}", stacklevel=1)
    emit(f"Wrote a table of {n_rows:,} × {len(columns):,} to {out}", record, as_json)


def _write_predictions(frame: pd.DataFrame, out: Path) -> tuple[int, list[str]]:
    from symlift._io.results import write_frame, write_table

    words = [name for name, dtype in frame.dtypes.items() if dtype.kind not in "if"]
    if words and out.suffix.lower() == ".npy":
        warnings.warn(
            f"{out.name} can hold only numbers, so it lacks {', '.join(map(repr, words))}. "
            "A .csv file gets every column.",
            stacklevel=1,
        )
        frame, words = frame.drop(columns=words), []
    if not words:
        write_table(out, frame.to_numpy(), list(frame.columns))
    else:
        write_frame(out, frame)
    return len(frame), list(frame.columns)


def _write_transformed(model: Any, table: Table, out: Path) -> tuple[int, list[str]]:
    """Write a row for each of the table's, a block at a time where the model streams."""
    from symlift._core.data.containers import NamedRows
    from symlift._io.results import write_table
    from symlift._io.tables.geometry import rows_with_units
    from symlift._io.tables.table import naming_cells

    names = list(model.feature_names_in_) if hasattr(model, "feature_names_in_") else None
    chosen = None
    blocks: Iterable[np.ndarray]
    if (kind := type(model).__name__) in _STREAMED:
        chosen = table.match(names, model.n_features_in_)
        rows = table.lazy(chosen, allow_missing=kind == "ChannelMap")
        blocks = model._transform_in_pieces(
            NamedRows(_in_fitted_units(model, table, chosen, rows), names)
        )
    else:
        blocks = [model.transform(rows_with_units(table, names, model.n_features_in_))]
    columns = list(model.get_feature_names_out())
    with naming_cells(table, chosen):
        write_table(out, blocks, columns, n_rows=table.shape[0])
    return table.shape[0], columns


def _in_fitted_units(model: Any, table: Table, chosen: list[int], rows: Any) -> Any:
    """Samples in the units that a lift or a map met in its fit, as quantities or in headers."""
    from symlift._dimensions.headers import header_unit
    from symlift._dimensions.quantities import in_units
    from symlift._io.tables.columns import ColumnChooser
    from symlift._io.tables.geometry import stated_units

    names = list(getattr(model, "feature_names_in_", range(len(chosen))))
    fitted = model.units_in_.get("X") or [header_unit(name, strict=True) for name in names]
    if not any(fitted):
        return rows
    columns = ColumnChooser(table).all
    given = stated_units(table, [columns[j] for j in chosen], names)
    return in_units(rows, given, fitted, names) if any(given) else rows


COMMANDS: list[click.Command] = [apply]
