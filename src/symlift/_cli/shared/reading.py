"""The flags that say how to read a table and its units."""

import codecs
import functools
import re
from collections.abc import Callable
from typing import Any

import click

_SEPARATORS = {",": ",", ";": ";", "|": "|", "tab": "\t", "space": " "}
_DTYPE = r"u?int(8|16|32|64)|float(16|32|64)|[<>=]?([iu][1248]|f[248])"


def _known_encoding(context: click.Context, parameter: click.Parameter, name: str | None) -> Any:
    if name is None:
        return None
    try:
        "".encode(name)
        return "utf-8-sig" if codecs.lookup(name).name == "utf-8" else name
    except LookupError:
        raise click.BadParameter(f"{name!r} is not a text encoding; try cp1251.") from None


def _known_dtype(context: click.Context, parameter: click.Parameter, name: str | None) -> Any:
    if name is None or re.fullmatch(_DTYPE, name):
        return name
    raise click.BadParameter(
        f"give a type such as int16, uint16 or float32, or >i2 for big-endian; got {name!r}."
    )


_FLAGS: dict[str, dict[str, Any]] = {
    "--array": {
        "metavar": "NAME",
        "help": "The array, sheet or sensor type, in a file that holds several.",
    },
    "--drop": {
        "metavar": "COLUMN",
        "multiple": True,
        "help": "Leave out columns, by name or by number from 1, as in time,label or 1-3.",
    },
    "--keep": {
        "metavar": "COLUMN",
        "multiple": True,
        "help": "Use columns that would be taken for a clock, a row count or an index.",
    },
    "--transpose": {"is_flag": True, "help": "The file has one sample in each column."},
    "--header/--no-header": {"default": None, "help": "Whether the first row names the columns."},
    "--skip-rows": {
        "type": click.IntRange(0),
        "default": 0,
        "metavar": "N",
        "help": "Ignore the first N rows.",
    },
    "--separator": {
        "type": click.Choice(list(_SEPARATORS)),
        "metavar": "MARK",
        "help": "What separates cells: , ; | tab or space.",
    },
    "--decimal": {"type": click.Choice([".", ","]), "help": "The decimal mark."},
    "--encoding": {
        "metavar": "NAME",
        "callback": _known_encoding,
        "help": "The encoding of a text file, if not UTF-8, UTF-16 or cp1252.",
    },
    "--dtype": {
        "metavar": "TYPE",
        "callback": _known_dtype,
        "help": "For a flat binary file: the type of its numbers, such as int16 or float32.",
    },
    "--channels": {
        "type": click.IntRange(1),
        "metavar": "N",
        "help": "For a flat binary file: the number of values in each sample.",
    },
}


def read_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the flags, and pass them to ``command`` as one argument, ``reading: ReadOptions``."""

    @functools.wraps(command)
    def with_reading(**arguments: Any) -> Any:
        from symlift._io.source import ReadOptions

        keys = (flag.partition("/")[0][2:].replace("-", "_") for flag in _FLAGS)
        chosen = {key: arguments.pop(key) for key in keys}
        chosen["separator"] = _SEPARATORS.get(chosen["separator"])
        return command(**arguments, reading=ReadOptions(**chosen))

    for flag, settings in reversed(_FLAGS.items()):
        click.option(flag, **settings)(with_reading)
    return with_reading


unit_option = click.option(
    "--unit",
    "units",
    metavar="COLUMN=UNIT",
    multiple=True,
    help="The unit of a column, in place of the file's; '-' is a pure number.",
)
constant_option = click.option(
    "--constant",
    "constants",
    metavar="NAME=VALUE",
    multiple=True,
    help="A known constant, as in 'g=9.81 m/s^2'.",
)


def hidden_count(context: click.Context, parameter: click.Parameter, text: str) -> int | str:
    """The callback of a flag that takes a count or ``auto``."""
    if text != "auto" and not text.isdecimal():
        raise click.BadParameter(f"{text!r} is neither a count nor 'auto'.")
    return text if text == "auto" else int(text)
