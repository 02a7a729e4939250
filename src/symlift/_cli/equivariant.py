"""The commands of the equivariant models, and what ``symlift apply`` does with their results."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from symlift._core.errors import InputError

if TYPE_CHECKING:
    from symlift._io.tables import Table


def write_predictions(model: Any, table: "Table", out: Path) -> tuple[int, list[str]]:
    """Write an equivariant model's results for a table. Returns their rows and columns."""
    import pandas as pd

    from symlift._io.results import write_table

    if (kind := type(model).__name__) != "EquivariantRegressor":
        raise InputError(
            f"The file holds a model of kind {kind}, which does not map rows to rows. "
            "Open it in Python with symlift.load."
        )
    names = list(model.feature_names_in_) if hasattr(model, "feature_names_in_") else None
    X = pd.DataFrame(table.numbers(table.match(names, model.n_features_in_)), columns=names)
    result = model.predict(X).reshape(len(X), -1)
    columns = [f"prediction_{j}" for j in range(result.shape[1])]
    columns = ["prediction"] if model.output == "scalar" else columns
    write_table(out, result, columns)
    return len(result), columns


COMMANDS: list[click.Command] = []
