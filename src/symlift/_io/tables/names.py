"""Finding columns by the names and numbers that users give."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

from symlift._core.errors import InputError
from symlift._io.source import shorten


def find_columns(wanted: Sequence[str], names: list[str] | None, place: str) -> list[int]:
    """Where each of a model's names stands: as spelled, or else ignoring letter case and spaces."""
    if not wanted:
        return []
    if names is None:
        raise InputError(
            f"{place} has no header, so it has no column {wanted[0]!r}. Add a row of names."
        )
    exact = {name: j for j, name in enumerate(names)}
    taken = {exact[name] for name in wanted if name in exact}
    loose: dict[str, list[int]] = {}
    for j, name in enumerate(names):
        if j not in taken:
            loose.setdefault(_fold(name), []).append(j)
    found, missing = [], []
    for name in wanted:
        candidates = [exact[name]] if name in exact else loose.pop(_fold(name), [])
        if candidates:
            _only(name, [names[j] for j in candidates], place)
        found += candidates
        missing += [] if candidates else [repr(name)]
    if missing:
        raise InputError(
            f"{place} has no column {shorten(missing)}. "
            f"Its columns are {shorten([repr(name[:80]) for name in names])}."
        )
    return found


def flagged_columns(
    entries: Iterable[str], headers: list[str] | None, numbers: Sequence[int], place: str
) -> list[int]:
    """The indices of the columns that a flag's entries stand for, in their order.

    An entry is a header, with or without its unit; one of the ``numbers`` that the columns have in
    the file; a range such as 2-5; or several of these joined by commas.
    """
    found: list[int] = []
    for entry in entries:
        is_whole = "," not in entry or _fold(entry) in map(_fold, headers or [])
        for item in map(str.strip, [entry] if is_whole else entry.split(",")):
            span = re.fullmatch(r"(\d{1,9})(?:-(\d{1,9}))?", item)
            if span and item not in (headers or []):
                found += _numbered(int(span[1]), int(span[2] or span[1]), numbers, place)
            else:
                found += _named(item, headers, place)
    return found


def _numbered(low: int, high: int, numbers: Sequence[int], place: str) -> list[int]:
    if absent := [n for n in (low, high) if n not in numbers or low > high]:
        raise InputError(
            f"{place} has no column {absent[0]} to use. Its columns are numbered {numbers[0]} to "
            f"{numbers[-1]}, and a range goes upwards."
        )
    return [j for j, n in enumerate(numbers) if low <= n <= high]


def _named(name: str, headers: list[str] | None, place: str) -> list[int]:
    """The columns under one header. An exact spelling outranks one in another letter case."""
    if headers and name not in headers:
        from symlift._dimensions.headers import split_header  # Pint is slow to import

        bare = [str(split_header(header)[0]) for header in headers]
        for spell, forms in ((str, bare), (_fold, headers), (_fold, bare)):
            fits = [j for j, form in enumerate(forms) if spell(form) == spell(name)]
            if fits:
                name = _only(name, list(dict.fromkeys(headers[j] for j in fits)), place)
                break
    find_columns([name], headers, place)  # raises the error for a name that fits nothing
    return [j for j, header in enumerate(headers or []) if header == name]


def _only(name: str, fits: list[str], place: str) -> str:
    if len(fits) > 1:
        both = " or ".join(map(repr, fits))
        raise InputError(f"In {place}, {name!r} could be {both}. Spell it as the header does.")
    return fits[0]


def _fold(name: str) -> str:
    return unicodedata.normalize("NFC", "".join(name.split())).casefold()
