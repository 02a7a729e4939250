"""A check over time: how each channel's fit goes, and the signals in which a fault can be seen."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from symlift._arrays.wiring.channels import nearest_columns
from symlift._arrays.wiring.results import Fault, MapCheck
from symlift._core.errors import InputError
from symlift._report.arrays.projection import channel_labels
from symlift._report.page import literal
from symlift._report.style import ALARM, GREY, INK, label_features, new_figure

_MOST_LINES = 6  # accused channels that are drawn one by one
_LINE_COLOURS = (ALARM, "#7a3fb0", "#00807a", "#d98a00", "#b5338a", "#7a5200")


def timeline(check: MapCheck, names: Sequence[str] | None = None) -> Figure:
    """Draw how well each channel fits its given place, as the recording goes on.

    A misplaced channel makes a dark stripe for as long as its fault lasts. An artefact or a passing
    wave darkens many channels at once.

    Parameters
    ----------
    check : MapCheck
        The result of :func:`symlift.check_map`, with positions.
    names : sequence of str, optional
        A label for each channel, in place of the recording's own names.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> from symlift import check_map, datasets, plots
    >>> X, positions, names = datasets.make_sensor_array(2000, 16, random_state=0)
    >>> X[500:1200, [2, 11]] = X[500:1200, [11, 2]]
    >>> figure = plots.timeline(check_map(X, positions), names)
    """
    if check.timeline is None:
        raise InputError("Only a check against positions has a timeline; this one has none.")
    labels, fits, rate = channel_labels(check, names), check.timeline.fits, check.rate or 1
    rows = check.timeline.rows / rate
    middles = rows.mean(axis=1)
    edges = np.r_[rows[0, 0], (middles[1:] + middles[:-1]) / 2, rows[-1, 1]]
    figure = new_figure(check, 6.6)
    upper, lower = figure.subplots(2, sharex=True, height_ratios=(1, 2))

    low, usual, high = np.nanquantile(fits, [0.1, 0.5, 0.9], axis=1)
    upper.fill_between(middles, low, high, color=INK, alpha=0.15, lw=0, label="80% of channels")
    upper.plot(middles, usual, color=INK, label="median")
    accused = list(dict.fromkeys(fault.channels[k] for fault in check.faults for k in (0, -1)))
    for channel, colour in zip(accused[:_MOST_LINES], _LINE_COLOURS, strict=False):
        upper.plot(middles, fits[:, channel], color=colour, lw=1.2, label=literal(labels[channel]))
    for start, stop in {fault.rows for fault in check.faults if fault.rows}:
        upper.axvspan(start / rate, stop / rate, color=ALARM, alpha=0.08, lw=0)
    upper.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=8, frameon=False, fontsize="small")
    upper.set_ylabel("fit to the\ngiven place")
    upper.spines[["top", "right"]].set_visible(False)

    lanes = np.arange(len(labels) + 1) - 0.5
    image = lower.pcolormesh(edges, lanes, fits.T, cmap="cividis", vmin=0, vmax=1)
    lower.invert_yaxis()
    lower.set_xlabel(_time_label(check))
    label_features(lower.yaxis, labels, most=32)
    figure.colorbar(image, ax=lower, pad=0.01, label="fit", extend="min")
    return figure


def traces(check: MapCheck, names: Sequence[str] | None = None, fault: int = 0) -> Figure:
    """Draw the signals of a fault's channels beside those of their neighbours.

    On the left are a channel's neighbours on the given map, and on the right those that it has once
    it is mended. Signals are filtered to the band that the check used. Unless the fault is an
    inversion, the mean of all channels is taken off, so that what is local shows.

    Parameters
    ----------
    check : MapCheck
        A faulty result of :func:`symlift.check_map`, with positions.
    names : sequence of str, optional
        A label for each channel, in place of the recording's own names.
    fault : int
        Which of ``check.faults`` to draw. The first four have traces.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> from symlift import check_map, datasets, plots
    >>> X, positions, names = datasets.make_sensor_array(1000, 16, random_state=0)
    >>> X[:, [2, 11]] = X[:, [11, 2]]
    >>> figure = plots.traces(check_map(X, positions), names)
    """
    chosen = check.faults[fault] if 0 <= fault < len(check.faults) else None
    if chosen is None or chosen.traces is None or check.positions is None:
        raise InputError(f"This check has no traces for fault {fault}, counting from 0.")
    labels, live = channel_labels(check, names), np.isfinite(check.fit_before)
    values = chosen.traces.values / (chosen.traces.values.std(axis=0) + 1e-30)
    order, signs = _repair(check, chosen, chosen.traces.start)
    if chosen.kind != "inverted":
        values -= (values * signs)[:, live].mean(axis=1, keepdims=True) * signs
    times = (chosen.traces.start + np.arange(len(values))) / (check.rate or 1)

    channels = [j for j in chosen.channels if live[j]] or list(chosen.channels)
    channels = list(dict.fromkeys([channels[0], channels[-1]]))
    others = [j for each in check.faults if each is not chosen for j in each.channels]
    elsewhere = np.isin(range(len(live)), others)  # they would confuse the picture
    figure = new_figure(check, 0.5 + 2.1 * len(channels))
    panels = figure.subplots(
        len(channels), 2, sharex=True, squeeze=False, gridspec_kw={"wspace": 0.08}
    )
    sides = (
        ("on the given map", np.arange(len(live)), values),
        ("once mended" if chosen.mended else "on the likeliest map", order, values * signs),
    )
    for column, (where, places, signals) in zip(panels.T, sides, strict=True):
        neighbours = nearest_columns(check.positions[places], live & ~elsewhere)
        for axes, channel in zip(column, channels, strict=True):
            shown = [channel, *neighbours[channel]]
            _stack(axes, times, signals[:, shown], [labels[j] for j in shown])
            title = f"{labels[channel]} and its neighbours {where}"
            axes.set_title(literal(title), fontsize="medium")
        column[-1].set_xlabel(_time_label(check))
    return figure


def _repair(check: MapCheck, fault: Fault, row: int) -> tuple[np.ndarray, np.ndarray]:
    stretch = check.stretch_at(row)
    if fault.mended or fault.rows or check.likeliest is None:
        return stretch.order, stretch.signs
    return check.likeliest, stretch.signs


def _stack(axes: Axes, times: np.ndarray, signals: np.ndarray, labels: list[str]) -> None:
    """The first signal in red, and each other one below it with their correlation."""
    signals = (signals - signals.mean(axis=0)) / (signals.std(axis=0) + 1e-30)
    for lane, signal in enumerate(signals.T):
        axes.plot(times, signal / 5 - lane, color=GREY if lane else ALARM, lw=0.8)
        if lane:
            text = f" r = {np.mean(signal * signals[:, 0]):.2f}".replace("-", "−")
            axes.text(1, -lane, text, transform=axes.get_yaxis_transform(), va="center", size=8)
    axes.set_yticks(-np.arange(len(labels)), list(map(literal, labels)))
    axes.margins(x=0)
    axes.tick_params(left=False, labelsize="small")
    axes.spines[["top", "right", "left"]].set_visible(False)


def _time_label(check: MapCheck) -> str:
    return "time (s)" if check.rate else "row"
