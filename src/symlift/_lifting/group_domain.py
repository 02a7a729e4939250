"""Lifting onto a finite group, which need not commute.

A signal on a group has one site for each element, and its statistics do not change when all sites
are multiplied by one element. So the symmetries of the lifted signal take any site to any other.
Behind a rotation, independent component analysis gives the mixing of the signal's innovations, and
the orthogonal factor of its polar decomposition is the lift.
"""

import warnings
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.stats import skew
from sklearn.decomposition import FastICA
from sklearn.exceptions import ConvergenceWarning
from sympy.combinatorics import Permutation

from symlift._core.data.streaming import require_finite
from symlift._core.errors import InputError
from symlift._core.linalg import polar
from symlift._core.verdict import Measure, Status, Verdict
from symlift._domains.lattice import Lattice
from symlift._groups.group import Action
from symlift._groups.names import MOST_LISTED
from symlift._groups.permutations import SignedPermutations, as_matrices, orbit_labels, signed
from symlift._lifting.lifts import LinearLift
from symlift._symmetry.continuous.inputs import MIN_ROWS
from symlift._symmetry.finder import MOST_COLUMNS
from symlift._symmetry.finite.permutations import Findings
from symlift._symmetry.finite.rows import Rows
from symlift._symmetry.search import search_columns

_TOLERANCE = 0.1  # the default of SymmetryFinder
_MOST_CELLS = 4_000_000  # that are read, and at least 20,000 rows
_STRETCHES = 400  # of neighbouring rows, which need not be independent
_ASSUMPTION = (
    "Behind a rotation, the signal must be a symmetric blur of independent, non-Gaussian sources."
)


@dataclass(frozen=True, kw_only=True)
class GroupLift(LinearLift):
    """``shifts`` generate the group on the sites. The lattice only numbers those."""

    shifts: SignedPermutations

    def action(self) -> Action:
        if np.array_equal(self.matrix, np.eye(self.n_features)):
            return Action(self.shifts)
        return Action(self.shifts, self.matrix, self.patterns)

    def translate(self, rows: np.ndarray, steps: np.ndarray) -> np.ndarray:
        elements = self.shifts.elements()
        if steps[0] not in range(len(elements)):
            raise InputError(f"t must number an element, from 0 to {len(elements) - 1}.")
        return self.action().move(rows, elements[int(steps[0])]).astype(rows.dtype)

    def generators(self) -> np.ndarray:
        return self.action().outer(as_matrices(self.shifts.generators))

    def resolution_filter(self) -> np.ndarray:
        return self.matrix[0].copy()


def lift_onto_group(
    X: Any, names: list[str] | None, mixing: str, rng: np.random.Generator, verbose: bool
) -> GroupLift:
    """Tries a shuffle and then a rotation, as far as ``mixing`` allows."""
    rows = _read(X, names)
    train, held = rows.split(rng)
    lifts = []
    for kind in ("permutation", "orthogonal") if mixing == "auto" else (mixing,):
        matrix, views = np.eye(rows.X.shape[1]), (train, held)
        if kind == "orthogonal":
            known = rows.X[~np.isin(rows.groups, held.groups)]
            matrix = _unmixing(known, rng)
            # The lift errs by about √(d/n), which sharp data would show. Noise blurs that much.
            blur = 2 * np.sqrt(len(matrix) / len(known) * known.var(0).mean())
            views = tuple(r.viewed(rng.normal(r.X @ matrix.T, blur)) for r in views)  # type: ignore[assignment]
        # A near symmetry could make a wrong group fit, so exact ones are tried first.
        for tolerance in (0, _TOLERANCE):
            found = search_columns(*views, tolerance, rng, verbose).found
            lifts.append(_assessed(found, matrix, kind, len(held.X), rng))
            if lifts[-1].verdict.status not in ("none", "inconclusive"):
                return lifts[-1]
    return min(lifts, key=lambda lift: lift.verdict.status == "none")


