"""The command line. Commands import NumPy and the rest when they run, so --help stays quick."""

import errno
import sys
import warnings
from typing import Any

import click

from symlift._cli import algebra, apply, audit, demo, discover, equivariant, maps, units
from symlift._cli.console import spelling_out
from symlift._core.errors import InputError, MissingExtraError
from symlift._core.files import STOP_SIGNALS, handling


class _Mistake(click.ClickException):
    exit_code = 2


class _Commands(click.Group):
    """Turns a user's mistake into one message and status 2, and a warning into one line."""

    def main(self, *args: Any, **kwargs: Any) -> Any:
        with spelling_out():
            return super().main(*args, **kwargs)

    def invoke(self, ctx: click.Context) -> Any:
        # Leaving by an exception, as Ctrl-C does, lets a terminated job remove its scratch files.
        with warnings.catch_warnings(), handling(STOP_SIGNALS, lambda n, _: sys.exit(128 + n)):
            warnings.showwarning = _show_warning
            try:
                return super().invoke(ctx)
            except (InputError, MissingExtraError) as error:
                raise _Mistake(str(error)) from error
            except MemoryError as error:
                raise _Mistake(f"Out of memory. {error}".strip()) from error
            except BrokenPipeError:
                raise
            except OSError as error:
                if error.errno == errno.ENOMEM:
                    raise _Mistake(f"Out of memory. {error.strerror}.") from error
                place = f"{error.filename}: " if error.filename else ""
                raise _Mistake(f"{place}{error.strerror or error}") from error


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    click.echo(f"Warning: {message}", err=True)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="symlift")
def main() -> None:
    """Find the symmetries in data, and build models that respect them."""


for _module in (demo, maps, discover, apply, units, audit, algebra, equivariant):
    for _command in _module.COMMANDS:
        main.add_command(_command)
