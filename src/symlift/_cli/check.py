"""``symlift check``: one recording against its map, or many against each other."""

from __future__ import annotations

from contextlib import ExitStack
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from symlift._cli.shared.arrays import OWN, given_map, input_facts, opened, scheduler_option
from symlift._cli.shared.cluster import joined_cluster
from symlift._cli.shared.output import (
    check_result,
    emit,
    json_option,
    out_option,
    quiet_option,
    results_folder,
    seed_option,
)
from symlift._cli.shared.reading import read_options

if TYPE_CHECKING:
    from symlift._io.recordings.finding import RecordingFile
    from symlift._io.tables import ReadOptions

_WORTH_WORKERS = 32  # recordings; fewer are read before more processes would have started


@click.command()
@click.argument("data", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option(
    "--positions",
    type=click.Path(path_type=Path),
    metavar="MAP",
    help="The map to check: a table, a ProbeInterface file or an MNE montage's name. By default, "
    "the positions in DATA.",
)
@click.option(
    "--reference",
    multiple=True,
    type=click.Path(path_type=Path),
    metavar="PATH",
    help="A recording, or a folder of them, that is known to be wired rightly. May be repeated.",
)
@out_option("report.html", "mended*", about="report.html and the mended map")
@click.option(
    "--rate",
    type=click.FloatRange(0, min_open=True),
    metavar="HZ",
    help="Samples a second, to give the time of a change of wiring. A recording knows its own.",
)
@click.option(
    "--jobs",
    type=click.IntRange(1),
    metavar="N",
    help="How many recordings to read at once. By default, a large study uses every core.",
)
@scheduler_option
@read_options
@seed_option
@json_option
@quiet_option
def check(
    data: tuple[Path, ...],
    reference: tuple[Path, ...],
    jobs: int | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Test the wiring of a recording, or of a whole study, and mend it.

    DATA is one recording, which is tested against its channel map, or a folder, a BIDS data set or
    many files, which are also tested against each other and need no map. This looks for swapped
    and inverted channels, reversed connectors, exchanged banks and slipped wires. Each result is
    consistent, faulty or inconclusive, and the exit status is 1 if any is faulty. With --out,
    one recording also gets channels.csv, and a study summary.csv and repairs.csv.

    \b
      symlift check recording.edf --positions electrodes.tsv --out result
      symlift check probe.dat --dtype int16 --channels 384 --positions probe.json
      symlift check study/ --out checked
      symlift check today.edf --reference last-week.edf
    """
    from symlift._io.recordings.finding import recordings_in

    reading, rate = options["reading"], options.pop("rate")
    skip = [options["positions"]] if options["positions"] else []
    known = recordings_in(reference, reading, skip, rate)
    files = recordings_in(data, reading, [*skip, *(file.path for file in known)], rate)
    if known or [file.path for file in files] != [data[0].absolute()]:
        title = data[0].absolute().name if len(data) == 1 else f"{len(files):,} recordings"
        lines, record = _check_many(files, known, title, jobs, **options)
    else:
        lines, record = _check_one(data[0], rate=rate, **options)
    emit("\n".join(lines), record, as_json)
    if record["status"] == "faulty":
        click.get_current_context().exit(1)


def _check_one(
    data: Path,
    positions: Path | None,
    out: Path | None,
    rate: float | None,
    scheduler: str | None,
    reading: ReadOptions,
    seed: int,
    quiet: bool,
) -> tuple[list[str], dict[str, Any]]:
    from symlift._arrays.check import check_map
    from symlift._io.positions.maps import channel_names, locate, write_mended
    from symlift._io.recordings.reading import read_samples
    from symlift._io.results import write_frame
    from symlift._report.arrays import checks

    if out:
        check_result(out / "channels.csv")
    whole = read_samples(data, reading)
    signal = whole.signal(keep_empty=True)
    given = given_map(positions or OWN, whole.select(signal), reading)
    placed, joined = locate(whole.select(signal), given)
    table = whole.select(used := [signal[j] for j in placed])
    names, numbering = channel_names(table, given.sites.take(joined.rows))
    with opened(table, used, data, reading, scheduler, quiet, rate, names) as recording:
        result = check_map(recording, joined, random_state=seed, verbose=not quiet)

    lines, written = checks.summary(result, names, numbering), []
    if out:
        run = input_facts(data, table, recording, given, seed) | {"Rows read": f"{result.n_rows:,}"}
        with results_folder(out) as stage:
            write_frame(stage / "channels.csv", checks.channel_table(result, names))
            if any(site != channel for channel, site in enumerate(result.order)):
                write_mended(given, joined.repair(result.order), stage)
            page = checks.check_report(result, names, numbering, data.name, run)
            (stage / "report.html").write_text(page, "utf-8")
            written = sorted(file.name for file in stage.iterdir())
        lines.append(f"Wrote {', '.join(written)} to {out}")
    elif result.faults:
        lines.append("Add --out FOLDER to write the mended map and a report.")
    files = [str(out / name) for name in written] if out else []
    return lines, checks.record(result, names) | {"n_samples": table.shape[0], "files": files}


def _check_many(
    files: list[RecordingFile],
    known: list[RecordingFile],
    title: str,
    jobs: int | None,
    positions: Path | None,
    out: Path | None,
    scheduler: str | None,
    reading: ReadOptions,
    seed: int,
    quiet: bool,
) -> tuple[list[str], dict[str, Any]]:
    from joblib import parallel_config

    from symlift._arrays.studies.check import check_study
    from symlift._io.positions.maps import read_positions
    from symlift._io.results import write_frame
    from symlift._report.arrays import studies

    if out:
        for name in ("summary.csv", "repairs.csv"):
            check_result(out / name)
    given = read_positions(positions, reading.array) if positions not in (None, OWN) else None
    if not quiet:
        click.echo(f"Found {len(files):,} recording{'s' * (len(files) > 1)}", err=True)
    with ExitStack() as stack:
        if scheduler:
            stack.enter_context(joined_cluster(scheduler))
            stack.enter_context(parallel_config(backend="dask"))
        result = check_study(
            files,
            given and given.sites,
            reference=known or None,
            n_jobs=jobs or (-1 if scheduler or len(files) >= _WORTH_WORKERS else 1),
            random_state=seed,
            verbose=not quiet,
        )

    lines, written = studies.summary(result), []
    if out:
        own = "The recordings' own, if they have any"
        run = {
            "Positions": f"From {given.origin}" if given else own,
            "References": ", ".join(file.label for file in known) or "None were given",
            "Program": f"symlift {version('symlift')}, with seed {seed}",
        }
        with results_folder(out) as stage:
            write_frame(stage / "summary.csv", result.to_frame())
            if len(repairs := studies.repair_table(result)):
                write_frame(stage / "repairs.csv", repairs)
            (stage / "report.html").write_text(studies.study_report(result, title, run), "utf-8")
            written = sorted(file.name for file in stage.iterdir())
        lines.append(f"Wrote {', '.join(written)} to {out}")
    else:
        lines.append("Add --out FOLDER to write a summary and a report.")
    paths = [str(out / name) for name in written] if out else []
    return lines, studies.record(result) | {"files": paths}


COMMANDS: list[click.Command] = [check]
