"""``symlift algebra``."""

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
    from symlift._io.tables import ReadOptions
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
@group_option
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
    to the target. It takes up to 32 features. For finite groups, see `symlift symmetry`; for a
    signal on a grid, `symlift discover`.
    """
    from symlift._io.tables import read_table
    from symlift._symmetry.continuous.finder import LieAlgebraFinder
    from symlift._symmetry.continuous.inputs import check_width

    if labels != "auto" and not target:
        raise click.UsageError("--labels describes the target; name its column with --target.")
    table = read_table(data, reading)
    features, names, y, groups = split_table(table, target, group, labels)
    check_width(len(features))
    X = table.frame(features).set_axis(names, axis=1)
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
        from symlift._report.groups.algebra import algebra_report

        with results_folder(out) as stage:
            finder.save(stage / "model.npz")
            (stage / "report.html").write_text(algebra_report(finder, data.name, proposed), "utf-8")
        text += f"\n\nWrote {out / 'model.npz'} and {out / 'report.html'}"
    emit(text, record, as_json)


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
