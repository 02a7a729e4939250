"""One search for a group: columns first, then the Lie algebra, then other matrices."""

from dataclasses import dataclass, replace

import numpy as np

from symlift._core.linalg import polar
from symlift._groups.group import Action
from symlift._groups.matrices import MatrixGroup
from symlift._groups.names import MOST_LISTED
from symlift._groups.permutations import SignedPermutations, signed
from symlift._symmetry.connected import Connected, find_connected
from symlift._symmetry.continuous.eigenproblem.whitening import robust_whitening
from symlift._symmetry.continuous.inputs import MIN_ROWS
from symlift._symmetry.continuous.result import FoundAlgebra
from symlift._symmetry.continuous.search import NEARLY
from symlift._symmetry.finite.confirmation import (
    LEAST_ROWS,
    RESOLUTION,
    DistributionTest,
    ElementTest,
    ExactTest,
    LabelTest,
)
from symlift._symmetry.finite.linear import LinearSearch
from symlift._symmetry.finite.moments import PairMoments
from symlift._symmetry.finite.permutations import (
    Findings,
    build_chain,
    judge_columns,
    search_permutations,
    with_single_moves,
)
from symlift._symmetry.finite.rows import Rows

_MOST_PAIRED = 16  # columns, whose 120 exchanges can each be tested
_LARGEST_POINT_GROUP = 120  # in space; registration would hardly enlarge a group beyond it


@dataclass(frozen=True)
class GroupSearch:
    """``found.tests`` go with the finite generators of ``action``."""

    action: Action
    found: Findings
    n_held_out: int
    explained: float | None = None
    """The share of y's variance that the test's model predicts."""
    algebra: FoundAlgebra | None = None
    off_centre: bool = False
    exact: bool = False


def search_group(
    rows: Rows,
    y: np.ndarray | None,
    linear: bool,
    tolerance: float,
    rng: np.random.Generator,
    verbose: bool,
) -> GroupSearch:
    """``y`` holds the labels as the user gave them, and ``rows.Y`` as numbers."""
    (train, held), d = rows.split(rng), rows.X.shape[1]
    outcome = _exact(rows, rng) if len(rows.X) >= LEAST_ROWS else None
    if len(rows.X) < MIN_ROWS or min(len(train.X), len(held.X)) < LEAST_ROWS:
        nothing = Findings(complete=False)
        return outcome or GroupSearch(Action(nothing.group(d)), nothing, len(held.X))
    outcome = outcome or search_columns(train, held, tolerance, rng, verbose)
    if not linear or outcome.explained == 0 or not np.ptp(rows.X, axis=0).any():
        return outcome
    whitening = robust_whitening(rows.X)[0]
    if whitening.rank < 2:
        return outcome
    connected = find_connected(rows, y, (train, held), whitening, tolerance, rng, verbose)
    off_centre = len(rows.X) * whitening.offset @ whitening.offset > 10 * (whitening.rank + 3)
    outcome = replace(outcome, algebra=connected.algebra, off_centre=bool(off_centre))
    outcome = _search_matrices(train, held, outcome, connected, tolerance, rng)
    return replace(outcome, action=_rigid(outcome.action, len(rows.X)) or outcome.action)


def _exact(rows: Rows, rng: np.random.Generator) -> GroupSearch | None:
    """The permutations that map the table onto itself, if any do. They need no statistics."""
    sizes = np.sort(abs(rows.X), axis=0).T
    balanced = np.sort(rows.X, axis=0)[::-1] == -np.sort(rows.X, axis=0)
    if len({column.tobytes() for column in sizes}) == len(sizes) and not balanced.all(0).any():
        return None
    judge = judge_columns(ExactTest(rows), rng)
    found = build_chain(PairMoments.of(rows, 0, exact=True), judge, most_failures=200)
    if not found.generators:
        return None
    found = Findings(found.generators, found.tests, complete=found.complete)
    return GroupSearch(Action(found.group(len(sizes))), found, 0, exact=True)


