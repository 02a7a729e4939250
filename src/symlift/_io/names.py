"""Finding columns by the names and numbers that users give."""

import re
from collections.abc import Sequence

from symlift._core.errors import InputError
from symlift._io.source import shorten


def find_columns(wanted: Sequence[str], names: list[str] | None, place: str) -> list[int]:
    """Where each wanted name stands: as spelled, or else ignoring letter case and spaces."""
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
            loose.setdefault(fold(name), []).append(j)
    found, missing = [], []
    for name in wanted:
        candidates = [exact[name]] if name in exact else loose.pop(fold(name), [])
        if len(candidates) > 1:
            both = " or ".join(repr(names[j]) for j in candidates)
            raise InputError(f"In {place}, {name!r} could be {both}. Spell it as the header does.")
        found += candidates
        missing += [] if candidates else [repr(name)]
    if missing:
        raise InputError(
            f"{place} has no column {shorten(missing)}. "
            f"Its columns are {shorten([repr(name[:80]) for name in names])}."
        )
    return found


def fold(name: str) -> str:
    return "".join(name.split()).casefold()


def flagged_column(name: str, names: list[str] | None, place: str) -> int:
    """The column that a flag names, with or without the unit in its header."""
    if names and fold(name) not in map(fold, names):
        from symlift._dimensions.columns import split_header

        bare = [str(split_header(label)[0]) for label in names]
        fits = [j for j, other in enumerate(bare) if other == name]
        fits = fits or [j for j, other in enumerate(bare) if fold(other) == fold(name)]
        if len(fits) > 1:
            both = " or ".join(repr(names[j]) for j in fits)
            raise InputError(f"In {place}, {name!r} could be {both}. Spell it as the header does.")
        if fits:
            return fits[0]
    return find_columns([name], names, place)[0]


def flagged_columns(
    flag: str, entries: Sequence[str], names: list[str] | None, width: int, place: str
) -> set[int]:
    """Each entry is a name, a number from 1, a range such as 2-5, or several joined by commas."""
    known, chosen = names or [], set()
    items = [
        item for entry in entries for item in ([entry] if entry in known else entry.split(","))
    ]
    for item in map(str.strip, items):
        span = re.fullmatch(r"(\d{1,9})(?:-(\d{1,9}))?", item)
        if item in known or not span:
            name = known[flagged_column(item, names, place)]
            chosen |= {j for j, other in enumerate(known) if other == name}
        elif 1 <= (low := int(span[1])) <= (high := int(span[2] or low)) <= width:
            chosen |= set(range(low - 1, high))
        else:
            raise InputError(f"{flag} {item}: the columns of {place} are numbered 1 to {width}.")
    return chosen
