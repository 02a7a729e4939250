"""What all figures share: colours, size, and the labels of features."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from sklearn.utils.validation import check_is_fitted

from symlift._core.errors import InputError
from symlift._report.page import literal

INK, GREY, ALARM = "#1f5fa8", "#6b7480", "#b42318"
WIDTH = 9.0  # inches, which fill the report's column
_MOST_TICKS = 72  # labels that fit along the page


def new_figure(result: Any, height: float, width: float = WIDTH) -> Figure:
    """A figure that carries the result's verdict with it if that is negative."""
    doubtful = hasattr(result, "verdict_") and not result.verdict_.positive
    figure = Figure(figsize=(width, height + 0.3 * doubtful), layout="constrained")
    if doubtful:
        warning = f"Verdict: {result.verdict_.status}. This arrangement may mean nothing."
        figure.suptitle(warning, color=ALARM, fontsize="medium")
    return figure


def feature_labels(model: Any, names: Sequence[str] | None) -> list[str]:
    """The given names, or else the fitted ones, or else positions from 0."""
    check_is_fitted(model)
    count = model.n_features_in_
    labels = getattr(model, "feature_names_in_", range(count)) if names is None else names
    if len(labels) != count:
        raise InputError(
            f"names must have one entry for each of {count} features; got {len(labels)}."
        )
    return [" ".join(str(label).split()) for label in labels]


def relabelled(
    reasons: Mapping[Any, str], known: Sequence[Any], names: list[str]
) -> dict[str, str]:
    """Reasons by channel, with ``names`` in place of the names or numbers that are ``known``."""
    label, result = dict(zip(map(str, known), names, strict=True)), {}
    for channel, why in reasons.items():
        reason, of, twin = why.partition(" of ")
        result[label[str(channel)]] = reason + of + label.get(twin, twin)
    return result


def abbreviate(labels: list[str], most: int = 12) -> list[str]:
    """Labels for a crowded figure. If they are long, a stem that all share before a number goes."""
    stems = {label.rstrip("0123456789") for label in labels}
    if len(stems) == 1 and len(stem := stems.pop()) > 3:
        labels = [label.removeprefix(stem) or label for label in labels]
    head, tail = most // 2, (most - 1) // 2
    return [s if len(s) <= most else f"{s[:head]}…{s[-tail:]}" for s in labels]


def label_features(axis: Axis, labels: list[str], most: int = _MOST_TICKS) -> None:
    """Name the features along an axis: all of them, or evenly spaced ones."""
    ticks = range(0, len(labels), 1 if len(labels) <= most else math.ceil(len(labels) / 12))
    short = abbreviate(labels)
    upright = axis.axis_name == "x" and len(ticks) * max(map(len, short)) > most  # type: ignore[attr-defined]
    axis.set_ticks(ticks, [literal(short[tick]) for tick in ticks], rotation=90 * upright)
    axis.set_tick_params(labelsize=7 if len(ticks) > most / 3 else 9)


def whole_numbers(axis: Axis) -> None:
    axis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True, min_n_ticks=1))


def reach(values: np.ndarray) -> float:
    """The limit of a colour scale that is symmetric about zero."""
    return float(np.abs(values).max()) or 1.0
