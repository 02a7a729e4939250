"""A ``StudyCheck`` in words, as tables and as a page."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, to_rgba
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from symlift._arrays.studies.results import StudyCheck
from symlift._arrays.studies.rigs import all_names
from symlift._arrays.studies.verdicts import LIKENESS
from symlift._arrays.wiring.results import MapCheck
from symlift._report.arrays import checks
from symlift._report.measures import measure_rows, number
from symlift._report.page import literal, render
from symlift._report.style import ALARM, GREY, INK, WIDTH, abbreviate, label_features

_SHOWN = 30  # recordings that are named on the terminal, or in a figure
_SHORTFALL = LinearSegmentedColormap.from_list("shortfall", ["#f7f9fb", INK])
_RANK = {"faulty": 0, "inconclusive": 1, "consistent": 2}


def worst_first(study: StudyCheck) -> list[int]:
    """By status, and then by how much fit the repair adds, or how badly the worst channel fits."""

    def key(k: int) -> tuple[int, float, float]:
        check = study.checks[k]
        gain = np.nansum(check.fit_after - check.fit_before)
        return _RANK[check.status], -gain, np.nanmin(check.fit_before, initial=1)

    return sorted(range(len(study.checks)), key=key)


def summary(study: StudyCheck) -> list[str]:
    """Lines for the terminal."""
    open_cases = [k for k in worst_first(study) if study.checks[k].status != "consistent"]
    lines = [f"Status: {study.status}", study.message, *study.notes, *_numbering(study)]
    lines += [f"{study.labels[k]}: {study.checks[k]}" for k in open_cases[:_SHOWN]]
    return lines + [f"… and {len(open_cases) - _SHOWN:,} more."] * (len(open_cases) > _SHOWN)


def record(study: StudyCheck) -> dict[str, Any]:
    """The result for scripts. That of a single recording also stands at the top."""
    each = [
        {
            "recording": label,
            "rig": rig if rig >= 0 else None,
            "unreadable": study.unreadable.get(k),
        }
        | checks.record(check, _names(check))
        for k, (label, rig, check) in enumerate(
            zip(study.labels, study.rigs.tolist(), study.checks, strict=True)
        )
    ]
    whole = each[0] if len(each) == 1 else {"status": study.status, "message": study.message}
    return whole | {"notes": study.notes, "checks": each}


def repair_table(study: StudyCheck) -> pd.DataFrame:
    """A row for each channel to mend: from ``start`` to ``stop`` it is ``sign`` × ``really``."""
    rows = []
    for label, check in zip(study.labels, study.checks, strict=True):
        names = _names(check)
        for part in check.stretches:
            for j in np.flatnonzero((part.order != np.arange(len(names))) | (part.signs < 0)):
                rows.append((label, names[j], names[part.order[j]], part.signs[j], *part.rows))
    return pd.DataFrame(rows, columns=["recording", "channel", "really", "sign", "start", "stop"])


def study_report(study: StudyCheck, source: str, run: dict[str, str]) -> str:
    """The page. ``run`` describes the input, under headings."""
    ranked = worst_first(study)
    rigs = [[k for k in ranked if study.rigs[k] == rig] for rig in range(study.rigs.max() + 1)]
    return render(
        "study.html",
        source=source,
        study=study,
        notes=study.notes + _numbering(study),
        run=run,
        has_repairs=not repair_table(study).empty,
        overviews=[(len(members), _overview(study, members)) for members in rigs],
        cases=[_case(study, k) for k in ranked if k not in study.unreadable],
        number=number,
    )


def _names(check: MapCheck) -> list[str]:
    return check.names or list(map(str, range(len(check.order))))


def _numbering(study: StudyCheck) -> list[str]:
    nameless = any(check.names is None and len(check.order) for check in study.checks)
    return ["Channels that have no names count from 0."] * nameless


def _case(study: StudyCheck, k: int) -> dict[str, Any]:
    check = study.checks[k]
    return {
        "number": k,
        "label": study.labels[k],
        "check": check,
        "names": _names(check),
        "accused": sorted({j for fault in check.faults for j in fault.channels}),
        "really": _really(check),
        "faults": [(f, measure_rows(f.evidence, f.thresholds)) for f in check.faults],
        "likeness": check.evidence[LIKENESS].value if LIKENESS in check.evidence else np.nan,
        "heights": np.nan_to_num([check.fit_before, check.fit_after])
        .clip(0, 1)
        .T.round(2)
        .tolist(),
    }


def _really(check: MapCheck) -> dict[int, str]:
    """What each accused channel carries, in the rows of its fault."""
    names, found = _names(check), {}
    for fault in check.faults:
        part = check.stretch_at(fault.rows[0]) if fault.rows else check
        for j in fault.channels:
            words = names[part.order[j]] + ", inverted" * bool(part.signs[j] < 0)
            found[j] = words + ", in some rows" * bool(fault.rows) if fault.mended else "unsure"
    return found


def _overview(study: StudyCheck, members: list[int]) -> Figure:
    """One rig's recordings by its channels: the worst ones by name, and then all in their order."""
    names, colours = overview_cells([study.checks[k] for k in members])
    named, crowded = members[:_SHOWN], len(members) > _SHOWN
    heights = [0.9 + 0.19 * len(named)] + [min(1.5 + len(members) / 80, 10)] * crowded
    figure = Figure(figsize=(WIDTH, sum(heights) + 0.5), layout="constrained")
    panels = figure.subplots(len(heights), squeeze=False, height_ratios=heights)[:, 0]
    _draw(panels[0], colours[:_SHOWN], names)
    labels = abbreviate([study.labels[k].rpartition("/")[2] for k in named], 34)
    panels[0].set_yticks(range(len(named)), map(literal, labels), fontsize=8)
    if crowded:
        panels[0].set_title(f"The worst {_SHOWN}", loc="left", fontsize="medium")
        _draw(panels[1], colours[np.argsort(members)], names)
        panels[1].set_title(f"All {len(members):,}, in their order", loc="left", fontsize="medium")
    keys = {"at fault": ALARM, "fits worse than usual": INK, "bad or missing": GREY}
    handles = [Patch(color=colour, label=label) for label, colour in keys.items()]
    figure.legend(handles=handles, loc="outside lower center", ncols=3, frameon=False)
    return figure


def overview_cells(results: list[MapCheck]) -> tuple[list[str], np.ndarray]:
    """The channels of some checks, and a colour for each check and channel."""
    names, slots = all_names([_names(check) for check in results])
    fits = np.full((len(results), len(names)), np.nan)
    accused, usable = np.zeros((2, *fits.shape), bool)
    for row, check in enumerate(results):
        own = _names(check)
        columns = slots[tuple(own)]
        fits[row, columns] = check.fit_before
        usable[row, columns] = ~np.isin(own, list(map(str, check.bad_channels)))
        accused[row, columns[[j for fault in check.faults for j in fault.channels]]] = True
    usual = pd.DataFrame(fits).median().to_numpy()
    colours = _SHORTFALL(np.nan_to_num((usual - fits) / 0.6).clip(0, 1))
    colours[~usable], colours[accused] = to_rgba(GREY), to_rgba(ALARM)
    return names, colours


def _draw(axes: Axes, colours: np.ndarray, names: list[str]) -> None:
    axes.imshow(colours, aspect="auto", interpolation="nearest")
    label_features(axes.xaxis, names)
    axes.spines[:].set_color("#dde1e6")
