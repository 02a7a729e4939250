"""Choosing a process by evidence, and setting gross outliers aside."""

from dataclasses import replace

import numpy as np
from scipy.stats import rankdata
from sklearn.neighbors import NearestNeighbors

from symlift._units.design.replicates import OUTLIER_SIGMAS
from symlift._units.design.scaling import Design, snap, typical
from symlift._units.gp.process import RESOLUTION, Process, Tuned, most_warp, start, tune
from symlift._units.gp.surface import HeldOut, Surface, condition, spaced

_MOST_FULL_METRIC = 10  # features; beyond it a full metric has too many entries to learn
_ROWS_PER_FEATURE = 8  # with fewer, a metric that mixes the features would fit the noise
_TRIAL_ROWS = 200  # on which the starts compete, at an eighth of the cost of the whole sample
_FEW_ROWS = 12  # below this, the scatter is too unsure to judge outliers or further settings
_NEIGHBOURS = 7  # whose median survives three outliers
_POWERS = np.array([-2, -1, -0.5, 0.5, 1, 2])  # Tukey's ladder of powers


def links(design: Design) -> list[bool]:
    """The values of ``logarithmic`` that suit this target."""
    return [True, False] if (design.target > 0).all() else [False]


def first_fit(design: Design) -> Tuned:
    """The better link and a length for each feature; Box–Cox powers and a floor if they pay."""
    fits: list[Tuned] = []
    plain = -np.inf  # the best score without Box–Cox powers
    for logarithmic in links(design):
        fits.append(
            tune(start(design, logarithmic=logarithmic), design, box_cox=False, max_iter=25)
        )
        plain = max(plain, fits[-1].score)
        if len(design.target) < _FEW_ROWS or exact_fit(fits[-1], design):
            return best(fits)
        if not design.features.size:
            break
        fits.append(tune(fits[-1].process, design, max_iter=40))
        if exact_fit(fits[-1], design):
            return best(fits)
    if _noisier_where_small(best(fits).process, design):
        guesses = [start(design, logarithmic=link, floored=True) for link in links(design)]
        floored = best([tune(guess, design, box_cox=False, max_iter=40) for guess in guesses])
        fits.append(floored)
        if design.features.size and floored.score > plain:
            fits.append(tune(floored.process, design, max_iter=40))
    return best(fits)


def _noisier_where_small(process: Process, design: Design) -> bool:
    """Whether relative errors grow as the scale shrinks, by the correlation of their ranks."""
    if process.noise < 1e-8:  # computed values, not measured ones
        return False
    scores = condition(process, design).held_out(design).scores
    errors = np.abs(scores - np.median(scores))
    a, b = (rankdata(v) / (len(v) + 1) - 0.5 for v in (errors, process.log_size(design)))
    return bool(12 * np.mean(a * b) < -0.1)


def refine(first: Tuned, design: Design) -> Tuned:
    """Try a sharper start, which oscillations need, and metrics that mix the features."""
    if _bare(design) or exact_fit(first, design):
        return first
    if len(design.target) > 1.25 * _TRIAL_ROWS:
        # The cost grows as the cube of the rows, so the starts compete on fewer.
        part = design.rows(spaced(len(design.target), _TRIAL_ROWS))
        winner = refine(retuned(first.process, part), part).process
        return best([first, retuned(winner, design)])
    floored = bool(first.process.floor)
    sharp = start(design, logarithmic=False, sharpness=4, warp=0.8, floored=floored)
    fits = [first, tune(sharp, design)]
    if links(design)[0] and design.n_logs:
        fits.append(tune(_profiled(design), design))
    diagonal = best(fits).process
    n_features = np.isfinite(diagonal.spread).sum()
    if n_features < 2 or len(design.target) < _ROWS_PER_FEATURE * n_features:
        return best(fits)
    box_cox = bool(np.abs(diagonal.warp[: design.n_logs]).any()) or not design.n_logs
    mixed = replace(diagonal, metric=np.diag(diagonal.metric), noise=max(diagonal.noise, 1e-6))
    if n_features <= _MOST_FULL_METRIC:
        fits.append(tune(mixed, design, box_cox=box_cox, max_iter=80))
        mixed = fits[-1].process
    for guess in (truncated(mixed, 1), one_number(design, floored)):
        fits.append(tune(guess, design, box_cox=False))
    if n_features > 2:
        fits.append(tune(truncated(mixed, 2), design, box_cox=box_cox))
    return best(fits)


