"""Frozen dataclasses as JSON values and named arrays, and back.

A record's annotations say what to build, so a file never names a class. They may hold records,
named tuples, containers, options, literals, fractions and arrays. A class with a shorter plain form
defines ``_to_plain(self)`` and the class method ``_from_plain(cls, plain)``.
"""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import fields, is_dataclass
from fractions import Fraction
from typing import Any, TypeVar

import cattrs
import numpy as np
from cattrs.gen import make_dict_structure_fn
from cattrs.strategies import use_class_methods

State = dict[str, Any]
Arrays = dict[str, np.ndarray]
Record = TypeVar("Record")

_ARRAY = "$array"  # the key of a reference from the JSON to an array


def _array(value: Any, _: type) -> np.ndarray:
    if not isinstance(value, np.ndarray):
        raise TypeError(f"expected an array, and got {value!r}")
    return value


_converter = cattrs.Converter(detailed_validation=False)
_converter.register_structure_hook(np.ndarray, _array)
_converter.register_structure_hook(Fraction, lambda text, _: Fraction(*map(int, text.split("/"))))
_converter.register_unstructure_hook(Fraction, str)


@_converter.register_structure_hook_factory(is_dataclass)
def _with_every_field(kind: Any) -> Callable[[Any, type], Any]:
    """A default must not stand in for a field that a damaged file has lost."""
    structure = make_dict_structure_fn(kind, _converter)

    def checked(plain: Any, _: type) -> Any:
        if missing := [f.name for f in fields(kind) if f.init and f.name not in plain]:
            raise KeyError(missing[0])
        return structure(plain, kind)

    return checked


_converter.register_structure_hook_func(lambda kind: kind is Hashable, lambda label, _: label)
use_class_methods(_converter, "_from_plain", "_to_plain")


def encode(record: Any) -> tuple[State, Arrays]:
    """Each array is named by its path in the record, as in ``history.loss``."""
    arrays: Arrays = {}

    def plain(value: Any, path: tuple[str, ...]) -> Any:
        if isinstance(value, np.ndarray):
            arrays[name := ".".join(path)] = value.astype(str) if value.dtype == object else value
            return reference(name)
        if isinstance(value, Mapping):
            return {str(key): plain(item, (*path, str(key))) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [plain(item, (*path, str(k))) for k, item in enumerate(value)]
        return value

    return plain(_converter.unstructure(record), ()), arrays


def decode(kind: type[Record], state: State, arrays: Arrays) -> Record:
    """The inverse of ``encode``. An array that is named after a field needs no reference."""

    def resolved(value: Any) -> Any:
        if isinstance(value, dict):
            if value.keys() == {_ARRAY}:
                return arrays[value[_ARRAY]]
            return {key: resolved(item) for key, item in value.items()}
        return list(map(resolved, value)) if isinstance(value, list) else value

    return _converter.structure(arrays | resolved(state), kind)


def reference(name: str) -> dict[str, str]:
    """What stands in the JSON for the array of this name."""
    return {_ARRAY: name}
