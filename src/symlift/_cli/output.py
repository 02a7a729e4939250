"""Results on standard output, for people or for scripts, and in a folder."""

import json
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from symlift._core.errors import InputError
from symlift._core.files import staged_folder

# A report ends with the list of its run's files, so the folder needs no hidden file for that.
_REPORT = "report.html"
_LISTED = re.compile(rb"<!-- symlift wrote: ([\w. -]+) -->\s*$")
_BESIDE_A_MODEL = ("lifted.npy", "sites.csv", "collapse.csv")  # the first release listed none

json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
seed_option = click.option(
    "--seed", type=click.IntRange(0, 2**32 - 1), default=0, show_default=True, help="Random seed."
)
quiet_option = click.option("--quiet", is_flag=True, help="Show no progress.")


def emit(text: str, record: dict[str, Any], as_json: bool) -> None:
    """Print ``text``, or ``record`` as strict JSON, in which a non-finite number is null."""
    click.echo(json.dumps(_strict(record), indent=2) if as_json else text)


def check_distinct(data: Path, results: list[Path]) -> None:
    """Refuse to write a result over the data that it comes from."""
    if data.exists() and any(result.exists() and result.samefile(data) for result in results):
        raise InputError(f"The result would replace its own input, {data}. Choose another --out.")


@contextmanager
def results_folder(out: Path) -> Iterator[Path]:
    """Yield a scratch folder whose files, if the block succeeds, replace the last run's in ``out``.

    Only files that a command wrote are removed, and never one that this command has read.
    """
    given = click.get_current_context().params
    inputs = [Path(v) for k, v in given.items() if isinstance(v, Path) and k != "out"]
    inputs = [path for path in inputs if path.is_file()]
    earlier = [name for name in _earlier_results(out) if (out / name).is_file()]
    stale = [name for name in earlier if not any(map((out / name).samefile, inputs))]
    with staged_folder(out, stale) as stage:
        yield stage
        names = sorted(file.name for file in stage.iterdir())
        for path in inputs:
            check_distinct(path, [out / name for name in names])
        if _REPORT in names:
            with (stage / _REPORT).open("a", encoding="utf-8") as report:
                report.write(f"\n<!-- symlift wrote: {' '.join(names)} -->\n")


def _earlier_results(out: Path) -> list[str]:
    names = list(_BESIDE_A_MODEL) if (out / "model.npz").is_file() else []
    if (out / _REPORT).is_file() and (listed := _LISTED.search((out / _REPORT).read_bytes())):
        names += listed[1].decode().split()
    return names


def _strict(value: Any) -> Any:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): _strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_strict(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
