"""Figures of the neural solver's training."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from symlift._core.errors import InputError

_CURVES = {
    "loss": "Lifting loss",
    "invariance": "Invariance",
    "resolution": "Resolution",
    "infomax": "Infomax",
    "rank": "Rank of the joint entropy",
}


def loss_curves(model: Any) -> Figure:
    """Draw the neural solver's loss, and each of its three terms, against the training step.

    The terms are shown without their weights. The last panel shows the number of directions over
    which the joint entropy is taken, which rises during training.

    Parameters
    ----------
    model : SymmetryLift
        A lift that was fitted with ``solver="neural"``.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> from symlift import NeuralSettings, SymmetryLift, datasets, plots
    >>> X = datasets.make_bumps(1000, 7, random_state=0)
    >>> short = NeuralSettings(max_iter=10)  # far too few steps for a real fit
    >>> model = SymmetryLift(7, solver="neural", neural=short, random_state=0).fit(X)
    >>> figure = plots.loss_curves(model)
    """
    history = _history(model)
    figure = Figure(figsize=(12, 2.6), layout="constrained")
    panels = figure.subplots(1, len(_CURVES), sharex=True)
    for panel, (name, title) in zip(panels, _CURVES.items(), strict=True):
        panel.plot(history["step"], history[name])
        panel.set(title=title, xlabel="step")
        panel.locator_params(nbins=4)
    panels[0].set_ylabel("nats per site")
    return figure


def snapshots(model: Any) -> Figure:
    """Draw the neural solver's lifting matrix at several steps of its training.

    The upper row shows it on the observed features. The lower row shows it on the sites of the
    final lift, where it ends as the identity whatever the mixing was.

    Parameters
    ----------
    model : SymmetryLift
        A lift that was fitted with ``solver="neural"``.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> from symlift import NeuralSettings, SymmetryLift, datasets, plots
    >>> X = datasets.make_bumps(1000, 7, random_state=0)
    >>> short = NeuralSettings(max_iter=10)  # far too few steps for a real fit
    >>> model = SymmetryLift(7, solver="neural", neural=short, random_state=0).fit(X)
    >>> figure = plots.snapshots(model)
    """
    history = _history(model)
    steps, unlift = history["snapshot_steps"], np.linalg.pinv(model.components_)
    figure = Figure(figsize=(0.6 + 1.3 * len(steps), 3.1), layout="constrained")
    panels = figure.subplots(2, len(steps), squeeze=False)
    for column, step, matrix in zip(panels.T, steps, history["snapshots"], strict=True):
        for panel, image in zip(column, (matrix, matrix @ unlift), strict=True):
            reach = np.abs(image).max() or 1
            panel.imshow(image, cmap="RdBu_r", vmin=-reach, vmax=reach)
            panel.set(xticks=[], yticks=[])
        column[0].set_title(f"step {step:,}", fontsize="medium")
    panels[0, 0].set_ylabel("on features")
    panels[1, 0].set_ylabel("on final sites")
    return figure


def _history(model: Any) -> dict[str, np.ndarray]:
    history = getattr(model, "history_", None)
    if not history:
        raise InputError("This model has no training history. Fit it with solver='neural'.")
    return history
