"""Printing to a console or pipe whose encoding lacks some characters, as on Windows."""

import codecs
import io
import re
import sys
import unicodedata
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

_SIGNS = {"×": "x", "·": "*", "±": "+/-", "≈": "~", "≤": "<=", "≥": ">=", "→": "->", "√": "sqrt"}
_SIGNS |= {"°": "deg", "µ": "u", **dict.fromkeys("−–—", "-")}
_RAISED = dict(zip("⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻", "0123456789+-", strict=True))
_GREEK = re.compile(r"GREEK (SMALL|CAPITAL) LETTER (\w+)")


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
    text, end = error.object, error.start + 1
    character = text[error.start]
    if character in _RAISED:
        while text[end : end + 1] in _RAISED:
            end += 1
        caret = "" if text[error.start - 1 : error.start] in _RAISED else "^"
        return caret + "".join(_RAISED[digit] for digit in text[error.start : end]), end
    if greek := _GREEK.fullmatch(unicodedata.name(character, "")):
        return greek[2].lower() if greek[1] == "SMALL" else greek[2].title(), end
    plain = unicodedata.normalize("NFKD", character).encode("ascii", "ignore").decode()
    return _SIGNS.get(character) or plain or ascii(character)[1:-1], end
