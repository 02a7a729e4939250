"""Rightly wired arrays that no function of distance describes well, and faults to plant in them."""

from fnmatch import fnmatch
from pathlib import Path

import numpy as np
from map_cases import LAYOUTS, cap, field, grid, nearest
from scipy.signal import lfilter
from scipy.spatial.distance import cdist


def slow(n, count, rng):
    return lfilter([0.44], [1, -0.9], rng.standard_normal((n, count)), axis=0)


def short(sites, rng):
    return field(sites, rng.integers(150, 500), rng, reach=3, noise=0.3, memory=0.8)


def uneven(sites, rng):
    """Each channel has its own gain and noise, and the field is stretched."""
    X = field(sites * rng.lognormal(0, 0.4, sites.shape[1]), 4000, rng, 3, warp=0.5, memory=0.7)
    X = X + rng.lognormal(-1.2, 0.9, len(sites)) * rng.standard_normal(X.shape)
    return X * rng.lognormal(0, 1, len(sites))


def sources(sites, rng):
    """A few strong dipoles under the array."""
    count = rng.integers(3, 12)
    centres = sites[rng.integers(len(sites), size=count)]
    offsets = sites[:, None] - centres - rng.normal(0, 0.5, centres.shape)
    facing = np.sum(offsets * rng.standard_normal(centres.shape), axis=2) + rng.normal(size=count)
    gains = facing / (np.sum(offsets**2, axis=2) + 1) ** 1.5
    background = rng.uniform(0, 0.6) * field(sites, 4000, rng, noise=0, memory=0.8)
    return 5 * slow(4000, count, rng) @ gains.T + background + rng.normal(0, 0.2, background.shape)


def waves(sites, rng):
    """A few plane waves, each of which passes once."""
    X, frequencies = 0.2 * field(sites, 4000, rng, noise=1), np.fft.rfftfreq(4000)[:, None]
    for _ in range(rng.integers(1, 6)):
        slowness = rng.standard_normal(sites.shape[1])
        slowness *= rng.uniform(1, 6) / np.linalg.norm(slowness)
        envelope = np.exp(-(((np.arange(4000) - rng.integers(4000)) / rng.uniform(200, 2000)) ** 2))
        spectrum = np.fft.rfft(rng.standard_normal(4000) * envelope)[:, None]
        spectrum *= np.exp(-2 * np.log((frequencies + 1e-9) / rng.uniform(0.02, 0.2)) ** 2)
        X += 8 * np.fft.irfft(
            spectrum * np.exp(-2j * np.pi * frequencies * (sites @ slowness)), axis=0
        )
    return X


def crosstalk(sites, rng):
    """Each bank of eight shares some noise, and so do the odd channels and the even ones."""
    X, k = field(sites, 4000, rng, noise=0.3, memory=0.8), np.arange(len(sites))
    X += rng.uniform(0.2, 1) * rng.standard_normal((4000, len(k)))[:, k // 8]
    return X + rng.uniform(0, 0.5) * rng.standard_normal((4000, 2))[:, k % 2]


def artefacts(sites, rng):
    """An average reference, a spell of interference, and channels that are noisy for a while."""
    X = field(sites, 4000, rng, smooth=True, memory=0.9)
    X -= X.mean(axis=1, keepdims=True)
    first, second = (slice(start, start + rng.integers(100, 1000)) for start in rng.choice(3000, 2))
    X[first] += 10 * slow(len(X[first]), 1, rng) * rng.normal(1, 1, len(sites))
    X[second, rng.choice(len(sites), 2)] += 5 * rng.standard_normal((len(X[second]), 2))
    return X


def haemoglobin(rng):
    """Two signals at each site, as in fNIRS, on a few that come from the whole body."""
    sites, n = grid(4, 6), rng.choice([274, 2000])
    first, other = (field(sites, n, rng, 1.5, warp=0.5, noise=0, memory=0.9) for _ in range(2))
    first = first + slow(n, 3, rng) @ rng.normal(0.6, 0.5, (3, 24))
    second = first * rng.choice([-1, 1]) * rng.normal(0.5, 0.3, 24) + other / 2
    X = np.stack([first, second], axis=2).reshape(n, 48)
    return np.repeat(sites, 2, axis=0), X + rng.lognormal(-1.3, 0.7, 48) * rng.normal(size=X.shape)


def gradiometers(rng):
    """Two planar gradiometers at each site of a helmet, over current dipoles in a sphere."""
    sites = cap(48, rng)
    sites /= np.linalg.norm(sites, axis=1, keepdims=True)
    along = np.cross(sites, rng.standard_normal((48, 3)) if rng.random() < 0.5 else [0.1, 0, 1])
    along /= np.linalg.norm(along, axis=1, keepdims=True)
    places = rng.standard_normal((400, 3))
    places *= (rng.uniform(0.3, 0.68, 400) / np.linalg.norm(places, axis=1))[:, None]
    moments = np.cross(places, rng.standard_normal((400, 3)) * rng.lognormal(0, 0.8, (400, 1)))

    def radial(points):
        return points @ moments.T / cdist(points, places) ** 3

    steps = 0.07 * along, 0.07 * np.cross(sites, along)
    gains = np.stack([radial(sites + step) - radial(sites - step) for step in steps], axis=1)
    X = slow(rng.choice([600, 4000]), 400, rng) @ gains.reshape(96, 400).T
    return np.repeat(sites, 2, axis=0), X / np.median(X.std(axis=0)) + rng.normal(0, 0.4, X.shape)


def simulated(count, rng):
    """Each array's name, positions and recording. Sensors lie a little off their stated sites."""
    for number in range(count):
        for kind in (short, uneven, sources, waves, crosstalk, artefacts):
            layout = LAYOUTS[rng.choice(list(LAYOUTS))](int(rng.choice([16, 24, 32, 64])), rng)
            X = kind(layout + rng.normal(0, 0.1, layout.shape), rng)
            yield f"{kind.__name__}/{number}", layout, X
        for kind in (haemoglobin, gradiometers):
            yield f"{kind.__name__}/{number}", *kind(rng)


def recorded(folders, patterns, matching=True):
    """The same from .npz files, in which ``X`` is one recording or a stack of them."""
    for path in sorted(path for folder in folders for path in Path(folder).glob("*.npz")):
        if "positions" in (stored := np.load(path)):
            X = stored["X"]
            for number, each in enumerate(X) if X.ndim == 3 else [(None, X)]:
                name = path.stem if number is None else f"{path.stem}/{number:02}"
                if any(fnmatch(name, pattern) for pattern in patterns) == matching:
                    yield name, stored["positions"].astype(float), each.astype(float)


def planted(kind, positions, rng):
    """The order and the signs of a fault."""
    d, size = len(positions), min(8, len(positions) // 3)
    order, signs, first = np.arange(d), np.ones(d, int), rng.integers(d - 2 * size + 1)
    run, other = first + np.arange(size), rng.integers(first + size, d - size + 1) + np.arange(size)
    if kind == "reversed":
        order[run] = run[::-1]
    elif kind == "slip":
        order[run] = np.roll(run, rng.choice([-1, 1]))
    elif kind == "banks":
        order[run], order[other] = other, run
    elif kind == "inverted":
        signs[rng.integers(d)] = -1
    else:
        channel, rank = rng.integers(d), 0 if "neighbours" in kind else rng.integers(d // 4, d - 1)
        partner = nearest(positions, d - 1)[channel, rank]
        order[[channel, partner]] = partner, channel
    return order, signs
