"""A fitted ``ChannelMap`` in words, as a table and as a page. ``names`` names each channel."""

from typing import Any

import numpy as np
import pandas as pd

from symlift._arrays.channel_map import ChannelMap
from symlift._io.source import shorten
from symlift._report.arrays.layout import channel_map
from symlift._report.arrays.similarity import channel_fit, similarity
from symlift._report.measures import measure_rows, number, verdict_record
from symlift._report.page import MOST_LISTED, render
from symlift._report.style import relabelled


def facts(model: ChannelMap, names: list[str]) -> dict[str, str]:
    """What was found, as a line of text under each heading."""
    placed, found = model.sites_ >= 0, model.verdict_.positive
    count = len(np.unique(model.groups_[placed]))
    layout = f"{model.geometry_}, with {placed.sum():,} of {len(names):,} channels"
    layout += f" in {count} separate arrays" * (count > 1)
    doubts = _doubts(model, names)
    aside = [f"{names[j]} ({doubts[names[j]]})" for j in np.flatnonzero(~placed)]
    lines = {"Map" if found else "Best map tried": layout, "Set aside": shorten(aside)}
    if found:
        lines["Flipped polarity"] = shorten(_flipped(model, names))
        lines["Doubtful"] = shorten([names[j] for j in np.flatnonzero(model.doubtful_ & placed)])
    return {heading: line for heading, line in lines.items() if line}


def record(model: ChannelMap, names: list[str], sites: list[str] | None) -> dict[str, Any]:
    """The same for scripts. ``sites`` names the known sites, if there are any."""
    return {
        **verdict_record(model.verdict_),
        "geometry": model.geometry_,
        "shape": model.shape_,
        "channels": names,
        "positions": model.positions_,
        "sites": sites and _site_names(model.sites_, sites),
        "alternatives": {
            name: sites and _site_names(each, sites) for name, each in model.alternatives_.items()
        },
        "groups": model.groups_,
        "doubtful": _doubts(model, names),
        "flipped": _flipped(model, names),
    }


def position_table(model: ChannelMap, names: list[str], sites: list[str] | None) -> pd.DataFrame:
    """The channels in their own order. One that was set aside has no coordinates."""
    points = model.positions_ if sites else model.positions_.round(4)
    table = pd.DataFrame({"name": names} | dict(zip("xyz", points.T, strict=False)))
    if sites:
        table["site"] = _site_names(model.sites_, sites)
    return table.assign(
        group=pd.Series(model.groups_, dtype="Int64").mask(model.groups_ < 0),
        polarity=model.polarity_.astype(int),
        margin=model.margins_.round(2),
        doubt=table["name"].map(_doubts(model, names)),
    )


def map_report(
    model: ChannelMap, names: list[str], sites: list[str] | None, source: str, run: dict[str, str]
) -> str:
    """The page. ``run`` describes the input, under headings."""
    table = position_table(model, names, sites)
    axes = [axis for axis in "xyz" if axis in table]
    return render(
        "map.html",
        source=source,
        verdict=model.verdict_,
        facts=facts(model, names),
        run=run,
        has_sites=bool(sites),
        doubts=_doubts(model, names) if model.verdict_.positive else {},
        channels=table.astype(object).where(table.notna(), None).to_dict("records")
        if len(table) <= MOST_LISTED
        else [],
        axes=axes,
        number=number,
        measures=measure_rows(model.verdict_.evidence, model.verdict_.thresholds),
        layout=channel_map(model, names),
        similarity=similarity(model, names),
        fit=channel_fit(model, names),
    )


def _doubts(model: ChannelMap, names: list[str]) -> dict[str, str]:
    return relabelled(model.doubts_, getattr(model, "feature_names_in_", range(len(names))), names)


def _flipped(model: ChannelMap, names: list[str]) -> list[str]:
    return [names[j] for j in np.flatnonzero(model.polarity_ < 0)]


def _site_names(chosen: np.ndarray, sites: list[str]) -> list[str | None]:
    return [sites[site] if site >= 0 else None for site in chosen]
