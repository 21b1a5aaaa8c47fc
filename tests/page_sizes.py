"""Files with the pages of other machines: LMDB uses 16 KB on Apple Silicon, and 4 KB on most."""

import struct
from pathlib import Path

import lmdb

PAGE_SIZES = 4096, 16384
_PAGE_SIZE_AT = 40


def blank_file(path, page_size):
    """Write the two pages that LMDB begins a file with on such a machine."""
    lmdb.open(str(path), subdir=False, lock=False, lib_version=0).close()
    own = Path(path).read_bytes()
    pages = [bytearray(own[at : at + 256].ljust(page_size, b"\0")) for at in (0, len(own) // 2)]
    for page in pages:
        struct.pack_into("=I", page, _PAGE_SIZE_AT, page_size)
    Path(path).write_bytes(b"".join(pages))
    return str(path)
