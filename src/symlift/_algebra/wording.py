"""The verdict's sentences, and generators and forms as formulas."""

from collections.abc import Sequence

import numpy as np

from symlift._algebra.inputs import Sample
from symlift._algebra.whitening import centred

_NEAR_GAP = 20
_MOST_TERMS = 8
_LABELS = {"scalar": "numbers to keep", "class": "classes", "vector": "a vector that may move too"}


def sentence(
    status: str, k: int, name: str | None, labels: str | None, affine: bool, doubt: str | None
) -> str:
    subject = "the distribution" if labels is None else "the map from X to y"
    kind = "affine" if affine else "linear"
    algebra = counted(k, "generator") + (f", {name}" if name else "")
    return {
        "found": f"Found a continuous symmetry of {subject}: {algebra}.",
        "approximate": f"The nearest to a symmetry of {subject} is {algebra}; the test rejects it.",
        "none": f"No continuous {kind} symmetry of {subject}: the test rejects every generator.",
        "inconclusive": f"The data cannot decide on a symmetry of {subject}: {doubt}.",
    }[status]


def input_notes(sample: Sample, rank: int, n_outliers: int) -> list[str]:
    n, d = sample.X.shape
    notes = {
        f"A random {n:,} of the rows were used.": sample.thinned,
        f"The data span only {rank} of {d} dimensions; the search stays within them.": rank < d,
        f"Set aside as far outliers: {counted(n_outliers, 'row')}.": n_outliers > 0,
        "Neighbouring rows are alike. If they are not independent, a true symmetry may be "
        "rejected: pass groups (--group) that name each row's trajectory.": sample.serial,
        "Many rows are exact repeats. If they are copies of one measurement, a true symmetry may "
        "be rejected: drop them.": sample.repeated,
    }
    return [note for note, applies in notes.items() if applies]


def fit_note(labels: str, explained: float) -> str:
    return (
        f"y was read as {_LABELS[labels]}; the fitted map explains {max(explained, 0):.1%} of its "
        "variance on held-out rows."
    )


def finding_notes(gaussian: bool, n_ignored: int, width: int) -> list[str]:
    notes = {
        "The directions that it moves cannot be told from Gaussian, so the symmetry reflects only "
        "their covariance: every Gaussian has one.": gaussian,
        f"y ignores {counted(n_ignored, 'direction')} of X, which accounts for "
        f"{n_ignored * width} of the generators; any name is that of the rest.": n_ignored > 0,
    }
    return [note for note, applies in notes.items() if applies]


def hints(
    values: np.ndarray, passing: int, status: str, gaussian: bool, off_centre: bool
) -> list[str]:
    """What to try when nothing was found. The test did not reject ``passing`` generators."""
    jumps = np.append(values[1:] / values[:-1], 0)
    k, near = int(jumps.argmax()) + 1, jumps.max() > _NEAR_GAP
    notes = {
        "The data cannot be told from Gaussian. Every Gaussian has a symmetry, which reflects only "
        "its covariance.": gaussian,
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


def field_formula(
    generator: np.ndarray, names: Sequence[str], mean: np.ndarray, spread: np.ndarray, floor: float
) -> str:
    """A homogeneous generator as a vector field, such as ``y·∂x − x·∂y``."""
    terms = [f"{source}∂{target}" for target in names for source in [*(f"{n}·" for n in names), ""]]
    mean = mean * generator[:, -1].any()
    scale = np.append(spread, 1) / spread[:, None]
    # Terms are weighed about the mean: far from the origin, the shift would dwarf the rest.
    field = centred(generator, mean)[:-1]
    sizes = field * scale
    least = floor * abs(sizes).max()
    field[:, -1] -= field[:, :-1] * (abs(sizes[:, :-1]) > least) @ mean
    sizes[:, -1] = np.minimum(abs(field[:, -1]) / spread, least / floor)
    return _sum(field.ravel(), sizes.ravel(), terms, floor)


def form_formula(form: np.ndarray, names: Sequence[str], spread: np.ndarray, floor: float) -> str:
    i, j = np.triu_indices(len(form))
    terms = [
        f"{names[a]}²" if a == b else f"{names[a]}·{names[b]}"
        for a, b in zip(i.tolist(), j.tolist(), strict=True)
    ]
    weights = form[i, j] * np.where(i == j, 1, 2)
    return _sum(weights, form[i, j] * spread[i] * spread[j], terms, floor)


def linear_formula(
    weights: np.ndarray, names: Sequence[str], spread: np.ndarray, floor: float
) -> str:
    return _sum(weights, weights / spread, names, floor)


def _sum(weights: np.ndarray, sizes: np.ndarray, terms: Sequence[str], floor: float) -> str:
    """Terms whose effect on the data is below ``floor`` times the largest are left out."""
    ranked = np.argsort(-abs(sizes), kind="stable")
    kept = ranked[abs(sizes[ranked]) > floor * abs(sizes).max()]
    text = ""
    for index in np.sort(kept[:_MOST_TERMS]):
        factor = "" if abs(abs(weights[index]) - 1) < 0.005 else f"{abs(weights[index]):.3g} "
        text += f" {'−' if weights[index] < 0 else '+'} {factor}{terms[index]}"
    text = text[3:] if text.startswith(" +") else text.replace(" − ", "−", 1)
    return (text or "0") + (" + …" if len(kept) > _MOST_TERMS else "")
