"""``check_map``: one recording against its positions, a reference, or candidate wirings."""

from collections.abc import Mapping
from dataclasses import replace
from math import log
from typing import Any

import numpy as np

from symlift._arrays.inputs.joining import Joined, join
from symlift._arrays.inputs.recording import Recording, open_recording
from symlift._arrays.studies.check import check_against_reference
from symlift._arrays.wiring.check import check_against_sites
from symlift._arrays.wiring.faults import Wiring
from symlift._arrays.wiring.limits import FIT
from symlift._arrays.wiring.results import MapCheck
from symlift._arrays.wiring.search import LEAD, LEVEL
from symlift._arrays.wiring.whole_map_faults import MapFault, reported_faults
from symlift._core.errors import InputError
from symlift._core.random import Seed, generator

_SAME_FIT = 0.02  # two maps fit alike if the shares that they explain differ by less


def check_map(
    X: Any,
    positions: Any = None,
    *,
    reference: Any = None,
    candidates: Mapping[str, Any] | None = None,
    random_state: Seed = 0,
    verbose: bool = False,
) -> MapCheck:
    """Test a channel map against a recording, and mend it if the wiring is at fault.

    Channels that are near each other record similar signals. Where the map disagrees with that,
    ``check_map`` looks for the fewest swaps, reversed runs, exchanged banks and slipped pins that
    explain the difference, and for inverted channels. It reports a fault only if the evidence goes
    well beyond how far this array strays from the model anyway. A fault may start or end partway.
    Of a long recording it reads up to 256 evenly spaced stretches.

    Parameters
    ----------
    X : array, data frame or recording of shape (n_samples, n_channels)
        The recording, with its channels in the order of their wiring. It needs no cleaning.
    positions : array of shape (n_channels, k), optional
        ``positions[i]`` is where column ``i`` is said to be, in one to three coordinates. A data
        frame with the columns name, x, y and z, a mapping, and an MNE ``Info``, montage or
        montage's name are matched to the channels by name, and a ProbeInterface probe by wiring.
        By default they are the recording's own. A channel with no position is left out.
    reference : recording or sequence of recordings, optional
        Recordings of the same channels that are known to be wired rightly. They are a better model
        than any positions, and need none; even a wholly shuffled ``X`` gets its channels back.
        Positions then decide only what the reference cannot.
    candidates : mapping of str to array of shape (n_channels,), optional
        Wirings that you suspect, such as those of your adaptors, by name. Under each, column ``i``
        is really channel ``order[i]``, counting from 0. The result's ``candidate`` names the one
        that the data confirm.
    random_state : int, Generator or None
        The seed. It is fixed by default, so that a check can be repeated.
    verbose : bool
        Show progress on standard error.

    Returns
    -------
    MapCheck
        Read ``status`` first. ``result.mend(positions)`` is the mended map.

    See Also
    --------
    check_study : Check many recordings against each other.
    ChannelMap : Place channels whose map is lost.

    References
    ----------
    S. Gold and A. Rangarajan, "A graduated assignment algorithm for graph matching", 1996.

    Examples
    --------
    >>> import numpy as np
    >>> from symlift import check_map, datasets
    >>> X = datasets.make_gaussian_field(2000, (4, 8), random_state=0).reshape(2000, 32)
    >>> positions = np.argwhere(np.ones((4, 8)))
    >>> check_map(X, positions).status
    'consistent'
    >>> X[:, 8:16] = X[:, 8:16][:, ::-1].copy()
    >>> print(check_map(X, positions).faults[0])
    The 8 channels 8 to 15 are in reverse order.
    """
    recording, rng = open_recording(X), generator(random_state)
    suspects = _as_repairs({} if candidates is None else candidates, len(recording.channels))
    repairs = [repair for repair in suspects.values() if len(repair.change.changed)]
    if reference is None:
        result = _by_sites(recording, join(positions, recording), repairs, rng, verbose)
    else:
        result = check_against_reference(recording, positions, reference, repairs, rng, verbose)
    return _with_candidate(result, suspects) if suspects else result


