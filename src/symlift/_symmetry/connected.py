"""The connected part of a group: the Lie algebra, as an exact group in suitable coordinates."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from sklearn.metrics.pairwise import rbf_kernel

from symlift._core.data.containers import NamedRows
from symlift._core.errors import InputError
from symlift._groups.group import Action
from symlift._groups.invariants import Polynomials
from symlift._groups.lie.structure import balancing, flat, orthonormal
from symlift._groups.matrices import MatrixGroup
from symlift._symmetry.continuous import inputs
from symlift._symmetry.continuous.eigenproblem.whitening import Whitening
from symlift._symmetry.continuous.result import FoundAlgebra
from symlift._symmetry.continuous.search import MAX_ITER, AlgebraSearch
from symlift._symmetry.finite.rows import Rows

_JUMP = 4  # in the spectrum, which makes an unconfirmed algebra worth refining
_SHARP = 0.005  # radians; a smaller error than that of the refinement itself
_MOST_ROWS = 1500  # in a kernel model that is fitted several times


@dataclass(frozen=True)
class Connected:
    """``action`` has no dimension unless an algebra was confirmed. ``error`` is in radians."""

    action: Action
    algebra: FoundAlgebra | None = None
    error: float = 0.0


def find_connected(
    rows: Rows,
    y: np.ndarray | None,
    halves: tuple[Rows, Rows],
    whitening: Whitening,
    tolerance: float,
    rng: np.random.Generator,
    verbose: bool,
) -> Connected:
    """``y`` holds the labels as the user gave them."""
    none = MatrixGroup.connected(np.zeros((0, whitening.rank, whitening.rank)), 0)
    nothing = Connected(Action(none, whitening.whiten, whitening.colour))
    groups = rows.groups if rows.groups.max() + 1 < len(rows.X) else None
    labels = "scalar" if y is not None and y.ndim > 1 else "auto"
    try:
        sample = inputs.prepare(NamedRows(rows.X, None), y, groups, labels, rng)
        search = AlgebraSearch(sample, False, MAX_ITER, rng, verbose)
    except InputError:  # too few rows, groups or directions for it; the verdict says so
        return nothing
    found = search.run(None)
    jumps = found.spectrum[1:] / found.spectrum[:-1] * (found.spectrum[:-1] < found.threshold)
    doubtful = found.verdict.status == "inconclusive" and jumps.max(initial=0) > _JUMP
    rough = found.verdict.status == "found" and found.whitened_error > _SHARP
    if y is not None and (doubtful or rough):
        proposed = search.run(int(jumps.argmax()) + 1) if doubtful else found
        action, unexplained = _refined(_exact(proposed, whitening, True), *halves)
        # Whatever breaks the symmetry lies in what a function of the invariants leaves of y.
        if unexplained <= 2 * tolerance**2:
            return Connected(
                action, replace(proposed, verdict=replace(found.verdict, status="found"))
            )
    if found.verdict.positive:
        return Connected(_exact(found, whitening, y is not None), found, found.whitened_error)
    return replace(nothing, algebra=found)


def _exact(found: FoundAlgebra, whitening: Whitening, balance: bool) -> Action:
    analysis, synthesis, basis = whitening.whiten, whitening.colour, found.generators[:, :-1, :-1]
    change = balancing(orthonormal(analysis @ basis @ synthesis, 1e-9)) if balance else None
    if change is not None:
        analysis, synthesis = change @ analysis, synthesis @ np.linalg.inv(change)
    slack = float(np.clip(5 * found.whitened_error, 0.04, 0.25))
    return Action(MatrixGroup.connected(analysis @ basis @ synthesis, slack), analysis, synthesis)


def _refined(action: Action, train: Rows, held: Rows) -> tuple[Action, float]:
    """The change of basis in which the invariants predict y best, and what they leave held out.

    A model of the few invariants is far more accurate than one of all columns. So it alternates
    with Gauss–Newton steps on the basis, by variable projection (Golub and Pereyra, 1973).
    """
    try:
        invariants = Polynomials.of(Action(action.inner))
    except InputError:
        return action, np.inf
    analysis, synthesis = action.frame()
    X, Y, m = train.X[:_MOST_ROWS], np.asarray(train.Y)[:_MOST_ROWS], len(analysis)
    for ridge in (1e-1, 1e-1, 1e-2, 1e-2, 1e-3, 1e-3, 1e-4):
        values = invariants(Z := X @ analysis.T)
        scale = values.std(0) + 1e-12
        values /= scale
        kernel = rbf_kernel(values)
        factor = cho_factor(kernel + ridge * np.eye(len(Z)))
        weights = cho_solve(factor, Y)
        if ridge == 1e-4:
            break
        steps = 1e-5 * np.eye(m)
        rates = np.array([invariants(Z + h) - invariants(Z - h) for h in steps]) / (2e-5 * scale)
        first = weights[:, :1]  # the leading component of the labels
        slopes = 2 / values.shape[1] * (kernel @ (first * values) - kernel @ first * values)
        jacobian = flat(np.einsum("inq,nq,nj->nij", rates, slopes, Z))
        # What the model of the invariants can absorb, such as a turn by the group, is no step.
        solved = cho_solve(factor, jacobian)
        change = np.eye(m) + np.linalg.lstsq(jacobian.T @ solved, jacobian.T @ first, 1e-3)[
            0
        ].reshape(m, m)
        analysis, synthesis = change @ analysis, synthesis @ np.linalg.inv(change)
    new = invariants(held.X[: 2 * _MOST_ROWS] @ analysis.T) / scale
    errors = ((rbf_kernel(new, values) @ weights - np.asarray(held.Y)[: len(new)]) ** 2).sum(1)
    # The outermost rows lie beyond the model, under any symmetry.
    inner = (radii := (new**2).sum(1)) <= np.quantile(radii, 0.9)
    return Action(action.inner, analysis, synthesis), float(errors[inner].mean())
