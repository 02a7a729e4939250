"""The errors and warnings that symlift raises on purpose."""

import importlib
from numbers import Integral
from types import ModuleType


class InputError(ValueError):
    """Data, a file or an option that symlift cannot use. The message names the cause."""


class MissingExtraError(ImportError):
    """An optional dependency is not installed. The message says how to install it."""


class NoSymmetryWarning(UserWarning):
    """A model is being used although its fit found no symmetry."""


def whole_number(value: object, name: str, least: int = 0) -> int:
    """An option as an integer of at least ``least``, or an error that names it."""
    if not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}; got {value!r}.")
    return int(value)


def require(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional dependency, or say which extra provides it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"{purpose} needs {module.partition('.')[0]}. "
            f"From the symlift checkout, run: pip install '.[{extra}]'"
        ) from error
