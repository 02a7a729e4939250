"""What a check could have missed, and what to do when the data cannot tell."""

from collections.abc import Sequence

import numpy as np

from symlift._arrays.moments.similarity import typical_link
from symlift._arrays.moments.spectra import Spectra
from symlift._arrays.placement.graph import arrays_on_sites
from symlift._arrays.wiring.channels import nearest_columns, related
from symlift._arrays.wiring.diagnosis import GOOD_FIT, Diagnosis, fit_needed
from symlift._arrays.wiring.evidence import sharpened
from symlift._arrays.wiring.faults import Move
from symlift._arrays.wiring.search import LEVEL, planted
from symlift._arrays.wiring.wording import listed

NEIGHBOUR_SWAP = "swap of neighbours"
FIT, NEXT = "share explained", "best score left"
_PLANTED = 48  # faults of each kind, which give a share to within about 7%
RELATED = 0.25  # the share of channels that must have a partner for any map to show
_FEW = 7  # sites, below which a map must fit almost perfectly to be trusted
_REFER = "Supply another recording that is known to be right, as the reference."
_SYMMETRIC = (
    "A fault that maps the layout onto itself, such as a symmetric probe that is plugged in wholly "
    "backwards, leaves the data unchanged and cannot be seen."
)


def would_show(found: Diagnosis, rng: np.random.Generator) -> dict[str, dict[Move, bool]]:
    """For faults of each kind, whether the check would report them.

    Planting a fault only relabels the channels. So the score of its repair is known exactly from
    that of making the fault now, and no second check is needed.
    """
    field, best, d = found.field, found.places.best, len(found.field.live)
    nearest = nearest_columns(field.positions[best.order], field.live)[:, 0]
    pairs = np.unique(np.sort(np.c_[:d, nearest][field.live]), axis=0).tolist()
    kinds = {NEIGHBOUR_SWAP: [Move("swap", i, 1, j - i) for i, j in pairs]}
    for move in planted(d, _PLANTED, rng):
        kinds.setdefault(move.kind, []).append(move)
    shown = {}
    for kind, moves in kinds.items():
        moves = [move for move in moves if field.placed[move.wiring(d).changed].all()]
        changes = [move.wiring(d) for move in moves]
        if not moves:
            continue
        if kind == "inverted":
            gains = -found.polarity.gains(found.signs.best, changes)
        else:
            gains = found.evidence.gains(best, changes, planted=True)
        surprises = np.array([field.marked(move, best).surprise(d) for move in moves])
        affordable = [found.explains >= fit_needed(field.live.sum(), each) for each in surprises]
        allowed = [kind == "inverted" or field.allows(best, change) for change in changes]
        scores = gains - surprises
        shown[kind] = dict(
            zip(
                moves,
                ((scores > LEVEL) & found.trusted & affordable & allowed).tolist(),
                strict=True,
            )
        )
    return shown


def strays(found: Diagnosis) -> dict[int, bool]:
    """The channels that do not fit their place, each with whether it seems to lie elsewhere.

    One that does would fit a distant site fairly well, and has as close a partner as most have.
    """
    kernel, best, live = found.evidence.kernel, found.places.best, found.field.live
    rows = [each[np.ix_(live, live)] for each in (kernel.observed, best.pairs(kernel.expected))]
    seen, due = (each / (np.linalg.norm(each, axis=1, keepdims=True) + 1e-12) for each in rows)
    fits = seen @ due.T
    usual = np.median(fits.diagonal())
    closest = (found.correlations - np.eye(len(live)))[np.ix_(live, live)].max(axis=1)
    elsewhere = (fits.max(axis=1) > usual / 2) & (closest > 0.9 * np.median(closest))
    lost = (fits.diagonal() < usual / 4) & found.trusted
    return dict(zip(np.flatnonzero(live)[lost].tolist(), elsewhere[lost].tolist(), strict=True))


def similarity(found: Diagnosis) -> np.ndarray:
    """The measured similarities, in units of a typical link."""
    observed, live = found.evidence.kernel.observed, found.field.live
    return observed / typical_link(observed[np.ix_(live, live)])


def blind_spots(
    found: Diagnosis, shown: dict[str, dict[Move, bool]], labels: Sequence[str]
) -> list[str]:
    if not found.trusted:
        return ["These data would show no fault of any kind."]
    field, spots = found.field, [_SYMMETRIC]
    points = field.positions[found.places.best.order[field.live]]
    links = similarity(found)[np.ix_(field.live, field.live)]
    if len(np.unique(points, axis=0)) < len(points):
        spots.append("Channels at the same site, or at adjacent sites, could be swapped unseen.")
    elif count := int(arrays_on_sites(links, 0.02, points).max()):
        spots.append(
            f"The channels form {count + 1} separate arrays. One that is wholly reversed, or "
            "exchanged with another of its shape, cannot be seen."
        )
    missed = [move for move, seen in shown.get(NEIGHBOUR_SWAP, {}).items() if not seen]
    if pairs := [f"{labels[move.start]} with {labels[move.start + move.shift]}" for move in missed]:
        spots.append(
            f"A swap of these neighbours would not show: {listed(range(len(pairs)), pairs, 8)}."
        )
    if not field.sound[field.placed].all():
        spots.append("A dead or noisy channel could be swapped with a neighbour unseen.")
    if np.count_nonzero(field.placed & ~field.live) > 1:
        spots.append("The channels that carry no signal of their own could be swapped unseen.")
    return spots


def cause(found: Diagnosis, spectra: Spectra, coherences: np.ndarray) -> str:
    """Why these data cannot tell, and what would help."""
    live, evidence = found.field.live, found.evidence
    if len(np.unique(found.field.positions[live], axis=0)) < _FEW:
        return f"So few sites fit many maps by chance. {_REFER}"
    pairs = np.ix_(live, live)
    halves = [
        sharpened(np.tensordot(evidence.octaves, np.abs(spectra.take(half).coherences()), 1), live)
        for half in np.array_split(np.arange(len(spectra.starts)), 2)
        if len(half)
    ]
    first, last = (halves[k] / (np.linalg.norm(halves[k]) + 1e-12) for k in (0, -1))
    steady = len(halves) == 2 and np.vdot(first, last) > 0.6
    if np.linalg.eigvalsh(found.correlations[pairs])[-1] > 0.8 * live.sum():
        return (
            "Nearly all that the channels record is one common signal. Remove the reference, for "
            "example by subtracting the channels' mean, and check again."
        )
    if related(spectra, coherences)[live].mean() <= RELATED:
        return (
            "The channels share no signal. Check that the file was read with the right number of "
            "channels, or supply a longer recording of a signal that reaches several sensors."
        )
    if not steady:
        return (
            "The similarities between channels differ too much between the two halves of the "
            "recording. Record for longer."
        )
    reason = "The channels are too alike, or too few, for their places to differ much."
    if evidence.explains < GOOD_FIT:
        reason = (
            "The similarities between channels are steady, but follow their distances loosely. "
            "Check that the positions belong to this recording, and that no channel is the "
            "difference of two sensors."
        )
    return f"{reason} {_REFER}"
