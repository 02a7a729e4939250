"""Finding the recordings of a study in folders, without opening any."""

import os
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from symlift._arrays.inputs.recording import Recording
from symlift._core.errors import InputError
from symlift._core.files import PathLike
from symlift._io.recordings import bids
from symlift._io.recordings.reading import header_of, read_samples, recording_of
from symlift._io.source import ReadOptions, shorten
from symlift._io.tables.formats.compression import is_compressed
from symlift._io.tables.formats.flat_binary import FLAT_SUFFIXES
from symlift._io.tables.reading import table_format

# FIF also holds what MNE derives from a recording.
_DERIVED = re.compile(r"[-_](epo|ave|cov|ica|trans|dig|fwd|inv|src|bem|proj|eve|info|annot)\.fif")
_LATER_PART = re.compile(r"(.+)-\d+(\.fif.*)")
# Tables that describe a study, and those that symlift writes about one.
_ABOUT = re.compile(
    r"(?P<prefix>.*[-_])?(positions|electrodes|channels|events|participants|scans|summary|repairs|"
    r"mended|readme|license|sha256sums|chanmap)\..*",
    re.I,
)


@dataclass(frozen=True)
class RecordingFile:
    """A recording on disk, which is opened only where it is used.

    It can be pickled, and goes wherever an array of samples does.

    Attributes
    ----------
    path : Path
        The file or folder.
    label : str
        What reports call it: its path below the folder that it was found in, or as it was given.
    """

    path: Path
    label: str
    _options: ReadOptions = field(default_factory=ReadOptions, repr=False)
    _rate: float | None = field(default=None, repr=False)

    def _open_recording(self) -> Recording:
        """Read the header, and leave the samples on disk if the format allows."""
        table = read_samples(self.path, self._options)
        table = table.select(table.signal(keep_empty=True))
        recording = recording_of(table, table.lazy(allow_missing=True), self._rate)
        return replace(recording, label=self.label)


def find_recordings(
    paths: PathLike | Iterable[PathLike], *, array: str | None = None
) -> list[RecordingFile]:
    """List the recordings in files, folders and BIDS data sets, without opening them.

    A folder is searched with its subfolders. If it holds no recording in a format of its own, its
    tables of the commonest format are taken. A warning names other files that may hold samples.

    Parameters
    ----------
    paths : path or list of paths
        Files and folders, in the order wanted. Within a folder, ``r2`` comes before ``r10``.
    array : str, optional
        The sensor type, stream or array to use from files that hold several, such as ``"mag"``.

    Returns
    -------
    list of RecordingFile
        One for each recording, however many files it has.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from symlift import find_recordings
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     for name in ("r10.edf", "r2.vhdr", "r2.eeg", "README.txt"):
    ...         pathlib.Path(folder, name).touch()
    ...     [each.label for each in find_recordings(folder)]
    ['r2.vhdr', 'r10.edf']
    """
    given = [paths] if isinstance(paths, str | os.PathLike) else paths
    return recordings_in(given, ReadOptions(array=array))


def recordings_in(
    paths: Iterable[PathLike],
    options: ReadOptions,
    skip: Iterable[PathLike] = (),
    rate: float | None = None,
) -> list[RecordingFile]:
    """``find_recordings`` with a command's flags. The search passes over the paths in ``skip``."""
    given, skipped = list(map(Path, paths)), {Path(path).resolve() for path in skip}
    found: dict[Path, RecordingFile] = {}
    for path in given:
        if not path.exists():
            raise InputError(f"{path} does not exist.")
        if not path.is_dir() or header_of(path) or table_format(path):
            files = {path: path}
        elif inside := _search(path, options, skipped):
            files = {file: file if len(given) > 1 else file.relative_to(path) for file in inside}
        else:
            raise InputError(f"{path} holds no recording or table in a format that is read.")
        for file, label in files.items():
            header = file if options.dtype else header_of(file) or file
            # Links are not followed: git-annex names the files that they lead to by a checksum.
            recording = RecordingFile(file.absolute(), str(label), options, rate)
            found.setdefault(header.absolute(), recording)
    return list(found.values())


def _search(folder: Path, options: ReadOptions, skipped: set[Path]) -> list[Path]:
    files = bids.data_files(folder) if bids.is_data_set(folder) else _walk(folder, skipped)
    files = sorted((file for file in files if file.resolve() not in skipped), key=_natural)
    taken = _recordings_among(files, options)
    chosen = set(taken)
    others = [f for f in files if f not in chosen and _may_hold_samples(f)]
    if taken and others:
        names = shorten([str(file.relative_to(folder)) for file in others])
        warnings.warn(
            f"Passed over {names} in {folder}. If any is a recording, name it beside the folder.",
            stacklevel=4,
        )
    return taken


def _recordings_among(files: list[Path], options: ReadOptions) -> list[Path]:
    if options.dtype:
        return [file for file in files if file.suffix.lower() in FLAT_SUFFIXES]
    if headers := dict.fromkeys(filter(None, map(header_of, files))):
        return [header for header in headers if not _is_companion(header)]
    formats = {file: table_format(file) for file in files if not _ABOUT.fullmatch(file.name)}
    commonest = Counter(filter(None, formats.values())).most_common(1)
    return [file for file in formats if commonest and formats[file] == commonest[0][0]]


def _may_hold_samples(path: Path) -> bool:
    """Whether a file that is part of no recording may be one, as ``rat_64_channels.csv`` may."""
    about = _ABOUT.fullmatch(path.name)
    is_bids_sidecar = path.name.startswith("sub-") and path.suffix == ".tsv"
    if header_of(path) or (about and (is_bids_sidecar or not about["prefix"])):
        return False
    return bool(table_format(path)) or is_compressed(path) or path.suffix.lower() in FLAT_SUFFIXES


def _walk(folder: Path, skipped: set[Path]) -> Iterator[Path]:
    """Files, and the folders that are one recording or table."""
    for path in folder.iterdir():
        if path.name.startswith(".") or path.resolve() in skipped:
            continue
        if not path.is_dir() or header_of(path) or table_format(path):
            yield path
        elif not (path.is_symlink() and folder.resolve().is_relative_to(path.resolve())):
            yield from bids.data_files(path) if bids.is_data_set(path) else _walk(path, skipped)


def _is_companion(path: Path) -> bool:
    """Whether the file is derived from a recording, continues one, or is its second band."""
    if (part := _LATER_PART.fullmatch(path.name)) and path.with_name(part[1] + part[2]).exists():
        return True
    if path.name.endswith(".lf.bin"):
        return path.with_name(path.name.removesuffix("lf.bin") + "ap.bin").exists()
    return bool(_DERIVED.search(path.name))


def _natural(path: Path) -> list[str]:
    return [re.sub(r"\d+", lambda digits: digits[0].zfill(20), part) for part in path.parts]
