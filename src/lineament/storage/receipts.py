"""The proof that a file is our own output, and is still as we wrote it.

A receipt is a hash of the file's bytes and of the kind of output that it is. It is kept outside the file, which stays
plain, and outside the user's folders: in an extended attribute, which follows the file into a container, and in the
user's state folder, which serves every file system and every copy. With neither, the file is not ours.
"""

import hashlib
import os
import sys
from contextlib import suppress
from pathlib import Path

_ATTRIBUTE = "user.lineament.receipt"


def remember(path: Path, kind: str) -> None:
    with suppress(OSError):
        receipt = _receipt(path, kind)
        if sys.platform == "linux":
            with suppress(OSError):
                os.setxattr(path, _ATTRIBUTE, receipt)
        ledger = _ledger(receipt)
        ledger.parent.mkdir(parents=True, exist_ok=True)
        with ledger.open("ab") as file:  # needs no lock, as a torn receipt matches nothing
            file.write(receipt)


def is_untouched(path: Path, kind: str) -> bool:
    with suppress(OSError):
        receipt = _receipt(path, kind)
        if sys.platform == "linux":
            with suppress(OSError):
                if os.getxattr(path, _ATTRIBUTE) == receipt:
                    return True
        return receipt in _ledger(receipt).read_bytes()
    return False


def _receipt(path: Path, kind: str) -> bytes:
    with path.open("rb") as file:
        return hashlib.sha256(hashlib.file_digest(file, "sha256").digest() + os.fsencode(kind)).digest()[:16]


def _ledger(receipt: bytes) -> Path:
    """One of 256 files, so that a look-up among a million receipts reads 64 kB."""
    from platformdirs import user_state_path

    return user_state_path("lineament", appauthor=False) / "receipts" / receipt[:1].hex()
