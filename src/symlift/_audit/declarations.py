"""From a user's table and declarations to encodings whose columns are the table's own labels."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from symlift._audit.encoding import FAMILIES, Encoding, as_unit, column_groups, column_list
from symlift._core.errors import InputError
from symlift._dimensions.dimension import Unit
from symlift._dimensions.headers import find_column, header_unit
from symlift._dimensions.parsing import parse_unit

OUTPUTS = ("scalar", "vector", "position", "tensor", "pseudovector", "pseudoscalar")


@dataclass(frozen=True)
class Output:
    """One output of the model: all of it, or the entry ``key`` of a mapping or tuple."""

    kind: str
    units: Any
    key: Hashable = None
    per_particle: bool | None = None
    order: tuple[int, ...] | None = None
    """The columns that hold the components in turn, if they do not come in that order."""

    def listed_units(self) -> list[Unit]:
        """The one unit of all columns, or that of each."""
        listed = self.units if isinstance(self.units, list | tuple) else [self.units]
        return [as_unit(unit or "-", f"target {j}") for j, unit in enumerate(listed)]

    def pick(self, value: Any) -> Any:
        if self.key is None and isinstance(value, Mapping):
            raise InputError(
                f"The model returns a mapping with the keys {list(value)}. Say what each one is, "
                "as in output={'energy': 'scalar', 'forces': 'vector'}."
            )
        if self.key is None:
            return value
        entries = value._asdict() if hasattr(value, "_asdict") else {}
        entries |= dict(enumerate(value)) if isinstance(value, tuple | list) else {}
        entries = value if isinstance(value, Mapping | pd.DataFrame) else entries
        if self.key not in entries:
            found = f"it has {list(entries)}" if len(entries) else "it is a single array"
            raise InputError(f"The model's output has no entry {self.key!r}: {found}.")
        return entries[self.key]


def declared_outputs(output: Any, units: Any, per_particle: Any) -> list[Output]:
    """``units`` and ``per_particle`` hold for every output, unless they are mappings too."""
    kinds = dict(enumerate(output)) if isinstance(output, list | tuple) else output
    kinds = kinds if isinstance(kinds, Mapping) and kinds else {None: output}
    for name, option in (("target_units", units), ("per_particle", per_particle)):
        if isinstance(option, Mapping) and (unknown := option.keys() - kinds.keys()):
            raise InputError(f"{name} has an entry {unknown.pop()!r}, but output has none.")
    for kind in kinds.values():
        if kind not in OUTPUTS:
            raise InputError(f"output must be one of {', '.join(OUTPUTS)}; got {kind!r}.")

    def own(option: Any, key: Hashable) -> Any:
        return option.get(key) if isinstance(option, Mapping) else option

    return [Output(kind, own(units, k), k, own(per_particle, k)) for k, kind in kinds.items()]


def table_encoding(
    labels: Sequence[Hashable],
    units: Any,
    own_units: Mapping[Hashable, str] | None = None,
    pseudoscalars: Any = None,
    **families: Any,
) -> Encoding:
    """Units come from ``units``, or else from headers, or else from the quantities' ``own_units``.

    ``x`` may stand for ``x [m]``.
    """
    if isinstance(units, str):
        units = [units] * len(labels)
    if isinstance(units, list | tuple):
        if len(units) != len(labels):
            raise InputError(f"X has {len(labels)} columns, but units lists {len(units)}.")
        units = dict(zip(labels, units, strict=True))
    if not isinstance(units, Mapping | None):
        raise InputError("units must map each column to its unit, as in {'speed': 'm/s'}.")
    found: dict[Hashable, Any] = dict(own_units or {})
    found |= {label: unit for label in labels if (unit := header_unit(label))}
    for name, unit in (units or {}).items():
        label = _label(name, labels)
        # `x [cm]` may be overridden under that whole name; otherwise one of the two is a slip.
        is_plain = name != label and label not in (own_units or {})
        written = header_unit(label, strict=True) if is_plain else None
        if written and parse_unit(written) != parse_unit(unit, name):
            raise InputError(f"Column {label!r} is given the unit {unit!r}. Correct one of them.")
        found[label] = unit
    resolved = {
        name: [[_label(c, labels) for c in group] for group in column_groups(family, name)]
        for name, family in families.items()
    }
    odd = [_label(column, labels) for column in column_list(pseudoscalars)]
    return Encoding(found, pseudoscalars=odd, **resolved)


def _label(column: Any, labels: Sequence[Hashable]) -> Hashable:
    """A column by its label or, if the labels are all text, by its index."""
    is_index = isinstance(column, int | np.integer) and 0 <= column < len(labels)
    if is_index and all(isinstance(label, str) for label in labels):
        return labels[column]
    return find_column(column, labels)[0]


def particle_encoding(one: Encoding, n_particles: int, width: int) -> Encoding:
    """The encoding of a row with ``width`` columns for each particle, from that of ``one``."""

    def copies(group: Iterable[Any]) -> list[list[int]]:
        return [[start + column for column in group] for start in starts]

    starts = range(0, n_particles * width, width)
    families = {
        name: [copy for group in getattr(one, name) for copy in copies(group)] for name in FAMILIES
    }
    families["particles"] = copies(range(width)) if n_particles > 1 else []
    units = {c: unit for column, unit in one.units.items() for (c,) in copies([column])}
    odd = [column for copy in copies(one.pseudoscalars) for column in copy]
    return Encoding(units, pseudoscalars=odd, **families)


def output_encoding(output: Output, width: int, dim: int, n_particles: int) -> Encoding:
    """The encoding of ``width`` output columns, which hold any number of objects of one kind.

    Unless ``n_particles`` is 0, each particle in turn has an equal share of the columns.
    """
    kind = output.kind
    listed = output.listed_units() * (1 if isinstance(output.units, list | tuple) else width)
    if len(listed) != width:
        raise InputError(f"The output has {width} columns, but target_units lists {len(listed)}.")
    if not (size := object_size(kind, dim)) or width % size:
        raise InputError(
            f"The output has {width} columns, which is no whole number of {kind}s in the {dim} "
            "dimensions that the declared vectors and tensors have. Check output and vectors."
        )
    declared: dict[str, Any] = {}
    columns = np.array(output.order or range(width))
    if kind == "pseudoscalar":
        declared["pseudoscalars"] = range(width)
    elif kind != "scalar":
        declared[f"{kind}s"] = columns.reshape(-1, size).tolist()
    if n_particles:
        if width // size % n_particles:
            raise InputError(
                f"The output has {width // size} {kind}s, which cannot be shared among "
                f"{n_particles} particles. Check output and per_particle."
            )
        declared["particles"] = columns.reshape(n_particles, -1).tolist()
    return Encoding(dict(enumerate(listed)), **declared)


def object_size(kind: str, dim: int) -> int:
    return 1 if kind.endswith("scalar") else dim**2 if kind == "tensor" else dim
