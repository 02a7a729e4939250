"""A ``MapCheck`` in words, as a table and as a page. ``names`` names each channel."""

from typing import Any

import numpy as np
import pandas as pd

from symlift._io.source import shorten
from symlift._lifting.findings import MapCheck
from symlift._report.arrays.evidence import channel_fit, similarity
from symlift._report.arrays.layout import faults
from symlift._report.figures import relabelled
from symlift._report.measures import measure_record, measure_rows, number
from symlift._report.page import render

_KINDS = {
    "swap of neighbours": "Two neighbours exchanged",
    "swap": "Any two channels exchanged",
    "reversed": "A run of channels back to front",
    "banks": "Two runs exchanged",
    "slip": "A run moved along by one pin",
}


def summary(check: MapCheck, names: list[str], numbering: str) -> list[str]:
    """Lines for the terminal."""
    lines = [f"Status: {check.status}", f"{check.message} {numbering}".strip()]
    if bad := _bad_channels(check, names):
        lines.append(f"Bad channels: {shorten([f'{name} ({why})' for name, why in bad.items()])}")
    if check.power:
        shares = ", ".join(f"{kind} {share:.0%}" for kind, share in check.power.items())
        lines.append(f"Planted faults that these data would show: {shares}")
    return lines + [f"Blind spot: {sentence}" for sentence in check.blind_spots]


def record(check: MapCheck, names: list[str]) -> dict[str, Any]:
    """The result for scripts."""
    faults = [
        {
            "kind": fault.kind,
            "channels": fault.channels,
            "names": [names[j] for j in fault.channels],
            "sentence": fault.sentence,
            **measure_record(fault.evidence, fault.thresholds),
        }
        for fault in check.faults
    ]
    return {
        "status": check.status,
        "message": check.message,
        "channels": names,
        "order": check.order,
        "faults": faults,
        "power": dict(check.power),
        "blind_spots": check.blind_spots,
        "bad_channels": _bad_channels(check, names),
        "change_row": check.change_row,
        "change_time": check.change_time,
        "order_before": check.order_before,
        **measure_record(check.evidence, check.thresholds),
        "n_rows_read": check.n_rows,
    }


def channel_table(check: MapCheck, names: list[str]) -> pd.DataFrame:
    """Each channel with its mended position, and the channel that the given map has there."""
    points = dict(zip("xyz", check.positions[check.order].T, strict=False))
    numbers = {j: n for n, fault in enumerate(check.faults, 1) for j in fault.channels}
    table = pd.DataFrame({"name": names} | points)
    table["site_of"] = [names[j] for j in check.order]
    if check.order_before is not None:
        table["site_of_before_change"] = [names[j] for j in check.order_before]
    return table.assign(
        fault=pd.Series(numbers, dtype="Int64"),
        fit_before=check.fit_before.round(3),
        fit_after=check.fit_after.round(3),
        bad=table["name"].map(_bad_channels(check, names)),
    )


def check_report(
    check: MapCheck, names: list[str], numbering: str, source: str, run: dict[str, str]
) -> str:
    """The page. ``run`` describes the input, under headings."""
    return render(
        "check.html",
        source=source,
        check=check,
        names=names,
        numbering=numbering,
        run=run,
        faults=[(fault, measure_rows(fault.evidence, fault.thresholds)) for fault in check.faults],
        misplaced=np.flatnonzero(check.order != np.arange(len(names))).tolist(),
        bad=_bad_channels(check, names),
        power={_KINDS.get(kind, kind.capitalize()): share for kind, share in check.power.items()},
        number=number,
        measures=measure_rows(check.evidence, check.thresholds),
        layout=faults(check, names),
        similarity=similarity(check, names),
        fit=channel_fit(check, names),
    )


def _bad_channels(check: MapCheck, names: list[str]) -> dict[str, str]:
    return relabelled(check.bad_channels, check.names or range(len(names)), names)
