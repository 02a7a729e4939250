"""Synthetic sensor arrays, signals and blemishes for the benchmarks of maps."""

from pathlib import Path

import numpy as np
from scipy.signal import lfilter
from scipy.spatial.distance import cdist


def grid(*shape):
    return np.argwhere(np.ones(shape)).astype(float)


def staggered(d):
    return np.c_[np.tile([2.15, 0.55, 2.95, 1.35], d // 4), np.arange(d) // 2]


def cap(d, rng):
    """A spiral over the top of a sphere."""
    height, angle = 1 - 1.1 * (np.arange(d) + 0.5) / d, 2.39996 * np.arange(d)
    ring = np.sqrt(1 - height**2)
    points = np.c_[ring * np.cos(angle), ring * np.sin(angle), height] * np.sqrt(d / 6.9)
    return points + 0.1 * rng.standard_normal(points.shape)


def ring(d, _):
    angle = 2 * np.pi * np.arange(d) / d
    return np.c_[np.cos(angle), np.sin(angle)] * d / (2 * np.pi)


def scattered(d, rng):
    rows = int(np.sqrt(d) * rng.uniform(0.6, 1))
    points = grid(rows, d // rows)
    return points + rng.uniform(-0.35, 0.35, points.shape)


LAYOUTS = {
    "line": lambda d, _: grid(d),
    "ring": ring,
    "grid": lambda d, _: grid(4 + 4 * (d > 40), d // (4 + 4 * (d > 40))),
    "staggered": lambda d, _: staggered(d),
    "scattered": scattered,
    "cap": cap,
    "volume": lambda d, _: grid(3, 4, max(3, d // 12)),
}


def field(positions, n, rng, reach=2.0, smooth=False, warp=0.0, noise=0.2, memory=0.0):
    """A random field. With ``warp``, it changes faster in some places than in others."""
    waves = rng.standard_normal((positions.shape[1],) * 2) / 3
    warped = positions + warp * np.sin(positions @ waves + rng.uniform(0, 6, len(waves)))
    scaled = cdist(warped, warped) / reach
    kernel = (1 + 2 * scaled) * np.exp(-2 * scaled) if smooth else np.exp(-scaled)
    root = np.linalg.cholesky(kernel + 1e-6 * np.eye(len(kernel))).astype("f4")
    sources = lfilter(
        [np.sqrt(1 - memory**2)], [1, -memory], rng.laplace(size=(n, len(root))), axis=0
    )
    X = sources.astype("f4") @ root.T / np.sqrt(2)
    return X + noise * rng.standard_normal(X.shape, dtype="f4")


def recording(positions, n, rng):
    """A field of a random kind, with uneven gains and up to two blemishes."""
    X = field(
        positions,
        n,
        rng,
        reach=rng.uniform(1, 4),
        smooth=rng.random() < 0.5,
        warp=rng.choice([0, 0.5, 1]),
        noise=rng.uniform(0.05, 0.5),
        memory=rng.choice([0, 0.7, 0.95]),
    )
    victim, d = rng.integers(X.shape[1]), X.shape[1]
    for blemish in rng.choice(9, rng.integers(3), replace=False):
        if blemish == 0:
            X += 2 * rng.standard_normal((n, 1))
        elif blemish == 1:
            X += np.outer(np.sin(rng.uniform(0.3, 2) * np.arange(n)), rng.lognormal(0, 0.7, d))
        elif blemish == 2:
            X += 0.05 * rng.standard_normal(X.shape).cumsum(axis=0) * (1000 / n) ** 0.5
        elif blemish == 3:
            X[rng.integers(n, size=3)] = 100 * rng.standard_normal((3, d))
        elif blemish == 4:
            X[rng.random(X.shape) < 0.03] = np.nan
        elif blemish == 5:
            X[:, victim] = 0
        elif blemish == 6:
            X[:, victim] += 2 * rng.standard_normal(n)
        elif blemish == 7:
            X[:, victim] *= -1
        else:
            X -= np.nanmean(X, axis=1, keepdims=True)
    return X * rng.lognormal(0, 0.3, d)


def draw(number, rng):
    """The name, positions and recording of one of a varied series of arrays."""
    name = list(LAYOUTS)[number % len(LAYOUTS)]
    positions = LAYOUTS[name](int(rng.choice([24, 32, 48, 64])), rng)
    return name, positions, recording(positions, int(rng.choice([500, 2000, 6000])), rng)


def real_arrays(folder):
    """Each .npz file in the folder holds ``X`` and its true ``positions``."""
    for path in sorted(Path(folder).glob("*.npz")) if folder else []:
        stored = np.load(path)
        yield path.stem, stored["positions"].astype(float), stored["X"].astype(float)


def nearest(points, count):
    distances = np.nan_to_num(cdist(points, points), nan=np.inf)
    np.fill_diagonal(distances, np.inf)
    return np.argsort(distances, axis=1)[:, :count]


def neighbours_kept(found, truth):
    """The share of each channel's 4 true nearest that are among its 8 nearest in the answer."""
    count = 2 if truth.shape[1] == 1 or len(truth) < 20 else 4
    true, close = nearest(truth, count), nearest(found, 2 * count)
    hits = [np.isin(a, b).mean() for a, b in zip(true, close, strict=True)]
    return np.mean(hits * np.isfinite(found).all(axis=1))


def spacings(truth):
    return np.sort(cdist(truth, truth), axis=1)[:, 1:3].mean(axis=1)


def errors_on_sites(found, truth):
    """Each channel's distance from its place in spacings, after the best turn or mirror image."""
    placed = np.isfinite(found).all(axis=1)
    a, b = found - found[placed].mean(axis=0), truth - truth[placed].mean(axis=0)
    left, _, right = np.linalg.svd(a[placed].T @ b[placed])
    return np.nan_to_num(np.linalg.norm(a @ left @ right - b, axis=1), nan=np.inf) / spacings(truth)


def errors_in_free_map(found, truth):
    """The same for a free map, which may be stretched: by an affine fit to the 10 true nearest."""
    placed = np.flatnonzero(np.isfinite(found).all(axis=1))
    errors = np.full(len(found), np.inf)
    for channel, around in zip(placed, placed[nearest(truth[placed], 10)], strict=True):
        design = np.c_[found[around] - found[channel], np.ones(len(around))]
        errors[channel] = np.linalg.norm(
            np.linalg.lstsq(design, truth[around])[0][-1] - truth[channel]
        )
    return errors / spacings(truth)
