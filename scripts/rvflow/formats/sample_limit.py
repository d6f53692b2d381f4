"""Refuses too large a cohort before its IDs are parsed, which would take minutes and gigabytes."""

import gzip
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from rvflow.runtime.errors import InputError

MAX_SAMPLES = 10_000_000
FIXED_VCF_COLUMNS = 9
HEADER_STARTS = b"#", b"FID", b"IID"


def check_sample_count(path: Path, n_samples: int) -> None:
    """Refuse a file that holds more samples than the limit."""
    if n_samples > MAX_SAMPLES:
        raise InputError(
            f"{path} holds {n_samples:,} samples, and rvflow's limit is {MAX_SAMPLES:,}. Split the "
            "cohort, and analyse each part on its own."
        )


def check_call_files(call_format: str, files: Sequence[Path]) -> None:
    """Refuse call files of too many samples. Any damage is left for their reader to report."""
    if count := COUNTERS.get(call_format):
        with suppress(OSError, EOFError, zlib.error):
            check_sample_count(files[0], count(files))


def _in_vcf_header(files: Sequence[Path]) -> int:
    """Count the samples of a VCF or a BCF, which has the same header after a few more bytes."""
    with files[0].open("rb") as file:
        is_packed = file.peek(2).startswith(b"\x1f\x8b")
        for number, line in enumerate(gzip.GzipFile(fileobj=file) if is_packed else file):
            if line.startswith(b"#CHROM"):
                return line.count(b"\t") + 1 - FIXED_VCF_COLUMNS
            if number > 4 and not line.startswith(b"#"):  # BCF's length may hold line breaks
                break
    return 0


def _in_sample_table(files: Sequence[Path]) -> int:
    """Count the lines of a .fam or .psam, or give 0 if it is too small to pass the limit."""
    if files[-1].stat().st_size < 2 * MAX_SAMPLES:
        return 0
    with files[-1].open("rb") as file:
        first = next((line for line in file if not line.startswith(HEADER_STARTS)), b"")
        pieces = iter(lambda: file.read(1 << 20), b"")
        return bool(first) + sum(piece.count(b"\n") for piece in pieces)


def _in_bgen_header(files: Sequence[Path]) -> int:
    with files[0].open("rb") as file:
        header = file.read(20)
    return int.from_bytes(header[12:16], "little") if header[16:] in (b"bgen", bytes(4)) else 0


COUNTERS: dict[str, Callable[[Sequence[Path]], int]] = {
    "vcf": _in_vcf_header,
    "plink": _in_sample_table,
    "pgen": _in_sample_table,
    "bgen": _in_bgen_header,
}
