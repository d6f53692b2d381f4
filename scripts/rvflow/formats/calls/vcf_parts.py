"""A part of a bgzipped VCF file, found without an index, as a VCF stream of its own."""

import gzip
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing import get_context
from pathlib import Path
from typing import BinaryIO

from isal import isal_zlib

from rvflow.runtime.parallel import forking

BLOCK_START = re.compile(rb"\x1f\x8b\x08\x04.{6}\x06\x00BC\x02\x00", re.DOTALL)
HEADER_BYTES, LARGEST_BLOCK, GZIP = 18, 65_536, 31
FIRST_RECORD = re.compile(rb"\n[^#\r\n]")


def bgzipped_start(path: Path) -> bytes:
    """The first two bytes of a bgzipped file's content. Empty for any other file."""
    with path.open("rb") as file, suppress(zlib.error):
        if BLOCK_START.match(start := file.read(LARGEST_BLOCK)):
            return zlib.decompressobj(GZIP).decompress(start, 2)
    return b""


@contextmanager
def piped_part(path: Path, part: tuple[int, int]) -> Iterator[int]:
    """A pipe that another process fills. Leaving raises OSError unless it sent everything."""
    source, sink = os.pipe()

    def send() -> None:
        os.close(source)
        try:
            with open(sink, "wb") as pipe, path.open("rb") as file:  # noqa: PTH123
                pipe.writelines(_header(path))
                pipe.writelines(_from_first_record(_text_of_part(file, part)))
        except Exception:
            os._exit(1)

    sender = get_context("fork").Process(target=send)
    with forking():
        sender.start()
    os.close(sink)
    try:
        yield source
    except BaseException:
        sender.kill()
        raise
    finally:
        os.close(source)
        sender.join()
        has_failed = sender.exitcode != 0
        sender.close()
    if has_failed:
        raise OSError(f"{path} was not read to the end of its part")


def _header(path: Path) -> Iterator[bytes]:
    with gzip.open(path) as file:
        for line in file:
            yield line
            if line.startswith(b"#CHROM"):
                return


def _text_of_part(file: BinaryIO, part: tuple[int, int]) -> Iterator[bytes]:
    """From the part's first block to the first line break in the next part."""
    size = file.seek(0, os.SEEK_END)
    start, stop = (_next_block(file, size * n // part[1]) for n in (part[0] - 1, part[0]))
    for offset, text in _blocks(file, start):
        if offset >= stop and b"\n" in text:
            yield text[: text.index(b"\n") + 1]
            return
        yield text


def _from_first_record(pieces: Iterator[bytes]) -> Iterator[bytes]:
    """The line that is under way belongs to the part before."""
    text = b""
    for piece in pieces:
        text = text[-1:] + piece
        if found := FIRST_RECORD.search(text):
            yield text[found.start() + 1 :]
            yield from pieces


def _next_block(file: BinaryIO, offset: int) -> int:
    file.seek(offset)
    found = BLOCK_START.search(file.read(2 * LARGEST_BLOCK))
    return offset + found.start() if found else file.seek(0, os.SEEK_END)


def _blocks(file: BinaryIO, offset: int) -> Iterator[tuple[int, bytes]]:
    file.seek(offset)
    while header := file.read(HEADER_BYTES):
        if not BLOCK_START.match(header):
            raise OSError("not a BGZF block")
        size = int.from_bytes(header[-2:], "little") + 1
        yield (
            offset,
            isal_zlib.decompress(header + file.read(size - HEADER_BYTES), GZIP, LARGEST_BLOCK),
        )
        offset += size
