"""``symlift demo``."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from symlift._cli.output import emit, json_option, quiet_option, seed_option
from symlift._core.errors import InputError
from symlift._core.files import staged_file, writable_home

if TYPE_CHECKING:
    import numpy as np

    from symlift._lifting.estimator import SymmetryLift
    from symlift.datasets import MixedSignals

_PATCH, _N_PATCHES = (40, 60), 12_000
_LENGTH, _N_SIGNALS = 63, 100_000
_N_UNSEEN = 200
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
    """Unscramble photographs and a signal, and draw before and after.

    The pixels of patches of two photographs are shuffled, and a 1-D signal is put through a random
    rotation. Each is recovered from the scrambled samples alone. Nothing is downloaded.
    """
    if out.suffix.lower() not in (".png", ".pdf", ".svg"):
        raise InputError(f"Cannot write {out}: end the name with .png, .pdf or .svg.")
    writable_home(out.parent)

    import numpy as np
    from sklearn.datasets import load_sample_images

    from symlift import datasets
    from symlift._report.lifting_demo import before_and_after

    rng, photos = np.random.default_rng(seed), np.array(load_sample_images().images) / 255
    shuffled = datasets.mix(_patches(photos, rng), "shuffle", rng)
    grid, first = _recover(f"{_N_PATCHES:,} shuffled patches", shuffled, "permutation", rng, quiet)
    height, width = _PATCH
    views = np.array([_shrink(photos[i, y:, x:], by)[:height, :width] for i, y, x, by in _VIEWS])

    bumps = datasets.make_bumps(_N_SIGNALS + _N_UNSEEN, _LENGTH, random_state=rng)
    rotated = datasets.mix(bumps, "rotation", rng)
    line, second = _recover(f"{_N_SIGNALS:,} rotated signals", rotated, "auto", rng, quiet)
    busiest = np.argsort(-(bumps[:_N_UNSEEN] > 0.4).sum(axis=1), kind="stable")[: len(views)]

    figure = before_and_after(grid, shuffled.mixing, views, line, rotated.mixing, bumps[busiest])
    with staged_file(out) as scratch:
        figure.savefig(scratch, dpi=120)
    lines = [
        f"{title}\n  Verdict: {result['status']}. {result['message']}\n"
        f"  Correlation with the hidden signal, on new samples: {result['signal_score']:.4f}"
        for title, result in (("Photographs, shuffled", first), ("A signal, rotated", second))
    ]
    record = {"photographs": first, "signal": second, "files": [str(out)]}
    emit("\n".join([*lines, f"Wrote {out}"]), record, as_json)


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
