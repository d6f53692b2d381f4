"""Streams one part of a bgzipped VCF file as a whole VCF, without needing an index."""

import gzip
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from isal import isal_zlib

from rvflow.formats.bgzf import BGZF_START, GZIP, HEADER_BYTES, LARGEST_BGZF_BLOCK, bgzf_block_size

FIRST_RECORD = re.compile(rb"\n[^#\r\n]")


@contextmanager
def piped_part(path: Path, part: tuple[int, int]) -> Iterator[int]:
    """Yield a pipe that carries the header and the part's records.

    Leaving raises OSError unless all of them were sent. The sender is a process, because cyvcf2
    holds the GIL while it waits for the header.
    """
    with subprocess.Popen(
        [sys.executable, "-P", __file__, path, *map(str, part)],
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
    ) as sender:
        assert sender.stdout is not None
        yield sender.stdout.fileno()
    if sender.returncode:
        raise OSError(f"{path} was not read to the end of its part")


def _send(path: Path, part: tuple[int, int]) -> None:
    with path.open("rb") as file:
        sys.stdout.buffer.writelines(_header(path))
        sys.stdout.buffer.writelines(_from_first_record(_text_of_part(file, part)))


def _header(path: Path) -> Iterator[bytes]:
    with gzip.open(path) as file:
        for line in file:
            yield line
            if line.startswith(b"#CHROM"):
                return


def _text_of_part(file: BinaryIO, part: tuple[int, int]) -> Iterator[bytes]:
    """Yield the text from the part's first BGZF block to the first line break of the next part."""
    size = file.seek(0, os.SEEK_END)
    start, stop = (_next_bgzf_block(file, size * n // part[1]) for n in (part[0] - 1, part[0]))
    for offset, text in _bgzf_blocks(file, start):
        if offset >= stop and b"\n" in text:
            yield text[: text.index(b"\n") + 1]
            return
        yield text


def _from_first_record(pieces: Iterator[bytes]) -> Iterator[bytes]:
    """Skip to the first whole record. The line that is under way belongs to the part before."""
    text = b""
    for piece in pieces:
        text = text[-1:] + piece
        if found := FIRST_RECORD.search(text):
            yield text[found.start() + 1 :]
            yield from pieces


def _next_bgzf_block(file: BinaryIO, offset: int) -> int:
    file.seek(offset)
    found = BGZF_START.search(file.read(2 * LARGEST_BGZF_BLOCK))
    return offset + found.start() if found else file.seek(0, os.SEEK_END)


def _bgzf_blocks(file: BinaryIO, offset: int) -> Iterator[tuple[int, bytes]]:
    """Yield the offset and the text of each BGZF block from `offset` on."""
    file.seek(offset)
    while header := file.read(HEADER_BYTES):
        packed = header + file.read(bgzf_block_size(header) - HEADER_BYTES)
        yield offset, isal_zlib.decompress(packed, GZIP, LARGEST_BGZF_BLOCK)
        offset += len(packed)


if __name__ == "__main__":
    _send(Path(sys.argv[1]), (int(sys.argv[2]), int(sys.argv[3])))
