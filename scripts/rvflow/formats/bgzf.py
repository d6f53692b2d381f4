"""Recognising a bgzipped file, which can be read from the start of any of its BGZF blocks."""

import re
import zlib
from contextlib import suppress
from pathlib import Path

BLOCK_START = re.compile(rb"\x1f\x8b\x08\x04.{6}\x06\x00BC\x02\x00", re.DOTALL)
HEADER_BYTES, LARGEST_BLOCK, GZIP = 18, 65_536, 31


def bgzipped_start(path: Path) -> bytes:
    """Return the first two bytes of a bgzipped file's content, and none for any other file."""
    with path.open("rb") as file, suppress(zlib.error):
        if BLOCK_START.match(start := file.read(LARGEST_BLOCK)):
            return zlib.decompressobj(GZIP).decompress(start, 2)
    return b""
