"""The verdict's sentences."""

import numpy as np

from symlift._symmetry.continuous.inputs import BlockedRows
from symlift._symmetry.continuous.maps.fitting import FittedMap

NEAR_GAP = 20  # the jump in the spectrum that sets some generators apart from the rest
_POWERS = {1: "y", 2: "y²", 0: "log |y|", -1: "1/y", -2: "1/y²", 0.5: "√|y|"}
_LABELS = {"scalar": "numbers to keep", "class": "classes", "vector": "a vector that may move too"}


def sentence(
    status: str, k: int, name: str | None, labels: str | None, affine: bool, doubt: str | None
) -> str:
    subject = "the distribution" if labels is None else "the map from X to y"
    kind = "affine" if affine else "linear"
    algebra = counted(k, "generator") + (f", {name}" if name else "")
    return {
        "found": f"Found a continuous symmetry of {subject}: {algebra}.",
        "approximate": f"An approximate symmetry of {subject}: {algebra}.",
        "none": f"No continuous {kind} symmetry of {subject}: the test rejects every generator. "
        "SymmetryFinder (`symlift symmetry`) also finds finite groups.",
        "inconclusive": f"The data cannot decide on a symmetry of {subject}: {doubt}.",
    }[status]


def input_notes(sample: BlockedRows, rank: int, n_outliers: int) -> list[str]:
    n, d = sample.X.shape
    notes = {
        f"A random {n:,} of the rows were used.": sample.thinned,
        f"The data span only {rank} of {d} dimensions; the search stays within them.": rank < d,
        f"Set aside as far outliers: {counted(n_outliers, 'row')}.": n_outliers > 0,
        "Neighbouring rows are alike. If they are not independent, a true symmetry may be "
        "rejected: pass groups (--group) that name each row's trajectory.": sample.serial,
        "Many rows are exact repeats. If they are copies of one measurement, a true symmetry may "
        "be rejected: drop them.": sample.repeated and sample.independent.all(),
        "Many rows are exact repeats, so equal rows were counted as one measurement.": (
            sample.repeated and not sample.independent.all()
        ),
    }
    return [note for note, applies in notes.items() if applies]


def fit_note(labels: str, fitted: FittedMap) -> str:
    read, share = f"y was read as {_LABELS[labels]}.", f"{max(fitted.explained, 0):.1%}"
    if not (choice := fitted.polynomial):
        return f"{read} A neural network explains {share} of its variance on held-out rows."
    polynomial, target = (
        f"polynomial of degree {choice.degree} in {'log |X|' if choice.logarithms else 'X'}",
        _POWERS[choice.power],
    )
    if choice.exact:
        return f"{read} To within rounding, {target} is a {polynomial}."
    return f"{read} A {polynomial} explains {share} of the variance of {target} on held-out rows."


def near_note(n_more: int, asymmetry: float) -> str:
    subject = f"{counted(n_more, 'more generator')} would give an approximate symmetry. " * bool(
        n_more
    )
    return f"{subject}The test rejects that, with an asymmetry of {asymmetry:.1%}."


def linear_note(resolution: float) -> str:
    return (
        "The map is nearly linear, and a linear map has every symmetry. So some of these "
        f"generators may hold only to within {resolution:.1%}. More varied rows would tell."
    )


def surface_note(n_equations: int) -> str:
    return (
        f"The rows lie on or very near a surface with {counted(n_equations, 'quadratic equation')}"
        ", as unit vectors do. A generator counts only if it keeps them on that surface."
    )


def gaussian_note(k: int) -> str:
    subject = "The directions that it moves" if k else "The data"
    return (
        f"{subject} cannot be told from Gaussian. Every Gaussian has a symmetry, which reflects "
        "only its covariance."
    )


def ignored_note(n_ignored: int, width: int) -> str:
    return (
        f"y ignores {counted(n_ignored, 'direction')} of X, which accounts for "
        f"{n_ignored * width} of the generators; any name is that of the rest."
    )


def rigid_note(free_error: float) -> str:
    return (
        "The data are much thinner in some directions than in others, so they say little about "
        "shear. They agree with rigid motions in your coordinates, and those are reported. If your "
        f"axes are oblique or differ in unit, the error may be {degrees(free_error)}."
    )


def degrees(radians: float) -> str:
    angle = np.degrees(radians)
    return f"about {angle:.2g}°" if angle > 0.001 else "below 0.001°"


def hints(values: np.ndarray, passing: int, status: str, off_centre: bool) -> list[str]:
    """What to try when nothing was found. The test did not reject ``passing`` generators."""
    jumps = np.append(values[1:] / values[:-1], 0)
    k, near = int(jumps.argmax()) + 1, jumps.max() > NEAR_GAP
    notes = {
        "More samples may settle it.": status == "inconclusive",
        f"The spectrum jumps {jumps.max():.0f}-fold after {counted(k, 'generator')}; "
        f"n_generators={k} (--n-generators {k}) returns what comes close.": near,
        f"n_generators={passing} (--n-generators {passing}) returns what was not rejected, "
        "unconfirmed.": passing > 0 and not near,
        "The data are not centred on the origin; affine=True (--affine) also finds symmetries "
        "about another point.": off_centre,
    }
    return [note for note, applies in notes.items() if applies]


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"
