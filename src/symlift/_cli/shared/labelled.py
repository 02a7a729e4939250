"""The columns of the commands that search a table for symmetries."""

from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from symlift._io.tables import Table

group_option = click.option(
    "--group", metavar="COLUMN", help="A column that names each row's trajectory."
)


def split_table(
    table: "Table", target: tuple[str, ...], group: str | None, labels: str, words: bool = False
) -> tuple[list[int], list[str], Any, Any]:
    """The positions and headers of the features, which may be ``words``; the labels; the groups."""
    from symlift._io.tables.columns import ColumnChooser

    chooser = ColumnChooser(table)
    targets, grouping = chooser.many(target), [chooser.one(group)] if group else []
    if not (features := chooser.rest(targets + grouping, clocks=False, words=words)):
        raise click.UsageError("--target and --group leave no features to search.")
    y = None
    if len(targets) == 1 and labels in ("auto", "class"):
        y = table.labels(targets[0].position, mixed=labels == "class")
    elif targets:
        y = table.numbers([column.position for column in targets])
    groups = table.labels(grouping[0].position) if grouping else None
    return [c.position for c in features], [c.label for c in features], y, groups
