"""A ``MapCheck`` in words, as a table and as a page. ``names`` names each channel."""

from dataclasses import asdict
from typing import Any

import pandas as pd

from symlift._arrays.wiring.results import MapCheck
from symlift._io.source import shorten
from symlift._report.arrays.layout import faults
from symlift._report.arrays.similarity import channel_fit, similarity
from symlift._report.arrays.timeline import timeline, traces
from symlift._report.measures import measure_record, measure_rows, number
from symlift._report.page import render
from symlift._report.style import relabelled

_KINDS = {
    "swap of neighbours": "Two neighbours exchanged",
    "swap": "Any two channels exchanged",
    "reversed": "A run of channels back to front",
    "banks": "Two runs exchanged",
    "slip": "A run moved along by one pin",
    "inverted": "One channel inverted",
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
            "rows": fault.rows,
            "mended": fault.mended,
            **measure_record(fault.evidence, fault.thresholds),
        }
        for fault in check.faults
    ]
    return {
        "status": check.status,
        "message": check.message,
        "channels": names,
        "order": check.order,
        "signs": check.signs,
        "faults": faults,
        "stretches": [asdict(stretch) for stretch in check.stretches],
        "candidate": check.candidate,
        "band": check.band,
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
    axes = [] if check.positions is None else check.positions[check.order].T
    points = dict(zip("xyz", axes, strict=False))
    numbers = {j: n for n, fault in enumerate(check.faults, 1) for j in fault.channels}
    table = pd.DataFrame({"name": names} | points)
    table["site_of"] = [names[j] for j in check.order]
    if check.order_before is not None:
        table["site_of_before_change"] = [names[j] for j in check.order_before]
    table["sign"] = check.signs
    for stretch in check.stretches if len(check.stretches) > 1 else []:
        sites = zip(stretch.order, stretch.signs, strict=True)
        table[f"site_of_from_row_{stretch.rows[0]}"] = [
            names[j] + " (inverted)" * bool(sign < 0) for j, sign in sites
        ]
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
        faults=[_fault_section(check, k, names) for k in range(len(check.faults))],
        bad=_bad_channels(check, names),
        power={_KINDS.get(kind, kind.capitalize()): share for kind, share in check.power.items()},
        number=number,
        measures=measure_rows(check.evidence, check.thresholds),
        layout=faults(check, names),
        similarity=similarity(check, names),
        fit=channel_fit(check, names),
        timeline=check.timeline and timeline(check, names),
    )


def _fault_section(check: MapCheck, number: int, names: list[str]) -> dict[str, Any]:
    fault = check.faults[number]
    return {
        "fault": fault,
        "order": check.stretch_at(fault.rows[0]).order if fault.rows else check.order,
        "measures": measure_rows(fault.evidence, fault.thresholds),
        "traces": fault.traces and traces(check, names, number),
    }


def _bad_channels(check: MapCheck, names: list[str]) -> dict[str, str]:
    return relabelled(check.bad_channels, check.names or range(len(names)), names)
