"""Whether an equivariant regression leaves more than noise, and why."""

import numpy as np

from symlift._core.verdict import Measure, Status, Verdict
from symlift._equivariant.common.evidence import UNEXPLAINED, stray_samples
from symlift._equivariant.common.residuals import (
    CLOSE,
    ROUNDING,
    agreement,
    is_pattern,
    level,
    neighbours,
    percent,
    successors,
)
from symlift._equivariant.nn.network import EquivariantNetwork
from symlift._equivariant.sparse.problems import LeastSquares
from symlift._equivariant.sparse.starts import plain_terms

_CAUSES = {
    "agreement of like shapes": "Rows that differ only by a rotation have like errors, so the law "
    "is rougher than the model. More rows or a higher max_iter may help.",
    "agreement of like rows": "Rows with like inputs have like errors, so the law may single out a "
    "direction or a place. Try hidden_vectors='auto', and check the kinds and the origin.",
    "agreement in time": "Consecutive rows have like errors, so the law may depend on time, or on "
    "something else that drifts and is not among the inputs.",
}


def judge_regression(
    network: EquivariantNetwork,
    problem: LeastSquares,
    rows: np.ndarray,
    error: float,
    n_held_out: int,
    mirror: str | None,
) -> Verdict:
    """``rows`` are the samples' places in the user's table, and ``error`` is the held-out one.

    ``mirror`` is what a test of the declared kinds found wrong.
    """
    squares = problem.errors(network).cpu().numpy()
    evidence = _agreements(network, problem[:: 1 + len(problem) // 3000])
    patterns = [name for name, measure in evidence.items() if is_pattern(measure)]
    cause = mirror or stray_samples(squares, len(problem), "row", rows)
    if patterns and not cause:
        cause = _CAUSES[max(patterns, key=lambda name: evidence[name].value)]
    elif not cause and error > 2 * np.sqrt(squares.mean()) and network.mlp is not None:
        cause = "The rows of the fit have far smaller errors, so more rows would help."
    elif not cause and error > UNEXPLAINED:
        cause = "That is more than half of the variance. An input may be missing, or very noisy."
    said = f"on held-out rows the error is {percent(error)}"
    status: Status = "found"
    if error <= ROUNDING:
        message = f"The law fits: {said}."
    elif not cause:
        message = f"The law fits: {said}, and looks like noise."
    elif error <= CLOSE:
        status, message = "approximate", f"The law fits approximately: {said}. {cause}"
    else:
        status, message = (
            "none",
            f"No such law fits: {said}, which is not shown to be noise. {cause}",
        )
    thresholds = {name: level(measure) for name, measure in evidence.items()}
    evidence = {"held-out error": Measure(error, np.nan), **evidence}
    return Verdict(status, message, evidence, n_held_out, thresholds)


def _agreements(network: EquivariantNetwork, problem: LeastSquares) -> dict[str, Measure]:
    """Rows that differ by a rotation are compared by their residuals' parts along the basis."""
    roots = plain_terms(network)[0]
    misses, shapes, parts = [], [], []
    for batch in problem.batches(network):
        design, miss = batch.design(network), batch.residual(network)
        misses.append(miss.cpu().numpy())
        shapes.append(design.features.mean((1, 2)).cpu().numpy())
        axes = design.columns(roots).cpu().numpy()
        parts.append((np.vecdot(axes, misses[-1]) / np.linalg.norm(axes, axis=2).clip(1e-300)).T)
    residuals, x = np.concatenate(misses), problem.x.cpu().numpy()
    measures = (
        agreement(np.concatenate(parts), neighbours(np.concatenate(shapes))),
        agreement(residuals, neighbours(x)),
        agreement(residuals, successors(len(x))),
    )
    return dict(zip(_CAUSES, measures, strict=True))
