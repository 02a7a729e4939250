"""``symlift map``."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from symlift._cli.shared.arrays import given_map, input_facts, opened, scheduler_option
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
    from symlift._arrays.inputs.sites import Sites
    from symlift._io.tables import ReadOptions, Table

_MAP_RESULTS = ("positions.csv", "model.npz", "report.html")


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
@scheduler_option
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
    names, given = column_labels(table), given_map(positions, table, reading) if positions else None
    sites = shared_sites(as_sites(given.sites, table.names), channels_per_site) if given else None
    anchors = dict(_known_place(entry, table, sites) for entry in known)
    model = ChannelMap(
        sites, geometry, channels_per_site, known=anchors, verbose=not quiet, random_state=seed
    )
    with opened(table, used, data, reading, scheduler, quiet) as recording:
        model.fit(recording)

    site_names = None
    if sites:
        site_names = sites.names or [f"site {n + 1}" for n in range(len(sites.positions))]
    lines = [f"Verdict: {model.verdict_.status}. {model.verdict_}"]
    lines += [f"{heading}: {line}" for heading, line in maps.facts(model, names).items()]
    if out:
        run = input_facts(data, table, recording, given, seed)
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


COMMANDS: list[click.Command] = [map_]