def retuned(process: Process, design: Design) -> Tuned:
    """The same kind of process, tuned to other rows."""
    box_cox = bool(process.warp[: design.n_logs].any()) or not design.n_logs
    return tune(process, design, box_cox=box_cox, max_iter=30)


def _profiled(design: Design) -> Process:
    """A start with the Box–Cox powers in which the target's logarithm is most nearly linear.

    The evidence has a separate peak for each sign of a power, so these are scanned on a grid, one
    group at a time, by least squares.
    """
    process = start(design, logarithmic=True)
    size, warp = np.log(design.target) - np.log(design.target).mean(), process.warp.copy()

    def plane(powers: np.ndarray) -> tuple[np.ndarray, float]:
        phi = replace(process, warp=powers).box_cox(design.features)[0]
        columns = np.column_stack([design.trend, phi[:, powers != 0]])
        columns = columns - columns.mean(axis=0)
        fitted = np.linalg.lstsq(columns, size, rcond=1e-7)[0]
        return fitted, float(np.sum((columns @ fitted - size) ** 2))

    most = most_warp(process, design)
    for j in [*range(design.n_logs)] * 2:
        trials = [
            np.where(np.arange(len(warp)) == j, p, warp) for p in _POWERS.clip(-most[j], most[j])
        ]
        warp = min(trials, key=lambda trial: plane(trial)[1])
    if len(size) <= 2 * (len(warp) + len(process.slope)):
        return replace(process, warp=warp)
    return replace(process, warp=warp, slope=plane(warp)[0][: len(process.slope)], linear=10)


def one_number(design: Design, floored: bool) -> Process:
    """A start at which the target is a function of its own best power law, not a multiple of it."""
    process = start(design, logarithmic=False, floored=floored)
    row = np.zeros(len(process.spread))
    if design.n_logs == len(process.slope):
        row[: design.n_logs] = process.slope * design.trend.std(axis=0)
    size = np.std(design.features @ (row / process.spread)) or 1
    softness = 3 * typical(design.target)
    return replace(
        process, metric=0.3 * row[None] / size, slope=0 * process.slope, softness=softness
    )


def truncated(process: Process, rank: int) -> Process:
    """The process that varies only along the sharpest directions of this one."""
    metric = np.diag(process.metric) if process.metric.ndim == 1 else process.metric
    _, singular, right = np.linalg.svd(metric * np.isfinite(process.spread))
    rows = np.maximum(singular[:rank], 0.05)[:, None] * right[: min(rank, len(singular))]
    return replace(process, metric=rows, noise=max(process.noise, 1e-4))


def best(fits: list[Tuned]) -> Tuned:
    return max(fits, key=lambda fit: fit.score)


def screen(design: Design) -> tuple[Tuned, np.ndarray]:
    """A first fit without the gross outliers, and the rows that it kept."""
    kept = np.ones(len(design.target), bool)
    fit = first_fit(design)
    for attempt in range(3):
        surface = condition(fit.process, design.rows(kept))
        held = surface.held_out(design, kept)
        again = ~outliers(surface, held, design, kept)
        if (again == kept).all():
            break
        if attempt:
            fit = tune(fit.process, design.rows(again))
        else:
            # The outliers have shaped the first fit, so the second one starts afresh. It recalls
            # the suspects that it predicts.
            again &= ~_suspects(~again, held.errors, fit.process.link(design))
            fit = first_fit(design.rows(again))
        kept = again
    return fit, kept


def _suspects(found: np.ndarray, errors: np.ndarray, latent: np.ndarray) -> np.ndarray:
    """Rows that err like the outliers ``found``. A spoiled fit may take them for noisy or lone."""
    return (np.abs(errors) > 0.5 * np.median(np.abs(errors[found]))) & gross(errors, errors, latent)


