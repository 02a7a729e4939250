"""Results on standard output, for people or for scripts."""

import json
import math
from pathlib import Path
from typing import Any

import click

from symlift._core.errors import InputError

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


def _strict(value: Any) -> Any:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): _strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_strict(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
