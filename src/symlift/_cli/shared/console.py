"""Printing to a console or pipe whose encoding lacks some characters, as on Windows."""

import codecs
import io
import re
import sys
import unicodedata
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from anyascii import anyascii

# Transliteration alone would print π as p, μm as mm, and 10⁻³ as 10-3.
_GREEK = re.compile("[Α-Ωα-ω]")
_RAISED = re.compile("[⁰¹²³⁴-⁹⁺⁻]+")


@contextmanager
def spelling_out() -> Iterator[None]:
    """Within the block, a character that cannot be printed is spelled out, as in ``pi``."""
    codecs.register_error("symlift", _replacement)
    with ExitStack() as restore:
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper) and "utf" not in stream.encoding.lower():
                restore.callback(stream.reconfigure, errors=stream.errors)
                stream.reconfigure(errors="symlift")
        yield


def _replacement(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    text, start = error.object, error.start
    if power := _RAISED.match(text, start):
        begun = start and _RAISED.match(text, start - 1)
        return "^" * (not begun) + anyascii(power[0]), power.end()
    if _GREEK.match(letter := text[start]):
        name = unicodedata.name(letter).split()[-1]
        return name.title() if letter.isupper() else name.lower(), start + 1
    return anyascii(letter), start + 1
