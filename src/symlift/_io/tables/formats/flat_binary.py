"""Flat binary files: bare numbers as acquisition systems write them, one sample after another."""

from pathlib import Path

import numpy as np

from symlift._core.errors import InputError
from symlift._io.source import ReadOptions, Source
from symlift._io.tables.formats.arrays import array_source

FLAT_SUFFIXES = (".dat", ".bin", ".raw")
_PROBED = 2**19  # values in which the number of channels is looked for
_PRICE = 10  # times the variance that one more column explains by chance
_LEAST_SHARE = 0.25  # of what the given number of channels explains


def read_flat(path: Path, options: ReadOptions) -> Source:
    if not (options.dtype and options.channels):
        raise InputError("A flat binary file needs both --dtype and --channels.")
    dtype, size, count = np.dtype(options.dtype), path.stat().st_size, options.channels
    if not path.is_file() or size % dtype.itemsize:
        raise InputError(f"{path} does not hold a whole number of {dtype} values. Check --dtype.")
    values = np.memmap(path, dtype, "r")
    likelier = None if options.transpose else likelier_count(values, count)
    hint = f"Its numbers repeat a pattern as if there were {likelier} channels. " * bool(likelier)
    advice = f"{hint}Check --dtype and --channels, and count any sync or trigger channel too."
    if len(values) % count:
        raise InputError(
            f"{path} has {size:,} bytes, which is not a whole number of samples with {count} "
            f"channels of {dtype}. {advice}"
        )
    if likelier:
        raise InputError(
            f"{path} does not seem to have {count} channels. {advice} If you are sure of the "
            "count, save the samples as .npy, which records its shape."
        )
    shape = (count, -1) if options.transpose else (-1, count)
    return array_source(values.reshape(shape), options, str(path))


def likelier_count(values: np.ndarray, count: int) -> int | None:
    """A number of channels other than ``count`` that fits the file's size, and its values better.

    Read with a wrong count, every column cycles through the channels. Neighbouring columns are then
    still alike, so almost any map in the order of the wiring would pass a check. The size of the
    step from one value to the next depends on the two channels, and so repeats with the true count.
    """
    with np.errstate(invalid="ignore", over="ignore"):
        steps = np.abs(np.diff(values[:_PROBED].astype(float)))
    if len(steps) < 20 * count or not np.isfinite(steps).all() or not steps.any():
        return None
    steps = np.minimum(steps / steps.max(), np.quantile(steps / steps.max(), 0.999))
    given = _column_means(steps, count)
    rest = steps - np.resize(given, len(steps))
    rivals = [n for n in range(2, 4 * count + 1) if len(values) % n == 0 and 20 * n <= len(steps)]
    price = _PRICE * rest.var() / len(rest)
    gains = {n: _column_means(rest, n).var() - price * n for n in rivals if n != count}
    best = max(gains, key=gains.__getitem__, default=None)
    return best if best and gains[best] > _LEAST_SHARE * given.var() else None


def _column_means(values: np.ndarray, count: int) -> np.ndarray:
    return values[: len(values) // count * count].reshape(-1, count).mean(axis=0)
