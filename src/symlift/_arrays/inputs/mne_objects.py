"""Samples and positions out of MNE's objects. MNE is imported only for a montage's name."""

import sys
import warnings
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from symlift._arrays.inputs.rows import LazyRows
from symlift._core.errors import InputError, require

# Types that stand beside an array, and are used only if the recording holds nothing else.
_AUXILIARY = (
    *("stim", "misc", "eog", "ecg", "emg", "resp", "bio", "gsr", "temperature", "eyegaze", "pupil"),
    *("ref_meg", "chpi", "exci", "ias", "syst", "dipole", "gof"),
)
_MOST_PRELOADED = 4 * 2**30  # bytes, as for any table that is held in memory


def is_continuous(value: Any) -> bool:
    return isinstance(value, sys.modules["mne"].io.BaseRaw)


def info_of(value: Any) -> Any:
    """The ``Info`` of a ``Raw``, ``Epochs`` or ``Evoked``, an ``Info`` itself, or else None."""
    if (mne := sys.modules.get("mne")) is None:
        return None
    if isinstance(value, mne.io.BaseRaw | mne.BaseEpochs | mne.Evoked):
        return value.info
    return value if isinstance(value, mne.Info) else None


def is_montage(value: Any) -> bool:
    return "mne" in sys.modules and isinstance(value, sys.modules["mne"].channels.DigMontage)


def sensor_types(info: Any) -> tuple[Counter[str], list[str]]:
    """How many channels each type has, and the types that are likely to be the array."""
    counts = Counter(info.get_channel_types())
    likely = [kind for kind in counts if kind not in _AUXILIARY]
    if not likely:
        likely = [kind for kind, _ in counts.most_common() if kind != "stim"][:1]
    return counts, likely


def picks_of(info: Any, kind: str | None = None) -> list[int]:
    """The channels of one type; by default, of the only type that is an array."""
    if kind is None:
        likely = sensor_types(info)[1]
        if not likely:
            raise InputError("The recording has no sensors, only trigger channels.")
        if len(likely) > 1:
            raise InputError(
                f"The recording has sensors of the types {', '.join(likely)}, and a map takes one "
                f"type at a time. Choose one, as in raw.copy().pick({likely[0]!r})."
            )
        kind = likely[0]
    return [j for j, other in enumerate(info.get_channel_types()) if other == kind]


def rows_of(instance: Any, picks: list[int]) -> Any:
    """Samples by channels. Epochs follow each other."""
    mne = sys.modules["mne"]
    if is_continuous(instance):
        shape = (int(instance.n_times), len(picks))
        if _resamples_each_slice(instance, picks):
            if 8 * shape[0] * shape[1] > _MOST_PRELOADED:
                raise InputError(
                    "The channels have several sampling rates, so they must be loaded whole, and "
                    "they are too long for that. Choose channels of one rate with the argument "
                    "'include' of mne.io.read_raw_edf."
                )
            return _read(instance, picks, 0, shape[0])
        return LazyRows(partial(_read, instance, picks), shape)
    if isinstance(instance, mne.Info):
        raise InputError("An Info holds no samples. Pass the Raw or Epochs that it belongs to.")
    with mne.use_log_level("error"):
        return np.moveaxis(instance.get_data(picks), -2, -1).reshape(-1, len(picks))


def bad_rows(instance: Any) -> tuple[tuple[int, int], ...]:
    """The start and stop of each stretch of a ``Raw`` that is annotated as bad in all channels."""
    if not is_continuous(instance):
        return ()
    spans, rate = [], instance.info["sfreq"]
    for note in instance.annotations:
        start = round((note["onset"] - instance.first_time) * rate)
        stop = start + round(note["duration"] * rate)
        if note["description"].lower().startswith("bad") and not note.get("ch_names"):
            spans.append((max(start, 0), stop))
    return tuple((start, stop) for start, stop in spans if start < stop)


