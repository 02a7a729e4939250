"""``symlift potential``, and what ``symlift apply`` does with its model."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

import symlift
from symlift._cli.shared.equivariant import (
    Fitted,
    check_once,
    columns_option,
    model_options,
    run_fit,
)

if TYPE_CHECKING:
    import pandas as pd

    from symlift._io.tables import Table


@click.command()
@columns_option("--frame", "A column that tells the frames apart.", metavar="COLUMN", required=True)
@columns_option("--species", "Each particle's kind. By default all are alike.", metavar="COLUMN")
@columns_option("--position", "The coordinates, as in x,y,z.", required=True)
@columns_option("--energy", "The energy of the whole frame.", metavar="COLUMN")
@columns_option("--force", "The force on the particle, as in fx,fy,fz.")
@click.option("--fixed-origin", is_flag=True, help="The origin is a trap or a fixed centre.")
@click.option(
    "--n-centres",
    type=click.IntRange(0),
    default=4500,
    show_default=True,
    help="The size of the many-body kernel; 0 keeps to pair potentials.",
)
@model_options
def potential(**arguments: Any) -> None:
    """Learn the energy of particles, and the force on each.

    Each row of DATA is one particle in one frame. Give --energy, --force or both:

    \b
      symlift potential md.csv --frame step --species element --position x,y,z \\
          --energy E --force fx,fy,fz --out result
    """
    run_fit(_fit, **arguments)


def _fit(
    table: Table,
    options: dict[str, Any],
    frame: str,
    species: str | None,
    position: str,
    energy: str | None,
    force: str | None,
    fixed_origin: bool,
    n_centres: int,
) -> Fitted:
    from symlift._io.tables.geometry import FrameRows, flagged, numbers

    if not (energy or force):
        raise click.UsageError("Name what to learn from, with --energy, --force or both.")
    frame, species = flagged(table, [frame])[0][0], species and flagged(table, [species])[0][0]
    places = flagged(table, [position])
    total = flagged(table, [energy])[0] if energy else ("energy", None)
    unit = _joined(total[1], "/", places[0][1]) if total[1] and places[0][1] else None
    pulls = flagged(table, [force], unit) if force else [(f"force_{n}", unit) for n, _ in places]
    check_once([*places, total, *pulls])
    found = FrameRows.find(table, frame, species)
    observed = (
        numbers(table, places)[found.rows],
        found.one_value(table, total) if energy else None,
        numbers(table, pulls)[found.rows] if force else None,
    )
    if not energy and pulls[0][1] and places[0][1]:
        total = ("energy", _joined(pulls[0][1], "*", places[0][1]))
    model = symlift.EquivariantPotential(
        found.species, translation_invariant=not fixed_origin, n_centres=n_centres, **options
    ).fit(*observed)
    model.columns_ = {"frame": frame, "species": species, "positions": places}
    model.columns_ |= {"energy": total, "forces": pulls}
    return model, observed


def _joined(left: str, sign: str, right: str) -> str:
    """The product or quotient of two units."""
    return sign.join(unit if unit.isalpha() else f"({unit})" for unit in (left, right))


def predict_table(model: Any, table: Table) -> pd.DataFrame:
    import numpy as np
    import pandas as pd

    from symlift._dimensions.quantities import PLAIN, in_units
    from symlift._io.tables.geometry import FrameRows, header, labels, numbers, rows_with_units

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


COMMANDS: list[click.Command] = [potential]
