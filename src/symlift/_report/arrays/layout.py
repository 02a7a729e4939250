"""Where the channels are: on a fitted map, and on a given map with its faults."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch

from symlift._arrays.channel_map import ChannelMap
from symlift._arrays.inputs.joining import as_sites
from symlift._arrays.wiring.results import MapCheck
from symlift._report.arrays.projection import (
    AMBER,
    PALE,
    Sheet,
    channel_labels,
    drawn_positions,
    flatten,
)
from symlift._report.style import ALARM, GREY, INK, new_figure

_FAULT_COLOURS = (ALARM, "#7a3fb0", "#00807a", "#b5338a", "#7a5200")
_MOST_ARROWS = 200  # more would hide the array


def channel_map(model: ChannelMap, names: Sequence[str] | None = None) -> Figure:
    """Draw each channel at its place on a fitted map.

    Lines join each channel to the channels most like it, so on a good map they are short. Doubtful
    channels are amber, empty sites are hollow, and a minus sign marks flipped polarity.

    Parameters
    ----------
    model : ChannelMap
        A fitted map.
    names : sequence of str, optional
        A label for each channel, in place of the names that the model was fitted with.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> from symlift import ChannelMap, datasets, plots
    >>> X, positions, names = datasets.make_sensor_array(1000, 16, random_state=0)
    >>> figure = plots.channel_map(ChannelMap(random_state=0).fit(X), names)
    """
    labels = channel_labels(model, names)
    sheet = Sheet.of(_with_empty_sites(model))
    figure = new_figure(model, sheet.height + 0.7)
    draw_map(axes := figure.subplots(), model, sheet, labels)
    _legend(figure, axes)
    return figure


def faults(check: MapCheck, names: Sequence[str] | None = None) -> Figure:
    """Draw the given map, with an arrow from each misplaced channel to where it really is.

    Each fault has its own colour, and has no arrows if its repair is unsure. Bad channels are
    crossed out, and those with no position are left out.

    Parameters
    ----------
    check : MapCheck
        The result of :func:`symlift.check_map`.
    names : sequence of str, optional
        A label for each channel, in place of the recording's own names.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> from symlift import check_map, datasets, plots
    >>> X, positions, names = datasets.make_sensor_array(1000, 16, random_state=0)
    >>> X[:, [2, 11]] = X[:, [11, 2]]
    >>> figure = plots.faults(check_map(X, positions), names)
    """
    labels, sheet = channel_labels(check, names), Sheet.of(drawn_positions(check))
    figure = new_figure(check, sheet.height + 0.7)
    draw_faults(axes := figure.subplots(), check, sheet, labels)
    _legend(figure, axes)
    return figure


def draw_map(axes: Axes, model: ChannelMap, sheet: Sheet, labels: list[str]) -> None:
    """The sheet lists the placed channels in order, and then any empty sites."""
    placed = np.flatnonzero(model.sites_ >= 0)
    count = 2 if model.geometry_ in ("line", "ring") else 3
    draw_links(axes, sheet, model.similarity_[np.ix_(placed, placed)], count)
    points, doubtful = sheet.points[: len(placed)], model.doubtful_[placed]
    _dots(axes, sheet, points[~doubtful], "placed", color=INK)
    _dots(axes, sheet, points[doubtful], "doubtful", color=AMBER, marker="D")
    _dots(axes, sheet, sheet.points[len(placed) :], "empty site", color="white", edgecolor=GREY)
    _, first, counts = np.unique(model.sites_[placed], return_index=True, return_counts=True)
    shown = {
        int(i): "−" * int(model.polarity_[placed[i]] < 0)
        + labels[placed[i]]
        + f" +{n - 1}" * int(n > 1)
        for i, n in zip(first, counts, strict=True)
    }
    sheet.name(axes, shown, np.flatnonzero(doubtful).tolist())
    sheet.frame(axes)


def draw_faults(axes: Axes, check: MapCheck, sheet: Sheet, labels: list[str]) -> None:
    known = check.names or range(len(labels))
    placed = np.isfinite(np.asarray(check.positions)).all(axis=1)
    accused = np.isin(range(len(labels)), [j for fault in check.faults for j in fault.channels])
    bad = np.array([name in check.bad_channels for name in known]) & placed & ~accused
    _dots(axes, sheet, sheet.points[placed & ~accused & ~bad], "no fault found", color="#8fb3dc")
    for number, fault in enumerate(check.faults):
        colour, channels = _FAULT_COLOURS[number % len(_FAULT_COLOURS)], list(fault.channels)
        label = f"fault {number + 1}: {fault.kind}" if number < 8 else "_"
        _dots(axes, sheet, sheet.points[channels], label, color=colour)
        order = check.stretch_at(fault.rows[0]).order if fault.rows else check.order
        for channel in channels[:_MOST_ARROWS]:
            mutual = order[order[channel]] == channel
            if order[channel] != channel and not (mutual and order[channel] < channel):
                arrow = FancyArrowPatch(
                    *sheet.points[[channel, order[channel]]],
                    connectionstyle="arc3,rad=0.18",
                    arrowstyle="<|-|>" if mutual else "-|>",
                    mutation_scale=11,
                    color=colour,
                    alpha=0.85 if len(channels) <= 16 else 0.45,
                    shrinkA=4,
                    shrinkB=4,
                    clip_on=False,
                )
                axes.add_patch(arrow).set_in_layout(False)
    _dots(axes, sheet, sheet.points[bad], "bad channel", color="#1c2127", marker="x")
    shown = {j: label for j, label in enumerate(labels) if placed[j]}
    sheet.name(axes, shown, np.flatnonzero(accused | bad).tolist())
    sheet.frame(axes)


def draw_links(axes: Axes, sheet: Sheet, similarity: np.ndarray, count: int) -> None:
    """Join each channel to the ``count`` that are most like it, unless a cut lies between."""
    others = np.where(np.eye(len(similarity), dtype=bool), -np.inf, similarity)
    count = min(count, len(others) - 1)
    there = np.argpartition(-others, count - 1, axis=1)[:, :count].ravel()
    pairs = np.c_[np.repeat(np.arange(len(others)), count), there]
    pairs = pairs[others[*pairs.T] > 0]
    pairs = pairs[sheet.strips[pairs[:, 0]] == sheet.strips[pairs[:, 1]]]
    segments = list(sheet.points[np.unique(np.sort(pairs, axis=1), axis=0)])
    label = "most alike"
    axes.add_collection(LineCollection(segments, color=PALE, lw=0.9, zorder=1, label=label))


def _with_empty_sites(model: ChannelMap) -> np.ndarray:
    placed = model.sites_ >= 0
    points, groups = model.positions_[placed], model.groups_[placed]
    if model.positions is not None:
        sites = as_sites(model.positions, list(getattr(model, "feature_names_in_", []))).positions
        taken = set(map(tuple, points))
        return np.array([*points, *(site for site in sites if tuple(site) not in taken)])
    if model.geometry_ in ("ring", "sphere") and groups.any():  # they would lie on each other
        flat = flatten(points)[0]
        across = np.ceil(np.sqrt(groups.max() + 1))
        return flat + 1.25 * np.ptp(flat) * np.c_[groups % across, -(groups // across)]
    return points


def _dots(axes: Axes, sheet: Sheet, points: np.ndarray, label: str, **style: Any) -> None:
    if len(points):
        axes.scatter(points[:, 0], points[:, 1], sheet.dot, label=label, zorder=3, **style)


def _legend(figure: Figure, axes: Axes) -> None:
    entries = axes.get_legend_handles_labels()
    figure.legend(*entries, loc="outside lower center", ncols=5, frameon=False, fontsize="small")
