"""Extracellular recordings from SpikeGLX and Open Ephys, and NWB files, through SpikeInterface."""

import re
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

from symlift._arrays.inputs.recording import Recording, as_recording
from symlift._core.errors import InputError, require
from symlift._io.recordings.choice import Choose

_SPIKEGLX = re.compile(r".+\.(ap|lf)\.(bin|meta)")
_AUXILIARY = re.compile(r"ADC|AUX|SYNC|NI-?DAQ", re.I)  # streams that stand beside a probe's


def header_of(path: Path) -> Path | None:
    """SpikeGLX's file of samples, an NWB file, or the folder of one Open Ephys recording."""
    if _SPIKEGLX.fullmatch(path.name) and path.with_suffix(".meta").is_file():
        return path.with_suffix(".bin")
    if path.name == "structure.oebin" or path.suffix == ".continuous":
        return path.parent
    is_open_ephys = (path / "structure.oebin").is_file() or any(path.glob("*.continuous"))
    return path if is_open_ephys or path.suffix.lower() == ".nwb" else None


def read(path: Path, choose: Choose) -> Recording:
    readers = require("spikeinterface.extractors", "recordings", f"Reading {path.name}")
    if path.suffix.lower() == ".nwb":
        recording, date = _nwb(readers, path, choose)
    elif path.suffix == ".bin":
        recording, date = _spikeglx(readers, path)
    else:
        recording, date = _open_ephys(readers, path, choose), None
    return replace(as_recording(recording), date=date)


def _spikeglx(readers: Any, path: Path) -> tuple[Any, datetime | None]:
    """SpikeInterface opens a whole folder, in which this file is one segment of one stream."""
    names = readers.get_neo_streams("spikeglx", path.parent)[0]
    files = readers.read_spikeglx(path.parent, stream_name=names[0]).neo_reader.signals_info_list
    own = next(each for each in files if Path(each["bin_file"]).samefile(path))
    stream = readers.read_spikeglx(path.parent, stream_name=own["stream_name"])
    created = own["meta"].get("fileCreateTime")
    return stream.select_segments([own["seg_index"]]), created and datetime.fromisoformat(created)


def _open_ephys(readers: Any, folder: Path, choose: Choose) -> Any:
    kind = "openephysbinary" if (folder / "structure.oebin").is_file() else "openephyslegacy"
    streams = readers.get_neo_streams(kind, folder.absolute())[0]
    return readers.read_openephys(folder.absolute(), stream_name=_stream(streams, choose))


def _nwb(readers: Any, path: Path, choose: Choose) -> tuple[Any, datetime | None]:
    h5py = require("h5py", "recordings", f"Reading {path.name}")
    if not (series := readers.read_nwb_recording.fetch_available_electrical_series_paths(path)):
        raise InputError(f"{path} holds no ElectricalSeries.")
    acquired = [name for name in series if name.startswith("acquisition/")]
    name = choose(dict.fromkeys(series, ""), acquired)
    with h5py.File(path) as file:
        start = file["session_start_time"].asstr()[()]
    recording = readers.read_nwb_recording(path, electrical_series_path=name)
    return recording, datetime.fromisoformat(start)


def _stream(names: list[str], choose: Choose) -> str:
    """A probe's LFP band is the same channels again, so its AP band is the likely one."""
    probes = [name for name in names if not _AUXILIARY.search(name)]
    likely = [name for name in probes if not name.endswith("LFP")] or probes
    return choose(dict.fromkeys(names, ""), likely)
