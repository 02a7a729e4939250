"""The report and figures of a fitted LieAlgebraFinder."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from symlift._core.errors import InputError
from symlift._report.page import literal, render
from symlift._symmetry.continuous.eigenproblem.whitening import centred
from symlift._symmetry.continuous.summary import sections

if TYPE_CHECKING:
    from symlift._symmetry.continuous.eigenproblem.spectrum import GeneratorTest
    from symlift._symmetry.continuous.finder import LieAlgebraFinder

_MOST_DRAWN = 12  # matrices, which stay legible in one figure
_MOST_LISTED = 45  # as many as so(10) has generators


def plot_spectrum(finder: "LieAlgebraFinder") -> Figure:
    """Draw how far each candidate generator is from a symmetry, as a multiple of the noise.

    Symmetries lie below the threshold. A clear jump after the last one makes their number
    trustworthy.

    Parameters
    ----------
    finder : LieAlgebraFinder
        A fitted finder.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import numpy as np
    >>> from symlift import LieAlgebraFinder, plots
    >>> X = np.random.default_rng(0).standard_normal((500, 3))
    >>> finder = LieAlgebraFinder(random_state=0).fit(X, (X**2).sum(axis=1))
    >>> plots.spectrum(finder).savefig("spectrum.png")
    """
    values, k = finder.spectrum_, len(finder.basis_)
    order = np.arange(1, len(values) + 1)
    figure = Figure(figsize=(7.5, 3.4), layout="constrained")
    axes = figure.subplots()
    size = 6 if len(values) < 60 else 3
    if k:
        axes.plot(order[:k], values[:k], "o", color="#1a7f4b", markersize=size, label="kept")
    if k < len(values):
        axes.plot(order[k:], values[k:], "s", color="#6b7480", markersize=size, label="not kept")
    axes.axhline(finder.threshold_, color="#b42318", linestyle="--", label="threshold")
    axes.set(yscale="log", xlabel="Candidate generator, best first", ylabel="Violation / noise")
    axes.set(xlim=(0.5, len(values) + 0.5), ylim=(min(values[0], 1) / 2, max(values[-1], 10) * 2))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    figure.legend(loc="outside right upper", frameon=False)
    return figure


def plot_algebra(finder: "LieAlgebraFinder") -> Figure:
    """Draw the first twelve generators as matrices.

    Each feature is measured from its mean in standard deviations, so the pictures do not depend on
    the units of the columns.

    Parameters
    ----------
    finder : LieAlgebraFinder
        A fitted finder that has found at least one generator.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import numpy as np
    >>> from symlift import LieAlgebraFinder, plots
    >>> X = np.random.default_rng(0).standard_normal((500, 3))
    >>> finder = LieAlgebraFinder(random_state=0).fit(X, (X**2).sum(axis=1))
    >>> plots.algebra(finder).savefig("generators.png")
    """
    if not len(finder.basis_):
        raise InputError(f"There are no generators to draw. {finder.verdict_.message}")
    result, names = finder._result, [literal(name[:14]) for name in finder._names()]
    fields = centred(result.generators[:_MOST_DRAWN], result.whitening.mean)[:, :-1]
    fields = fields * np.append(result.whitening.spread, 1)
    fields = (fields / result.whitening.spread[:, None])[..., : len(names) + bool(finder.affine)]
    columns = min(len(fields), 3 if len(fields) in (5, 6, 9) or len(names) > 8 else 4)
    rows, side = -(-len(fields) // columns), 2.3 if len(names) <= 8 else 3
    figure = Figure(figsize=(side * columns + 1, side * rows + 0.2), layout="constrained")
    for index, field in enumerate(fields):
        axes = figure.add_subplot(rows, columns, index + 1)
        image = axes.imshow(field / abs(field).max(), cmap="RdBu_r", vmin=-1, vmax=1)
        axes.set_title(f"A{index + 1}", fontsize=10)
        axes.set_xticks(range(field.shape[1]), [*names, "1"][: field.shape[1]], rotation=90)
        axes.set_yticks(range(len(names)), names)
        axes.tick_params(length=0, labelsize=8 if len(names) <= 16 else 5)
    figure.colorbar(image, ax=figure.axes, ticks=[-1, 0, 1], shrink=0.8 / rows)
    return figure


def algebra_report(
    finder: "LieAlgebraFinder", source: str, proposed: "GeneratorTest | None" = None
) -> str:
    return render(
        "algebra.html",
        source=source,
        finder=finder,
        proposed=proposed,
        sections=sections(finder._result, finder._names(), _MOST_LISTED),
        spectrum=plot_spectrum(finder),
        generators=plot_algebra(finder) if len(finder.basis_) else None,
    )
