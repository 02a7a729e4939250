"""``symlift groups``."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

import click

from symlift._cli.shared.output import (
    emit,
    json_option,
)
from symlift._cli.shared.reading import constant_option, read_options, unit_option
from symlift._core.errors import InputError

if TYPE_CHECKING:
    from symlift._io.tables import ReadOptions


@click.command()
@click.argument("quantities", nargs=-1, required=True)
@click.option("--target", metavar="NAME[=UNIT]", help="The quantity to be explained.")
@unit_option
@constant_option
@read_options
@json_option
def groups(
    quantities: tuple[str, ...],
    target: str | None,
    units: tuple[str, ...],
    constants: tuple[str, ...],
    reading: ReadOptions,
    as_json: bool,
) -> None:
    """Dimensionless groups and possible laws, from units alone.

    QUANTITIES are NAME=UNIT pairs, or one table whose headers give units:

    \b
      symlift groups m=kg g=m/s^2 h=m --target T=s
      symlift groups runs.csv --target depth

    For the symmetry group of a table, see `symlift symmetry`.
    """
    from symlift._dimensions.analysis import dimensional_analysis
    from symlift._dimensions.headers import error_bars, split_pairs
    from symlift._dimensions.parsing import parse_unit
    from symlift._report.laws.record import analysis_record

    target_pair = split_pairs([target], "--target") if target and "=" in target else {}
    overrides = split_pairs(units, "--unit")
    if len(quantities) == 1 and (os.path.exists(quantities[0]) or "=" not in quantities[0]):
        from symlift._io.tables import read_table
        from symlift._io.tables.columns import ColumnChooser

        chooser = ColumnChooser(read_table(quantities[0], reading), units)
        output = [chooser.one(target)] if target and not target_pair else []
        columns = [*chooser.rest(output), *output]
        written = {column.name: column.unit for column in columns}
        target = output[0].name if output else target
        written |= target_pair
        errors = error_bars(written, next(iter(target_pair), target))
        written = {name: unit for name, unit in written.items() if name not in errors}
        for column in (column for column in columns if column.name in written):
            written[column.name] = written[column.name] or column.required_unit()
    else:
        written = {**split_pairs(quantities, "QUANTITIES"), **overrides, **target_pair}
    target = next(iter(target_pair), target)
    if target and target not in written:
        raise InputError(f"The target {target!r} has no unit. Write --target {target}=UNIT.")
    target_units = str(parse_unit(written.pop(target), target)) if target else None
    if not written:
        raise InputError(f"Name one or more quantities other than {target!r}, as in h=m.")
    analysis = dimensional_analysis(
        written, target_units, constants=split_pairs(constants, "--constant")
    )
    emit(analysis.describe(target or "target"), analysis_record(analysis), as_json)


COMMANDS: list[click.Command] = [groups]
