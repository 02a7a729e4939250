"""The generators and filter of a lift, and the evidence for it."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from sklearn.utils.validation import check_is_fitted

from symlift._lifting.estimator import SymmetryLift
from symlift._report.lifts.samples import lift_rows
from symlift._report.lifts.summary import lattice_of
from symlift._report.style import (
    ALARM,
    GREY,
    INK,
    WIDTH,
    feature_labels,
    label_features,
    new_figure,
    reach,
    whole_numbers,
)


def generators(model: SymmetryLift, names: Sequence[str] | None = None) -> Figure:
    """Draw ``generators_``: for each axis, the matrix that moves the signal by one site.

    For a permutation, a dot marks each entry that is 1.

    Parameters
    ----------
    model : SymmetryLift
        A fitted lift.
    names : sequence of str, optional
        A label for each feature, in place of the names that the model was fitted with.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> from symlift import SymmetryLift, datasets, plots
    >>> X = datasets.mix(datasets.make_bumps(2000, 12, random_state=0), "shuffle", 0).X
    >>> model = SymmetryLift(random_state=0).fit(X)
    >>> figure = plots.generators(model)
    """
    labels, ndim = feature_labels(model, names), len(model.shape_)
    side, d = min(4.4, WIDTH / ndim), len(labels)
    figure = new_figure(model, side + 0.1, min(WIDTH, ndim * side + 1.2))
    panels = figure.subplots(1, ndim, squeeze=False, sharey=True)[0]
    if model.sites_ is None:
        matrices = model.generators_
        for panel, matrix in zip(panels, matrices, strict=True):
            image = panel.imshow(matrix, "RdBu_r", vmin=-reach(matrices), vmax=reach(matrices))
        figure.colorbar(image, ax=panels, shrink=0.7)
    else:
        occupants = lift_rows(model, np.arange(1, d + 1)[None])[0] - 1
        for axis, panel in enumerate(panels):
            moves = occupants[np.array(lattice_of(model).steps(axis))]
            size = np.clip(50 * side / d, 0.7, 8)
            panel.plot(*moves[:, moves.min(axis=0) >= 0], "s", color=INK, ms=size, mew=0)
            panel.set(xlim=(-0.5, d - 0.5), ylim=(d - 0.5, -0.5), aspect="equal")
    for axis, panel in enumerate(panels):
        panel.set_title(f"One step along axis {axis}", fontsize="medium")
        panel.set_xlabel("from feature")
        label_features(panel.xaxis, labels, most=int(7 * side))
    panels[0].set_ylabel("to feature")
    label_features(panels[0].yaxis, labels, most=int(7 * side))
    return figure


def resolution_filter(model: SymmetryLift, names: Sequence[str] | None = None) -> Figure:
    """Draw ``filter_``, the weight of each feature in site 0.

    For a permutation, only one feature has any weight.

    Parameters
    ----------
    model : SymmetryLift
        A fitted lift.
    names : sequence of str, optional
        A label for each feature, in place of the names that the model was fitted with.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> from symlift import SymmetryLift, datasets, plots
    >>> X = datasets.mix(datasets.make_bumps(2000, 12, random_state=0), "shuffle", 0).X
    >>> model = SymmetryLift(random_state=0).fit(X)
    >>> figure = plots.resolution_filter(model)
    """
    labels = feature_labels(model, names)
    weights = model.filter_[: len(labels)]
    figure = new_figure(model, 2.6)
    axes = figure.subplots()
    used = np.flatnonzero(weights)
    axes.axhline(0, color=GREY, linewidth=0.6)
    axes.vlines(used, 0, weights[used], INK, linewidth=1 if len(used) < 200 else 0.4)
    axes.plot(used, weights[used], "o", color=INK, markersize=4 if len(used) < 200 else 1.5)
    if len(used) < 2:
        title = f"Site 0 holds {labels[used[0]][:60]}" if len(used) else "Site 0 is empty"
        axes.set_title(title, fontsize="medium", parse_math=False)
    axes.set(xlabel="feature", ylabel="weight", xlim=(-0.5, len(labels) - 0.5))
    axes.spines[["top", "right"]].set_visible(False)
    label_features(axes.xaxis, labels, most=48)
    return figure


def evidence(model: SymmetryLift) -> Figure:
    """Draw the evidence for a lift's verdict, which comes from rows that the fit did not see.

    The left panel shows how the correlation between two sites falls with their distance. The right
    one shows each measure as a bar, with two standard errors to either side, and its threshold as a
    red mark.

    Parameters
    ----------
    model : SymmetryLift
        A fitted lift.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> from symlift import SymmetryLift, datasets, plots
    >>> X = datasets.mix(datasets.make_bumps(2000, 12, random_state=0), "shuffle", 0).X
    >>> model = SymmetryLift(random_state=0).fit(X)
    >>> figure = plots.evidence(model)
    """
    check_is_fitted(model)
    figure = new_figure(model, 3.2)
    decay, sizes = figure.subplots(1, 2)
    for axis, (profile, marker) in enumerate(zip(model.correlation_profile_, "os^", strict=False)):
        size = 4 if len(profile) < 70 else 0
        distance = np.arange(1, len(profile) + 1)
        decay.plot(distance, profile, marker=marker, ms=size, linewidth=1.2, label=f"axis {axis}")
    decay.axhline(0, color=GREY, linewidth=0.6)
    decay.set(xlabel="distance in sites", ylabel="held-out correlation")
    whole_numbers(decay.xaxis)
    if len(model.shape_) > 1:
        decay.legend(frameon=False)

    # A measure with no sampling noise is a ratio between fits, on another scale.
    shown = {name: m for name, m in model.verdict_.evidence.items() if not math.isnan(m.noise)}
    levels = [model.verdict_.thresholds.get(name, np.nan) for name in shown]
    sizes.plot(levels, range(len(shown)), "|", color=ALARM, ms=16, mew=1.5)
    values, noises = np.array(list(shown.values())).reshape(-1, 2).T
    limit = np.clip(1.1 * np.nanmax(values, initial=0), 1.05, 3)
    errors = np.minimum(2 * noises, 2 * limit)
    sizes.barh(list(shown), values, 0.6, xerr=errors, color="#9cc0e6", error_kw={"capsize": 2})
    sizes.set(xlim=(min(0, np.nanmin(values, initial=0)), limit), xlabel="held-out value")
    sizes.invert_yaxis()
    for panel in (decay, sizes):
        panel.spines[["top", "right"]].set_visible(False)
    return figure
