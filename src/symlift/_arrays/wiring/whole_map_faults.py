"""Faults of a whole map that people have reported, each named as one fault, with what to do.

To add a kind, yield it from one of the generators below. ``named`` then recognises it in a wiring
that any check finds. ``reported_faults`` proposes it to every check against other recordings, and
to a check against positions whose repair is unsure or takes several steps.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import permutations
from math import log

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from symlift._arrays.wiring.faults import Move, Wiring
from symlift._arrays.wiring.results import MapCheck
from symlift._arrays.wiring.search import MOST_FAULTS, Repair
from symlift._arrays.wiring.wording import describe

ECG_LEADS = ("I", "II", "III", "aVR", "aVL", "aVF", "V1", "V2", "V3", "V4", "V5", "V6")
# Each limb lead as a sum of the potentials of the right arm, the left arm and the left leg.
LIMB_LEADS = np.array(
    [[-1, 1, 0], [-1, 0, 1], [0, -1, 1], [1, -0.5, -0.5], [-0.5, 1, -0.5], [-0.5, -0.5, 1]]
)
_SCALP = re.compile(r"\b(fp|af|ft|fc|cp|tp|po|[fctpo])(z|\d\d?)\b", re.I)  # the 10-20 system
# The nats that it takes to name a fault: one of a few usual ones, one that turns only on the
# slight difference between left and right, and a wiring with no pattern at all.
_USUAL, _SIDEWAYS, _PATTERNLESS = 1.0, 9.0, 8.0


@dataclass(frozen=True, eq=False)
class MapFault:
    """A change to the whole map. ``nats`` is how unlikely it is before the data are seen."""

    kind: str
    change: Wiring
    sentence: str
    nats: float = _USUAL

    def wiring(self, d: int) -> Wiring:
        return self.change

    def surprise(self, d: int) -> float:
        return self.nats

    def __str__(self) -> str:
        return self.sentence


def reported_faults(
    d: int, names: Sequence[str] | None = None, positions: np.ndarray | None = None
) -> list[MapFault]:
    """The distinct faults that ``d`` channels with these names and positions could have."""
    polarity = "Every channel is inverted. Look for a change in the amplifier's polarity setting."
    faults = [
        MapFault("inverted", Wiring(np.arange(d), -np.ones(d, int)), polarity, 4 * _USUAL),
        *_limbs(names or []),
        *_mirrors(positions, names),
        *_numberings(d, names),
        *_grids(d),
    ]
    distinct: dict[bytes, MapFault] = {}
    for fault in faults:
        if len(fault.change.changed) > 2:  # fewer are a plain swap
            distinct.setdefault(np.array([fault.change.order, fault.change.signs]).tobytes(), fault)
    return list(distinct.values())


def named(
    wiring: Wiring, names: Sequence[str] | None = None, positions: np.ndarray | None = None
) -> list[Repair]:
    """The shortest account of ``wiring``: faults that, one after another, add up to it."""
    d = len(wiring.order)
    if not len(wiring.changed):
        return []
    accounts: list[list[Repair]] = [[_patternless(wiring, names)]]
    for first in [None, *reported_faults(d, names, positions), *_blocks(wiring)]:
        rest = first.change.inverse().then(wiring) if first else wiring
        if (moves := as_moves(rest)) is not None:
            accounts.append([first, *moves] if first else [*moves])
    # An account with a pattern is kept for as long as it is shorter than a list of the channels.
    listing = len(wiring.changed) * log(d) / 2 + _PATTERNLESS
    lengths = [listing, *(sum(each.surprise(d) for each in account) for account in accounts[1:])]
    return accounts[int(np.argmin(lengths))]


def renamed(check: MapCheck) -> MapCheck:
    """The same check, with faults that add up to a reported one told as that one."""
    steady = all(each.mended and each.rows is None for each in check.faults)
    wiring = Wiring(check.order, check.signs)
    if not (steady and len(wiring.changed)):
        return check
    first, *rest = named(wiring, check.names, check.positions)
    candidate = any(each.kind == "candidate" for each in check.faults)
    if candidate or isinstance(first, Move) or first.kind == "scrambled":
        return check
    labels = check.names or list(map(str, range(len(check.order))))
    faults = [
        replace(
            check.faults[0],
            kind=repair.kind,
            channels=tuple(repair.wiring(len(labels)).changed.tolist()),
            sentence=describe(repair, labels),
        )
        for repair in [first, *rest]
    ]
    old, new = (" ".join(map(str, each)) for each in (check.faults, faults))
    return replace(check, faults=faults, message=check.message.replace(old, new))


def as_moves(wiring: Wiring) -> list[Move] | None:
    """``wiring`` as a few moves of separate channels, or None if it is not that simple."""
    d, order = len(wiring.order), wiring.order.copy()
    moves: list[Move] = []
    while len(moved := np.flatnonzero(order != np.arange(d))) and len(moves) < MOST_FAULTS:
        start, far = int(moved[0]), int(order[moved[0]])
        run = int(np.argmax(np.r_[np.diff(order[start:]) != 1, True])) + 1
        options = [
            Move("reversed", start, far - start + 1),
            Move("banks", start, min(run, far - start), far - start),
            Move("slip", start, min(run + 1, d - start), 1),
            Move("slip", start, far - start + 1, -1),
            Move("swap", start, 1, far - start),
        ]
        for move in options[1 if far - start < 3 else 0 :]:
            channels = move.wiring(d).changed
            whole = len(channels) > 2 or move.kind == "swap"
            if whole and np.array_equal(move.order(d)[channels], order[channels]):
                break
        else:
            return None
        moves.append(move)
        order[channels] = channels
    moves += [Move("inverted", int(column)) for column in np.flatnonzero(wiring.signs < 0)]
    return None if len(moved) or len(moves) > MOST_FAULTS else moves


def _patternless(wiring: Wiring, names: Sequence[str] | None) -> MapFault:
    count = f"{len(wiring.changed)} of the {len(wiring.order)}"
    if names and _leads(names) is not None:
        stored = ", ".join(
            "−" * bool(sign < 0) + names[j]
            for j, sign in zip(wiring.order, wiring.signs, strict=True)
        )
        sentence = f"The leads are stored in another order: {stored}. Rename them so."
    else:
        sentence = (
            f"{count} channels are out of place, in no simple pattern. Look for a wrong adaptor or "
            "map file; the repair says where each channel belongs."
        )
    nats = _PATTERNLESS + log(len(wiring.changed))
    return MapFault("scrambled", wiring, sentence, nats)


def _blocks(wiring: Wiring) -> Iterator[MapFault]:
    """Equal blocks that have kept their inner order, and changed places."""
    d = len(wiring.order)
    for size in _divisors(d):
        blocks = np.median(wiring.order.reshape(-1, size) // size, axis=1).astype(int)
        if size >= 4 and len(set(blocks.tolist())) == len(blocks) > 2 and np.diff(blocks).min() < 0:
            sentence = (
                f"The blocks of {size} channels come in the order "
                f"{', '.join(map(str, blocks + 1))}. Put the connectors, or the blocks of the map, "
                "in their right order."
            )
            order = (blocks[:, None] * size + np.arange(size)).ravel()
            nats = _PATTERNLESS + np.count_nonzero(blocks != np.arange(len(blocks)))
            yield MapFault("blocks", Wiring.of(order), sentence, nats)


def _leads(names: Sequence[str]) -> list[int] | None:
    """The columns of the six limb leads, if the channels are those of an ECG."""
    plain = [
        name.casefold().removeprefix("ecg").removeprefix("lead").strip(" _-") for name in names
    ]
    wanted = [lead.casefold() for lead in ECG_LEADS[:6]]
    return [plain.index(lead) for lead in wanted] if {*wanted} <= {*plain} else None


def _limbs(names: Sequence[str]) -> Iterator[MapFault]:
    """Limb electrodes on the wrong limbs, and leads in the order of Cabrera.

    See V. Batchvarov et al., "Incorrect electrode cable connection during electrocardiographic
    recording", 2007.
    """
    if (columns := _leads(names)) is None:
        return

    def among_limbs(order: np.ndarray, signs: np.ndarray) -> Wiring:
        wiring = Wiring.identity(len(names))
        wiring.order[columns], wiring.signs[columns] = np.array(columns)[order], signs
        return wiring

    limbs = ("right arm", "left arm", "left leg")
    for worn in list(permutations(range(3)))[1:]:
        recorded = LIMB_LEADS @ np.eye(3)[list(worn)]
        nearest = cdist(recorded, np.r_[LIMB_LEADS, -LIMB_LEADS]).argmin(axis=1)
        wrong = [f"the {limbs[k]}'s is on the {limbs[j]}" for k, j in enumerate(worn) if k != j]
        what = "The electrodes of the two arms are exchanged"
        if worn != (1, 0, 2):
            what = f"The limb electrodes are mixed up: {', and '.join(wrong)}"
        sentence = f"{what}. Apply the repair to the limb leads, or record the ECG again."
        # The heart's axis varies so much that the left arm can hardly be told from the left leg,
        # nor a rotation of three electrodes from an exchange of two.
        nats = 2 * _USUAL if worn in ((1, 0, 2), (2, 1, 0)) else _SIDEWAYS
        yield MapFault("limbs", among_limbs(nearest % 6, 1 - 2 * (nearest // 6)), sentence, nats)
    yield MapFault(
        "scrambled",
        among_limbs(np.array([4, 0, 3, 1, 5, 2]), np.array([1, 1, -1, 1, 1, 1])),
        "The limb leads are stored in Cabrera's order: aVL, I, −aVR, II, aVF, III. Rename them so.",
    )


def _mirrors(positions: np.ndarray | None, names: Sequence[str] | None) -> Iterator[MapFault]:
    """The layout mirrored along its axes, where that puts every site near another."""
    if positions is None or (placed := np.flatnonzero(np.isfinite(positions).all(1))).size < 4:
        return
    points = positions[placed] - positions[placed].mean(axis=0)
    spacing = np.median(np.sort(cdist(points, points), axis=1)[:, 1])
    scalp = bool(names) and np.mean([bool(_SCALP.search(name)) for name in names or []]) > 0.5
    cases = [
        ([0], "mirrored along x", "Reverse that axis of the map.", _SIDEWAYS),
        ([1], "mirrored along y", "Reverse that axis of the map.", _USUAL),
        ([0, 1], "turned half round", "Turn the map, or the array.", _SIDEWAYS),
    ]
    if scalp:
        cases = [
            ([0], "mirrored left to right", "Exchange its two halves.", _SIDEWAYS),
            ([1], "back to front", "Apply the repair, and check how the cap is put on.", _USUAL),
            ([0, 1], "turned half round", "Check how the cap is put on.", _SIDEWAYS),
        ]
    for axes, how, advice, nats in cases[: 1 if points.shape[1] == 1 else None]:
        image = points * np.where(np.isin(np.arange(points.shape[1]), axes), -1, 1)
        distances = cdist(points, image)
        rows, twins = linear_sum_assignment(distances**2)
        if np.median(distances[rows, twins]) > spacing:
            continue
        order = np.arange(len(positions))
        order[placed] = placed[twins]
        if axes == [1]:
            advice += (
                " If it was turned round, left and right are exchanged as well, which these data "
                "do not show: check that with a channel that you know."
            )
        sentence = f"The {'cap' if scalp else 'layout'} is {how}. {advice}"
        yield MapFault("mirrored", Wiring.of(order), sentence, nats)


def _numberings(d: int, names: Sequence[str] | None) -> Iterator[MapFault]:
    """The channels counted, plugged in or sorted in another way than the map has them."""
    columns = np.arange(d)

    def fault(kind: str, order: np.ndarray, sentence: str) -> MapFault:
        return MapFault(kind, Wiring.of(order), sentence, 3 * _USUAL)  # one of some twenty

    for shift, side in ((1, "next"), (-1, "previous")):
        yield fault(
            "offset",
            np.roll(columns, -shift),
            f"Every channel carries the signal of the {side} one, as when a map that counts from 1 "
            "is taken to count from 0, or the other way round. Check how the map is numbered.",
        )
    yield fault(
        "reversed",
        columns[::-1],
        f"All {d} channels are in reverse order, as when a headstage is turned half round. Turn "
        "it, or reverse the map.",
    )
    if d % 2 == 0:
        yield fault(
            "banks",
            np.roll(columns, d // 2),
            f"The first {d // 2} channels are exchanged with the last {d // 2}: two boxes or "
            "connectors have changed places, or a headstage is turned half round. Plug them in "
            "the other way, or apply the repair.",
        )
        yield fault(
            "reversed",
            columns.reshape(2, -1)[:, ::-1].ravel(),
            f"Each half, of {d // 2} channels, is in reverse order. Turn both connectors round.",
        )
        yield fault(
            "swap",
            columns ^ 1,
            "Each odd channel is exchanged with the even one beside it, as when a connector of "
            "two rows is upside down. Turn it over, or apply the repair.",
        )
    for labels in [names] if names else []:
        for alphabetical in (np.argsort(labels), np.argsort(np.char.lower(labels))):
            yield from _sortings(alphabetical)
    for first in (0, 1):  # numbers sorted as text: 1, 10, 11, 2
        yield from _sortings(np.argsort((columns + first).astype(str)))


def _sortings(alphabetical: np.ndarray) -> Iterator[MapFault]:
    sentence = "The {} are sorted by name, and the {} are not. Join the two by name."
    wiring = Wiring.of(alphabetical)
    yield MapFault("sorted", wiring, sentence.format("signals", "labels"), 3 * _USUAL)
    yield MapFault("sorted", wiring.inverse(), sentence.format("labels", "signals"), 3 * _USUAL)


def _grids(d: int) -> Iterator[MapFault]:
    """A grid whose channels are counted along another path than the map says."""
    widths = _divisors(d)
    nats = 2 * _USUAL + log(2 * len(widths) + 1)
    for width in (width for width in widths if 4 * width <= d):  # fewer runs are plain reversals
        for first in (1, 0):
            order = np.arange(d).reshape(-1, width)
            order[first::2] = order[first::2, ::-1].copy()
            sentence = (
                f"Every other run of {width} channels is reversed, from the "
                f"{('first', 'second')[first]} on, as when a grid that is wired as a snake is "
                "taken for one wired in columns. Reverse those runs in the map."
            )
            yield MapFault("snake", Wiring.of(order.ravel()), sentence, nats)
    for width in widths:
        sentence = (
            f"The channels are counted by columns where the map counts by rows, in a grid of "
            f"{d // width} × {width}."
        )
        if width in (2, d // 2) and d % 4 == 0:
            sentence += f" So it is too if 2 × {d // 2} and 4 × {d // 4} are taken for each other."
        change = Wiring.of(np.arange(d).reshape(-1, width).T.ravel())
        yield MapFault("reshaped", change, f"{sentence} Check the map's shape.", nats)


def _divisors(d: int) -> list[int]:
    return [n for n in range(2, d // 2 + 1) if d % n == 0]
