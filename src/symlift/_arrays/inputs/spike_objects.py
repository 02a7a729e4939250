"""Samples and probes out of SpikeInterface's recordings, and their mended copies, all lazy."""

import importlib
import sys
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from symlift._arrays.inputs.rows import LazyRows

Piece = tuple[int, int, np.ndarray, np.ndarray]
"""``(start, stop, source, factors)``: in these rows, column j becomes ``factors[j]`` times what
column ``source[j]`` was."""


def is_recording(value: Any) -> bool:
    core = sys.modules.get("spikeinterface.core")
    return core is not None and isinstance(value, core.BaseRecording)


def probe_of(recording: Any) -> Any:
    """The recording's ``ProbeGroup``, which is wired to its columns, or None."""
    return recording.get_probegroup() if recording.has_probe() else None


def rows_of(recording: Any) -> LazyRows:
    """Samples by channels, in microvolts where the gains are known. Segments follow each other."""
    shape = (int(recording.get_total_samples()), recording.get_num_channels())
    return LazyRows(partial(_read, recording), shape, np.result_type(recording.dtype, np.float32))


def with_probe(recording: Any, group: Any) -> Any:
    copy = recording.select_channels(recording.channel_ids)  # a view, which reads nothing
    copy.set_probegroup(group, check_overlap=False)
    return copy


def with_samples(recording: Any, pieces: Sequence[Piece]) -> Any:
    """A recording with the same channels and probe, whose rows are mended as they are read."""
    core = sys.modules["spikeinterface.core"]
    steps = importlib.import_module("spikeinterface.preprocessing")
    ids, group = recording.channel_ids, probe_of(recording)
    inverted = any((factors < 0).any() for *_, factors in pieces)
    if (inverted or len(pieces) > 1) and recording.has_scaleable_traces():
        recording = steps.scale_to_uV(recording)  # a channel has one gain and offset for all rows
    segments = []
    for index, (first, last) in enumerate(_spans(recording)):
        segment, parts = recording.select_segments([index]), []
        for start, stop, source, factors in pieces:
            if start < last and first < stop:
                part = segment.frame_slice(max(start, first) - first, min(stop, last) - first)
                part = part.select_channels(ids[source]).rename_channels(ids)
                parts.append(steps.scale(part, factors) if inverted else part)
        segments.append(parts[0] if len(parts) == 1 else core.concatenate_recordings(parts))
    result = segments[0] if len(segments) == 1 else core.append_recordings(segments)
    if group is not None:
        result.set_probegroup(group, check_overlap=False)
    return result


def _spans(recording: Any) -> list[tuple[int, int]]:
    lengths = [recording.get_num_samples(index) for index in range(recording.get_num_segments())]
    return [(int(end - n), int(end)) for end, n in zip(np.cumsum(lengths), lengths, strict=True)]


def _read(recording: Any, start: int, stop: int) -> np.ndarray:
    in_volts = recording.has_scaleable_traces()
    return np.concatenate(
        [
            recording.get_traces(
                segment_index=index,
                start_frame=max(start, first) - first,
                end_frame=min(stop, last) - first,
                return_in_uV=in_volts,
            )
            for index, (first, last) in enumerate(_spans(recording))
            if start < last and first < stop
        ]
    )
