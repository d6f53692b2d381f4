"""Recognises bgzipped files, which can be read from the start of any of their BGZF blocks.

The planner imports this module, so it uses only the standard library.
"""

import re
import zlib
from contextlib import suppress
from pathlib import Path

BGZF_START = re.compile(rb"\x1f\x8b\x08\x04.{6}\x06\x00BC\x02\x00", re.DOTALL)
HEADER_BYTES, LARGEST_BGZF_BLOCK = 18, 65_536
GZIP = 31  # zlib's name for its framing


def bgzf_block_size(header: bytes) -> int:
    """Return a BGZF block's size in the file from its first HEADER_BYTES, or raise a ValueError."""
    if len(header) < HEADER_BYTES or not BGZF_START.match(header):
        raise ValueError("not a BGZF block")
    return int.from_bytes(header[-2:], "little") + 1


def bgzipped_start(path: Path) -> bytes:
    """Return the first two bytes of a bgzipped file's content, and none for any other file."""
    with path.open("rb") as file, suppress(zlib.error):
        if BGZF_START.match(start := file.read(LARGEST_BGZF_BLOCK)):
            return zlib.decompressobj(GZIP).decompress(start, 2)
    return b""
