"""What ``equivariant``, ``dynamics`` and ``potential`` have in common.

A model remembers its columns and their units in ``columns_``, so ``symlift apply`` needs no flags.
"""

from __future__ import annotations

from collections.abc import Callable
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
from symlift._cli.shared.reading import hidden_count, read_options
from symlift._core.errors import InputError

if TYPE_CHECKING:
    from symlift._io.tables import ReadOptions

Fitted = tuple[Any, tuple[Any, ...]]
"""A model, and the arrays that it was fitted on."""


def _vectors(context: click.Context, parameter: click.Parameter, texts: tuple[str, ...]) -> Any:
    try:
        return [[float(part) for part in text.split(",")] for text in texts] or None
    except ValueError:
        raise click.BadParameter("Write the components with commas, as in 0,0,-9.81.") from None


def columns_option(
    flag: str, meaning: str, metavar: str = "COLUMNS", **settings: Any
) -> Callable[..., Any]:
    return click.option(flag, help=meaning, metavar=metavar, **settings)


def model_options(command: Callable[..., Any]) -> Callable[..., Any]:
    options: list[Callable[..., Any]] = [
        click.argument("data", type=click.Path(path_type=Path)),
        click.option(
            "--hidden-vectors",
            default="0",
            metavar="N|auto",
            callback=hidden_count,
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


def max_iter_option(default: int) -> Callable[..., Any]:
    """``default`` repeats the estimator's, which is too slow to import for the help."""
    return click.option(
        "--max-iter",
        type=click.IntRange(0),
        default=default,
        show_default=True,
        help="The most training steps of a neural network; 0 keeps to a sum of products.",
    )


def run_fit(
    fit: Callable[..., Fitted],
    data: Path,
    hidden_vectors: int | str,
    known_vectors: Any,
    out: Path | None,
    reading: ReadOptions,
    seed: int,
    as_json: bool,
    quiet: bool,
    read: Callable[[Path, ReadOptions], Any] | None = None,
    **flags: Any,
) -> None:
    from symlift._io.tables import read_table
    from symlift._report.equivariant import equivariant_report, findings, model_record

    options = {"hidden_vectors": hidden_vectors, "known_vectors": known_vectors}
    options |= {"random_state": seed, "verbose": not quiet}
    model, observations = fit((read or read_table)(data, reading), options, **flags)
    lines = [f"{label}: {text}".replace("\n", "\n  ") for label, text in findings(model).items()]
    if out:
        with results_folder(out) as stage:
            model.save(stage / "model.npz")
            page = equivariant_report(model, observations, data.name)
            (stage / "report.html").write_text(page, "utf-8")
        lines.append(f"Wrote model.npz and report.html to {out}")
    emit("\n".join(lines), model_record(model), as_json)


def check_once(named: list[Any]) -> None:
    names = [name for name, _ in named]
    if twice := [name for name in names if names.count(name) > 1]:
        raise InputError(f"The column {twice[0]!r} is named twice. Give each column one role.")
