"""``symlift demo``."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from symlift._cli.shared.output import (
    check_result,
    emit,
    json_option,
    quiet_option,
    result_file,
    seed_option,
)
from symlift._core.errors import InputError

if TYPE_CHECKING:
    import numpy as np
    from matplotlib.figure import SubFigure

    from symlift._lifting.estimator import SymmetryLift
    from symlift.datasets import MixedSignals

_PATCH, _N_PATCHES = (40, 60), 12_000
_LENGTH, _N_SIGNALS = 63, 100_000
_N_UNSEEN = 200
_CONNECTOR = list(range(12, 20))
# The photograph, and the top, left and shrinkage of each view of it that is shown.
_VIEWS = ((0, 13, 20, 10), (1, 50, 70, 8), (0, 50, 40, 5), (1, 130, 190, 4))


@click.command()
@click.option(
    "--out",
    default="symlift-demo.png",
    show_default=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="The picture to write: .png, .pdf or .svg.",
)
@seed_option
@json_option
@quiet_option
def demo(out: Path, seed: int, as_json: bool, quiet: bool) -> None:
    """Map a sensor array, unscramble photographs and a signal, and draw them.

    The channels of a simulated array and the pixels of two photographs are shuffled, and a 1-D
    signal is put through a random rotation. Each is recovered from the scrambled samples alone, and
    a reversed connector is found in the array's map. Nothing is downloaded.
    """
    if out.suffix.lower() not in (".png", ".pdf", ".svg"):
        raise InputError(f"Cannot write {out}: end the name with .png, .pdf or .svg.")
    check_result(out)

    import numpy as np
    from sklearn.datasets import load_sample_images

    from symlift import datasets
    from symlift._report.demo.lifts import before_and_after, demo_figure

    figure, parts = demo_figure()
    array, check = _map_and_check(parts[0], seed, quiet)

    rng, photos = np.random.default_rng(seed), np.array(load_sample_images().images) / 255
    shuffled = datasets.mix(_patches(photos, rng), "shuffle", rng)
    grid, first = _recover(f"{_N_PATCHES:,} shuffled patches", shuffled, "permutation", rng, quiet)
    height, width = _PATCH
    views = np.array([_shrink(photos[i, y:, x:], by)[:height, :width] for i, y, x, by in _VIEWS])

    bumps = datasets.make_bumps(_N_SIGNALS + _N_UNSEEN, _LENGTH, random_state=rng)
    rotated = datasets.mix(bumps, "rotation", rng)
    line, second = _recover(f"{_N_SIGNALS:,} rotated signals", rotated, "auto", rng, quiet)
    busiest = np.argsort(-(bumps[:_N_UNSEEN] > 0.4).sum(axis=1), kind="stable")[: len(views)]

    before_and_after(parts[1:], grid, shuffled.mixing, views, line, rotated.mixing, bumps[busiest])
    with result_file(out) as scratch:
        figure.savefig(scratch, dpi=120)
    lines = [
        f"A sensor array, shuffled\n  Verdict: {array['status']}. {array['message']}\n"
        f"  Largest distance from a true place, in spacings: {array['largest_error']:.2f}",
        f"The same array, with a reversed connector\n  {check['message']}",
    ]
    lines += [
        f"{title}\n  Verdict: {result['status']}. {result['message']}\n"
        f"  Correlation with the hidden signal, on new samples: {result['signal_score']:.4f}"
        for title, result in (("Photographs, shuffled", first), ("A signal, rotated", second))
    ]
    record = {"array": array, "check": check, "photographs": first, "signal": second}
    emit("\n".join([*lines, f"Wrote {out}"]), record | {"files": [str(out)]}, as_json)


def _map_and_check(part: SubFigure, seed: int, quiet: bool) -> tuple[dict[str, Any], ...]:
    """Map a shuffled array, check it with one connector reversed, and draw both."""
    import numpy as np
    from scipy.linalg import orthogonal_procrustes

    from symlift import ChannelMap, check_map, datasets
    from symlift._core.containers import NamedRows
    from symlift._report.demo.array import draw_array

    rng = np.random.default_rng(seed)
    X, positions, names = datasets.make_sensor_array(random_state=rng)
    if not quiet:
        click.echo(f"Mapping {len(names)} shuffled channels", err=True)
    shuffle = rng.permutation(len(names))
    model = ChannelMap(random_state=rng).fit(X[:, shuffle])
    # The truth is used only to turn and scale the finished map, for the picture and the score.
    truth = positions[shuffle] - positions.mean(axis=0)
    found = np.pad(np.nan_to_num(model.positions_), [(0, 0), (0, 1)])[:, :2]
    found -= found.mean(axis=0)
    turn, size = orthogonal_procrustes(found, truth)
    found = found @ turn * size / np.sum(found**2)

    X[:, _CONNECTOR] = X[:, _CONNECTOR[::-1]]
    check = check_map(NamedRows(X, names), positions, random_state=rng)
    draw_array(part, truth, found, check, names)
    verdict, error = model.verdict_, np.linalg.norm(found - truth, axis=1).max()
    return (
        {"status": verdict.status, "message": verdict.message, "largest_error": error},
        {"status": check.status, "message": check.message, "order": check.order},
    )


def _shrink(photo: np.ndarray, factor: int) -> np.ndarray:
    height, width = len(photo) // factor, photo.shape[1] // factor
    blocks = photo[: height * factor, : width * factor].reshape(height, factor, width, factor, -1)
    return blocks.mean(axis=(1, 3))


def _patches(photos: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Grey patches. The photographs are mirrored at their edges, so that none is special."""
    import numpy as np

    from symlift.datasets import make_photo_patches

    grey = np.array([_shrink(photo, 2).mean(axis=-1) for photo in photos])
    margins = [(0, size + patch - 1) for size, patch in zip(grey.shape[1:], _PATCH, strict=True)]
    tiled = np.pad(grey, [(0, 0), *margins], "symmetric")
    return make_photo_patches(_N_PATCHES + _N_UNSEEN, _PATCH, images=tiled, random_state=rng)


def _recover(
    what: str, data: MixedSignals, mixing: str, rng: np.random.Generator, quiet: bool
) -> tuple[SymmetryLift, dict[str, Any]]:
    """Fit without the first rows, and score those against the truth."""
    from symlift._lifting.estimator import SymmetryLift
    from symlift.metrics import signal_score

    if not quiet:
        click.echo(f"Fitting {what}", err=True)
    model = SymmetryLift(mixing=mixing, verbose=not quiet, random_state=rng).fit(data.X[_N_UNSEEN:])
    lifted = model.transform(data.X[:_N_UNSEEN]).reshape(-1, *model.shape_)
    return model, {
        "status": model.verdict_.status,
        "message": model.verdict_.message,
        "shape": model.shape_,
        "mixing": model.mixing_,
        "signal_score": signal_score(lifted, data.hidden[:_N_UNSEEN]),
    }


COMMANDS: list[click.Command] = [demo]
