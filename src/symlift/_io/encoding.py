"""From the bytes of a text file to its characters."""

import math
from pathlib import Path
from typing import IO

from charset_normalizer import from_bytes

# What spreadsheets save, in order of trust. A table has too few letters for the library to rank
# them: with all of its candidates it takes "L [µm]" for Chinese, and it prefers cp1252 to the UTF-8
# of "Δt". The first two are only ever found by their byte-order marks.
_ENCODINGS = ["utf_32", "utf_16", "utf_8", "cp1252"]
_BLOCK_BYTES = 2**20  # searched at once for a character outside ASCII


def encoding_of(stream: IO[bytes]) -> str:
    """The codec for a seekable stream, which is left at its start.

    Reading with it removes a byte-order mark, and writing with it puts the mark back.
    """
    # Whole lines, so that no character is cut; the first that are not ASCII settle the matter.
    blocks = iter(lambda: stream.read(_BLOCK_BYTES) + stream.readline(_BLOCK_BYTES), b"")
    sample = next((block for block in blocks if not block.isascii()), b"")
    stream.seek(0)
    sample += bytes(-len(sample) % 4)  # completes a line end of UTF-16 or UTF-32
    found = from_bytes(sample, cp_isolation=_ENCODINGS, threshold=math.inf, enable_fallback=False)
    marked = {name: match.bom for match in found for name in match.could_be_from_charset}
    name = next((name for name in _ENCODINGS if name in marked), "utf_8")
    return "utf-8-sig" if name == "utf_8" and marked.get(name) else name.replace("_", "-")


def read_text(path: Path) -> tuple[str, str]:
    """A small file's text with its own line ends, and the codec that writes it as it was."""
    with path.open("rb") as stream:
        encoding = encoding_of(stream)
        return stream.read().decode(encoding), encoding