def search_columns(
    train: Rows, held: Rows, tolerance: float, rng: np.random.Generator, verbose: bool
) -> GroupSearch:
    d, moments = train.X.shape[1], PairMoments.of(train, tolerance).vetoed(held, train, tolerance)
    if train.Y is None:
        found = Findings()
        if moments.alike.sum() > d:
            judge = judge_columns(DistributionTest(train, held, tolerance), rng)
            found = search_permutations(moments, judge, rng, verbose)
        return GroupSearch(Action(found.group(d)), found, len(held.X))
    test, found = LabelTest(train, held, tolerance, rng), Findings()
    if test.explained:
        judge = judge_columns(test, rng)
        joint = DistributionTest(train.with_labels(), held.with_labels(), tolerance)
        support = judge_columns(joint, rng)

        def both(element: np.ndarray) -> ElementTest:
            """The model may miss what the joint distribution of rows and labels shows."""
            if not (first := judge(element)).kept:
                return first
            second = support(signed(np.r_[element[:d] + (element[:d] >= d), d]))
            return second if second.status == "violated" else first

        found = search_permutations(moments, both, rng, verbose)
        if d <= _MOST_PAIRED:
            found = with_single_moves(found, moments, train.words, judge, rng)
    if all(each.status == "ignored" for each in found.tests):  # that is no symmetry worth the name
        found = Findings(refused=found.refused, complete=found.complete)
    return GroupSearch(Action(found.group(d)), found, len(held.X), test.explained)


def _search_matrices(
    train: Rows,
    held: Rows,
    columns: GroupSearch,
    connected: Connected,
    tolerance: float,
    rng: np.random.Generator,
) -> GroupSearch:
    """The result for ``columns``, unless general matrices give a larger group."""
    (analysis, synthesis), group = connected.action.frame(), connected.action.inner
    exchanges, lie, rank = columns.action.inner, connected.algebra, len(analysis)
    assert isinstance(group, MatrixGroup)
    if not (continuous := len(group.algebra)) and exchanges.order > MOST_LISTED:
        return columns
    given = list(exchanges.matrices(exchanges.generators))
    given += [each.matrix for each in (lie.reflections if lie else ()) if each.status == "holds"]
    train, held = (each.viewed(each.X @ analysis.T) for each in (train, held))
    search = LinearSearch(train, held, group, tolerance, connected.error, rng)
    among, rotation = Findings(), np.eye(rank)
    if not continuous and rank > 2:
        among, rotation = search.among_sources()
    sources = among.group(rank)
    if sources.order <= _LARGEST_POINT_GROUP:
        search.add_given([-np.eye(rank), *(analysis @ g @ synthesis for g in given)])
        # Any element of a nearly symmetric algebra would pass, and those tell nothing new.
        if not (lie and NEARLY in lie.verdict.evidence):
            search.add_registered()
    inner: MatrixGroup | SignedPermutations = search.group
    found = search.found
    if sources.order > inner.order:
        inner, found = sources, among
        analysis, synthesis = rotation @ analysis, synthesis @ rotation.T
    found.refused += columns.found.refused
    # Some mirror nearly fits any few rows. A larger group has its products to confirm it.
    mirror = not continuous and inner.order == 2 and train.Y is None
    if unproven := mirror and found.tests[0].threshold > RESOLUTION:
        found.refused.append(replace(found.tests[0], status="inconclusive"))
    if unproven or (not continuous and inner.order <= exchanges.order):
        return replace(columns, found=replace(columns.found, refused=found.refused))
    return replace(columns, action=Action(inner, analysis, synthesis), found=found)


def _rigid(action: Action, n: int) -> Action | None:
    """The same finite group as rigid motions of the user's axes, if it is that to within noise."""
    if (
        action.analysis is None
        or len(getattr(action.inner, "algebra", ()))
        or action.inner.order > MOST_LISTED
    ):
        return None
    generators, d = action.outer(action.inner.matrices(action.inner.generators)), action.n_features
    rigid = np.array([polar(g) for g in generators])
    if np.linalg.norm(rigid - generators, axis=(1, 2)).max() > 2 * d / np.sqrt(n):
        return None
    inner = MatrixGroup.connected(np.zeros((0, d, d)), 0).extended(list(rigid), 0.2)
    return Action(inner) if inner and inner.order == action.inner.order else None
