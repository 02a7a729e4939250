"""``symlift algebra``."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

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
    from symlift._symmetry.continuous.finder import LieAlgebraFinder

_RECORDED = (
    "name basis translations output_basis spectrum threshold basis_error direction_error "
    "closure_error killing_signature invariant_forms fixed_directions gaussian"
)


@click.command()
@click.argument("data", type=click.Path(path_type=Path))
@click.option(
    "--target",
    metavar="COLUMN",
    multiple=True,
    help="A column of labels, to search the map to it. Repeat for a vector.",
)
@click.option(
    "--labels",
    type=click.Choice(["auto", "scalar", "class", "vector"]),
    default="auto",
    show_default=True,
    help="What the target is.",
)
@click.option("--group", metavar="COLUMN", help="A column that names each row's trajectory.")
@click.option("--affine", is_flag=True, help="Also translations, and rotations about any point.")
@click.option(
    "--n-generators",
    type=click.IntRange(1),
    metavar="K",
    help="Keep the best K, whatever the test says.",
)
@click.option(
    "--generator",
    type=click.Path(path_type=Path),
    help="Also test the d×d matrix in this file; one more column is a translation.",
)
@out_option("model.npz", "report.html")
@read_options
@seed_option
@json_option
@quiet_option
def algebra(
    data: Path,
    target: tuple[str, ...],
    labels: str,
    group: str | None,
    affine: bool,
    n_generators: int | None,
    generator: Path | None,
    out: Path | None,
    reading: "ReadOptions",
    seed: int,
    as_json: bool,
    quiet: bool,
) -> None:
    """Find rotations, boosts and other continuous symmetries.

    Searches the distribution of the rows of DATA or, with --target, the map from the other columns
    to the target. It takes up to 32 features; for a signal on a grid, see `symlift discover`.
    """
    from symlift._io.tables import read_table
    from symlift._symmetry.continuous.finder import LieAlgebraFinder

    if labels != "auto" and not target:
        raise click.UsageError("--labels describes the target; name its column with --target.")
    X, y, groups = _split(read_table(data, reading), target, group, labels)
    finder = LieAlgebraFinder(
        affine=affine,
        labels=labels,
        n_generators=n_generators,
        random_state=seed,
        verbose=not quiet,
    )
    proposed = None
    if generator:
        matrix = read_table(generator).numbers()
        shift = matrix[:, -1] if matrix.shape == (X.shape[1], X.shape[1] + 1) else None
        matrix = matrix if shift is None else matrix[:, :-1]
        proposed = finder.test_generator(matrix, X, y, translation=shift, groups=groups)
    finder.fit(X, y, groups=groups)

    text, record = finder.summary(), _record(finder)
    record["proposed"] = proposed and vars(proposed)
    if proposed:
        text += (
            f"\n\nProposed generator\n  {proposed.status} (violation {proposed.violation:.3g}, "
            f"threshold {proposed.threshold:.3g})"
        )
    if out:
        from symlift._report.algebra import algebra_report

        with results_folder(out) as stage:
            finder.save(stage / "model.npz")
            (stage / "report.html").write_text(algebra_report(finder, data.name, proposed), "utf-8")
        text += f"\n\nWrote {out / 'model.npz'} and {out / 'report.html'}"
    emit(text, record, as_json)


def _split(
    table: "Table", target: tuple[str, ...], group: str | None, labels: str
) -> tuple[Any, Any, Any]:
    """The features, the labels and the groups."""
    from symlift._symmetry.continuous.inputs import check_width

    targets = [table.index(column) for column in target]
    grouping = [] if group is None else [table.index(group)]
    features = [j for j in range(table.shape[1]) if j not in targets + grouping]
    if not features:
        raise click.UsageError("--target and --group leave no features to search.")
    features = table.signal(features, measured=())
    check_width(len(features))
    y = None
    if len(targets) == 1 and labels in ("auto", "class"):
        y = table.labels(targets[0], mixed=labels == "class")
    elif targets:
        y = table.numbers(targets)
    X = table.frame(features)
    if table.names is None:
        X.columns = [f"x{j + 1}" for j in features]
    return X, y, table.labels(grouping[0]) if grouping else None


def _record(finder: "LieAlgebraFinder") -> dict[str, Any]:
    from symlift._report.measures import verdict_record

    return {
        **verdict_record(finder.verdict_),
        "features": finder.feature_names_in_,
        "n_generators": len(finder.basis_),
        **{name: getattr(finder, f"{name}_") for name in _RECORDED.split()},
        "reflections": [vars(reflection) for reflection in finder.reflections_],
    }


COMMANDS: list[click.Command] = [algebra]
