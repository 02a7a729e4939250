"""``symlift discover``."""

from __future__ import annotations

import re
import shutil
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from symlift._cli.shared.cluster import on_cluster
from symlift._cli.shared.output import (
    emit,
    json_option,
    out_option,
    quiet_option,
    results_folder,
    seed_option,
)
from symlift._cli.shared.reading import read_options
from symlift._core.errors import InputError
from symlift._core.files import writable_home

if TYPE_CHECKING:
    from symlift._core.data.containers import NamedRows
    from symlift._io.tables import ReadOptions
    from symlift._lifting.estimator import SymmetryLift
    from symlift._lifting.neural.settings import NeuralSettings

_RESULTS = ("model.npz", "report.html", "lifted.npy", "sites.csv")


def _shape(context: click.Context, parameter: click.Parameter, text: str) -> str | tuple[int, ...]:
    if text == "auto":
        return text
    sizes = re.split(r"\s*[xX×,]\s*", text.strip("() ,"))
    if len(sizes) > 3 or not all(re.fullmatch("[0-9]{1,9}", n) and int(n) > 1 for n in sizes):
        raise click.BadParameter(
            f"give one to three sizes of 2 or more, as in 63 or 27x27, or auto; got {text!r}."
        )
    return tuple(map(int, sizes))


@click.command()
@click.argument("data", type=click.Path(path_type=Path))
@out_option(*_RESULTS)
@click.option(
    "--shape",
    default="auto",
    metavar="SIZES",
    callback=_shape,
    show_default=True,
    help="The lattice, as in 63, 27x27 or 8x8x4.",
)
@click.option(
    "--mixing",
    type=click.Choice(["auto", "permutation", "orthogonal", "linear"]),
    default="auto",
    show_default=True,
    help="How the sites were mixed; auto takes the simplest that the data support.",
)
@click.option(
    "--solver",
    type=click.Choice(["moments", "neural"]),
    default="moments",
    show_default=True,
    help="The neural solver is far slower, and needs PyTorch.",
)
@click.option(
    "--max-iter",
    type=click.IntRange(1),
    metavar="N",
    help="The most refinement steps, or the neural solver's training steps.",
)
@click.option("--preset", metavar="NAME", help="Neural solver: settings, such as paper-1d.")
@click.option(
    "--start",
    type=click.Choice(["cold", "warm"]),
    help="Neural solver: from random parameters, or from the default solver's answer.",
)
@click.option("--device", metavar="NAME", help="Neural solver: cpu, cuda or like cuda:1.")
@click.option(
    "--checkpoint",
    type=click.Path(dir_okay=False),
    help="Neural solver: a file to save training to, and to resume from.",
)
@click.option("--scheduler", metavar="ADDRESS", help="Read and sum the rows on a Dask cluster.")
@click.option("--no-lifted", is_flag=True, help="Leave out lifted.npy, which is as large as DATA.")
@read_options
@seed_option
@json_option
@quiet_option
def discover(
    data: Path,
    out: Path | None,
    shape: str | tuple[int, ...],
    mixing: str,
    solver: str,
    max_iter: int | None,
    scheduler: str | None,
    no_lifted: bool,
    reading: ReadOptions,
    seed: int,
    as_json: bool,
    quiet: bool,
    **neural: str | None,
) -> None:
    """Find the hidden line, ring or grid of unlabelled samples.

    DATA has a row for each sample and a column for each feature, in any order or mixed by an
    unknown matrix. Read the verdict first: found, approximate, none or unidentifiable.

    \b
      symlift discover samples.csv --out result
      symlift discover crops.npy --shape 27x27 --out result
    """
    settings = _settings(solver, max_iter, neural)

    from symlift._io.recordings.reading import read_samples, recording_of
    from symlift._io.tables.table import column_labels, naming_cells
    from symlift._lifting.estimator import SymmetryLift
    from symlift._lifting.validation import check_shape
    from symlift._report.lifts.summary import facts, record

    model = SymmetryLift(
        shape,
        mixing,
        solver,
        neural=settings,
        device=neural["device"] or "cpu",
        verbose=not quiet,
        random_state=seed,
    )
    if max_iter and not settings:
        model.max_iter = max_iter
    table = read_samples(data, reading)
    used = table.signal()
    table = table.select(used)
    values, names = table.lazy(), column_labels(table)
    check_shape(table.shape, None if isinstance(shape, str) else shape)
    if out and not no_lifted:
        _check_room(out, values)

    written: list[Path] = []
    source = (
        on_cluster(scheduler, values, data, reading, used) if scheduler else nullcontext(values)
    )
    with source as rows, naming_cells(table):
        if not quiet:
            click.echo("Fitting {:,} samples of {:,} features".format(*table.shape), err=True)
        X = recording_of(table, rows)
        model.fit(X)
        if out:
            written = _write(out, model, X.samples, names, data.name, lifted=not no_lifted)

    lines = [f"Verdict: {model.verdict_.status}. {model.verdict_}"]
    lines += [f"{heading}: {line}" for heading, line in facts(model, names).items()]
    if written:
        lines.append(f"Wrote {', '.join(file.name for file in written)} to {out}")
    result = record(model, names) | {"n_samples": table.shape[0], "files": list(map(str, written))}
    emit("\n".join(lines), result, as_json)


def _settings(solver: str, max_iter: int | None, flags: dict[str, Any]) -> NeuralSettings | None:
    from symlift._lifting.neural.settings import NeuralSettings

    given = [name for name, value in flags.items() if value is not None]
    if solver != "neural":
        if given:
            raise click.UsageError(f"--{given[0]} is for the neural solver. Add --solver neural.")
        return None
    changes = {name: flags[name] for name in given if name in ("start", "checkpoint")}
    if max_iter:
        changes["max_iter"] = max_iter
    return NeuralSettings.preset(flags["preset"] or "default", **changes)


def _check_room(out: Path, values: Any) -> None:
    """Refuse before the fit what a full disk would refuse after it."""
    needed = values.shape[0] * values.shape[1] * values.dtype.itemsize
    if needed > (free := shutil.disk_usage(writable_home(out)).free):
        raise InputError(
            f"lifted.npy would take {needed / 1e6:,.0f} MB, and the disk of {out} has "
            f"{free / 1e6:,.0f} MB free. Choose another --out, or add --no-lifted."
        )


def _write(
    out: Path, model: SymmetryLift, X: NamedRows, names: list[str], source: str, lifted: bool
) -> list[Path]:
    from symlift._io.results import write_frame, write_table
    from symlift._report.lifts.report import lifting_report
    from symlift._report.lifts.summary import site_table

    with results_folder(out) as stage:
        model.save(stage / "model.npz")
        (stage / "report.html").write_text(lifting_report(model, X, names, source), "utf-8")
        if lifted:
            pieces = model._transform_in_pieces(X)
            write_table(stage / "lifted.npy", pieces, n_rows=X.values.shape[0])
        if model.sites_ is not None:
            write_frame(stage / "sites.csv", site_table(model, names))
        return [out / name for name in _RESULTS if (stage / name).exists()]


COMMANDS: list[click.Command] = [discover]
