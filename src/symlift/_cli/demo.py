"""``symlift demo``."""

from pathlib import Path
from textwrap import indent

import click

from symlift._cli.shared.output import (
    check_result,
    emit,
    json_option,
    quiet_option,
    result_file,
    seed_option,
)
from symlift._core.errors import InputError


@click.command()
@click.option(
    "--out",
    default="symlift-demo.png",
    show_default=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="The picture to write: .png, .pdf or .svg.",
)
@seed_option
@json_option
@quiet_option
def demo(out: Path, seed: int, as_json: bool, quiet: bool) -> None:
    """Check a study, find and use a symmetry, unscramble photographs, and draw them.

    The study and the table are simulated, and the photographs come with scikit-learn. Nothing is
    downloaded.
    """
    if out.suffix.lower() not in (".png", ".pdf", ".svg"):
        raise InputError(f"Cannot write {out}: end the name with .png, .pdf or .svg.")
    check_result(out)

    import numpy as np
    from matplotlib.figure import Figure

    from symlift._report.demo.photographs import show_photographs
    from symlift._report.demo.study import show_study
    from symlift._report.demo.symmetry import show_symmetry

    scenes = {
        "study": ("Twelve recordings of one sensor array", show_study),
        "symmetry": ("A table of the distances between six atoms", show_symmetry),
        "photographs": ("Photographs with shuffled pixels", show_photographs),
    }
    figure = Figure(figsize=(9, 9), layout="constrained")
    parts = figure.subfigures(len(scenes), height_ratios=(1, 0.9, 1.25), squeeze=False)[:, 0]
    lines, record = [], {}
    for part, (name, (title, show)) in zip(parts, scenes.items(), strict=True):
        if not quiet:
            click.echo(f"Working on the {name}", err=True)
        text, record[name] = show(part, np.random.default_rng(seed))
        lines += [title, indent(text, "  ")]
    with result_file(out) as scratch:
        figure.savefig(scratch, dpi=120)
    emit("\n".join([*lines, f"Wrote {out}"]), record | {"files": [str(out)]}, as_json)


COMMANDS: list[click.Command] = [demo]
