"""The search for symmetries among all linear maps.

A map that keeps a distribution keeps its covariance, so it is orthogonal on whitened rows.
"""

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np
from scipy.linalg import expm, null_space, orth
from sklearn.decomposition import FastICA
from sklearn.exceptions import ConvergenceWarning

from symlift._core.linalg import polar
from symlift._groups.matrices import MatrixGroup
from symlift._groups.permutations import as_matrices
from symlift._symmetry.finite.confirmation import (
    DistributionTest,
    ElementTest,
    LabelTest,
    Move,
    Test,
)
from symlift._symmetry.finite.moments import PairMoments
from symlift._symmetry.finite.permutations import SPOT_CHECKS, Findings, build_chain, spot_checked
from symlift._symmetry.finite.registration import Registration
from symlift._symmetry.finite.rows import Rows

_SAME = (0.2, 0.45)  # distances within which two matrices count as one: turns of 8° and 18°
_MOST_REFINED = 24  # starts; a few random elements generate a whole group
_MOST_OPEN = 4  # maps that hold but do not close up, which points to a continuous group


class LinearSearch:
    """Grows ``group``. The rows are whitened but not centred, so the origin is the user's.

    ``error`` is that of the group's algebra, in radians.
    """

    def __init__(
        self,
        train: Rows,
        held: Rows,
        group: MatrixGroup,
        tolerance: float,
        error: float,
        rng: np.random.Generator,
    ) -> None:
        self._train, self._tolerance, self._rng = train, tolerance, rng
        self.group, self.found, self._open = group, Findings(), 0
        (n, d), mean = train.X.shape, train.X.mean(0)
        # Near the origin the mean's direction is uncertain, and the maps may simply turn about 0.
        self._centre = mean * (mean @ mean > 0.25)
        if train.Y is None:
            # A fitted map errs by about √(d/n), which sharp data would show. Noise blurs that much.
            train, held = (
                rows.viewed(
                    rows.X + rng.normal(0, max(2 * np.sqrt(d / n), 3 * error), rows.X.shape)
                )
                for rows in (train, held)
            )
            self.test: Test = DistributionTest(train, held, tolerance)
        else:
            self.test = LabelTest(train, held, tolerance, rng)
        self._blurred = train

    def add_given(self, candidates: Iterable[np.ndarray]) -> None:
        """Maps that were not fitted to resemble a symmetry, such as −1."""
        for g in candidates:
            if self._is_new(g):
                self._extend(g, self._judge(g, fitted=False))

    def add_registered(self) -> None:
        """Maps that lay the rows onto themselves. Those that hold only nearly come last."""
        labels = None if self._train.Y is None else self._train.Y[:, 0]
        registration = Registration(self._train.X - self._centre, labels, self._rng)
        starts = filter(self._is_new, map(self._about_origin, registration.starts()))
        tried, near = [np.eye(self.group.size)], []
        for start in islice(starts, _MOST_REFINED // (1 + 2 * bool(len(self.group.algebra)))):
            g = registration.refined(start)
            g = self._about_origin(registration.stretched(g) if labels is None else g)
            if np.linalg.norm(g - tried, axis=(1, 2)).min() > _SAME[0] and self._is_new(g):
                tried.append(g)
                if (test := self._judge(g)).status == "approximate":
                    near.append((g, test))
                else:
                    self._extend(g, test)
        for g, test in near:
            if self._is_new(g):
                self._extend(g, test)

    def among_sources(self) -> tuple[Findings, np.ndarray]:
        """Exchanges and flips of independent components, and the rotation onto those."""
        Z = self._train.X
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # the held-out test is the judge
            seed = self._rng.integers(2**31)
            ica = FastICA(whiten=False, max_iter=60, random_state=seed).fit(Z - Z.mean(0))
        rotation = polar(ica.components_)
        moments = PairMoments.of(
            self._blurred.viewed(self._blurred.X @ rotation.T), self._tolerance
        )

        def judge(element: np.ndarray) -> ElementTest:
            test = self._judge(rotation.T @ as_matrices(element) @ rotation)
            return replace(test, status="inconclusive") if test.status == "ignored" else test

        found = build_chain(moments, judge, most_failures=12)
        return spot_checked(found, len(rotation), judge, self._rng), rotation

    def _about_origin(self, g: np.ndarray) -> np.ndarray:
        """The nearest map that also keeps the mean, as one that turns about the origin must."""
        if not self._centre.any():
            return g
        across = null_space(self._centre[None])
        return (
            np.eye(len(g)) + across @ (polar(across.T @ g @ across) - np.eye(len(g) - 1)) @ across.T
        )

    def _is_new(self, g: np.ndarray) -> bool:
        return bool(self.group.distances(g[None])[0] > _SAME[0])

    def _judge(self, g: np.ndarray, fitted: bool = True) -> ElementTest:
        return self.test(lambda Z: Z @ g.T, self._rivals(g) if fitted else (), fitted)

    def _rivals(self, g: np.ndarray) -> Iterator[Move]:
        """The same map after a random turn of the directions that it moves."""
        d, moved = len(g), orth(g - np.eye(len(g)), 0.2)
        for angle in (0.3, 0.5, 0.7):
            turn = moved @ self._rng.standard_normal((moved.shape[1], d))
            turn = (turn - turn.T) * angle / (np.linalg.norm(turn - turn.T, 2) + 1e-12)
            yield partial(self._about_centre, g @ expm(turn))

    def _about_centre(self, g: np.ndarray, Z: np.ndarray) -> np.ndarray:
        return (Z - self._centre) @ g.T + self._centre

    def _extend(self, g: np.ndarray, test: ElementTest) -> None:
        """Keep g if it closes up with the rest, and random elements of the larger group hold."""
        if test.status in ("holds", "approximate") and self._open < _MOST_OPEN:
            for larger in filter(None, (self.group.extended([g], same) for same in _SAME)):
                count = 0 if len(larger.algebra) or larger.order == 2 else SPOT_CHECKS // 2
                near = [
                    each.asymmetry for each in [*self.found.tests, test] if each.status != "holds"
                ]
                checks = (
                    self._judge(each, fitted=False) for each in larger.sample(count, self._rng)
                )
                if all(each.asymmetry <= each.threshold + 2 * sum(near) for each in checks):
                    self.group = larger
                    self.found.record(g, test)
                    return
            self._open += _MOST_OPEN if len(self.group.algebra) else 1
        self.found.refused.append(replace(test, status="inconclusive") if test.kept else test)
