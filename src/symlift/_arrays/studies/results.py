"""What the check of a study reports."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pandas as pd

from symlift._arrays.wiring.results import MapCheck


@dataclass(frozen=True, kw_only=True)
class StudyCheck:
    """The result of :func:`check_study`.

    Attributes
    ----------
    checks : list of MapCheck
        The result for each recording, in the order given. ``checks[k].mend(recording)`` mends it.
    labels : list of str
        Each recording's name: its path, its key, or else its number from 0.
    rigs : ndarray of shape (n_recordings,)
        Recordings of one rig and montage share a number, from 0 for the largest group, and were
        compared only with each other. It is −1 for a recording that could not be used.
    notes : list of str
        What concerns the study as a whole: its rigs, its size, faults that recordings share, a
        change of wiring from some date on, and the check against the positions.
    unreadable : dict
        The cause for each recording that could not be read or used, by its place in ``checks``.
        Its check is ``"inconclusive"``, and has no channels.
    """

    checks: list[MapCheck] = field(repr=False)
    labels: list[str] = field(repr=False)
    rigs: np.ndarray = field(repr=False)
    notes: list[str]
    unreadable: dict[int, str]

    @property
    def status(self) -> Literal["consistent", "faulty", "inconclusive"]:
        """``"faulty"`` if any recording is, and ``"consistent"`` only if all are."""
        found = {check.status for check in self.checks}
        if "faulty" in found:
            return "faulty"
        return "inconclusive" if "inconclusive" in found else "consistent"

    @property
    def message(self) -> str:
        """How many recordings have each status."""
        counts = Counter(check.status for check in self.checks)
        counts["inconclusive"] -= len(self.unreadable)
        tally = {status: counts[status] for status in ("faulty", "inconclusive", "consistent")}
        tally["unreadable"] = len(self.unreadable)
        parts = ", ".join(f"{count:,} {word}" for word, count in tally.items() if count)
        return f"{len(self.checks):,} recording{'s' * (len(self.checks) > 1)}: {parts}."

    def __str__(self) -> str:
        pairs = zip(self.labels, self.checks, strict=True)
        faulty = [f"{label}: {check}" for label, check in pairs if check.status == "faulty"]
        return "\n".join([self.message, *self.notes, *faulty])

    def to_frame(self) -> pd.DataFrame:
        """A row for each recording, in the order given.

        Returns
        -------
        DataFrame
            The columns are ``recording``, ``status``, ``faults`` (their kinds), ``channels`` (those
            at fault), ``mended`` (whether every repair is sure), ``bad_channels``, ``rig``,
            ``power`` (the share of planted swaps that would show) and ``message``.
        """
        rows = []
        for label, check, rig in zip(self.labels, self.checks, self.rigs, strict=True):
            accused = sorted({j for fault in check.faults for j in fault.channels})
            rows.append(
                {
                    "recording": label,
                    "status": check.status,
                    "faults": "; ".join(fault.kind for fault in check.faults),
                    "channels": "; ".join(
                        check.names[j] if check.names else str(j) for j in accused
                    ),
                    "mended": all(fault.mended for fault in check.faults) if accused else None,
                    "bad_channels": "; ".join(map(str, check.bad_channels)),
                    "rig": rig if rig >= 0 else None,
                    "power": check.power.get("swap"),
                    "message": check.message,
                }
            )
        return pd.DataFrame(rows).astype({"mended": "boolean", "rig": "Int64", "power": float})
