"""Each kind of fault in words."""

from collections.abc import Sequence
from dataclasses import replace
from typing import assert_never

import numpy as np

from symlift._arrays.wiring.channels import Inversion
from symlift._arrays.wiring.faults import Move
from symlift._arrays.wiring.results import Fault
from symlift._arrays.wiring.search import LEAD, LEVEL, Repair, Suspect
from symlift._core.verdict import Measure

SCORE, OVER_RIVALS = "log odds of the fault", "lead over other repairs"


def fault_of(finding: Suspect, labels: Sequence[str], level: float = LEVEL) -> Fault:
    sentence = describe(finding.repair, labels)
    if not finding.sure and finding.repair.kind == "scrambled":
        sentence += (
            " They are left unmoved, because others, such as mirror images, fit as well."
            " ChannelMap can place them from a few channels whose sites you know."
        )
    elif not finding.sure:
        sentence = (
            f"Something is wrong among channels {listed(finding.channels, labels)}, which are left "
            f"unmoved because several repairs fit. The likeliest: {sentence}"
        )
    return Fault(
        finding.repair.kind,
        finding.channels,
        {SCORE: Measure(finding.score, np.nan), OVER_RIVALS: Measure(finding.lead, np.nan)},
        {SCORE: level, OVER_RIVALS: LEAD},
        sentence,
        mended=finding.sure,
    )


def timed(fault: Fault, rows: tuple[int, int], rate: float | None, sided: bool) -> Fault:
    """The fault, for some rows. Unless it is ``sided``, it may as well lie in all the others."""
    when = f"rows {rows[0]} to {rows[1] - 1}"
    when += f" ({rows[0] / rate:.1f} to {rows[1] / rate:.1f} s)" if rate else ", counting from 0"
    sentence = f"In {when}: {fault.sentence}"
    if not sided:
        sentence += " The data show the change, but not which side of it is right."
    return replace(fault, sentence=sentence, rows=rows, mended=fault.mended and sided)


def describe(repair: Repair, labels: Sequence[str]) -> str:
    """A repair that is no ``Move`` describes itself, through ``str``."""
    if isinstance(repair, Inversion):
        subject = "Channels {} are" if len(repair.channels) > 1 else "Channel {} is"
        return f"{subject.format(listed(repair.channels, labels))} inverted."
    if not isinstance(move := repair, Move):
        return str(repair)

    def run(start: int) -> str:
        return f"{labels[start]} to {labels[start + move.length - 1]}"

    if move.kind == "inverted":
        return f"Channel {labels[move.start]} is inverted."
    if move.kind == "swap":
        return f"Channels {labels[move.start]} and {labels[move.start + move.shift]} are swapped."
    if move.kind == "reversed":
        return f"The {move.length} channels {run(move.start)} are in reverse order."
    if move.kind == "banks":
        return (
            f"The {move.length} channels {run(move.start)} are exchanged with "
            f"{run(move.start + move.shift)}."
        )
    if move.kind == "slip":
        side = "next" if move.shift > 0 else "previous"
        return (
            f"The {move.length} channels {run(move.start)} have slipped by one pin: each carries "
            f"the signal of the {side} one, and the one left over carries that of the far end."
        )
    assert_never(move.kind)


def listed(channels: Sequence[int], labels: Sequence[str], most: int = 12) -> str:
    names = [labels[channel] for channel in channels[:most]]
    if len(channels) > most:
        names.append(f"{len(channels) - most} more")
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
