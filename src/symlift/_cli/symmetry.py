"""``symlift symmetry``."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from symlift._cli.shared.labelled import group_option, split_table
from symlift._cli.shared.output import (
    emit,
    json_option,
    out_option,
    quiet_option,
    results_folder,
    seed_option,
)
from symlift._cli.shared.reading import read_options

if TYPE_CHECKING:
    from symlift._io.tables import ReadOptions, Table
    from symlift._symmetry.finder import SymmetryFinder


@click.command()
@click.argument("data", type=click.Path(path_type=Path))
@click.option(
    "--target",
    metavar="COLUMN",
    multiple=True,
    help="A column of labels that a symmetry must keep. May be repeated.",
)
@click.option(
    "--search",
    type=click.Choice(["auto", "permutations", "linear"]),
    default="auto",
    show_default=True,
    help="Exchanges and sign flips of up to 512 columns, or any matrix on up to 32.",
)
@click.option(
    "--tolerance",
    type=click.FloatRange(0, 1, max_open=True),
    default=0.1,
    show_default=True,
    help="The largest asymmetry that is kept as approximate.",
)
@group_option
@out_option("group.npz", "report.html")
@read_options
@seed_option
@json_option
@quiet_option
def symmetry(
    data: Path,
    target: tuple[str, ...],
    search: str,
    tolerance: float,
    group: str | None,
    out: Path | None,
    reading: "ReadOptions",
    seed: int,
    as_json: bool,
    quiet: bool,
) -> None:
    """Find the symmetry group of a table.

    Searches for the exchanges of columns, rotations and mirrors that keep the distribution of the
    rows of DATA or, with --target, their labels. For dimensionless groups, see `symlift groups`.
    """
    from symlift._io.tables import read_table
    from symlift._symmetry.finder import SymmetryFinder, check_columns

    table = read_table(data, reading)
    features, names, y, groups = split_table(table, target, group, "auto", words=search != "linear")
    check_columns(len(features), search)
    # A stray word among numbers is a mistake in the file, and must not turn them all into words.
    numeric = [j for j in features if _has_numbers(table, j)]
    X = table.cells(features, numeric=numeric).set_axis(names, axis=1)
    finder = SymmetryFinder(search, tolerance=tolerance, random_state=seed, verbose=not quiet)
    text = finder.fit(X, y, groups=groups).summary()
    if out:
        from symlift._report.groups.symmetry import symmetry_report

        with results_folder(out) as stage:
            finder.group_.save(stage / "group.npz")
            (stage / "report.html").write_text(symmetry_report(finder, X, data.name), "utf-8")
        text += f"\n\nWrote {out / 'group.npz'} and {out / 'report.html'}"
    emit(text, _record(finder), as_json)


def _has_numbers(table: "Table", column: int) -> bool:
    """Whether most cells are numbers, and more different ones than a code would need."""
    import pandas as pd

    cells = pd.to_numeric(pd.Series(table.labels(column)), errors="coerce")
    return bool(cells.notna().mean() > 0.5 and cells.nunique() > 10)


def _record(finder: "SymmetryFinder") -> dict[str, Any]:
    from symlift._report.measures import verdict_record

    group = finder.group_
    entries = zip(group._generator_lines(), finder.tests_, strict=True)
    generators = [{"action": line, **asdict(test)} for line, test in entries]
    if not group._action.permutations:  # whose cycles say it all, in far less room
        for entry, matrix in zip(generators, group.generators, strict=True):
            entry["matrix"] = matrix
    return {
        **verdict_record(finder.verdict_),
        "search": finder.search_,
        "features": group.columns,
        "name": group.name,
        "order": group.order,
        "dimension": group.dimension,
        "generators": generators,
        "algebra": group.algebra,
    }


COMMANDS: list[click.Command] = [symmetry]
