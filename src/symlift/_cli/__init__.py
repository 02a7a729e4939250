"""The command line. Commands import NumPy and the rest when they run, so --help stays quick."""

import errno
import os
import signal
import traceback
import warnings
from typing import Any

import click

from symlift._cli import (
    algebra,
    apply,
    audit,
    check,
    demo,
    discover,
    dynamics,
    equivariant,
    groups,
    potential,
    regress,
    symmetry,
)
from symlift._cli import map as map_
from symlift._cli.shared.console import spelling_out
from symlift._core.errors import InputError, MissingExtraError
from symlift._core.files import STOP_SIGNALS, handling

# Status 1 is a finding, such as a faulty map. No failure may share it.
_BAD_INPUT = 2
_CRASH = 70  # EX_SOFTWARE
_SIGNALLED = 128  # plus the number of the signal, as shells report it
_SIGPIPE = 13  # Windows lacks the name


class _Stopped(BaseException):
    """A signal as an exception, which lets a terminated job remove its scratch files."""


class _Commands(click.Group):
    """Turns each way of failing into one message and its status, and a warning into one line."""

    def main(self, *args: Any, **kwargs: Any) -> Any:
        with spelling_out():
            return super().main(*args, **kwargs)

    def invoke(self, ctx: click.Context) -> Any:
        with warnings.catch_warnings(), handling(STOP_SIGNALS, _stop):
            warnings.showwarning = _show_warning
            try:
                return super().invoke(ctx)
            except (click.UsageError, click.exceptions.Exit):
                raise
            except BaseException as error:
                message, status = _failure(error)
        if message:
            click.echo(message, err=True)
        ctx.exit(status)


def _stop(number: int, _: Any) -> None:
    raise _Stopped(number)


def _failure(error: BaseException) -> tuple[str, int]:
    """What to print, and the exit status."""
    match error:
        case KeyboardInterrupt() | click.Abort():
            return "Interrupted.", _SIGNALLED + signal.SIGINT
        case _Stopped():
            return "", _SIGNALLED + error.args[0]
        case BrokenPipeError():
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # or Python's last flush would fail too
            return "", _SIGNALLED + _SIGPIPE
        case InputError() | MissingExtraError() | click.ClickException():
            return f"Error: {error}", _BAD_INPUT
        case MemoryError() | OSError(errno=errno.ENOMEM):
            return f"Error: Out of memory. {error}".strip(), _BAD_INPUT
        case OSError():
            place = f"{error.filename}: " if error.filename else ""
            return f"Error: {place}{error.strerror or error}", _BAD_INPUT
    trace = "".join(traceback.format_exception(error))
    return f"{trace}Error: symlift stopped unexpectedly, and has no result.", _CRASH


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    click.echo(f"Warning: {message}", err=True)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="symlift")
def main() -> None:
    """Find the symmetries in data, and build models that respect them."""


for _module in (
    demo,
    map_,
    check,
    discover,
    apply,
    groups,
    regress,
    audit,
    symmetry,
    algebra,
    equivariant,
    dynamics,
    potential,
):
    for _command in _module.COMMANDS:
        main.add_command(_command)
