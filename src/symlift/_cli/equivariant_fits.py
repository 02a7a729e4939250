"""Fitting the equivariant models to the columns that flags name.

A model remembers its columns and their units in ``columns_``, so ``symlift apply`` needs no flags.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

import symlift
from symlift._core.errors import InputError

if TYPE_CHECKING:
    from symlift._io.tables import Table

Fitted = tuple[Any, tuple[Any, ...]]
"""A model, and the arrays that it was fitted on."""


def fit_regressor(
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

    from symlift._io.geometry import flagged, numbers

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
    _check_once([*named, *targets])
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


def fit_dynamics(
    table: Table,
    options: dict[str, Any],
    time: str,
    position: tuple[str, ...],
    momentum: tuple[str, ...],
    trajectory: str | None,
    **settings: Any,
) -> Fitted:
    from symlift._io.geometry import flagged, numbers, trajectory_rows

    sizes = {len(flagged(table, [entry])) for entry in (*position, *momentum)}
    if len(sizes) > 1 or len(momentum) not in (0, len(position)):
        raise click.UsageError(
            "Give each body one --position, and all or none a --momentum, with as many columns."
        )
    clock, places, momenta = (flagged(table, entries) for entries in ([time], position, momentum))
    _check_once([*clock, *places, *momenta])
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


def fit_potential(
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
    from symlift._io.geometry import FrameRows, flagged, numbers

    if not (energy or force):
        raise click.UsageError("Name what to learn from, with --energy, --force or both.")
    frame, species = flagged(table, [frame])[0][0], species and flagged(table, [species])[0][0]
    places = flagged(table, [position])
    total = flagged(table, [energy])[0] if energy else ("energy", None)
    unit = _joined(total[1], "/", places[0][1]) if total[1] and places[0][1] else None
    pulls = flagged(table, [force], unit) if force else [(f"force_{n}", unit) for n, _ in places]
    _check_once([*places, total, *pulls])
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


def _check_once(named: list[Any]) -> None:
    names = [name for name, _ in named]
    if twice := [name for name in names if names.count(name) > 1]:
        raise InputError(f"The column {twice[0]!r} is named twice. Give each column one role.")
