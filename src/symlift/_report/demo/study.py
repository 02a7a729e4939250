"""A study of one sensor array, in which three recordings were plugged in wrongly."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import SubFigure

from symlift._arrays.studies.check import check_study
from symlift._report.arrays.layout import draw_faults
from symlift._report.arrays.projection import Sheet
from symlift._report.arrays.studies import overview_cells
from symlift.datasets import make_sensor_array


def show_study(part: SubFigure, rng: np.random.Generator) -> tuple[str, dict[str, Any]]:
    X, positions, names = make_sensor_array(12 * 2000, 32, random_state=rng)
    recordings = X.reshape(12, 2000, 32) * rng.uniform(0.7, 1.4, (12, 1, 32))
    recordings[2][:, [4, 25]] = recordings[2][:, [25, 4]]
    recordings[6][:, 8:16] = recordings[6][:, 8:16][:, ::-1].copy()
    recordings[9][:, 20] *= -1
    frames = {
        f"day {k + 1}": pd.DataFrame(each, columns=names) for k, each in enumerate(recordings)
    }
    study = check_study(frames, positions, random_state=rng)

    part.suptitle(f"A study is checked. {study.message}", x=0.03, ha="left", fontweight="bold")
    overview, layout = part.subplots(1, 2, width_ratios=(1.7, 1))
    overview.imshow(overview_cells(study.checks)[1], aspect="auto", interpolation="nearest")
    overview.set_yticks(range(len(study.labels)), study.labels, fontsize=8)
    overview.set_xticks(range(0, len(names), 4), names[::4], fontsize=8)
    overview.set_xlabel("each recording by its channels, with those at fault in red")
    overview.spines[:].set_color("#dde1e6")

    worst = int(np.argmax([np.abs(each.order - range(32)).max() for each in study.checks]))
    check = study.checks[worst]
    labels = [name * int(check.order[j] != j) for j, name in enumerate(names)]
    draw_faults(layout, check, Sheet.of(positions, tallest=2.4), labels)
    layout.set_axis_on()
    layout.set(xticks=[], yticks=[], frame_on=False)
    layout.set_xlabel(f"{study.labels[worst]}: where the channels really are")
    faults = {
        label: list(map(str, each.faults))
        for label, each in zip(study.labels, study.checks, strict=True)
        if each.faults
    }
    return str(study), {"status": study.status, "message": study.message, "faults": faults}
