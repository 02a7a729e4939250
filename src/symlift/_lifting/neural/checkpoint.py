"""A training run's progress, and the file that lets it resume."""

import time
from dataclasses import dataclass
from pathlib import Path

from symlift._core.archive import Arrays, State, read_archive, write_archive
from symlift._core.errors import InputError
from symlift._core.files import PathLike

_KIND = "NeuralCheckpoint"
_HISTORY = "history/"


@dataclass(frozen=True)
class Progress:
    """The trainer's state and the history after ``step`` steps. Never changed once made."""

    step: int
    state: Arrays
    history: Arrays


class Checkpoint:
    """The file of one run, or nothing if ``path`` is None.

    ``identity`` holds everything that decides the run's course. A file with another identity is
    refused, and so is never overwritten.
    """

    def __init__(self, path: PathLike | None, identity: State, seconds: float, writes: bool):
        self.path, self.identity, self.seconds, self.writes = path, identity, seconds, writes
        self._written = time.monotonic()

    def read(self) -> Progress | None:
        if self.path is None or not Path(self.path).is_file():
            return None
        kind, header, arrays = read_archive(self.path)
        if kind != _KIND:
            raise InputError(
                f"{self.path} holds a {kind}, not a training checkpoint. Name another file."
            )
        changed = [key for key, value in header["run"].items() if self.identity.get(key) != value]
        if changed:
            raise InputError(
                f"The checkpoint {self.path} is from a run with different {', '.join(changed)}. "
                "To resume, repeat that run with the same fixed random_state; to start afresh, "
                "delete the file or name another."
            )
        history = {
            name.removeprefix(_HISTORY): arrays.pop(name)
            for name in list(arrays)
            if name.startswith(_HISTORY)
        }
        return Progress(header["step"], arrays, history)

    def write(self, progress: Progress) -> None:
        if self.path is not None and self.writes:
            history = {_HISTORY + name: values for name, values in progress.history.items()}
            header = {"run": self.identity, "step": progress.step}
            write_archive(self.path, _KIND, header, progress.state | history)
        self._written = time.monotonic()

    def write_if_due(self, progress: Progress) -> None:
        if time.monotonic() - self._written >= self.seconds:
            self.write(progress)
