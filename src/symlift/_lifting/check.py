"""``check_map``: testing a given channel map against the recording itself."""

from dataclasses import replace
from typing import Any

import numpy as np

from symlift._arrays.inference import thresholds, wording
from symlift._arrays.inference.changes import wiring_change
from symlift._arrays.inputs.joining import join
from symlift._arrays.inputs.recording import Recording, open_recording
from symlift._arrays.mapping import FEW_CHANNELS
from symlift._arrays.moments.blocks import Samples
from symlift._arrays.moments.channels import Aside, explained
from symlift._arrays.moments.screening import Screening
from symlift._arrays.placement.graph import arrays_on_sites
from symlift._arrays.placement.relations import Relations, relate
from symlift._core.errors import InputError
from symlift._core.random import Seed, generator
from symlift._core.streaming import Span
from symlift._core.threads import one_thread
from symlift._lifting.diagnosis import diagnose
from symlift._lifting.findings import MapCheck
from symlift._lifting.testing.repairs import Bench, Trials
from symlift._lifting.validation import check_shape

_SYMMETRIC = (
    "A fault that maps the layout onto itself, such as a symmetric probe that is plugged in wholly "
    "backwards, leaves the data unchanged and cannot be seen."
)


def check_map(X: Any, positions: Any, *, random_state: Seed = 0, verbose: bool = False) -> MapCheck:
    """Test a channel map against a recording, and mend it if the wiring is at fault.

    Channels that are near each other record similar signals. Where the map disagrees with that,
    ``check_map`` looks for the fewest swaps, reversed runs, exchanged banks and slipped pins that
    explain the difference. It reports a fault only if the evidence is steady across the recording.
    Of a very long recording it reads 32 evenly spaced stretches.

    Parameters
    ----------
    X : array, data frame or recording of shape (n_samples, n_channels)
        The recording, with its channels in the order of their wiring. It needs no cleaning.
    positions : array of shape (n_channels, k)
        ``positions[i]`` is where column ``i`` is said to be, in one to three coordinates. A data
        frame with the columns name, x, y and z, a mapping, and an MNE ``Info``, montage or
        montage's name are matched to the channels by name, and a ProbeInterface probe by wiring.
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
    recording = open_recording(X)
    rows = recording.samples
    values, names = rows.values, None if rows.names is None else list(rows.names)
    check_shape(values.shape, None)
    joined = join(positions, recording.channels)
    points = joined.positions
    if len(lost := np.flatnonzero(~joined.placed)):
        raise InputError(
            f"{len(lost)} of the {len(points)} channels have no position, such as "
            f"{[names[j] if names else int(j) for j in lost[:8]]}. Give them one, or leave them "
            "out of the recording."
        )
    if not np.ptp(points, axis=0).any():
        raise InputError("All the positions are the same point, so there is no map to check.")
    with one_thread(values.shape[1] <= FEW_CHANNELS):
        rng = generator(random_state)
        result = _check_over_time(recording, values, names, points, verbose, rng)
    joined.confirm(result.order)
    return replace(result, _channels=joined.channels)


def _check_over_time(
    recording: Recording,
    values: Any,
    names: list[str] | None,
    points: np.ndarray,
    verbose: bool,
    rng: np.random.Generator,
) -> MapCheck:
    """Check the whole recording or, if its wiring changes, the rows on each side of the change."""

    def related(span: Span | None) -> Relations:
        samples = Samples(
            values, names, verbose, raw=True, span=span, bad=recording.bad, rate=recording.rate
        )
        return relate(Screening(samples).fallback())

    relations = related(None)
    row = wiring_change(relations.samples, relations.metric)
    if row is None:
        return _check(relations, points, rng)
    before, after = (
        _check(related(span), points, rng) for span in ((0, row), (row, values.shape[0]))
    )
    if "inconclusive" in (before.status, after.status) or np.array_equal(before.order, after.order):
        whole = _check(relations, points, rng)
        if before.status == after.status != "inconclusive":
            return whole
        message = (
            f"These data cannot tell. The wiring may change near row {row}: check the rows "
            "before and after it separately."
        )
        return replace(
            whole, status="inconclusive", message=message, order=np.arange(len(points)), faults=[]
        )
    time = row / recording.rate if recording.rate else None
    when = f"row {row}, counting from 0" if time is None else f"{time:.1f} s (row {row})"
    return replace(
        after,
        status="faulty",
        message=f"The wiring changes near {when}. Before that: {before} After it: {after}",
        change_row=row,
        change_time=time,
        order_before=before.order,
        n_rows=before.n_rows + after.n_rows,
    )


def _check(relations: Relations, points: np.ndarray, rng: np.random.Generator) -> MapCheck:
    samples, given = relations.samples, np.arange(len(points))
    names = None if samples.names is None else list(samples.names)
    labels, bench = names or list(map(str, given)), Bench(relations, points)
    found = diagnose(relations, bench, labels, rng)
    trials = bench.trials(found.order)
    power = trials.power(rng) if len(points) >= thresholds.LEAST_SITES else {}
    power = power if found.verdict.positive else dict.fromkeys(power, 0.0)
    share = float(np.mean(list(power.values()) or 0))

    status: Any = "inconclusive"
    if not found.verdict.positive:
        message = f"These data cannot confirm this map or any other on its sites: {found.verdict}"
    elif found.faults:
        status, message = "faulty", "The map is faulty. " + " ".join(map(str, found.faults))
    elif found.suspect:
        message = f"These data cannot tell. They hint at a fault, but not firmly: {found.suspect}"
    elif share < thresholds.LEAST_POWER:
        message = (
            f"No fault was found, but these data would show only {share:.0%} of planted faults. "
            "More rows may help."
        )
    else:
        status = "consistent"
        message = (
            f"The map is consistent with the data, which would show {share:.0%} of planted faults."
        )
    order = found.order if status == "faulty" else given
    similarity = np.zeros_like(bench.similarity)
    similarity[np.ix_(bench.live, bench.live)] = bench.similarity[np.ix_(bench.live, bench.live)]
    return MapCheck(
        status=status,
        message=message + wording.cleaned(samples),
        order=order,
        faults=found.faults if status == "faulty" else [],
        power=power,
        blind_spots=_blind_spots(
            trials, relations, points[order[relations.live]], labels, found.verdict.positive
        ),
        bad_channels=explained(_bad_channels(relations), names),
        evidence=found.verdict.evidence,
        thresholds=found.verdict.thresholds,
        positions=points,
        names=names,
        similarity=similarity,
        fit_before=bench.fits(given),
        fit_after=bench.fits(order),
        n_rows=samples.count(range(len(samples.blocks))),
    )


def _bad_channels(relations: Relations) -> Aside:
    plain = {"constant": "dead", "duplicate": "bridged to, or a copy"}
    bad: Aside = {int(c): ("flipped", None) for c in relations.live[relations.metric.factors < 0]}
    bad |= {int(c): ("noisy", None) for c in relations.live[relations.noisy]}
    bad |= {c: (plain.get(why, why), twin) for c, (why, twin) in relations.aside.items()}
    return dict(sorted(bad.items()))


def _blind_spots(
    trials: Trials, relations: Relations, points: np.ndarray, labels: list[str], usable: bool
) -> list[str]:
    if not usable:
        return ["These data would show no fault of any kind."]
    spots = [_SYMMETRIC]
    if count := int(arrays_on_sites(relations.similarity, relations.noise, points).max()):
        spots.append(
            f"The channels form {count + 1} separate arrays. One that is wholly reversed, or "
            "exchanged with another of its shape, cannot be seen."
        )
    missed = [move for move in trials.close_swaps if not trials.would_show(move)]
    if missed:
        pairs = [f"{labels[move.start]} with {labels[move.start + move.shift]}" for move in missed]
        rest = f", and {len(pairs) - 8} more" * (len(pairs) > 8)
        spots.append(f"A swap of these neighbours would not show: {', '.join(pairs[:8])}{rest}.")
    if relations.noisy.any():
        spots.append("A noisy channel could be swapped with a neighbour unseen.")
    if len(relations.aside) > 1:
        spots.append("The channels that carry no signal of their own could be swapped unseen.")
    return spots
