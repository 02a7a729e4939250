"""A group that is found in an unlabelled table, and then handed to someone else's model."""

from typing import Any

import numpy as np
from matplotlib.figure import SubFigure
from scipy.spatial.distance import pdist
from sklearn.kernel_ridge import KernelRidge

from symlift._equivariant.symmetrized import Symmetrized
from symlift._report.style import GREY, INK
from symlift._symmetry.finder import SymmetryFinder


def show_symmetry(part: SubFigure, rng: np.random.Generator) -> tuple[str, dict[str, Any]]:
    angles = 2 * np.pi * np.arange(6) / 6
    atoms = rng.normal(np.c_[np.cos(angles), np.sin(angles)], 0.08, (4000, 6, 2))
    distances = np.array([pdist(frame) for frame in atoms])[:, rng.permutation(15)]
    X, energy = 1 / distances, np.sum((1 - np.exp(2 * (1 - distances))) ** 2, axis=1)
    finder = SymmetryFinder("permutations", random_state=rng).fit(X[1000:])
    group, plain = finder.group_, KernelRidge(kernel="rbf", gamma=1, alpha=1e-6)
    counts = [10, 20, 40, 80, 160]
    errors = [
        [_error(model, X, energy - energy[1000:][:n].mean(), n) for n in counts]
        for model in (plain, Symmetrized(plain, group))
    ]

    title = f"A symmetry is found and used: {group.name}, with {group.order} elements"
    part.suptitle(title, x=0.03, ha="left", fontweight="bold")
    ring, table, curves = part.subplots(1, 3, width_ratios=(1, 1.1, 1.4))
    ring.scatter(*atoms[:250].reshape(-1, 2).T, 2, GREY, linewidths=0)
    ring.set(aspect="equal", xlabel="hidden: a ring of six atoms")
    table.imshow(X[:24], "Blues", aspect="auto", interpolation="nearest")
    table.set_xlabel("given: their distances, unlabelled")
    for axes in (ring, table):
        axes.set(xticks=[], yticks=[], frame_on=False)
    curves.loglog(counts, errors[0], "o-", color=GREY, label="kernel ridge")
    curves.loglog(counts, errors[1], "o-", color=INK, label="the same, with the group")
    curves.set_xticks(counts, map(str, counts))
    curves.minorticks_off()
    curves.set(xlabel="rows whose energy is known", ylabel="error in the energy")
    curves.spines[["top", "right"]].set_visible(False)
    curves.legend(frameon=False, fontsize="small")

    gain = float(errors[0][-1] / errors[1][-1])
    text = (
        f"{finder.verdict_}\nWith it, the error from {counts[-1]} labels is {gain:.1f} times less."
    )
    return text, {"status": finder.verdict_.status, "group": group.name, "gain": gain}


def _error(model: Any, X: np.ndarray, y: np.ndarray, n_labels: int) -> float:
    """The root mean square error on the first 1,000 rows, which no fit has seen."""
    model.fit(X[1000:][:n_labels], y[1000:][:n_labels])
    return float(np.sqrt(np.mean((model.predict(X[:1000]) - y[:1000]) ** 2)))
