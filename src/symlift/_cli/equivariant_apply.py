"""What ``symlift apply`` does with the equivariant models."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from symlift._core.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from symlift._io.tables import Table


def write_predictions(model: Any, table: Table, out: Path) -> tuple[int, list[str]]:
    """Write an equivariant model's results for a table. Returns their rows and columns."""
    from symlift._io.results import write_frame, write_table

    appliers = {"EquivariantDynamics": _forecasts, "EquivariantPotential": _energies}
    result = appliers.get(type(model).__name__, _predictions)(model, table)
    if all(dtype.kind in "if" for dtype in result.dtypes):
        write_table(out, result.to_numpy(), list(result.columns))
    else:
        write_frame(out, result)
    return len(result), list(result.columns)


def _predictions(model: Any, table: Table) -> pd.DataFrame:
    import pandas as pd

    from symlift._io.geometry import header, numbers, rows_with_units

    names = list(model.feature_names_in_) if hasattr(model, "feature_names_in_") else None
    if model.columns_ and table.names:
        y = model.predict(pd.DataFrame(numbers(table, model.columns_["inputs"]), columns=names))
    else:
        y = model.predict(rows_with_units(table, names, model.n_features_in_))
    columns = ["prediction"] if y.ndim == 1 else [f"prediction_{j}" for j in range(y.shape[1])]
    if model.columns_:
        columns = list(map(header, model.columns_["targets"]))
    return pd.DataFrame(y, columns=columns)


def _forecasts(model: Any, table: Table) -> pd.DataFrame:
    """Fill in the rows that have a time and no positions, after the last that has them."""
    import numpy as np
    import pandas as pd

    from symlift._io.geometry import flagged, header, labels, numbers, trajectory_rows

    shape, columns = (model.n_bodies_, model.hidden_vectors_.shape[1]), model.columns_
    if not columns:
        names = table.names or [str(j + 1) for j in range(table.shape[1])]
        clock, *places = (
            flagged(table, [names[j]])[0][0] for j in table.match(None, 1 + np.prod(shape))
        )
        length, _, time = model._units
        columns = {
            "time": (clock, time),
            "positions": [(name, length) for name in places],
        }
        columns["trajectory"] = None
    times = numbers(table, [columns["time"]])[:, 0]
    q = numbers(table, columns["positions"], allow_missing=True).reshape(len(times), *shape)
    seen, wanted = [], []
    for rows in trajectory_rows(table, times, columns["trajectory"]):
        end = 1 + np.flatnonzero(~np.isnan(q[rows]).any((1, 2))).max(initial=0)
        if end < len(rows):
            seen.append(rows[:end])
            wanted.append(rows[end:])
    if not wanted:
        raise InputError(
            "There is nothing to forecast. After the observed rows, add a row for each time that "
            "you want, and leave its positions empty."
        )
    ahead = model.forecast(
        *([v[rows] for rows in runs] for v, runs in [(q, seen), (times, seen), (times, wanted)])
    )
    rows = np.concatenate(wanted)
    values = np.c_[times[rows], np.concatenate(ahead).reshape(len(rows), -1)]
    result = pd.DataFrame(values, columns=map(header, [columns["time"], *columns["positions"]]))
    if name := columns["trajectory"]:
        result.insert(0, name, labels(table, name)[rows])
    return result


def _energies(model: Any, table: Table) -> pd.DataFrame:
    import numpy as np
    import pandas as pd

    from symlift._dimensions.quantities import PLAIN, in_units
    from symlift._io.geometry import FrameRows, header, labels, numbers, rows_with_units

    if not (columns := model.columns_):
        shape = len(model.species), model.hidden_vectors_.shape[1]
        given = rows_with_units(table, None, shape[0] * shape[1])
        positions = in_units(given.values, given.units, [model._units[0] or PLAIN])
        positions = positions.reshape(-1, *shape)
        values = np.c_[
            model.predict(positions), model.forces(positions).reshape(len(positions), -1)
        ]
        names = [f"force_{i}_{axis}" for i, axis in np.ndindex(shape)]
        return pd.DataFrame(values, columns=["energy", *names])
    rows = FrameRows.find(table, columns["frame"], columns["species"], model.species).rows
    positions = numbers(table, columns["positions"])[rows]
    values = np.empty((table.shape[0], 1 + positions.shape[2]))
    values[rows, 0], values[rows, 1:] = model.predict(positions)[:, None], model.forces(positions)
    result = pd.DataFrame(values, columns=map(header, [columns["energy"], *columns["forces"]]))
    for name in filter(None, (columns["species"], columns["frame"])):
        result.insert(0, name, labels(table, name))
    return result
