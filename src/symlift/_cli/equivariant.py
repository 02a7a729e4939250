"""``symlift equivariant``, ``symlift dynamics`` and ``symlift potential``."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from symlift._cli.equivariant_apply import write_predictions
from symlift._cli.equivariant_fits import (
    fit_dynamics,
    fit_potential,
    fit_regressor,
)
from symlift._cli.output import (
    emit,
    json_option,
    out_option,
    quiet_option,
    results_folder,
    seed_option,
)
from symlift._cli.reading import read_options

if TYPE_CHECKING:
    from symlift._io.tables import ReadOptions

__all__ = ["COMMANDS", "write_predictions"]

_KINDS = ["scalar", "vector", "tensor", "pseudoscalar", "pseudovector"]


def _hidden_count(context: click.Context, parameter: click.Parameter, text: str) -> int | str:
    if text != "auto" and not text.isdecimal():
        raise click.BadParameter(f"{text!r} is neither a count nor 'auto'.")
    return text if text == "auto" else int(text)


def _vectors(context: click.Context, parameter: click.Parameter, texts: tuple[str, ...]) -> Any:
    try:
        return [[float(part) for part in text.split(",")] for text in texts] or None
    except ValueError:
        raise click.BadParameter("Write the components with commas, as in 0,0,-9.81.") from None


def _columns(
    flag: str, meaning: str, metavar: str = "COLUMNS", **settings: Any
) -> Callable[..., Any]:
    return click.option(flag, help=meaning, metavar=metavar, **settings)


def _shared(command: Callable[..., Any]) -> Callable[..., Any]:
    options: list[Callable[..., Any]] = [
        click.argument("data", type=click.Path(path_type=Path)),
        click.option(
            "--hidden-vectors",
            default="0",
            metavar="N|auto",
            callback=_hidden_count,
            show_default=True,
            help="Constant directions to find; 'auto' keeps as many as the data need.",
        ),
        click.option(
            "--known-vector",
            "known_vectors",
            metavar="X,Y,Z",
            multiple=True,
            callback=_vectors,
            help="A constant vector that you know, such as gravity.",
        ),
        out_option("model.npz", "report.html"),
        read_options,
        seed_option,
        json_option,
        quiet_option,
    ]
    for option in reversed(options):
        command = option(command)
    return command


_max_iter_option = click.option(
    "--max-iter",
    type=click.IntRange(0),
    default=1000,
    show_default=True,
    help="The most training steps of a neural network; 0 keeps to a sum of products.",
)


@click.command()
@_columns("--target", "The column or columns to predict, as in fx,fy,fz.", required=True)
@click.option(
    "--target-kind",
    type=click.Choice(_KINDS),
    help="By default a scalar, vector or tensor, by the number of columns.",
)
@_columns("--scalar", "An input that no rotation changes.", multiple=True)
@_columns("--vector", "The components of an input vector, as in vx,vy,vz.", multiple=True)
@_columns("--position", "A vector of which only differences from the others matter.", multiple=True)
@_columns("--tensor", "The components of an input tensor, row by row.", multiple=True)
@_columns("--pseudoscalar", "An input that changes sign in a mirror.", multiple=True)
@_columns("--pseudovector", "An axial vector, such as a magnetic field.", multiple=True)
@_columns("--particle", "All columns of one of several like particles.", multiple=True)
@click.option("--per-particle", is_flag=True, help="The target has a value for each particle.")
@click.option("--use-units", is_flag=True, help="Make the law indifferent to units as well.")
@_max_iter_option
@_shared
def equivariant(**arguments: Any) -> None:
    """Fit a law of scalars, vectors and tensors that ignores the axes.

    Each row of DATA is a sample. Name each input with the flag for its kind:

    \b
      symlift equivariant drag.csv --scalar size --vector vx,vy,vz --target fx,fy,fz --out result
    """
    _run(fit_regressor, **arguments)


@click.command()
@_columns("--time", "The column of times.", metavar="COLUMN", required=True)
@_columns("--position", "The coordinates of one body, as in x1,y1.", multiple=True, required=True)
@_columns("--momentum", "The momentum of one body, to learn a Hamiltonian.", multiple=True)
@_columns("--trajectory", "A column that tells several runs apart.", metavar="COLUMN")
@click.option("--translation-invariant", is_flag=True, help="There is no fixed point.")
@click.option("--interchangeable", is_flag=True, help="All bodies are alike.")
@_max_iter_option
@_shared
def dynamics(**arguments: Any) -> None:
    """Learn a law of motion from measured trajectories.

    Each row of DATA is one moment. The times may be uneven, and a row with an empty position counts
    as a dropped frame. Repeat --position for each body:

    \b
      symlift dynamics swing.csv --time t --position x,y --hidden-vectors auto --out result
    """
    _run(fit_dynamics, **arguments)


@click.command()
@_columns("--frame", "A column that tells the frames apart.", metavar="COLUMN", required=True)
@_columns("--species", "Each particle's kind. By default all are alike.", metavar="COLUMN")
@_columns("--position", "The coordinates, as in x,y,z.", required=True)
@_columns("--energy", "The energy of the whole frame.", metavar="COLUMN")
@_columns("--force", "The force on the particle, as in fx,fy,fz.")
@click.option("--fixed-origin", is_flag=True, help="The origin is a trap or a fixed centre.")
@click.option(
    "--n-centres",
    type=click.IntRange(0),
    default=4500,
    show_default=True,
    help="The size of the many-body kernel; 0 keeps to pair potentials.",
)
@_shared
def potential(**arguments: Any) -> None:
    """Learn the energy of particles, and the force on each.

    Each row of DATA is one particle in one frame. Give --energy, --force or both:

    \b
      symlift potential md.csv --frame step --species element --position x,y,z \\
          --energy E --force fx,fy,fz --out result
    """
    _run(fit_potential, **arguments)


def _run(
    fit: Callable[..., tuple[Any, tuple[Any, ...]]],
    data: Path,
    hidden_vectors: int | str,
    known_vectors: Any,
    out: Path | None,
    reading: ReadOptions,
    seed: int,
    as_json: bool,
    quiet: bool,
    **flags: Any,
) -> None:
    from symlift._io.tables import read_table
    from symlift._report.equivariant import equivariant_report, findings, model_record

    options = {"hidden_vectors": hidden_vectors, "known_vectors": known_vectors}
    options |= {"random_state": seed, "verbose": not quiet}
    model, observations = fit(read_table(data, reading), options, **flags)
    lines = [f"{label}: {text}".replace("\n", "\n  ") for label, text in findings(model).items()]
    if out:
        with results_folder(out) as stage:
            model.save(stage / "model.npz")
            page = equivariant_report(model, observations, data.name)
            (stage / "report.html").write_text(page, "utf-8")
        lines.append(f"Wrote model.npz and report.html to {out}")
    emit("\n".join(lines), model_record(model), as_json)


COMMANDS: list[click.Command] = [equivariant, dynamics, potential]
