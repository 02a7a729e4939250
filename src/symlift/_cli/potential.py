"""``symlift potential``, and what ``symlift apply`` does with its model."""

from __future__ import annotations

import warnings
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
@columns_option("--frame", "A column that tells the frames apart.", metavar="COLUMN")
@columns_option("--species", "Each particle's kind. By default all are alike.", metavar="COLUMN")
@columns_option("--position", "The coordinates, as in x,y,z.")
@columns_option(
    "--energy", "The energy of the whole frame, or its name in an XYZ file.", metavar="COLUMN"
)
@columns_option("--force", "The force on the particle, as in fx,fy,fz, or its name in an XYZ file.")
@click.option("--fixed-origin", is_flag=True, help="The origin is a trap or a fixed centre.")
@click.option(
    "--n-centres",
    type=click.IntRange(0),
    default=4500,
    show_default=True,
    help="The size of the many-body kernel; 0 keeps to pair potentials.",
)
@click.option(
    "--max-iter",
    type=click.IntRange(0),
    default=40,
    show_default=True,
    help="The most iterations of refinement; 0 gives a faster and rougher model.",
)
@model_options
def potential(**arguments: Any) -> None:
    """Learn the energy of particles, and the force on each.

    DATA is extended XYZ or another file that ASE reads. Or it is a table with a row for each
    particle in each frame, whose columns you name:

    \b
      symlift potential md.xyz --out result
      symlift potential md.csv --frame step --species element --position x,y,z \\
          --energy E --force fx,fy,fz --out result
    """
    from symlift._io.molecules import is_molecule_file, read_molecules

    columns = {name: arguments.pop(name) for name in ("frame", "position", "species")}
    if columns["frame"] and columns["position"]:
        run_fit(_fit, **columns, **arguments)
    elif any(columns.values()) or not is_molecule_file(arguments["data"]):
        raise click.UsageError(
            "For a table, name its columns with --frame and --position. For extended XYZ, or "
            "another format of ASE (which needs the `ase` extra), leave those and --species out."
        )
    else:
        run_fit(_fit_molecules, read=lambda path, _: read_molecules(path), **arguments)


def _fit_molecules(
    frames: list[Any],
    options: dict[str, Any],
    energy: str | None,
    force: str | None,
    fixed_origin: bool,
    **effort: Any,
) -> Fitted:
    from symlift._equivariant.potential.atoms import Molecules, without_lone_atoms

    model = symlift.EquivariantPotential(
        translation_invariant=not fixed_origin, **effort, **options
    ).fit(frames, energy, force)
    molecules = Molecules.gathered(without_lone_atoms(frames), model.species_)
    return model, (molecules.positions, *molecules.observed(energy, force))


def _fit(
    table: Table,
    options: dict[str, Any],
    frame: str,
    species: str | None,
    position: str,
    energy: str | None,
    force: str | None,
    fixed_origin: bool,
    **effort: Any,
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
        found.species, translation_invariant=not fixed_origin, **effort, **options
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
    from symlift._io.tables.geometry import FrameRows, labels, numbers, rows_with_units

    if not (columns := model.columns_):
        shape = len(model.species_), model.hidden_vectors_.shape[1]
        given = rows_with_units(table, None, shape[0] * shape[1])
        positions = in_units(given.values, given.units, [model._fit.units[0] or PLAIN])
        energy, forces, coverage = _predicted(model, positions.reshape(-1, *shape))
        names = [f"force_{i}_{axis}" for i, axis in np.ndindex(shape)]
        values = np.c_[energy, forces.reshape(len(energy), -1)]
        return pd.DataFrame(values, columns=["energy", *names]).assign(**coverage)
    rows = FrameRows.find(table, columns["frame"], columns["species"], model.species_).rows
    result = _by_particle(model, numbers(table, columns["positions"])[rows])
    result = result.iloc[np.argsort(rows.ravel())].reset_index(drop=True)
    for name in filter(None, (columns["species"], columns["frame"])):
        result.insert(0, name, labels(table, name))
    return result


def predict_molecules(model: Any, frames: list[Any]) -> pd.DataFrame:
    """A row for each atom of each frame, in the file's order."""
    import numpy as np

    result = _by_particle(model, frames)
    result.insert(0, "element", np.ravel([atoms.get_chemical_symbols() for atoms in frames]))
    result.insert(0, "frame", np.arange(len(result)) // len(model.species_))
    return result


def _by_particle(model: Any, frames: Any) -> pd.DataFrame:
    import numpy as np
    import pandas as pd

    from symlift._io.tables.geometry import header
    from symlift._report.equivariant import potential_columns

    energy, forces, coverage = _predicted(model, frames)
    size, (total, pulls) = forces.shape[1], potential_columns(model)
    values = np.c_[energy.repeat(size), forces.reshape(-1, forces.shape[2])]
    names = {"uncertainty": header(("uncertainty", total[1])), "in_range": "in_range"}
    return pd.DataFrame(values, columns=map(header, [total, *pulls])).assign(
        **{names[name]: column.repeat(size) for name, column in coverage.items()}
    )


def _predicted(model: Any, frames: Any) -> tuple[Any, Any, dict[str, Any]]:
    """The energies, the forces, and the columns that say how far to trust them."""
    found = model._evaluate(frames)
    if model._fit.limit is None:
        return found.energy, found.forces, {}
    covered = found.spread() <= model._limit()
    if not covered.all():
        warnings.warn(
            f"{(~covered).sum():,} of {len(covered):,} frames lie outside what the training frames "
            "cover, so their energies and forces may be wrong. They have 0 in the column in_range.",
            stacklevel=2,
        )
    return found.energy, found.forces, {"uncertainty": found.spread(), "in_range": 1 * covered}


COMMANDS: list[click.Command] = [potential]
