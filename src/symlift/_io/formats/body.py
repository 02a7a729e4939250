"""The rows below the heading of a text file or sheet, joined into one matrix."""

import array
from collections.abc import Iterable

import numpy as np
import pandas as pd

from symlift._core.errors import InputError
from symlift._io.cells import split_frame
from symlift._io.formats.heading import Heading
from symlift._io.formats.summaries import Rows
from symlift._io.source import ReadOptions, Source, check_size


def gather(
    blocks: Iterable[tuple[list[int], pd.DataFrame]], heading: Heading, options: ReadOptions
) -> Source:
    """Join blocks of numbered rows into one matrix, which grows in place, less any footer."""
    numbers, lines, place = array.array("d"), array.array("q"), heading.place
    parts: dict[int, list[pd.Series]] = {}
    for numbered, frame in blocks:
        values, text = split_frame(frame, heading.decimal, heading.labels)
        check_size(8 * (len(numbers) + values.size), place)
        for column, words in text.items():
            parts.setdefault(column, []).append(words.set_axis(words.index + len(lines)))
        numbers.frombytes(values.tobytes())
        lines.extend(numbered)
    if not lines:
        raise InputError(f"{place} has a header but no rows of data.")
    values, rows = np.frombuffer(numbers).reshape(len(lines), -1), np.frombuffer(lines, np.int64)
    text = {column: pd.concat(parts[column]) for column in sorted(parts)}
    end = Rows(values, text, rows, heading.labels, place).count_data(options.every_row)
    kept = {j: words.loc[: end - 1].copy for j, words in text.items() if words.index[0] < end}
    return Source(values[:end], heading.names, heading.units, kept, rows[:end])
