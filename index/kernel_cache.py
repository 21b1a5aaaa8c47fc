"""Files of compiled kernels, named by their content. Importing this does not import numba.

They lie outside the package: pip would leave them behind there, where they shadow the next install.
A folder that cannot be written is still read, and a damaged or full one only costs a compilation.
"""

import os
import sys
import uuid
from contextlib import suppress
from pathlib import Path

import xxhash

_CHECKSUM = 8  # bytes, at the start of a file


def folders() -> list[Path]:
    """Return the cache's folders: under NUMBA_CACHE_DIR, and under numba's folder for this user."""
    if sys.platform == "win32":
        own = os.path.expandvars(r"%LOCALAPPDATA%\numba\Cache")
    elif sys.platform == "darwin":
        own = os.path.expanduser("~/Library/Caches/numba")
    else:
        own = os.path.join(os.getenv("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "numba")
    # A user may have no home, and then that name is left as it is.
    if not (chosen := os.getenv("NUMBA_CACHE_DIR")):
        return [Path(own, "sqlvec")] if os.path.isabs(own) else []
    first = Path(chosen, "sqlvec").absolute()
    is_enough = _is_writable(first) or not os.path.isabs(own)
    return [first] if is_enough else [first, Path(own, "sqlvec")]


def _is_writable(folder: Path) -> bool:
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return os.access(folder, os.W_OK)


def writable_folder() -> Path | None:
    return next(filter(_is_writable, folders()), None)


def read(name: str) -> bytes | None:
    for folder in folders():
        with suppress(OSError):
            stored = (folder / name).read_bytes()
            if stored[:_CHECKSUM] == xxhash.xxh3_64_digest(stored[_CHECKSUM:]):
                return stored[_CHECKSUM:]
    return None


def write(name: str, content: bytes) -> None:
    """Add a file, whole or not at all."""
    if (folder := writable_folder()) is None:
        return
    draft = folder / f"{uuid.uuid4().hex}.part"
    try:
        draft.write_bytes(xxhash.xxh3_64_digest(content) + content)
        draft.replace(folder / name)
    except OSError:
        with suppress(OSError):
            draft.unlink()
