"""What the held-out frames say of a fitted energy."""

import numpy as np
from scipy.stats import linregress

from symlift._core.verdict import Measure, Status, Verdict
from symlift._equivariant.common.evidence import FEWEST_HELD_OUT, UNEXPLAINED, stray_samples
from symlift._equivariant.common.residuals import ROUNDING, SIGMAS, percent
from symlift._equivariant.potential.fitting import EnergyFit
from symlift._equivariant.potential.frames import Frames

_USABLE = 0.1
"""Up to this relative error, the energy explains 99% of the variance."""

_WITHIN_NOISE = 1.25
"""An error may be this many times the noise, since noise also disturbs the fit."""


def judge_energy(fit: EnergyFit, frames: Frames) -> Verdict:
    """``frames`` are all of them, in the user's order."""
    given, left = fit.held_out, fit.unexplained
    total = float((given.target() ** 2).sum()) or 1.0
    error = float(np.sqrt((left.target() ** 2).sum() / total))
    noise = _noise(frames, fit) * np.sqrt(left.target().size / total)
    allowed = max(_WITHIN_NOISE * noise, ROUNDING)
    status: Status = "none"
    said = f"on held-out frames the error is {percent(error)}"
    if error > ROUNDING and (fault := _fault(fit, frames)):
        message = f"The energy does not fit: {said}. {fault}"
    elif error <= min(allowed, UNEXPLAINED):
        status, message = "found", f"The energy fits: {said}, which is no more than noise."
    elif error <= _USABLE:
        status = "approximate"
        message = f"The energy fits approximately: {said}. More frames may lower it."
    else:
        message = (
            f"The energy does not fit: {said}, which is not shown to be noise. The frames may be "
            "too few or too unlike each other, or something else may change between them, such as "
            "a field or the settings of the calculation."
        )
    evidence = {"held-out error": Measure(error, np.nan), "noise": Measure(float(noise), np.nan)}
    limit = min(allowed, UNEXPLAINED) if status == "found" else _USABLE
    return Verdict(status, message, evidence, len(given), {"held-out error": float(limit)})


def _noise(frames: Frames, fit: EnergyFit) -> float:
    """The noise in a force, from the scatter of the net force, which a free system has none of."""
    if frames.forces is None or fit.model.particles.anchored:
        return 0.0
    return float(np.sqrt(frames.forces.sum(1).var(0).mean() / frames.forces.shape[1]))


def _fault(fit: EnergyFit, frames: Frames) -> str | None:
    """What is wrong with the frames, or with the model's assumptions, if that can be told."""
    errors, total = frames.errors(fit.model), float((frames.target() ** 2).sum())
    if strays := stray_samples(errors, total, "frame", np.arange(len(frames))):
        return strays
    given, left = fit.held_out, fit.unexplained
    if given.forces is None or left.forces is None or len(given) < FEWEST_HELD_OUT:
        return None
    # Independent noise puts only one part in n_particles of the error into the net force.
    drifts = (given.forces.mean(1) ** 2).mean() > 0.8 * (left.forces**2).mean() > 1e-3
    if drifts and not fit.model.particles.anchored:
        return (
            "The forces on a frame do not add up to zero, and that is most of the error. For a "
            "trap or a fixed centre, set translation_invariant=False. For a uniform field, set "
            "hidden_vectors='auto'."
        )
    if given.energy is None or left.energy is None or not np.ptp(given.energy):
        return None
    if np.ptp(predicted := given.energy - left.energy):
        line = linregress(predicted, given.energy)
        if abs(line.slope - 1) > 0.1 + SIGMAS * line.stderr:
            return (
                f"The energies and the forces disagree: the energies vary {line.slope:.2g} times "
                "as much as the fit to both does. Check that the forces are the negative gradient, "
                "in units of energy over length."
            )
    of_forces = np.linalg.norm(left.forces) / (np.linalg.norm(given.forces) or 1)
    if np.sqrt(np.mean(left.energy**2)) / given.energy.std() > max(0.5, 5 * of_forces):
        return (
            "The forces fit, but the energies do not. Their zero may shift with time, or differ "
            "between calculations. If so, fit the forces alone."
        )
    return None