def _by_sites(
    recording: Recording,
    joined: Joined,
    repairs: list[MapFault],
    rng: np.random.Generator,
    verbose: bool,
) -> MapCheck:
    """If the repair is unsure or takes several steps, a reported fault of a whole map may beat it.

    Those are tried only then, because one that nearly maps an array onto itself can gain by chance.
    Small steps alone can end at a wrong map, such as a snake of which one half is left mirrored.
    """
    result = check_against_sites(recording, joined, repairs, rng, verbose)
    lasting = [fault for fault in result.faults if not fault.rows]
    if (sure := all(fault.mended for fault in lasting)) and len(lasting) < 2:
        return result
    reported = reported_faults(len(joined.placed), result.names)
    tried = repairs + [fault for fault in reported if fault.change.signs.min() > 0]
    again = check_against_sites(recording, joined, tried, rng, verbose)
    if not again.faults:
        return result
    if not sure and all(fault.mended for fault in again.faults):
        return again
    # Between two mirror images it stays unsure, but it still says what to look for.
    is_reported = any(fault.sentence in again.faults[0].sentence for fault in reported)
    fits = again.evidence[FIT].value > result.evidence[FIT].value - _SAME_FIT
    return again if is_reported and fits and len(again.faults) <= len(result.faults) else result


def _as_repairs(candidates: Mapping[str, Any], d: int) -> dict[str, MapFault]:
    if not isinstance(candidates, Mapping):
        raise InputError("candidates must map names to orders, as in {'adaptor A': [2, 0, 1]}.")
    orders = {name: np.asarray(order) for name, order in candidates.items()}
    for name, order in orders.items():
        if order.dtype.kind not in "iuf" or not np.array_equal(np.sort(order, None), np.arange(d)):
            raise InputError(
                f"The candidate {name!r} must list each of the numbers 0 to {d - 1} once, one for "
                "each column. If it counts from 1, subtract 1."
            )
    # If the map as given is one candidate among others, it needs the same lead as they do.
    listed = any(np.array_equal(order, np.arange(d)) for order in orders.values())
    nats = LEAD - LEVEL if listed else log(max(len(orders), 1))
    sentence = "The channels are wired as in the candidate {!r}."
    return {
        name: MapFault(
            "candidate", Wiring.of(order.astype(int).ravel()), sentence.format(name), nats
        )
        for name, order in orders.items()
    }


def _with_candidate(result: MapCheck, suspects: dict[str, MapFault]) -> MapCheck:
    """Name the candidate that is the repair, or the first step of it."""
    found, sure = [], [fault for fault in result.faults if fault.mended]
    if result.status != "inconclusive" and len(sure) == len(result.faults):
        found = [
            n for n, each in suspects.items() if np.array_equal(each.change.order, result.order)
        ]
    found += [name for name, each in suspects.items() if each.sentence in map(str, sure)]
    if not found:
        message = f"{result.message} The data confirm none of the candidates."
        return replace(result, message=message + _untried(result, suspects))
    sentence = suspects[found[0]].sentence
    message = result.message if sentence in result.message else f"{result.message} {sentence}"
    for name, each in suspects.items():
        if name != found[0] and not len(each.change.differs(suspects[found[0]].change)):
            message += f" The candidate {name!r} is the same wiring."
    return replace(result, message=message, candidate=found[0])


def _untried(result: MapCheck, suspects: dict[str, MapFault]) -> str:
    """A sentence on the candidates that positions say nothing for or against."""
    if not result._by_site or result.positions is None:
        return ""
    unplaced = np.isnan(result.positions[:, 0])
    names = [repr(name) for name, each in suspects.items() if unplaced[each.change.changed].any()]
    if not names:
        return ""
    return (
        f" These move a channel that has no position, and could not be tried: {', '.join(names)}. "
        "Give it a position, or give a reference."
    )
