"""Whether a law of motion leaves more than the noise of the measurements, and why."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import orth
from scipy.optimize import minimize_scalar
from scipy.spatial import KDTree

from symlift._core.verdict import Measure, Status, Verdict
from symlift._equivariant.common.evidence import UNEXPLAINED
from symlift._equivariant.common.residuals import (
    CLOSE,
    ROUNDING,
    SIGMAS,
    agreement,
    is_pattern,
    level,
    percent,
    successors,
)
from symlift._equivariant.dynamics.shooting import ShortLaw

DRIVE, SERIAL = "period of the drive", "agreement in time"
"""Names in a verdict's evidence."""

_CAUSES = (
    "The force may depend on time or on a body that was not recorded, or be too intricate for so "
    "few runs. It may need a hidden vector (hidden_vectors='auto') or another origin. Or the "
    "columns may not be positions in space."
)


@dataclass(frozen=True)
class Leftover:
    """What a law leaves of windows that share no frames, in the order of time.

    Attributes
    ----------
    targets, misses : (n, k)
    states : (n, m)
        The positions and their rates in each window.
    times : (n,)
    error : float
        The size of the misses, relative to that of the targets.
    noise : float
        The same for the misses that the noise of the measurements would cause alone.
    """

    targets: np.ndarray
    misses: np.ndarray
    states: np.ndarray
    times: np.ndarray
    error: float
    noise: float


def judge_motion(left: Leftover, flexible: bool, n_held_out: int) -> Verdict:
    """``flexible`` says that the law is a long sum or a network, which could imitate anything."""
    # The estimate of the noise has an error of its own, and noise in the states adds to the misses.
    allowed = max(left.noise * (1.3 + SIGMAS / np.sqrt(2 * left.misses.size)), ROUNDING)
    said = (
        f"it leaves {percent(left.error)} of the motion, and noise explains {percent(left.noise)}"
    )
    evidence = {"error": Measure(left.error, np.nan), "noise": Measure(left.noise, np.nan)}
    status: Status = "none"
    if left.error > ROUNDING and (period := _period_of_drive(left)):
        evidence[DRIVE] = Measure(period, np.nan)
        rhythm = f"has a period of about {period:.3g}" if period < np.ptp(left.times) else "drifts"
        message = (
            f"No such law fits: the force depends on time. A force that {rhythm} explains what a "
            "law of the bodies alone cannot. If something drives them, record it as one more body."
        )
    elif left.error > UNEXPLAINED and left.error <= allowed:
        status = "inconclusive"
        message = (
            f"The law explains less than half of the motion: {said}. The frames are too noisy, too "
            "few or too far apart, so do not trust its formula or forecasts."
        )
    elif left.error > max(allowed, CLOSE):
        message = f"No such law fits: {said}. {_CAUSES}"
    elif flexible and _is_one_curve(left.states):
        status = "unidentifiable"
        message = (
            "No such law fits in a few terms, and a longer one proves nothing, because the motion "
            "follows a single curve that any flexible law can trace. Record runs from other starts."
        )
    elif left.error <= allowed:
        status, message = "found", f"The law fits: {said}."
    else:
        status, message = "approximate", f"The law fits approximately: {said}."
    limit = allowed if status == "found" else max(allowed, CLOSE)
    return Verdict(status, message, evidence, n_held_out, {"error": float(limit)})


def judge_short_law(laws: list[ShortLaw], noise: float) -> Verdict:
    """``laws`` are ranked, and ``noise`` is the estimate that needs no law."""
    best, free = laws[0], [law.noise for law in laws if not law.forces]
    serial = agreement(best.misses, successors(len(best.misses)))
    said = f"the positions miss its paths by {best.noise:.2g}"
    # A rival is told apart if it is at least 20 times less likely.
    rivals = [law for law in laws[1:] if law.score < best.score + 6]
    rivals = [law for law in rivals if not set(best.forces) <= set(law.forces)]
    status: Status = "found"
    message = f"The law fits: {said}, which is noise."
    # With few frames, the estimate that needs no law can be far too low.
    if is_pattern(serial) or best.noise > noise * (2 + 100 / best.misses.size):
        if best.noise <= CLOSE * max(free, default=0):
            status, message = "approximate", f"The law fits approximately: {said}, in a pattern."
        else:
            status, message = "none", f"No such law fits: {said}, which is not noise. {_CAUSES}"
    elif rivals:
        other = " and ".join(map(str, rivals[0].forces)) or "no force"
        status = "approximate"
        message += f" But a law with {other} fits as well. Longer or more varied runs would decide."
    evidence = {"error in position": Measure(best.noise, np.nan), SERIAL: serial}
    return Verdict(status, message, evidence, 0, {SERIAL: level(serial)})


def _period_of_drive(left: Leftover) -> float | None:
    """The period of a sinusoid that explains nearly all that is left beyond noise, if one does.

    This is a least-squares periodogram. The law's prediction and a linear law are fitted beside the
    sinusoid, because a law that was fitted without the drive has been bent by it.
    """
    rows = slice(1000)  # bounds the work, which grows with the square
    times, targets, misses = left.times[rows], left.targets[rows], left.misses[rows]
    others = np.c_[np.ones(len(times)), left.states[rows], targets - misses]
    basis = orth(others / np.linalg.norm(others, axis=0).clip(np.finfo(float).tiny), 1e-8)
    if (free := len(times) - basis.shape[1] - 3) < 10 or not np.ptp(times):
        return None
    rest, clock = targets - basis @ (basis.T @ targets), (times - times.min()) / np.ptp(times)

    def remaining(cycles: np.ndarray) -> np.ndarray:
        phases = 2 * np.pi * np.multiply.outer(cycles, clock)
        waves = np.stack([np.cos(phases), np.sin(phases)], -2)
        waves -= (waves.reshape(-1, len(clock)) @ basis @ basis.T).reshape(waves.shape)
        overlaps = waves @ rest
        weights = np.linalg.pinv(waves @ waves.mT, 1e-10) @ overlaps
        return np.sum(rest**2) - (weights * overlaps).sum((-2, -1))

    grid = np.arange(1, min(len(np.unique(times)), 600) * 2) / 4
    near = grid[np.argmin(remaining(grid))]
    best = minimize_scalar(
        lambda c: float(remaining(np.array(c))), bounds=(near - 0.2, near + 0.25)
    )
    before = np.sum(rest**2)
    significant = best.fun < before * np.exp(-(SIGMAS**2 + 4 * np.log(len(grid))) / free)
    floor = 2 * (left.noise / left.error) ** 2 * np.sum(misses**2) + 0.01 * before
    large = before - best.fun > 0.01 * np.sum(misses**2)
    return float(np.ptp(times) / best.x) if significant and large and best.fun < floor else None


def _is_one_curve(states: np.ndarray) -> bool:
    """Whether the states near each state lie along a line, by local principal components."""
    states = states[np.random.default_rng(0).permutation(len(states))[:200]]
    states = (states - states.mean(0)) / states.std(0).clip(np.finfo(float).tiny)
    near = states[KDTree(states).query(states, range(1, 1 + min(10, len(states))))[1]]
    spreads = np.linalg.svd(near - near.mean(1, keepdims=True), compute_uv=False)
    return bool(np.quantile(spreads[:, 1] - 0.2 * spreads[:, 0], 0.75) < 0)
