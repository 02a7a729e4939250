"""``symlift map`` and ``symlift check``."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from symlift._cli.shared.cluster import on_cluster
from symlift._cli.shared.output import (
    emit,
    json_option,
    out_option,
    quiet_option,
    results_folder,
    seed_option,
)
from symlift._cli.shared.reading import read_options
from symlift._core.errors import InputError

if TYPE_CHECKING:
    from symlift._arrays.inputs.recording import Recording
    from symlift._arrays.inputs.sites import Sites
    from symlift._io.positions.given import GivenMap
    from symlift._io.tables import ReadOptions, Table

_MAP_RESULTS = ("positions.csv", "model.npz", "report.html")
_OWN = Path("recording")

_scheduler_option = click.option(
    "--scheduler", metavar="ADDRESS", help="Read and sum the rows on a Dask cluster."
)


@click.command("map")
@click.argument("data", type=click.Path(path_type=Path))
@out_option(*_MAP_RESULTS)
@click.option(
    "--positions",
    type=click.Path(path_type=Path),
    metavar="SITES",
    help="The known sites: a table, a ProbeInterface file, an MNE montage's name, or the word "
    "recording for those in DATA.",
)
@click.option(
    "--geometry",
    type=click.Choice(["auto", "line", "ring", "plane", "sphere", "volume"]),
    default="auto",
    show_default=True,
    help="The space of a free map; auto takes the simplest that fits.",
)
@click.option(
    "--channels-per-site",
    type=click.IntRange(1),
    default=1,
    metavar="N",
    help="How many channels share each site, such as 3 for the colours of a pixel.",
)
@click.option(
    "--known",
    multiple=True,
    metavar="CHANNEL=PLACE",
    help="A channel whose place you know, as in ch7=1.5,2 or ch7=Cz. Repeat it; three settle the "
    "mirror image of a flat map.",
)
@_scheduler_option
@read_options
@seed_option
@json_option
@quiet_option
def map_(
    data: Path,
    out: Path | None,
    positions: Path | None,
    geometry: str,
    channels_per_site: int,
    known: tuple[str, ...],
    scheduler: str | None,
    reading: ReadOptions,
    seed: int,
    as_json: bool,
    quiet: bool,
) -> None:
    """Find where each channel of a sensor array is.

    DATA is a recording, or a table with a row for each sample and a column for each channel. With
    --positions, each channel is assigned to one of the sites listed there. Read the verdict first:
    found, approximate, none or unidentifiable.

    \b
      symlift map recording.edf --out result
      symlift map recording.edf --positions cap.tsv --out result
    """
    from symlift._arrays.channel_map import ChannelMap
    from symlift._arrays.inputs.joining import as_sites, shared_sites
    from symlift._io.recordings.reading import read_samples
    from symlift._io.results import write_frame
    from symlift._io.tables.table import column_labels
    from symlift._report.arrays import maps

    table = read_samples(data, reading)
    table = table.select(used := table.signal(keep_empty=True))
    names, given = column_labels(table), _given(positions, table, reading) if positions else None
    sites = shared_sites(as_sites(given.sites, table.names), channels_per_site) if given else None
    anchors = dict(_known_place(entry, table, sites) for entry in known)
    model = ChannelMap(
        sites, geometry, channels_per_site, known=anchors, verbose=not quiet, random_state=seed
    )
    with _recording(table, used, data, reading, scheduler, quiet) as recording:
        model.fit(recording)

    site_names = None
    if sites:
        site_names = sites.names or [f"site {n + 1}" for n in range(len(sites.positions))]
    lines = [f"Verdict: {model.verdict_.status}. {model.verdict_}"]
    lines += [f"{heading}: {line}" for heading, line in maps.facts(model, names).items()]
    if out:
        run = _run(data, table, recording, given, seed)
        run |= {"Known channels": "; ".join(known)} if known else {}
        with results_folder(out) as stage:
            write_frame(stage / "positions.csv", maps.position_table(model, names, site_names))
            model.save(stage / "model.npz")
            page = maps.map_report(model, names, site_names, data.name, run)
            (stage / "report.html").write_text(page, "utf-8")
        lines.append(f"Wrote {', '.join(_MAP_RESULTS)} to {out}")
    elif model.verdict_.positive:
        lines.append("Add --out FOLDER to write the positions and a report.")
    files = [str(out / name) for name in _MAP_RESULTS] if out else []
    record = maps.record(model, names, site_names) | {"n_samples": table.shape[0], "files": files}
    emit("\n".join(lines), record, as_json)


@click.command()
@click.argument("data", type=click.Path(path_type=Path))
@click.option(
    "--positions",
    type=click.Path(path_type=Path),
    metavar="MAP",
    help="The map to check: a table, a ProbeInterface file or an MNE montage's name. By default, "
    "the positions in DATA.",
)
@out_option("report.html", "channels.csv", "mended*")
@click.option(
    "--rate",
    type=click.FloatRange(0, min_open=True),
    metavar="HZ",
    help="Samples a second, to give the time of a change of wiring. A recording knows its own.",
)
@_scheduler_option
@read_options
@seed_option
@json_option
@quiet_option
def check(
    data: Path,
    positions: Path | None,
    out: Path | None,
    rate: float | None,
    scheduler: str | None,
    reading: ReadOptions,
    seed: int,
    as_json: bool,
    quiet: bool,
) -> None:
    """Test a channel map against a recording, and mend it.

    This looks for swapped channels, reversed connectors, exchanged banks and slipped wires. The
    result is consistent, faulty or inconclusive, and the exit status is 1 if it is faulty.

    \b
      symlift check recording.edf --positions electrodes.tsv --out result
      symlift check probe.dat --dtype int16 --channels 384 --positions probe.json
    """
    from symlift._arrays.wiring.check import check_map
    from symlift._io.positions.maps import channel_names, locate, write_mended
    from symlift._io.recordings.reading import read_samples
    from symlift._io.results import write_frame
    from symlift._report.arrays import checks

    whole = read_samples(data, reading)
    signal = whole.signal(keep_empty=True)
    given = _given(positions or _OWN, whole.select(signal), reading)
    placed, joined = locate(whole.select(signal), given)
    table = whole.select(used := [signal[j] for j in placed])
    names, numbering = channel_names(table, given.sites.take(joined.rows))
    with _recording(table, used, data, reading, scheduler, quiet, rate, names) as recording:
        result = check_map(recording, joined, random_state=seed, verbose=not quiet)

    lines, written = checks.summary(result, names, numbering), []
    if out:
        run = _run(data, table, recording, given, seed) | {"Rows read": f"{result.n_rows:,}"}
        with results_folder(out) as stage:
            write_frame(stage / "channels.csv", checks.channel_table(result, names))
            if result.faults:
                write_mended(given, joined.repair(result.order), stage)
            page = checks.check_report(result, names, numbering, data.name, run)
            (stage / "report.html").write_text(page, "utf-8")
            written = sorted(file.name for file in stage.iterdir())
        lines.append(f"Wrote {', '.join(written)} to {out}")
    elif result.faults:
        lines.append("Add --out FOLDER to write the mended map and a report.")
    files = [str(out / name) for name in written] if out else []
    record = checks.record(result, names) | {"n_samples": table.shape[0], "files": files}
    emit("\n".join(lines), record, as_json)
    if result.status == "faulty":
        click.get_current_context().exit(1)


def _given(positions: Path, table: Table, reading: ReadOptions) -> GivenMap:
    from symlift._io.positions.maps import own_map, read_positions

    return own_map(table) if positions == _OWN else read_positions(positions, reading.array)


@contextmanager
def _recording(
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


def _known_place(entry: str, table: Table, sites: Sites | None) -> tuple[int, Any]:
    from symlift._arrays.inputs.joining import rows_by_name

    channel, _, place = (part.strip() for part in entry.rpartition("="))
    if channel and sites and sites.names and (row := rows_by_name(sites.names, [place])[0]) >= 0:
        return table.index(channel), sites.positions[row]
    try:
        coordinates = [float(part) for part in place.split(",")]
    except ValueError:
        coordinates = []
    if not (channel and coordinates):
        raise InputError(
            f"--known {entry}: give a channel and its coordinates, as in ch7=1.5,2, or a channel "
            "and the name of one of the sites in --positions, as in ch7=Cz."
        )
    return table.index(channel), coordinates


def _run(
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


COMMANDS: list[click.Command] = [map_, check]
