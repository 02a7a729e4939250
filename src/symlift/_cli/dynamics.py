"""``symlift dynamics``, and what ``symlift apply`` does with its model."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

import symlift
from symlift._cli.shared.equivariant import (
    Fitted,
    check_once,
    columns_option,
    max_iter_option,
    model_options,
    run_fit,
)
from symlift._core.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from symlift._io.tables import Table


@click.command()
@columns_option("--time", "The column of times.", metavar="COLUMN", required=True)
@columns_option(
    "--position", "The coordinates of one body, as in x1,y1.", multiple=True, required=True
)
@columns_option("--momentum", "The momentum of one body, to learn a Hamiltonian.", multiple=True)
@columns_option("--trajectory", "A column that tells several runs apart.", metavar="COLUMN")
@click.option("--translation-invariant", is_flag=True, help="There is no fixed point.")
@click.option("--interchangeable", is_flag=True, help="All bodies are alike.")
@max_iter_option(1000)
@model_options
def dynamics(**arguments: Any) -> None:
    """Learn a law of motion from measured trajectories.

    Each row of DATA is one moment. The times may be uneven, and a row with an empty position counts
    as a dropped frame. Repeat --position for each body:

    \b
      symlift dynamics swing.csv --time t --position x,y --hidden-vectors auto --out result
    """
    run_fit(_fit, **arguments)


def _fit(
    table: Table,
    options: dict[str, Any],
    time: str,
    position: tuple[str, ...],
    momentum: tuple[str, ...],
    trajectory: str | None,
    **settings: Any,
) -> Fitted:
    from symlift._io.tables.geometry import flagged, numbers, trajectory_rows

    sizes = {len(flagged(table, [entry])) for entry in (*position, *momentum)}
    if len(sizes) > 1 or len(momentum) not in (0, len(position)):
        raise click.UsageError(
            "Give each body one --position, and all or none a --momentum, with as many columns."
        )
    clock, places, momenta = (flagged(table, entries) for entries in ([time], position, momentum))
    check_once([*clock, *places, *momenta])
    run = trajectory and flagged(table, [trajectory])[0][0]
    times = numbers(table, clock)[:, 0]
    runs = trajectory_rows(table, times, run)

    def by_run(named: list[Any]) -> list[Any]:
        values = numbers(table, named, allow_missing=True).reshape(len(times), len(position), -1)
        return [values[rows] for rows in runs]

    q, clocks = by_run(places), [times[rows] for rows in runs]
    model = symlift.EquivariantDynamics(**options, **settings)
    model.fit(q, by_run(momenta) if momenta else None, times=clocks)
    model.columns_ = {"time": clock[0], "positions": places, "trajectory": run}
    return model, (q, clocks)


def predict_table(model: Any, table: Table) -> pd.DataFrame:
    """Fill in the rows that have a time and no positions, after the last that has them."""
    import numpy as np
    import pandas as pd

    from symlift._io.tables.geometry import flagged, header, labels, numbers, trajectory_rows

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


COMMANDS: list[click.Command] = [dynamics]
