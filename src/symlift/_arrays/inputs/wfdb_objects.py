"""The signals of a WFDB record. Its units tell an ECG's leads from a pressure beside them."""

import copy
import sys
from collections import Counter
from typing import Any

import numpy as np

from symlift._core.errors import InputError


def is_record(value: Any) -> bool:
    return "wfdb" in sys.modules and isinstance(value, sys.modules["wfdb"].Record)


def signal_types(record: Any) -> tuple[Counter[str], list[str]]:
    """How many signals each unit has, and the units that most of them have."""
    counts = Counter(map(str, record.units))
    return counts, [unit for unit, count in counts.items() if count == max(counts.values())]


def picks_of(record: Any, unit: str | None = None) -> list[int]:
    """The signals in one unit; by default, in the commonest."""
    unit = unit or signal_types(record)[1][0]
    return [j for j, other in enumerate(record.units) if str(other) == unit]


def names_of(record: Any) -> list[str] | None:
    """The signals' descriptions, unless some are missing or alike, as "ECG" and "ECG" often are."""
    names = record.sig_name
    return list(names) if names and all(names) and len({*names}) == len(names) else None


def samples_of(record: Any) -> np.ndarray:
    if record.p_signal is None and record.d_signal is None:
        raise InputError("This WFDB record holds no samples. Read it with wfdb.rdrecord.")
    return record.dac() if record.p_signal is None else record.p_signal


def with_samples(record: Any, samples: np.ndarray, source: np.ndarray, signs: np.ndarray) -> Any:
    """A copy with these physical ``samples``, in which signal j is ``signs[j]`` times what signal
    ``source[j]`` was. Its gain and baseline follow it, so that it still fits its file's format."""
    result = copy.deepcopy(record)
    result.p_signal = samples
    if record.adc_gain is not None and record.baseline is not None:
        result.adc_gain = np.take(record.adc_gain, source).tolist()
        result.baseline = (np.take(record.baseline, source) * signs).astype(int).tolist()
    if record.d_signal is not None:
        result.d_signal = result.adc()
        result.checksum, result.init_value = result.calc_checksum(), result.d_signal[0].tolist()
        result.p_signal = None if record.p_signal is None else samples
    return result
