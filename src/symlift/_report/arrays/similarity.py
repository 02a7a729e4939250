"""How well a map explains the similarities between channels, as a whole and channel by channel."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from symlift._arrays.channel_map import ChannelMap
from symlift._arrays.inference.thresholds import DOUBT
from symlift._arrays.wiring.results import MapCheck
from symlift._domains.geometry import spacing
from symlift._report.arrays.projection import AMBER, channel_labels, drawn_positions, spatial_order
from symlift._report.style import ALARM, GREY, INK, label_features, new_figure

_MOST_PIXELS = 512  # channels along a matrix that is drawn
_MOST_PAIRS = 6000  # dots in a scatter plot, beyond which they only cover each other


def similarity(result: ChannelMap | MapCheck, names: Sequence[str] | None = None) -> Figure:
    """Draw how alike each two channels are, before and after they are put in their places.

    Along the axes of a matrix, sites that follow each other are close. A right map therefore gives
    a bright band along the diagonal, and a misplaced channel a stripe that breaks the band.

    Parameters
    ----------
    result : ChannelMap or MapCheck
        A fitted map, for which the first matrix has the columns in their recorded order; or the
        result of :func:`symlift.check_map`, for which it follows the given map.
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
    >>> figure = plots.similarity(check_map(X, positions), names)
    """
    labels = channel_labels(result, names)
    if isinstance(result, ChannelMap):
        matrix, placed = result.similarity_, np.flatnonzero(result.sites_ >= 0)
        after = placed[spatial_order(result.positions_[placed])]
        after = after[np.argsort(result.groups_[after], kind="stable")]
        orders = {"In the recorded order": placed, "In the order of the map": after}
    else:
        matrix, sites = result.similarity, spatial_order(drawn_positions(result))
        orders = {"On the given map": sites}
        if (result.order != np.arange(len(labels))).any():
            orders["On the mended map"] = np.argsort(result.order)[sites]
    figure = new_figure(result, 4.5)
    panels = figure.subplots(1, len(orders), squeeze=False)[0]
    for axes, (title, order) in zip(panels, orders.items(), strict=True):
        shown = order[:: -(-len(order) // _MOST_PIXELS)]
        cells = np.where(np.eye(len(shown), dtype=bool), np.nan, matrix[np.ix_(shown, shown)])
        image = axes.imshow(cells, "magma", vmin=0, vmax=1.25, interpolation="nearest")
        axes.set_facecolor("#fcfdbf")
        axes.set_title(title, fontsize="medium")
        for axis in (axes.xaxis, axes.yaxis):
            label_features(axis, [labels[j] for j in shown], most=36)
    label = "similarity (typical neighbours have 1)"
    figure.colorbar(image, ax=panels, shrink=0.7, pad=0.02, label=label, extend="both")
    return figure


def channel_fit(result: ChannelMap | MapCheck, names: Sequence[str] | None = None) -> Figure:
    """Draw how well each channel fits its place, and how similarity falls with distance.

    Parameters
    ----------
    result : ChannelMap or MapCheck
        For a fitted map, each channel's ``margins_`` is shown. For the result of
        :func:`symlift.check_map`, its fit on the given map and on the mended one is shown.
    names : sequence of str, optional
        A label for each channel, in place of the recording's own names.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> from symlift import ChannelMap, datasets, plots
    >>> X, positions, names = datasets.make_sensor_array(1000, 16, random_state=0)
    >>> figure = plots.channel_fit(ChannelMap(random_state=0).fit(X), names)
    """
    labels = channel_labels(result, names)
    figure = new_figure(result, 6)
    upper, lower = figure.subfigures(2, squeeze=False)[:, 0]
    axes, size = upper.subplots(), float(np.clip(2000 / len(labels), 3, 28))
    if isinstance(result, ChannelMap):
        _margins(axes, result, size)
        used, marked = result.sites_ >= 0, result.doubtful_
        matrix, groups, style = result.similarity_, result.groups_, (AMBER, "a doubtful channel")
        maps = {"On the map": result.positions_}
    else:
        used, marked = np.isfinite(result.fit_before), result.order != np.arange(len(labels))
        _fits(axes, result, marked, size)
        matrix, groups, style = result.similarity, 0 * result.order, (ALARM, "a misplaced channel")
        maps = {"On the given map": drawn_positions(result)}
        if marked.any():
            maps["On the mended map"] = drawn_positions(result)[result.order]
    label_features(axes.xaxis, labels, most=64)
    axes.set_xlim(-1, len(labels))
    axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=3, frameon=False, fontsize="small")

    pairs = _some_pairs(np.flatnonzero(used), groups)
    panels = lower.subplots(1, len(maps), sharey=True, squeeze=False)[0]
    for panel, (title, points) in zip(panels, maps.items(), strict=True):
        if len(pairs):
            step = np.median(spacing(np.unique(points[used], axis=0)))
            distances = np.linalg.norm(points[pairs[:, 0]] - points[pairs[:, 1]], axis=1) / step
            _decay(panel, distances, matrix[*pairs.T], marked[pairs].any(axis=1), *style)
        panel.set_title(title, fontsize="medium")
        panel.set_xlabel("distance between two channels, in spacings")
    panels[0].set_ylabel("similarity")
    for panel in (axes, *panels):
        panel.spines[["top", "right"]].set_visible(False)
    return figure


def _margins(axes: Axes, model: ChannelMap, size: float) -> None:
    finite = model.margins_[np.isfinite(model.margins_)]
    margins = np.minimum(model.margins_, finite.max(initial=10 * DOUBT))
    for chosen, colour, label in (
        (~model.doubtful_, INK, "placed"),
        (model.doubtful_, AMBER, "doubtful"),
    ):
        if (chosen := chosen & ~np.isnan(margins)).any():
            axes.scatter(np.flatnonzero(chosen), margins[chosen], size, colour, label=label)
    axes.axhline(DOUBT, color=GREY, linestyle="--", linewidth=0.9, label="threshold")
    axes.set_ylim(bottom=min(axes.get_ylim()[0], 0))
    axes.set_ylabel("margin over the best\ndistant place")


def _fits(axes: Axes, check: MapCheck, misplaced: np.ndarray, size: float) -> None:
    channels, moved = np.arange(len(misplaced)), np.flatnonzero(misplaced)
    if len(moved):
        before, after = check.fit_before[moved], check.fit_after[moved]
        axes.vlines(moved, before, after, ALARM, linewidth=0.8, zorder=1)
        axes.scatter(moved, before, size, "white", edgecolor=ALARM, label="at its given place")
    label = "on the mended map" if len(moved) else "on the given map"
    axes.scatter(channels, check.fit_after, size, INK, label=label)
    axes.set_ylim(min(axes.get_ylim()[0], 0), 1.05)
    axes.set_ylabel("fit of each channel")


def _some_pairs(channels: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Pairs of channels on one array: all of them, or a fair sample."""
    if len(channels) ** 2 <= 2 * _MOST_PAIRS:
        pairs = channels[np.transpose(np.triu_indices(len(channels), 1))]
    else:
        pairs = np.random.default_rng(0).choice(channels, (_MOST_PAIRS, 2))
    return pairs[(pairs[:, 0] != pairs[:, 1]) & (groups[pairs[:, 0]] == groups[pairs[:, 1]])]


def _decay(
    axes: Axes, x: np.ndarray, y: np.ndarray, marked: np.ndarray, colour: str, what: str
) -> None:
    size = float(np.clip(4000 / len(x), 3, 16))
    axes.scatter(x[~marked], y[~marked], size, INK, alpha=0.35, linewidth=0)
    if marked.any():
        label = f"pairs with {what}"
        axes.scatter(x[marked], y[marked], size, colour, alpha=0.7, linewidth=0, label=label)
        axes.legend(fontsize="small", loc="upper right", markerscale=2)
