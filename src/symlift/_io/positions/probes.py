"""ProbeInterface's files and Kilosort's channel maps, whose wiring is what gets mended."""

import json
from pathlib import Path
from typing import Any

from symlift._arrays.inputs.probe_objects import is_kilosort_map
from symlift._core.errors import InputError, require
from symlift._io.encoding import read_text


def read_probe(path: Path) -> Any:
    """A ``ProbeGroup`` or Kilosort's dictionary, or None if this is no file of either kind."""
    suffix = path.suffix.lower()
    if suffix == ".prb":
        raise InputError(
            f"{path} is a Python script, so it is not read. If you trust it, convert it with "
            "probeinterface.read_prb and probeinterface.write_probeinterface."
        )
    if suffix == ".mat":
        return _read_matlab(path)
    if suffix not in (".json", ".meta"):
        return None
    library = require("probeinterface", "recordings", f"Reading {path.name}")
    try:
        if suffix == ".meta":
            return library.read_spikeglx(path)
        if is_kilosort_map(content := json.loads(read_text(path)[0])):
            return content
        if "probes" not in content:
            raise ValueError("it lists no probes")
        return library.ProbeGroup.from_dict(content)
    except PermissionError:
        raise
    except Exception as error:  # the library has many errors of its own for a damaged file
        raise InputError(
            f"{path} is not a ProbeInterface file or a Kilosort map that can be read ({error}). "
            "Save it again, or give a table with the columns channel, x and y."
        ) from error


def write_probe(probe: Any, folder: Path) -> None:
    if not is_kilosort_map(probe):
        library = require("probeinterface", "recordings", "Writing a probe")
        library.write_probeinterface(folder / "mended.json", probe)
    elif "__header__" in probe:
        from scipy.io import savemat

        savemat(folder / "mended.mat", {k: v for k, v in probe.items() if not k.startswith("_")})
    else:
        (folder / "mended.json").write_text(json.dumps(probe), "utf-8")


def _read_matlab(path: Path) -> Any:
    from scipy.io import loadmat, whosmat

    try:
        if "chanMap" not in [name for name, *_ in whosmat(path)]:
            return None
        content = loadmat(path, mat_dtype=True)  # so that `connected` stays logical
    except Exception:  # the reader of tables opens newer files, and explains damaged ones
        return None
    return content if is_kilosort_map(content) else None
