"""What the header of a column says: its name, its unit, and whether it is an error bar."""

import difflib
import re
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

from symlift._core.errors import InputError
from symlift._dimensions.parsing import parse_unit

_LONGEST_HEADER = 500  # characters; anything longer is prose, and is not searched for a unit
# A derivative, or a short name over a letter that is more often a quantity than a unit.
_RATIO = re.compile(r"d\w{1,3}/d\w|\w{1,2}/[^\WmsgKAVNJW]")
# As in x[2] or x(3). A whole number is a unit only if it is 1, or counts thousands or more.
_INDEX = re.compile(r"(?!(1|10{3,})$)\d+")
_FULL_WIDTH = str.maketrans("（）［］", "()[]")
_ERROR = r"(?i:err(?:or)?s?|unc(?:ert(?:ainty)?)?|σ)"
_SPREAD = r"(?i:sd|std(?:[ _]?(?:dev|err))?|stdev|sem?|sigma)"
# The ways to name the error of a column, as in h_err, h SD, sigma_h, e_h, ±h and u(h).
_ERROR_OF = (
    re.compile(rf"(.+?)(?:[ _.-]?{_ERROR}|[ _.-]{_SPREAD})"),
    re.compile(rf"(?:{_ERROR}(?: in| of| on)?[ _.-]?|{_SPREAD}[ _.-]|[eu]_|± ?)(.+)"),
    re.compile(rf"(?:{_ERROR}|{_SPREAD}|u) ?\((.+)\)"),
)


def split_header(header: Hashable, *, bare: bool = True) -> tuple[Hashable, str | None]:
    """``speed [m/s]`` and ``speed (m/s)`` as a name and a unit; anything else has no unit.

    With ``bare``, so are ``mass/kg``, ``speed/(m/s)`` and ``mass, kg``, if they end in a unit.
    """
    if not isinstance(header, str) or len(header) > _LONGEST_HEADER:
        return header, None
    text = header.strip().translate(_FULL_WIDTH)
    opening, depth = {"]": "[", ")": "("}.get(text[-1:]), 0
    bracketed: tuple[Hashable, str | None] = header, None
    for start in range(len(text) - 1, 0, -1) if opening else ():
        depth += (text[start] == text[-1]) - (text[start] == opening)
        if not depth:
            bracketed = text[:start].rstrip(), text[start + 1 : -1].strip() or "-"
            break
    if _INDEX.fullmatch(bracketed[1] or ""):
        return header, None
    if bare and (bracketed[1] is None or str(bracketed[0]).endswith(("/", ","))):
        return _split_bare(text) or bracketed
    return bracketed


def _split_bare(text: str) -> tuple[str, str] | None:
    """A unit after a comma or a slash, unless the header is likelier a ratio, as ``L/d`` is."""
    name, mark, unit = text.rpartition(",") if "," in text else text.partition("/")
    name, unit = name.strip(), unit.strip()
    if not (name and re.search(r"[^\d\s.]", unit)):
        return None
    if mark == "/" and _RATIO.fullmatch(f"{name}/{unit}"):
        return None
    return (name, unit) if is_unit(unit) else None


def header_unit(label: Hashable, *, strict: bool = False) -> str | None:
    """The unit in a header. Round brackets may hold other things, and with ``strict`` any may."""
    written = split_header(label)[1]
    doubtful = strict or str(label).rstrip().endswith(")")
    return None if doubtful and not is_unit(written) else written


def split_pairs(entries: Iterable[str], flag: str) -> dict[str, str]:
    """``NAME=VALUE`` entries as a mapping."""
    pairs: dict[str, str] = {}
    for entry in entries:
        name, _, value = (part.strip() for part in entry.rpartition("="))
        if not name or not value:
            raise InputError(f"{flag}: {entry[:60]!r} must be a name, '=', and a unit or value.")
        if name in pairs:
            raise InputError(f"{flag}: {name!r} is given twice.")
        pairs[name] = value
    return pairs


def is_unit(text: Any) -> bool:
    """Whether brackets hold a unit, unlike those of a name such as ``depth (mean)``."""
    try:
        parse_unit(text)
    except InputError:
        return False
    return True


def find_column(name: Hashable, labels: Sequence[Hashable]) -> tuple[Hashable, str | None]:
    """The label that stands for ``name``, and the unit that it adds to the name."""
    if name in labels:
        return name, None
    matches = [label for label in labels if split_header(label)[0] == name]
    if not matches:
        raise InputError(f"There is no column {name!r}. {did_you_mean(name, labels)}")
    if len(matches) > 1:
        raise InputError(f"Both {matches[0]!r} and {matches[1]!r} are {name!r}. Keep one of them.")
    return matches[0], split_header(matches[0])[1]


def did_you_mean(name: object, names: Sequence[Hashable]) -> str:
    close = difflib.get_close_matches(str(name)[:100], [str(other)[:100] for other in names], n=1)
    shown = ", ".join(repr(other)[:60] for other in names[:12]) + ", …" * (len(names) > 12)
    return f"Did you mean {close[0]!r}?" if close else f"The columns are {shown}."


def error_bars(units: Mapping[Any, Any], target: Hashable) -> dict[Hashable, Hashable]:
    """The columns that hold the errors of others, each with the column that it belongs to.

    ``units`` has the unit of every column and of the ``target``, or None. An error is named after
    its column, as ``h_err`` is, and has that column's dimension, a percentage or no unit at all.
    """
    found: dict[Hashable, Hashable] = {}
    for name, unit in units.items():
        if not isinstance(name, str) or name == target:
            continue
        owners = [match[1] for form in _ERROR_OF if (match := form.fullmatch(name))]
        # A bare "sigma" is as often a stress or a surface tension.
        owners += [target] * bool(re.fullmatch(r"(?i)err(or)?|unc(ertainty)?|±|\+/?-", name))
        for owner in owners:
            if owner in units and _measures_error(unit, units[owner]):
                found.setdefault(name, owner)
    return found


def _measures_error(unit: Any, of: Any) -> bool:
    if unit is None or str(unit) in ("%", "percent"):
        return True
    return is_unit(unit) and is_unit(of) and parse_unit(unit).dimension == parse_unit(of).dimension
