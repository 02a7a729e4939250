"""Evidence for a constant that rests on a handful of laboratories, materials or set-ups."""

from collections.abc import Hashable, Sequence

import numpy as np

from symlift._dimensions import rational
from symlift._dimensions.dimension import symbol
from symlift._units.constants.hidden import Problem
from symlift._units.scaling import Scaling

_SPARE_LEVELS = 2  # beyond those that the exponents need, so that chance cannot supply them


def confounders(
    problem: Problem, scaling: Scaling, names: Sequence[Hashable], source: np.ndarray | None
) -> list[str]:
    """Doubts about the constants of ``scaling``; ``problem`` is in the known constants only.

    A column with m values splits the rows into m sets. Whatever else differs between the sets acts
    like a power of that column, so its exponent rests on m − 1 contrasts, however many rows there
    are. A column that the constants leave without effect needs no such support.
    """
    table = problem.relative
    exponents = np.vstack([scaling.terms, scaling.groups, scaling.divisors, scaling.scale])
    used = exponents[:, : len(names)].any(axis=0) & (np.ptp(table, axis=0) > 0)
    splits = [np.unique(column, return_inverse=True)[1] for column in table.T[used]]
    for labels in splits if source is None else [source, *splits]:
        _, first, labels = np.unique(labels, return_index=True, return_inverse=True)
        if not 2 <= len(first) <= len(labels) / 2:
            continue
        alike = np.flatnonzero(used & (table == table[first[labels]]).all(axis=0)).tolist()
        fixed = [j for j in alike if not problem.dimensions[j].is_dimensionless]
        needed = rational.rank([problem.dimensions[j] for j in fixed])
        if needed and len(first) - 1 < needed + _SPARE_LEVELS:
            columns = ", ".join(symbol(names[j]) for j in fixed)
            return [
                f"the rows hold only {len(first)} settings of {columns}, so anything else that "
                "differs between those could pass for the constant. Add more settings."
            ]
    return []