def locations(info: Any) -> np.ndarray:
    """Every channel's position. MNE marks a missing one with NaN or with zeros."""
    points = np.array([channel["loc"][:3] for channel in info["chs"]], float)
    unset = ~points.any(axis=1)
    # A flat grid may have one site at the origin, which its montage then lists. A head has none.
    listed = any(not np.any(point["r"]) for point in _digitised(info))
    if not (listed and unset.sum() == 1 and not np.nan_to_num(points).any(axis=0).all()):
        points[unset] = np.nan
    return points


def standard_montage(name: str) -> Any:
    mne = require("mne", "recordings", f"The montage {name!r}")
    try:
        with warnings.catch_warnings(action="ignore"):  # MNE has renamed some montages
            return mne.channels.make_standard_montage(name)
    except ValueError:
        known = ", ".join(mne.channels.get_builtin_montages())
        raise InputError(f"MNE has no montage named {name!r}. It has {known}.") from None


def moved(value: Any, rows: np.ndarray) -> Any:
    """A copy of a montage or of an object with an ``Info``, with site ``rows[i]`` in place i."""
    if is_montage(value):
        parts = value.get_positions()
        names, points = zip(*parts.pop("ch_pos").items(), strict=True)
        placed = {name: points[row] for name, row in zip(names, rows, strict=True)}
        return sys.modules["mne"].channels.make_dig_montage(placed, **parts)
    copy = value.copy()
    given, info, places = info_of(value)["chs"], info_of(copy), {}
    for channel, row in zip(info["chs"], rows, strict=True):
        places[_key(channel["loc"])] = given[row]["loc"][:3]
        # After an optode pair's three points comes the channel's own wavelength.
        own = 9 if channel["kind"] == sys.modules["mne"].io.constants.FIFF.FIFFV_FNIRS_CH else 12
        channel["loc"][:own] = given[row]["loc"][:own]
    for point in _digitised(info):
        point["r"] = np.array(places.get(_key(point["r"]), point["r"]))
    return copy


def with_samples(
    instance: Any, rewrite: Callable[[np.ndarray], np.ndarray], source: np.ndarray
) -> Any:
    """A loaded copy with ``rewrite`` applied to its rows. A bad channel's mark follows its samples,
    which went from channel ``source[j]`` to channel j."""

    def rewritten(data: np.ndarray) -> np.ndarray:
        rows = np.moveaxis(data, -2, -1)
        return np.moveaxis(rewrite(rows.reshape(-1, len(source))).reshape(rows.shape), -1, -2)

    copy, names = instance.copy(), instance.ch_names
    with sys.modules["mne"].use_log_level("error"):
        if not copy.preload:
            copy.load_data()
        copy.apply_function(rewritten, picks=np.arange(len(names)), channel_wise=False)
    bad = instance.info["bads"]
    copy.info["bads"] = [name for name, j in zip(names, source, strict=True) if names[j] in bad]
    return copy


def _digitised(info: Any) -> list[Any]:
    """The digitised points of the electrodes. MNE numbers that of the reference 0."""
    kind = sys.modules["mne"].io.constants.FIFF.FIFFV_POINT_EEG
    return [point for point in info["dig"] or [] if point["kind"] == kind and point["ident"]]


def _key(point: np.ndarray) -> bytes:
    """The same for a channel and its digitised point, which FIF stores in single precision."""
    return np.asarray(point[:3], np.float32).tobytes()


def _read(raw: Any, picks: list[int], start: int, stop: int) -> np.ndarray:
    return raw.get_data(picks, start, stop, verbose="error").T


def _resamples_each_slice(raw: Any, picks: list[int]) -> bool:
    """Whether MNE warns that slices differ from the whole, as in an EDF file with mixed rates."""
    if raw.preload or type(raw).__name__ not in ("RawEDF", "RawBDF", "RawGDF"):
        return False
    with warnings.catch_warnings(record=True, action="always") as caught:
        raw.get_data(picks, 0, min(raw.n_times - 1, 4096), verbose="warning")
    return any("mixed sampling" in str(each.message) for each in caught)
