"""Proof that symlift wrote a file, and that nobody has changed it since.

A receipt is a hidden JSON file beside the results, which maps their names to their SHA-256 digests.
A folder of results has one receipt, and so has a result that is a single file.
"""

import hashlib
import json
from pathlib import Path

from symlift._core.errors import InputError

FOLDER_RECEIPT = ".symlift"


def receipt_of(file: Path) -> Path:
    """Where the receipt of a result that is a single file is kept."""
    return file.with_name(f".{file.name}{FOLDER_RECEIPT}")


def write_receipt(receipt: Path, files: list[Path]) -> None:
    receipt.write_text(json.dumps({file.name: _digest(file) for file in files}, indent=1), "ascii")


def vouches_for(receipt: Path, file: Path) -> bool:
    """Whether ``file`` is just as it was when ``receipt`` was written."""
    try:
        return bool(json.loads(receipt.read_bytes())[file.name] == _digest(file))
    except (OSError, ValueError, LookupError, TypeError):  # a damaged receipt proves nothing
        return False


def require_replaceable(file: Path) -> None:
    """Refuse to replace a file that holds anything but an untouched result."""
    if not file.exists():
        return
    if not file.is_file():
        kind = "a folder" if file.is_dir() else "a device or pipe"
        raise InputError(f"{file} is {kind}, so it cannot be replaced. Choose another --out.")
    receipts = file.with_name(FOLDER_RECEIPT), receipt_of(file)
    if file.stat().st_size and not any(vouches_for(receipt, file) for receipt in receipts):
        raise InputError(
            f"{file} would be replaced, but symlift has no record of writing it, or it has been "
            "changed since. Move or delete it, or choose another --out."
        )


def _digest(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
