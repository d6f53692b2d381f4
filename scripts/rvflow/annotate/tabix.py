"""Finds the lines at many positions of a sorted, bgzipped and indexed text file.

htslib reads each region from the start of its 16 kb window, which in CADD is 50,000 lines. Here the
index gives only offsets at which BGZF blocks begin, and bisection finds the one that holds the
position. A `bgzf_block` is named by its offset in the file.
"""

import gzip
import io
import math
import struct
import zlib
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from isal import isal_zlib

from rvflow.formats.bgzf import GZIP, HEADER_BYTES, bgzf_block_size
from rvflow.runtime.errors import InputError
from rvflow.runtime.files import reading

PEEKED_BYTES = 1024
BGZF_BLOCKS_KEPT = 64
FEW_LINES, IDLE_BGZF_BLOCKS = 30, 6
DamagedGzip: Any = isal_zlib.IsalError
type Cleaner = Callable[[bytes], bytes]


class Extent(NamedTuple):
    """Where a contig's lines lie in the file.

    `begin` and `end` are virtual offsets: `bgzf_block << 16 | offset in its text`.
    """

    begin: int
    end: int
    bgzf_blocks: list[int]  # those that the index names, ascending


def index_of(path: Path) -> Path | None:
    """Return the .tbi or .csi index beside a file, if there is one."""
    return next(filter(Path.is_file, (Path(f"{path}.tbi"), Path(f"{path}.csi"))), None)


