"""What the equivariant models found, as lines of text, as JSON and as a report."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from symlift._core.errors import InputError
from symlift._equivariant import EquivariantDynamics, EquivariantPotential
from symlift._equivariant.common.residuals import percent
from symlift._report.measures import verdict_record
from symlift._report.page import literal, render

_MOST_POINTS, _MOST_FRAMES, _MOST_COORDINATES = 3000, 200, 6  # as many as a figure can show
_GREEN, _GREY = "#1a7f4b", "#6b7480"


def findings(model: Any) -> dict[str, str]:
    """The results in words, by their headings."""
    found = {"Verdict": model.verdict_.message}
    error = "Held-out error" if model.verdict_.n_held_out else "Error"
    found[error] = f"{percent(model.validation_error_)} of {_error_scale(model)}"
    columns = model.columns_ or {}
    if isinstance(model, EquivariantPotential):
        total, pulls = potential_columns(model)
        for label, size, (_, unit) in [
            ("Mean energy error", model.energy_error_, total),
            ("Mean force error", model.force_error_, pulls[0]),
        ]:
            if size is not None:
                found[label] = f"{size:.3g} {unit or ''}".rstrip()
        found["Law"] = "pair potentials" + ("" if model.pairwise_ else " and a many-body kernel")
    else:
        if isinstance(model, EquivariantDynamics):
            unit = columns.get("positions", [("", None)])[0][1] or ""
            found["Noise in the positions"] = f"at most about {model.noise_:.2g} {unit}".rstrip()
        if model.verdict_.positive:
            found["Law"] = model.formula_ or "not one that can be written as a short formula"
        elif model.formula_:
            found["Closest law, which does not fit"] = model.formula_
    if model.hidden_evidence_:
        found["Hidden vectors"] = str(model.hidden_evidence_)
    for i, vector in enumerate(model.hidden_vectors_, 1):
        components = ", ".join(f"{round(x, 4) + 0:g}" for x in vector)
        found[f"h{i}" if len(model.hidden_vectors_) > 1 else "h"] = f"({components})"
    return found | {"Symmetry": str(model.active_symmetry_)}


def potential_columns(model: Any) -> tuple[Any, list[Any]]:
    """The name and the unit of a potential's energy, and of each component of its forces."""
    if model.columns_:
        return model.columns_["energy"], model.columns_["forces"]
    length, energy = model._fit.units
    unit = f"{energy}/{length}" if length and energy else None
    return ("energy", energy), [(f"force_{axis}", unit) for axis in "xyz"]


def model_record(model: Any) -> dict[str, Any]:
    names = "validation_error hidden_vectors formula law noise pairwise energy_error force_error"
    evidence, symmetry = model.hidden_evidence_, model.active_symmetry_
    return {
        "model": type(model).__name__,
        **{n: getattr(model, f"{n}_") for n in names.split() if hasattr(model, f"{n}_")},
        "verdict": verdict_record(model.verdict_),
        "hidden_evidence": evidence and vars(evidence),
        "symmetry": {"group": symmetry.group, "axes": symmetry.axes},
    }


def equivariant_report(model: Any, observations: tuple[Any, ...], source: str) -> str:
    """``observations`` are the arrays of the fit, with times in place of momenta for dynamics."""
    figure: Figure | None
    if isinstance(model, EquivariantDynamics):
        kind, figure = "dynamics", _plot_forecast(model, *observations)
    elif isinstance(model, EquivariantPotential):
        positions, energy, forces = (_some(part, _MOST_FRAMES) for part in observations)
        panels = {"energy": (energy, model.predict), "force component": (forces, model.forces)}
        shown = {label: (y, f(positions)) for label, (y, f) in panels.items() if y is not None}
        kind, figure = "potential", _plot_agreement(shown)
    else:
        X, y = (_some(part, _MOST_POINTS) for part in observations)
        kind, figure = "regression", _plot_agreement({"target": (y, model.predict(X))})
    return render(
        "equivariant.html",
        source=source,
        kind=kind,
        tone={"found": "good", "none": "bad"}.get(model.verdict_.status, "caution"),
        findings=findings(model),
        hidden=len(model.hidden_vectors_),
        figure=figure,
    )


def _error_scale(model: Any) -> str:
    """What ``validation_error_`` is a fraction of."""
    if isinstance(model, EquivariantDynamics):
        size = "a step" if model.law_ == "hamiltonian" else "the acceleration"
        return f"{size}, including the noise of the measurements"
    if isinstance(model, EquivariantPotential):
        return "the spread of the data"
    return f"the {'spread' if model.output == 'scalar' else 'size'} of the target"


def _some(rows: Any, most: int) -> Any:
    return None if rows is None else rows[:: 1 + len(rows) // most]


def _plot_agreement(panels: dict[str, tuple[np.ndarray, np.ndarray]]) -> Figure:
    """For each quantity, the prediction and its error against the observation."""
    figure = Figure(figsize=(8.5, 3.4 * len(panels)), layout="constrained")
    grid = figure.subplots(len(panels), 2, squeeze=False)
    for (left, right), (label, values) in zip(grid, panels.items(), strict=True):
        observed, predicted = (np.ravel(part) for part in values)
        ends = observed.min(), observed.max()
        left.plot(ends, ends, color=_GREY, linewidth=1)
        right.axhline(0, color=_GREY, linewidth=1)
        for axes, y in ((left, predicted), (right, predicted - observed)):
            axes.plot(observed, y, ".", color=_GREEN, markersize=3, alpha=0.6)
            axes.locator_params(axis="x", nbins=5)
        left.set(xlabel=f"Observed {label}", ylabel="Predicted")
        right.set(xlabel=f"Observed {label}", ylabel="Predicted − observed")
    return figure


def _plot_forecast(model: Any, runs: list[np.ndarray], clocks: list[np.ndarray]) -> Figure | None:
    """The end of the longest trajectory, forecast from the frames before; None if that fails."""
    whole = [~np.isnan(run).any((1, 2)) for run in runs]
    longest = int(np.argmax([mask.sum() for mask in whole]))
    q, times = runs[longest][whole[longest]], clocks[longest][whole[longest]]
    n_ahead = int(np.clip(len(q) // 5, 1, 100))
    try:
        ahead = model.forecast([q[:-n_ahead]], [times[:-n_ahead]], [times[-n_ahead:]])[0]
    except InputError:
        return None
    names = [name for name, _ in model.columns_["positions"]][:_MOST_COORDINATES]
    q, ahead, shown = q.reshape(len(q), -1), ahead.reshape(n_ahead, -1), slice(-3 * n_ahead, None)
    figure = Figure(figsize=(8.5, 1 + 1.3 * len(names)), layout="constrained")
    grid = figure.subplots(len(names), sharex=True, squeeze=False)[:, 0]
    for j, (axes, name) in enumerate(zip(grid, names, strict=True)):
        axes.plot(times[shown], q[shown, j], ".", color=_GREY, markersize=4, label="observed")
        axes.plot(times[-n_ahead:], ahead[:, j], ".-", color=_GREEN, markersize=2, label="forecast")
        axes.set_ylabel(literal(name[:20]))
    grid[-1].set_xlabel(literal(model.columns_["time"][0][:40]))
    figure.legend(
        *grid[0].get_legend_handles_labels(), loc="outside upper right", ncols=2, frameon=False
    )
    return figure