def outliers(surface: Surface, held: HeldOut, design: Design, kept: np.ndarray) -> np.ndarray:
    """Rows that are far from what the others predict with confidence; a quarter at most."""
    if len(kept) < _FEW_ROWS:
        return np.zeros(len(kept), bool)
    # In clean data the largest errors belong to lone rows, which the fit needs.
    confident = (held.doubt < 10) | ~kept
    far = gross(held.scores, held.errors, surface.process.link(design)[kept]) & confident
    # A value that mostly outliers hold, such as −999, is no measurement in any row.
    value = np.unique(snap(design.target * np.exp(design.log_scale)), return_inverse=True)[1]
    placeholder = (2 * np.bincount(value, far) > np.bincount(value))[value]
    return far | placeholder | ~surface.process.admits(design)


def gross(scores: np.ndarray, errors: np.ndarray, latent: np.ndarray) -> np.ndarray:
    """Errors that stand out among the ``scores``, and are not tiny beside the ``latent`` target."""
    size = np.abs(scores - np.median(scores))  # outliers on one side shift all the others
    limit = max(OUTLIER_SIGMAS * 1.4826 * np.median(size), np.quantile(size, 0.75))
    return (size > limit) & (np.abs(errors) > max(0.02 * latent.std(), 1e3 * RESOLUTION))


def extend(
    process: Process, design: Design, sample: np.ndarray
) -> tuple[Surface, HeldOut, np.ndarray]:
    """Carry a process that was tuned on the clean ``sample`` rows over to all rows.

    Returns the posterior, its leave-one-out errors, and which rows it kept.
    """
    kept = np.isin(np.arange(len(design.target)), sample)
    surface = condition(process, design.rows(kept))
    held = surface.held_out(design, kept)
    many = len(kept) > 2 * len(sample)
    for attempt in range(2):
        again = ~outliers(surface, _local(held, process, design) if many else held, design, kept)
        if (again == kept).all():
            break
        kept = again
        if attempt == 0 and many:
            process = _sharpened(process, design.rows(kept))
        surface = condition(process, design.rows(kept))
        held = surface.held_out(design, kept)
    return surface, held, kept


def _local(held: HeldOut, process: Process, design: Design) -> HeldOut:
    """Each error less the median of its neighbours', so that a shared error is the surface's own.

    Otherwise one outlier among the few sampled rows of a region would have all its other rows set
    aside, and nothing would be left there to correct it.
    """
    points = process.project(process.box_cox(design.features)[0])
    if not points.size:
        return held
    near = NearestNeighbors(n_neighbors=_NEIGHBOURS).fit(points).kneighbors(return_distance=False)
    errors = held.errors - np.median(held.errors[near], axis=1)
    # Where the neighbours disagree, as at a step, a row must differ from them by more than they do.
    spread = 1.5 * np.median(np.abs(errors[near]), axis=1)
    noise = held.deviations / np.sqrt(held.doubt)
    return replace(held, errors=errors, deviations=np.maximum(noise, spread), doubt=0 * errors + 1)


def _sharpened(process: Process, design: Design) -> Process:
    """Shorten the lengths while that helps: many rows show detail that the sample could not."""
    part = design.rows(spaced(len(design.target), 3000))

    def error(trial: Process) -> float:
        errors = condition(trial, part).held_out(part).errors
        return float(np.mean((errors / trial.scatter(part)) ** 2))

    lowest = error(process)
    for _ in range(4):
        trial = replace(process, metric=2 * process.metric)
        if (found := error(trial)) > 0.98 * lowest:
            break
        process, lowest = trial, found
    return process


def _bare(design: Design) -> bool:
    """Whether there are too few rows, or no features, for anything but the plainest model."""
    return len(design.target) < _FEW_ROWS or not design.features.size


def exact_fit(fit: Tuned, design: Design) -> bool:
    """Whether nothing is left to learn."""
    held = condition(fit.process, design).held_out(design)
    spread = fit.process.link(design).std()
    return bool(np.sqrt(np.mean(held.errors**2)) < 1e-4 * spread + 100 * RESOLUTION)
