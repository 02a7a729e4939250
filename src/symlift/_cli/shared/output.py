"""Results on standard output, for people or for scripts, and in files."""

import json
import math
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from functools import wraps
from pathlib import Path
from typing import Any

import click

from symlift._core.errors import InputError
from symlift._core.files import staged_folder, writable_home
from symlift._core.receipts import (
    FOLDER_RECEIPT,
    receipt_of,
    require_replaceable,
    vouches_for,
    write_receipt,
)

Command = Callable[..., None]

seed_option = click.option(
    "--seed", type=click.IntRange(0, 2**32 - 1), default=0, show_default=True, help="Random seed."
)
quiet_option = click.option("--quiet", is_flag=True, help="Show no progress.")


def json_option(command: Command) -> Command:
    """Add ``--json``, and keep standard output for what the command passes to ``emit``."""

    @click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
    @wraps(command)
    def with_clean_output(**arguments: Any) -> None:
        results = click.get_current_context().meta["results"] = []
        try:
            with _printing_to_stderr():
                command(**arguments)
        finally:
            for text in results:
                click.echo(text)

    return with_clean_output


def emit(text: str, record: dict[str, Any], as_json: bool) -> None:
    """Give ``text`` as the result, or ``record`` as strict JSON, in which NaN is null."""
    result = json.dumps(_strict(record), indent=2) if as_json else text
    click.get_current_context().meta["results"].append(result)


def out_option(*names: str, about: str = "") -> Callable[[Command], Command]:
    """Add ``--out FOLDER``, and refuse before the work if a result could not be written there.

    ``names`` are the files that the command may write. One with a ``*`` is written only sometimes,
    so it may be the input of a later run. ``about`` is for the help, if their names would not do.
    """
    listed = about or " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))

    def decorate(command: Command) -> Command:
        kind = click.Path(file_okay=False, path_type=Path)

        @click.option("--out", type=kind, help=f"A folder for {listed}.")
        @wraps(command)
        def with_room_for_results(**arguments: Any) -> None:
            if out := arguments["out"]:
                writable_home(out)
                for name in names:
                    for file in out.glob(name):
                        if "*" not in name or not _is_input(file):
                            check_result(file)
            command(**arguments)

        return with_room_for_results

    return decorate


def check_result(file: Path) -> None:
    """Refuse a result that would replace the command's input, or anything else of the user's."""
    writable_home(file.parent)
    if _is_input(file):
        raise InputError(f"The result would replace its own input, {file}. Choose another --out.")
    require_replaceable(file)


@contextmanager
def results_folder(out: Path) -> Iterator[Path]:
    """Yield a scratch folder whose files, if the block succeeds, replace the last run's in ``out``.

    What the last run wrote and this one does not is removed, unless it has been changed or is an
    input of this run.
    """
    stale: list[str] = []
    with staged_folder(out, stale) as stage:
        yield stage
        results = sorted(stage.iterdir())
        for file in results:
            check_result(out / file.name)
        for file in out.glob("*"):
            superseded = not (stage / file.name).exists() and not _is_input(file)
            if superseded and vouches_for(out / FOLDER_RECEIPT, file):
                stale.append(file.name)
        write_receipt(stage / FOLDER_RECEIPT, results)


@contextmanager
def result_file(out: Path) -> Iterator[Path]:
    """Yield a scratch path that becomes ``out`` if the block succeeds."""
    with staged_folder(out.parent) as stage:
        yield stage / out.name
        check_result(out)
        write_receipt(receipt_of(stage / out.name), [stage / out.name])


def _is_input(file: Path) -> bool:
    given = [value for key, value in click.get_current_context().params.items() if key != "out"]
    paths = [each for value in given for each in (value if isinstance(value, tuple) else [value])]
    return file.exists() and any(
        isinstance(path, Path) and path.exists() and path.samefile(file) for path in paths
    )


@contextmanager
def _printing_to_stderr() -> Iterator[None]:
    """Divert what libraries print, from Python or from compiled code."""
    stream, original = sys.stdout, os.dup(1)
    stream.flush()
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        stream.flush()
        os.dup2(original, 1)
        os.close(original)


def _strict(value: Any) -> Any:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): _strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_strict(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