def _read(X: Any, names: list[str] | None) -> Rows:
    """Stretches from all over the recording."""
    n, d = X.shape
    if d > MOST_COLUMNS or n < MIN_ROWS:
        raise InputError(
            f'domain="group" takes at most {MOST_COLUMNS} features and at least {MIN_ROWS} '
            f"samples; the data have {d} features and {n} samples."
        )
    edges = np.linspace(0, n, min(_STRETCHES, n) + 1).astype(int)
    length = max(_MOST_CELLS // d, 20_000) // _STRETCHES
    spans = [range(a, min(b, a + length)) for a, b in pairwise(edges)]
    pieces = [np.asarray(X[span.start : span.stop]) for span in spans]
    for span, piece in zip(spans, pieces, strict=True):
        require_finite(piece, span.start, names)
    groups = np.repeat(np.arange(len(spans)), [len(span) for span in spans])
    return Rows(np.vstack(pieces, dtype=float), np.zeros(d, bool), None, groups)


def _unmixing(X: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The rotation onto the sites, with the signs that skew them to the right.

    Every source has the same pattern, so scaling the patterns to one length removes the error of
    the sources' variances, which heavy tails make large.
    """
    X = (X - X.mean(0)) / (X.std() or 1)
    if np.linalg.matrix_rank(X.T @ X, rtol=1e-10) < X.shape[1]:
        return np.eye(X.shape[1])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # the held-out test is the judge
        ica = FastICA(max_iter=100, whiten_solver="eigh", random_state=rng.integers(2**31))
        sources = ica.fit_transform(X.astype(np.float32))
    patterns = ica.mixing_.astype(float) * np.where(skew(sources) < 0, -1, 1)
    return polar(patterns / np.linalg.norm(patterns, axis=0)).T


def _assessed(
    found: Findings, matrix: np.ndarray, mixing: str, n_held_out: int, rng: np.random.Generator
) -> GroupLift:
    d = len(matrix)
    whole, shifts = found.group(d), Findings().group(d)
    reach = np.bincount(orbit_labels(whole.generators % d)[:d]).max()
    status: Status = "none"
    if reach < d:
        undecided = any(test.status == "inconclusive" for test in found.refused)
        status = "inconclusive" if undecided else "none"
        advice = "More samples may settle it." if undecided else _ASSUMPTION
        message = (
            "No group was found that takes every site to every other: the confirmed symmetries "
            f"link at most {reach} of {d}. {advice}"
        )
    elif d > 3 and len(whole.sets) == 1:
        status = "unidentifiable"
        message = "The sites may be put in any order, so every group of their number would fit."
    else:
        regular = _regular_subgroup(whole, rng)
        shifts, signs = _unsigned(regular or whole)
        matrix = signs[:, None] * matrix
        near = any(test.status == "approximate" for test in found.tests)
        status = "approximate" if near or not regular else "found"
        cause = "a shuffle" if mixing == "permutation" else "a rotation"
        message = f"The signal lives on the group {shifts.name}, of {d} elements, behind {cause}."
        if not regular:
            message = f"The {d} sites are all alike under {shifts.name}, but form no group."
        elif whole.order > d:
            message += (
                f" It has {whole.order // d} times that many symmetries, so another group of this "
                "size may fit as well."
            )
        message += " Its symmetry is only approximate." * near
    tests = {f"generator {k + 1}": test for k, test in enumerate(found.tests)}
    evidence = {name: Measure(test.asymmetry, test.noise) for name, test in tests.items()}
    thresholds = {name: test.threshold for name, test in tests.items()}
    return GroupLift(
        lattice=Lattice.open((d,)),
        mixing=mixing,
        verdict=Verdict(status, message, evidence, n_held_out, thresholds),
        profile=np.zeros((1, 0)),
        runner_up=None,
        aside={},
        matrix=matrix,
        patterns=matrix.T.copy(),
        shifts=shifts,
    )


def _regular_subgroup(
    whole: SignedPermutations, rng: np.random.Generator
) -> SignedPermutations | None:
    """A subgroup with exactly one element from site 0 to each site, if a greedy search finds one.

    Elements of high order go first, so that a ring is read as cyclic and not as dihedral.
    """
    d = whole.size
    if whole.order == d:
        return whole
    elements = whole.elements() if whole.order <= MOST_LISTED else whole.sample(MOST_LISTED, rng)
    free = elements[(elements[:, :d] % d != np.arange(d)).all(1)]
    ranks = [((g[:d] >= d).any(), -Permutation((g[:d] % d).tolist()).order()) for g in free]
    order = sorted(range(len(free)), key=ranks.__getitem__)
    for _ in range(20):
        kept, reached = free[:0], {0}
        for element in free[order]:
            trial = np.vstack([kept, element])
            if element[0] % d not in reached and (sites := _free_orbit(trial)):
                kept, reached = trial, sites
            if len(reached) == d:
                return SignedPermutations(kept)
        order = rng.permutation(len(free)).tolist()
    return None


def _free_orbit(generators: np.ndarray) -> set[int]:
    """The sites that site 0 can reach, or none if two different elements reach the same."""
    d = generators.shape[1] // 2
    elements, queue = {0: np.arange(2 * d)}, [0]
    for site in queue:
        for product in generators[:, elements[site]]:
            if (there := int(product[0] % d)) not in elements:
                elements[there] = product
                queue.append(there)
            elif not np.array_equal(elements[there], product):
                return set()
    return set(elements)


def _unsigned(group: SignedPermutations) -> tuple[SignedPermutations, np.ndarray]:
    """The group without sign flips, and the sign that each site then needs."""
    d, labels = group.size, orbit_labels(group.generators)
    signs = np.where(labels[:d] == labels[0], 1.0, -1.0)
    return replace(group, generators=signed(group.generators[:, :d] % d)), signs
