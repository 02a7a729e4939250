"""What ``symlift map`` and ``symlift check`` share: the recording, and its positions."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

import click

from symlift._cli.shared.cluster import on_cluster

if TYPE_CHECKING:
    from symlift._arrays.inputs.recording import Recording
    from symlift._io.positions.given import GivenMap
    from symlift._io.tables import ReadOptions, Table

OWN = Path("recording")  # as --positions: those that the recording holds

scheduler_option = click.option(
    "--scheduler", metavar="ADDRESS", help="Read the samples on a Dask cluster."
)


def given_map(positions: Path, table: Table, reading: ReadOptions) -> GivenMap:
    from symlift._io.positions.maps import own_map, read_positions

    return own_map(table) if positions == OWN else read_positions(positions, reading.array)


@contextmanager
def opened(
    table: Table,
    used: list[int],
    data: Path,
    reading: ReadOptions,
    scheduler: str | None,
    quiet: bool,
    rate: float | None = None,
    names: list[str] | None = None,
) -> Iterator[Recording]:
    """The ``table``, which holds the ``used`` columns of ``data``, here or on a cluster."""
    from symlift._io.recordings.reading import recording_of
    from symlift._io.tables.table import naming_cells

    values = table.lazy(allow_missing=True)
    source = (
        on_cluster(scheduler, values, data, reading, used) if scheduler else nullcontext(values)
    )
    with source as rows, naming_cells(table):
        if not quiet:
            click.echo("Found {:,} samples of {:,} channels".format(*table.shape), err=True)
        yield recording_of(table, rows, rate, names)


def input_facts(
    data: Path, table: Table, recording: Recording, given: GivenMap | None, seed: int
) -> dict[str, str]:
    """What a reader of the report needs to know of the input."""
    size = "{:,} samples of {:,} channels".format(*table.shape)
    rate = f" at {recording.rate:,g} Hz" if recording.rate else ""
    return {
        "Recording": f"{data.name}, with {size}{rate}",
        "Positions": f"From {given.origin}" if given else "None were given",
        "Program": f"symlift {version('symlift')}, with seed {seed}",
    }
