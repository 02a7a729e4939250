"""``symlift equivariant``, and what ``symlift apply`` does with its model."""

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

_KINDS = ["scalar", "vector", "tensor", "pseudoscalar", "pseudovector"]


@click.command()
@columns_option("--target", "The column or columns to predict, as in fx,fy,fz.", required=True)
@click.option(
    "--target-kind",
    type=click.Choice(_KINDS),
    help="By default a scalar, vector or tensor, by the number of columns.",
)
@columns_option("--scalar", "An input that no rotation changes.", multiple=True)
@columns_option("--vector", "The components of an input vector, as in vx,vy,vz.", multiple=True)
@columns_option(
    "--position", "A vector of which only differences from the others matter.", multiple=True
)
@columns_option("--tensor", "The components of an input tensor, row by row.", multiple=True)
@columns_option("--pseudoscalar", "An input that changes sign in a mirror.", multiple=True)
@columns_option("--pseudovector", "An axial vector, such as a magnetic field.", multiple=True)
@columns_option("--particle", "All columns of one of several like particles.", multiple=True)
@click.option("--per-particle", is_flag=True, help="The target has a value for each particle.")
@click.option("--use-units", is_flag=True, help="Make the law indifferent to units as well.")
@max_iter_option(2000)
@model_options
def equivariant(**arguments: Any) -> None:
    """Fit a law of scalars, vectors and tensors that ignores the axes.

    Each row of DATA is a sample. Name each input with the flag for its kind:

    \b
      symlift equivariant drag.csv --scalar size --vector vx,vy,vz --target fx,fy,fz --out result
    """
    run_fit(_fit, **arguments)


def _fit(
    table: Table,
    options: dict[str, Any],
    target: str,
    target_kind: str | None,
    particle: tuple[str, ...],
    per_particle: bool,
    use_units: bool,
    max_iter: int,
    **inputs: tuple[str, ...],
) -> Fitted:
    import pandas as pd

    from symlift._io.tables.geometry import flagged, numbers

    entries = [(kind, entry) for kind in sorted(inputs) for entry in inputs[kind]]
    # One flag may list several scalars, each with a unit of its own.
    objects = [
        (kind, flagged(table, [part]))
        for kind, entry in entries
        for part in (
            entry.split(",") if "scalar" in kind and entry not in (table.names or []) else [entry]
        )
    ]
    if not objects:
        raise click.UsageError("Name the inputs with --scalar, --vector, --position or --tensor.")
    targets, named = flagged(table, [target]), [c for _, columns in objects for c in columns]
    check_once([*named, *targets])
    width = len(targets) // (len(particle) if per_particle and particle else 1)
    dims = [
        round(len(columns) ** (0.5 if kind == "tensor" else 1))
        for kind, columns in objects
        if "scalar" not in kind
    ]
    dim = dims[0] if dims else round(width ** (0.5 if target_kind == "tensor" else 1))
    for kind, columns in objects:
        if "scalar" not in kind and len(columns) != (wanted := dim ** (1 + (kind == "tensor"))):
            raise InputError(
                f"--{kind} {','.join(name for name, _ in columns)} has {len(columns)} columns, but "
                f"in {dim} dimensions it takes {wanted}."
            )
    owner = {name: i for i, (_, columns) in enumerate(objects) for name, _ in columns}
    members = [[name for name, _ in flagged(table, [entry])] for entry in particle]
    if strays := [name for names in members for name in names if name not in owner]:
        raise InputError(f"--particle names {strays[0]!r}, which is not one of the inputs.")
    if use_units:
        if bare := [name for name, unit in (*named, *targets) if unit is None]:
            raise InputError(
                f"Column {bare[0]!r} has no unit. Write it in the header, as in 'speed [m/s]', or "
                "'[-]' for a pure number."
            )
        options |= {"units": [unit for _, unit in named], "target_units": targets[0][1]}
    model = symlift.EquivariantRegressor(
        ["vector" if kind == "position" else kind for kind, _ in objects],
        target_kind or {dim**2: "tensor", dim: "vector", 1: "scalar"}.get(width, "vector"),
        dim,
        translation_invariant=[i for i, (kind, _) in enumerate(objects) if kind == "position"],
        interchangeable=[list(dict.fromkeys(map(owner.__getitem__, names))) for names in members],
        per_particle=per_particle,
        max_iter=max_iter,
        **options,
    )
    X, y = pd.DataFrame(numbers(table, named), columns=list(owner)), numbers(table, targets)
    model.fit(X, y).columns_ = {"inputs": named, "targets": targets}
    return model, (X, y)


def predict_table(model: Any, table: Table) -> pd.DataFrame:
    import pandas as pd

    from symlift._io.tables.geometry import header, numbers, rows_with_units

    names = list(model.feature_names_in_) if hasattr(model, "feature_names_in_") else None
    if model.columns_ and table.names:
        y = model.predict(pd.DataFrame(numbers(table, model.columns_["inputs"]), columns=names))
    else:
        y = model.predict(rows_with_units(table, names, model.n_features_in_))
    columns = ["prediction"] if y.ndim == 1 else [f"prediction_{j}" for j in range(y.shape[1])]
    if model.columns_:
        columns = list(map(header, model.columns_["targets"]))
    return pd.DataFrame(y, columns=columns)


COMMANDS: list[click.Command] = [equivariant]