class Tabix:
    """A bgzipped file with its index, which is refused if it does not fit the file.

    tabix allows lines that start with # amid the data. `without_headers` takes a text of whole
    lines and removes those.
    """

    def __init__(self, path: Path, index: Path, without_headers: Cleaner = bytes) -> None:
        self.path, self._without_headers = path, without_headers
        self._stale = InputError(
            f"{index} does not fit {path}. Download both again, or index the file again with tabix."
        )
        try:
            with reading(index):
                self.position_column, self.contigs, self.n_lines = _read_index(
                    gzip.decompress(index.read_bytes())
                )
        except (struct.error, zlib.error, ValueError):
            raise self._stale from None
        if any(extent.end >> 16 >= path.stat().st_size for extent in self.contigs.values()):
            raise self._stale
        if self.contigs:
            last = max(self.contigs.values(), key=lambda extent: extent.end)
            with self._opened() as file:
                if self._contig(file, last).is_followed_by_data():
                    raise self._stale

    def lines_at(self, contig: str, positions: Sequence[int]) -> Iterator[list[bytes]]:
        """Yield, in batches, the lines of a contig that lie at one of the ascending `positions`."""
        with self._opened() as file:
            yield from self._contig(file, self.contigs[contig]).at(positions)

    def spread(self, n_places: int) -> list[bytes]:
        """Return a few lines from each of at most `n_places` places throughout the file."""
        places = [
            (extent, bgzf_block)
            for extent in self.contigs.values()
            for bgzf_block in extent.bgzf_blocks
        ]
        lines = []
        with self._opened() as file:
            for extent, bgzf_block in places[:: len(places) // n_places + 1]:
                some = next(self._contig(file, extent).lines_from(bgzf_block), [])
                lines += some[:: len(some) // 20 + 1]
        return lines

    def _contig(self, file: BinaryIO, extent: Extent) -> "_Contig":
        return _Contig(file, extent, self.position_column, self._without_headers)

    @contextmanager
    def _opened(self) -> Iterator[BinaryIO]:
        with reading(self.path), self.path.open("rb", buffering=1 << 16) as file:
            try:
                yield file
            except (struct.error, zlib.error, DamagedGzip, ValueError, IndexError):
                raise self._stale from None


def _read_index(data: bytes) -> tuple[int, dict[str, Extent], int]:
    """Return the column of positions, the contigs, and the number of lines (0 in an old index)."""
    is_csi = data.startswith(b"CSI\1")
    if not is_csi and not data.startswith(b"TBI\1"):
        raise ValueError
    depth = struct.unpack_from("<i", data, 8)[0] if is_csi else 5
    at = 16 if is_csi else 8
    _, _, column, _, _, _, names_size = struct.unpack_from("<7i", data, at)
    names = data[at + 28 : at + 28 + names_size].decode().split("\0")[:-1]
    at += 28 + names_size + 4 * is_csi
    bin_header, n_bins_possible = (
        struct.Struct("<I8xi" if is_csi else "<Ii"),
        (8 ** (depth + 1) - 1) // 7,
    )
    contigs, n_lines = {}, 0
    for name in names:
        (n_bins,), pieces = struct.unpack_from("<i", data, at), []
        at += 4
        for _ in range(n_bins):
            number, n_chunks = bin_header.unpack_from(data, at)
            at += bin_header.size + 16 * n_chunks
            if number < n_bins_possible:
                pieces.append(data[at - 16 * n_chunks : at])
            else:  # the one beyond them holds counts
                n_lines += struct.unpack_from("<Q", data, at - 16)[0]
        if not is_csi:
            at += 4 + 8 * struct.unpack_from("<i", data, at)[0]
        if pieces:
            begins, ends = np.frombuffer(b"".join(pieces), "<u8").reshape(-1, 2).T
            contigs[name] = Extent(
                int(begins.min()), int(ends.max()), np.unique(begins >> 16).tolist()
            )
    return column - 1, contigs, n_lines


class _Contig:
    def __init__(self, file: BinaryIO, extent: Extent, column: int, clean: Cleaner) -> None:
        self._file, self._extent, self._column, self._clean = file, extent, column, clean
        self._first_position: Callable[[int], Any] = cache(self._peek)
        self._text = lru_cache(BGZF_BLOCKS_KEPT)(self._unpack)
        self._walked: list[int] = []
        self._lines_are_short = True

    def at(self, positions: Sequence[int]) -> Iterator[list[bytes]]:
        position_of, done = self._position_of, 0
        while done < len(positions):
            sought, n_idle = done, 0
            for lines in self.lines_from(self._bgzf_block_before(positions[done])):
                last, line, before, found = position_of(lines[-1]), 0, done, []
                while done < len(positions) and (wanted := positions[done]) <= last:
                    line = bisect_left(lines, wanted, line, key=position_of)
                    while line < len(lines) and position_of(lines[line]) == wanted:
                        found.append(lines[line])
                        line += 1
                    if wanted == last:  # the next BGZF block may have more of it
                        break
                    done += 1
                yield found
                if done == len(positions):
                    return
                n_idle = 0 if done > before else n_idle + 1
                # Long lines make a seek as dear as reading on through several BGZF blocks.
                is_far = positions[done] - last > 2 * (last - position_of(lines[0]))
                if (
                    done > sought
                    and is_far
                    and (len(lines) > FEW_LINES or n_idle > IDLE_BGZF_BLOCKS)
                ):
                    break
            else:
                return

    def lines_from(self, bgzf_block: int) -> Iterator[list[bytes]]:
        """Yield whole lines, a BGZF block at a time, from the first known to begin in this one."""
        begin, end, _ = self._extent
        is_first, rest = bgzf_block == begin >> 16, b""
        n_dropped = 0 if is_first else 1
        while bgzf_block <= end >> 16 and bgzf_block << 16 < end:
            text, size = self._text(bgzf_block)
            low = begin & 0xFFFF if bgzf_block == begin >> 16 else 0
            high = end & 0xFFFF if bgzf_block == end >> 16 else None
            text = rest + text[low:high]
            lines = io.BytesIO(text).readlines()  # much faster than split
            rest = lines.pop() if lines and not lines[-1].endswith(b"\n") else b""
            if lines:
                lines = lines[n_dropped:]
                if b"#" in text:
                    lines = io.BytesIO(self._clean(b"".join(lines))).readlines()
                if lines:
                    yield lines
                n_dropped = 0
            bgzf_block += size
        if rest and not n_dropped:
            yield [rest + b"\n"]

    def is_followed_by_data(self) -> bool:
        """Whether data follow. After the last contig, that shows an index of a shorter file."""
        bgzf_block, low = self._extent.end >> 16, self._extent.end & 0xFFFF
        file_size = self._file.seek(0, io.SEEK_END)
        while bgzf_block < file_size:
            text, size = self._text(bgzf_block)
            if rest := text[low:].strip():
                return not rest.startswith(b"#")
            bgzf_block, low = bgzf_block + size, 0
        return False

    def _position_of(self, line: bytes) -> int:
        return int(line.split(b"\t", self._column + 1)[self._column])

    def _bgzf_block_before(self, position: int) -> int:
        """Return the last BGZF block whose first whole line lies before `position`."""
        known = self._extent.bgzf_blocks
        after = bisect_left(known, position, 1, key=self._first_position)
        if self._walked[:1] != [known[after - 1]]:
            limit = known[after] if after < len(known) else self._extent.end >> 16
            self._walked = [known[after - 1]]
            while (bgzf_block := self._walked[-1] + self._size(self._walked[-1])) < limit:
                self._walked.append(bgzf_block)
        return self._walked[bisect_left(self._walked, position, 1, key=self._first_position) - 1]

    def _peek(self, bgzf_block: int) -> float:
        """Return the position of a BGZF block's first whole line, if possible from its start."""
        if self._lines_are_short and bgzf_block < self._extent.end >> 16:
            start = zlib.decompressobj(GZIP).decompress(self._packed(bgzf_block), PEEKED_BYTES)
            line = start.partition(b"\n")[2]
            self._lines_are_short = line.count(b"\t") > self._column + 1
            if self._lines_are_short and not line.startswith(b"#"):
                return self._position_of(line.partition(b"\n")[0])
        lines = next(self.lines_from(bgzf_block), None)
        return self._position_of(lines[0]) if lines else math.inf

    def _unpack(self, bgzf_block: int) -> tuple[bytes, int]:
        packed = self._packed(bgzf_block)
        return isal_zlib.decompress(packed, GZIP), len(packed)

    def _size(self, bgzf_block: int) -> int:
        self._file.seek(bgzf_block)
        return bgzf_block_size(self._file.read(HEADER_BYTES))

    def _packed(self, bgzf_block: int) -> bytes:
        size = self._size(bgzf_block)
        self._file.seek(bgzf_block)
        return self._file.read(size)
