"""Evidence for a constant that rests on a handful of laboratories, materials or set-ups."""

from collections.abc import Hashable, Sequence

import numpy as np
from scipy.optimize import lsq_linear

from symlift._dimensions import rational
from symlift._dimensions.dimension import Dimension, symbol
from symlift._units.design.scaling import Design, Scaling, typical
from symlift._units.gp.process import RESOLUTION, Process
from symlift._units.gp.surface import condition

_SPARE_LEVELS = 2  # beyond those that the exponents need, so that chance cannot supply them
_MOST_FOLDS = 6  # each is a refit of two models
_SOFTNESS = 0.3  # of a signed target's typical size; below it errors are absolute
_MOST_INPUT_NOISE = 0.2  # relative
DECISIVE = 5.0  # nats: odds of 150, "very strong" in Kass and Raftery, "Bayes factors"
CLEARLY_LESS = 0.2  # in the logarithm of an error


def confounders(
    table: np.ndarray,
    dimensions: Sequence[Dimension],
    scaling: Scaling,
    names: Sequence[Hashable],
    source: np.ndarray | None,
) -> list[str]:
    """Doubts about the constants of ``scaling``; ``dimensions`` are modulo the known constants.

    A column with m values splits the rows into m sets. Whatever else differs between the sets acts
    like a power of that column, so its exponent rests on m − 1 contrasts, however many rows there
    are. A column that the constants leave without effect needs no such support.
    """
    exponents = np.vstack([scaling.terms, scaling.groups, scaling.divisors, scaling.scale])
    used = exponents[:, : len(names)].any(axis=0) & (np.ptp(table, axis=0) > 0)
    splits = [np.unique(column, return_inverse=True)[1] for column in table.T[used]]
    for labels in splits if source is None else [source, *splits]:
        _, first, labels = np.unique(labels, return_index=True, return_inverse=True)
        if not 2 <= len(first) <= len(labels) / 2:
            continue
        alike = np.flatnonzero(used & (table == table[first[labels]]).all(axis=0)).tolist()
        fixed = [j for j in alike if not dimensions[j].is_dimensionless]
        needed = rational.rank([dimensions[j] for j in fixed])
        if needed and len(first) - 1 < needed + _SPARE_LEVELS:
            columns = ", ".join(symbol(names[j]) for j in fixed)
            return [
                f"the rows hold only {len(first)} settings of {columns}, so anything else that "
                "differs between those could pass for the constant. Add more settings."
            ]
    return []


def like_biases(
    labels: np.ndarray, simpler: tuple[Process, Design], richer: tuple[Process, Design]
) -> bool:
    """Whether all that a constant gains could come from a bias in each labelled set of rows.

    Six springs with slightly wrong ratings are fitted far better with a constant, which lets the
    model learn each one's bias. So both models predict sets that they have not seen. The constant
    must improve the shape within the sets, or else their levels, with each set counting once.
    """
    labels = np.unique(labels, return_inverse=True)[1]
    n_sets = labels.max() + 1
    if not 2 <= n_sets <= len(labels) / 2:
        return False
    sizes = []
    for process, design in (simpler, richer):
        actual, predicted = design.target * np.exp(design.log_scale), np.empty(len(labels))
        for fold in range(min(n_sets, _MOST_FOLDS)):
            unseen = labels % _MOST_FOLDS == fold
            surface = condition(process, design.rows(~unseen))
            predicted[unseen] = surface.predict(design.rows(unseen))
        softness = _SOFTNESS * typical(actual) if actual.min() <= 0 else actual.min()
        errors = (np.arcsinh(predicted / softness) - np.arcsinh(actual / softness)).clip(-700, 700)
        levels = np.array([np.median(errors[labels == label]) for label in range(n_sets)])
        sizes.append([np.quantile(np.abs(errors - levels[labels]), 0.7), np.abs(levels).mean()])
    within, between = np.subtract(*np.log(np.add(sizes, RESOLUTION)))
    return bool(within < CLEARLY_LESS and n_sets * between < DECISIVE)


def like_input_noise(
    table: np.ndarray, simpler: tuple[Process, Design], richer: tuple[Process, Design]
) -> bool:
    """Whether all that a constant gains could come from noise in these positive columns.

    Noise in an input flattens the target's slope along it, and a constant is what lets a model take
    the flatter slope. In logarithms, noise of variance Dⱼ in a column with the exponent bⱼ gives
    the residuals a covariance of −bⱼDⱼ with that column, and adds bⱼ²Dⱼ to their variance. So the
    residuals of the simpler model are corrected for the noise that suits them best, among all that
    their variance has room for. The constant must still do clearly better than that.
    """
    if not table.size or (simpler[1].target <= 0).any():
        return False
    actual = np.log(simpler[1].target) + simpler[1].log_scale
    predicted = [condition(*model).held_out(model[1]).predictions for model in (simpler, richer)]
    if (np.array(predicted) <= 0).any():
        return False
    before, after = actual - np.log(predicted)
    logs, n = np.log(table) - np.log(table).mean(axis=0), len(table)
    inverse = np.linalg.pinv(logs, rcond=1e-6)
    exponents, variance = inverse @ (actual - before), before.var() + RESOLUTION**2
    used = np.abs(exponents) > 0.05
    # Each column is the change in the residuals if the noise of one input is all their variance.
    changes = -n * variance * inverse.T[:, used] / exponents[used]
    # The groups' own exponents are fitted, so whatever lies along the groups is absorbed.
    free = np.column_stack([np.ones(n), simpler[1].trend])
    changes, before = (v - free @ np.linalg.lstsq(free, v)[0] for v in (changes, before))
    # The last share is the target's own noise, and a heavy last row makes all shares sum to 1.
    system = np.vstack([np.pad(changes, ((0, 0), (0, 1))), np.full(used.sum() + 1, 1e3)])
    system[:-1] /= np.sqrt(variance)
    most = np.append((exponents[used] * _MOST_INPUT_NOISE) ** 2 / variance, 1)
    shares = lsq_linear(system, np.append(before / np.sqrt(variance), 1e3), (0, most), "bvls").x
    left = (before - changes @ shares[:-1]).var()
    return bool(0.5 * n * np.log((left + RESOLUTION**2) / (after.var() + RESOLUTION**2)) < DECISIVE)
