"""The model file: its container, the codec for fitted records, and the migrations of old files."""

from symlift._core.archive.codec import Arrays, State, decode, encode
from symlift._core.archive.container import blaming_damage, read_archive, write_archive
from symlift._core.archive.migrations import FORMAT_VERSION
from symlift._core.archive.storable import Storable

__all__ = [
    "FORMAT_VERSION",
    "Arrays",
    "State",
    "Storable",
    "blaming_damage",
    "decode",
    "encode",
    "read_archive",
    "write_archive",
]
