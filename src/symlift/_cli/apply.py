"""``symlift apply``."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from symlift._cli.equivariant import write_predictions
from symlift._cli.output import check_result, emit, json_option, quiet_option, result_file
from symlift._cli.reading import read_options
from symlift._cli.units import predict_table
from symlift._core.errors import InputError

if TYPE_CHECKING:
    import numpy as np

    from symlift._io.tables import ReadOptions, Table

_STREAMED = ("SymmetryLift", "ChannelMap")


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
    from symlift._io.recordings.reading import read_samples
    from symlift._io.results import check_table_path

    check_table_path(out)
    check_result(out)
    fitted = load(model / "model.npz" if model.is_dir() else model)
    kind = type(fitted).__name__
    if not (
        kind.startswith("Equivariant") or kind == "UnitsRegressor" or hasattr(fitted, "transform")
    ):
        raise InputError(
            f"{model} holds a model of kind {kind}, which does not map rows to rows. "
            "Open it in Python with symlift.load."
        )
    if hasattr(fitted, "verbose"):
        fitted.verbose = not quiet
    table = read_samples(data, replace(reading, every_row=True))
    write = write_predictions if kind.startswith("Equivariant") else _write_rows
    with result_file(out) as scratch:
        n_rows, columns = write(fitted, table, scratch)

    record = {"model": kind, "n_samples": n_rows, "columns": columns, "files": [str(out)]}
    if kind in _STREAMED:
        record["status"] = fitted.verdict_.status
    emit(f"Wrote a table of {n_rows:,} × {len(columns):,} to {out}", record, as_json)


def _write_rows(model: Any, table: Table, out: Path) -> tuple[int, list[str]]:
    """Write one row of results for each of the table's. Returns their rows and columns."""
    from symlift._io.results import write_table
    from symlift._io.streamed import naming_cells

    chosen = None
    if type(model).__name__ == "UnitsRegressor":
        frame = predict_table(model, table)
        blocks: Iterable[np.ndarray] = [frame.to_numpy()]
        columns = list(frame.columns)
    else:
        names = list(model.feature_names_in_) if hasattr(model, "feature_names_in_") else None
        chosen = table.match(names, model.n_features_in_)
        blocks, columns = _evaluate(model, table, chosen, names)
    with naming_cells(table, chosen):
        write_table(out, blocks, columns, n_rows=table.shape[0])
    return table.shape[0], columns


def _evaluate(
    model: Any, table: Table, chosen: list[int], names: list[str] | None
) -> tuple[Iterable[np.ndarray], list[str]]:
    """The result in blocks of rows, and the names of its columns."""
    from symlift._core.containers import NamedRows
    from symlift._io.geometry import rows_with_units

    if (kind := type(model).__name__) in _STREAMED:
        rows = table.lazy(chosen, allow_missing=kind == "ChannelMap")
        pieces = model._transform_in_pieces(NamedRows(rows, names))
        return pieces, list(model.get_feature_names_out())
    X = rows_with_units(table, names, len(chosen))
    return [model.transform(X)], list(model.get_feature_names_out())


COMMANDS: list[click.Command] = [apply]
