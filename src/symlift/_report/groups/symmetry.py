"""The report and figure of a fitted SymmetryFinder."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch
from scipy.linalg import expm
from sklearn.utils.validation import check_is_fitted

from symlift._core.data.containers import check_rows
from symlift._core.errors import InputError
from symlift._groups.group import Group
from symlift._groups.permutations import SignedPermutations, orbit_labels
from symlift._report.measures import number
from symlift._report.page import literal, render
from symlift._report.style import ALARM, GREY, INK, WIDTH, abbreviate
from symlift._symmetry.finder import SymmetryFinder

_MOST_PANELS = 6  # which stay legible in one figure
_MOST_LISTED = 60  # generators, about a printed page
_MOST_POINTS = 1500  # more would hide each other


def plot_group(finder: SymmetryFinder, X: Any = None) -> Figure:
    """Draw the first six generators of the group that was found.

    An exchange is drawn as arrows between columns, red where the sign flips. Any other map is drawn
    as the rows and their images, which should cover the same ground.

    Parameters
    ----------
    finder : SymmetryFinder
        A fitted finder that has found a group.
    X : array-like or data frame, optional
        The rows to draw. They are needed unless the group only exchanges columns.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import numpy as np
    >>> from symlift import SymmetryFinder, plots
    >>> X = np.random.default_rng(0).exponential(size=(3000, 3))
    >>> plots.group(SymmetryFinder("permutations").fit(X)).savefig("group.png")
    """
    check_is_fitted(finder)
    group = finder.group_
    if not finder.verdict_.positive:
        raise InputError(f"There is no group to draw. {finder.verdict_}")
    permutations, finite = group._action.permutations, len(finder.tests_)
    titles = [f"Generator {k + 1}" for k in range(finite)]
    titles = (titles + [f"Flow {k + 1}" for k in range(group.dimension)])[:_MOST_PANELS]
    columns = 2 if len(titles) in (1, 2, 4) else 3
    rows = -(-len(titles) // columns)
    figure = Figure(figsize=(WIDTH, rows * min(WIDTH / columns, 4)), layout="constrained")
    panels = [figure.add_subplot(rows, columns, k + 1, title=t) for k, t in enumerate(titles)]
    if permutations:
        for axes, element in zip(panels, permutations.generators, strict=False):
            _draw_exchanges(axes, permutations, element, group._symbols())
        return figure
    if X is None:
        raise InputError("This group mixes columns, so it is drawn on rows. Pass X too.")
    values = check_rows(finder, X, reset=False).values
    values = values[:: 1 + len(values) // _MOST_POINTS].astype(float)
    flows = [expm(0.5 * A / max(abs(np.linalg.eigvals(A)).max(), 0.5)) for A in group.algebra[:6]]
    for axes, g in zip(panels, [*group.generators, *flows], strict=False):
        _draw_images(axes, values, g, group._symbols())
    figure.legend(
        *panels[0].get_legend_handles_labels(),
        loc="outside lower left",
        ncols=2,
        frameon=False,
        markerscale=3,
    )
    return figure


def _orbits(permutations: SignedPermutations) -> list[np.ndarray]:
    """The sets of columns that the group mixes or flips."""
    d = permutations.size
    labels = orbit_labels(permutations.generators % d)[:d]
    return [np.flatnonzero(labels == label) for label in dict.fromkeys(labels[permutations.moved])]


def _draw_exchanges(
    axes: Axes, permutations: SignedPermutations, element: np.ndarray, names: list[str]
) -> None:
    """The moved columns stand on a circle, with a gap between orbits."""
    d, orbits = permutations.size, _orbits(permutations)
    order = np.concatenate(orbits)
    steps = np.arange(len(order)) + np.repeat(np.arange(len(orbits)), [len(o) for o in orbits])
    angles = np.pi / 2 - 2 * np.pi * steps / (steps[-1] + 1 + (len(orbits) > 1))
    places = dict(zip(order, np.c_[np.cos(angles), np.sin(angles)], strict=True))
    labels, crowded = abbreviate(names), len(order) > 24
    for column, angle in zip(order, angles, strict=True):
        source, colour = element[column] % d, ALARM if element[column] >= d else INK
        stays = element[column] == column
        axes.plot(*places[column], "o", color=GREY if stays else colour, ms=3 if crowded else 6)
        if source != column:
            ends, style = (places[source], places[column]), "arc3,rad=0.2"
            arrow = FancyArrowPatch(*ends, arrowstyle="-|>", connectionstyle=style, color=colour)
            arrow.set(mutation_scale=6 if crowded else 12, linewidth=0.6 if crowded else 1.2)
            axes.add_patch(arrow)
        if len(order) <= 100:
            left = np.cos(angle) < 0
            text = axes.text(
                1.08 * np.cos(angle), 1.08 * np.sin(angle), literal(labels[column]), va="center"
            )
            text.set(rotation=np.degrees(angle) + 180 * left, rotation_mode="anchor")
            text.set(ha="right" if left else "left", fontsize=6 if crowded else 9)
    axes.set(xlim=(-1.5, 1.5), ylim=(-1.5, 1.5), aspect="equal")
    axes.set_axis_off()


def _draw_images(axes: Axes, X: np.ndarray, g: np.ndarray, names: list[str]) -> None:
    """In the two columns that the map changes most."""
    images = X @ g.T
    change = (images - X).std(0) / np.where(X.std(0) > 0, X.std(0), np.inf)
    pair = np.sort(np.argsort(-change)[:2])
    axes.scatter(
        X[:, pair[0]], X[:, pair[-1]], s=9, color=GREY, alpha=0.4, linewidths=0, label="rows"
    )
    axes.scatter(
        images[:, pair[0]], images[:, pair[-1]], s=2, color=INK, linewidths=0, label="their images"
    )
    for start, end in zip(X[:4, pair], images[:4, pair], strict=True):
        axes.annotate("", end, start, arrowprops={"arrowstyle": "-|>", "color": ALARM})
    axes.set(xlabel=literal(names[pair[0]]), ylabel=literal(names[pair[-1]]), box_aspect=1)


def _orbit_lines(group: Group) -> list[str]:
    permutations, names = group._action.permutations, group._symbols()
    orbits = _orbits(permutations) if permutations else []
    return [", ".join(names[j] for j in orbit) for orbit in orbits]


def symmetry_report(finder: SymmetryFinder, X: Any, source: str) -> str:
    group, verdict = finder.group_, finder.verdict_
    generators = [
        {"action": line, "status": test.status}
        | {key: number(max(getattr(test, key), 0)) for key in ("asymmetry", "noise", "threshold")}
        for line, test in zip(group._generator_lines(), finder.tests_, strict=True)
    ]
    rejected = verdict.evidence.get("best proposal rejected")
    return render(
        "symmetry.html",
        source=source,
        verdict=verdict,
        figure=plot_group(finder, X) if verdict.positive else None,
        orbits=_orbit_lines(group),
        generators=generators[:_MOST_LISTED],
        left_out=len(generators) - _MOST_LISTED,
        flows=group._algebra_lines()[:_MOST_LISTED],
        rejected=rejected and number(rejected.value),
    )
