"""Reads VCF and BCF files, through htslib."""

import subprocess
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from cyvcf2 import VCF

from rvflow.formats.bgzf import bgzipped_start
from rvflow.formats.calls.base import NO_ALLELE, NO_CALL, CallReader, Calls, Record
from rvflow.formats.calls.vcf_parts import piped_part
from rvflow.formats.genomes.fasta import Reference
from rvflow.programs.bcftools import bcftools_command
from rvflow.runtime.errors import InputError
from rvflow.runtime.files import reading
from rvflow.runtime.left_out import leave_out

BGZF_END = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")
HOMOZYGOUS_REF = 3 << 32 | 3
WITHOUT_DEPTHS = (
    "The depth, allele balance and coverage filters need DP and AD. To switch those off, set "
    "`qc: {use_depths: false}` in the config."
)


class Reader(CallReader):
    """A VCF or BCF file. Only a bgzipped VCF can be read in parts."""

    def __init__(self, path: Path) -> None:
        _check_whole(path)
        try:
            vcf = VCF(str(path))
        except Exception:  # cyvcf2 raises no narrower type
            raise InputError(
                f"{path} has no valid VCF or BCF header. Check that it is such a file, and that no "
                "sample ID occurs twice."
            ) from None
        super().__init__(path, vcf.samples)

    @classmethod
    def check_whole(cls, *files: Any) -> None:
        _check_whole(*files)

    def records(
        self, reference: Reference | None, with_depths: bool, part: tuple[int, int] = (1, 1)
    ) -> Iterator[Record]:
        n_without_alt = 0
        for variant in self._variants(part):
            place = f"{variant.CHROM}:{variant.POS}"
            if not variant.ALT:
                n_without_alt += 1
                continue
            contig, ref = variant.CHROM, variant.REF.upper()
            if reference:
                contig = reference.contig(contig, self.path)
                if not reference.has(contig, variant.POS, ref):
                    raise reference.mismatch(contig, variant.POS, ref, self.path)
            try:
                calls = _calls(variant)
                depths = _depths(variant, calls) if with_depths else (None, None)
            except InputError as error:
                raise InputError(f"{self.path}, at {place}: {error}") from None
            alts = [alt.upper() for alt in variant.ALT]
            failed = [name for name in variant.FILTERS if name != "PASS"]
            yield Record(contig, variant.POS, ref, alts, calls, failed, *depths)
        leave_out(self.path, "line", n_without_alt, "they have no ALT allele")

    def _variants(self, part: tuple[int, int]) -> Iterator[Any]:
        """Yield cyvcf2's records. If the faster parser stops, the other goes on from its place."""
        n_read, place = 0, "the header" if part[0] == 1 else f"{(part[0] - 1) / part[1]:.0%} of it"
        # bcftools parses text at twice the speed of the htslib in cyvcf2's wheel. But it stops at a
        # contig or field that the header lacks, which VCF itself allows.
        is_bcf = bgzipped_start(self.path) == b"BC"
        for parse in [_parsed] if is_bcf else [_parsed_by_bcftools, _parsed]:
            with suppress(Exception):
                with self._source(part) as source, closing(parse(source)) as variants:
                    for variant in islice(variants, n_read, None):
                        n_read, place = n_read + 1, f"{variant.CHROM}:{variant.POS}"
                        yield variant
                return
        raise InputError(
            f"{self.path} is damaged or truncated: the record after {place} cannot be read. "
            "Copy or make the file again."
        )

    @contextmanager
    def _source(self, part: tuple[int, int]) -> Iterator[int]:
        """Yield a file descriptor from which the part can be read as a whole VCF."""
        if part[1] > 1:
            with piped_part(self.path, part) as pipe:
                yield pipe
        else:
            with self.path.open("rb") as file:
                yield file.fileno()


def _parsed(source: int) -> Generator[Any, None, None]:
    with closing(VCF(f"/dev/fd/{source}")) as variants:
        yield from variants


def _parsed_by_bcftools(source: int) -> Generator[Any, None, None]:
    command = bcftools_command("view", "--no-version", "--output-type", "u", "-")
    with subprocess.Popen(
        command, stdin=source, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as parser:
        assert parser.stdout is not None
        try:
            yield from _parsed(parser.stdout.fileno())
            if parser.wait():
                raise subprocess.CalledProcessError(parser.returncode, command)
        finally:
            parser.kill()  # the caller may stop early, with the pipe full


def _calls(variant: Any) -> Calls:
    if "GT" not in variant.FORMAT:
        raise InputError("the record has no GT field. Export the calls with GT.")
    # BCF's own coding, 2 x (allele + 1) + phase, is several times faster to get than the alleles.
    codes = variant.format("GT", vtype=int)
    if codes.shape[1] > 2:
        raise InputError("a call has more than two alleles. Give diploid or haploid calls.")
    if codes.shape[1] == 1:
        codes = np.pad(codes, ((0, 0), (0, 1)), constant_values=-1)
    samples = np.flatnonzero((codes | 1).view(np.uint64) != HOMOZYGOUS_REF)
    first, second = codes[samples].T
    second = np.where(second < 0, NO_ALLELE, (second >> 1) - 1)
    calls = Calls(samples, np.maximum((first >> 1) - 1, NO_CALL), second)
    if np.maximum(calls.first, calls.second).max(initial=0) > len(variant.ALT):
        raise InputError("a call names an allele that ALT lacks. Mend the record.")
    return calls


def _integers(variant: Any, field: str) -> np.ndarray:
    values = variant.format(field)
    if values is None or values.dtype.kind != "i":
        raise InputError(f"the header must declare {field} as Integer. {WITHOUT_DEPTHS}")
    return values


def _depths(variant: Any, calls: Calls) -> tuple[np.ndarray, np.ndarray]:
    """Return the depth of every sample, and the reads of the `calls` as calls x alleles."""
    fields, n_alleles = variant.FORMAT, len(variant.ALT) + 1
    if "AD" in fields:
        reads = _integers(variant, "AD")
        alleles = np.tile(np.arange(reads.shape[1]), (len(calls.samples), 1))
    elif "LAD" in fields and "LAA" in fields:
        # Local alleles: LAD holds REF, and then the ALT alleles that each sample's LAA lists.
        reads, listed = _integers(variant, "LAD"), _integers(variant, "LAA")[calls.samples]
        spare = max(0, reads.shape[1] - 1 - listed.shape[1])
        alleles = np.pad(listed, ((0, 0), (1, spare)), constant_values=((0, 0), (0, -1)))
        alleles = alleles[:, : reads.shape[1]]
    else:
        raise InputError(f"FORMAT is {':'.join(fields)}. {WITHOUT_DEPTHS}")
    call_reads = reads[calls.samples]
    fits = (alleles >= 0) & (alleles < n_alleles)
    rows, places = np.nonzero((call_reads >= 0) & fits)
    allele_depths = np.full((len(call_reads), n_alleles), -1)
    allele_depths[rows, alleles[rows, places]] = call_reads[rows, places]
    # AD may have any length, if it is plain which reads belong to a heterozygote's alleles.
    is_het = (calls.first >= 0) & (calls.second >= 0) & (calls.first != calls.second)
    hets = np.flatnonzero(is_het & (call_reads >= 0).any(axis=1))
    lacks_alt = allele_depths[hets, np.maximum(calls.first, calls.second)[hets]] < 0
    if lacks_alt.any() or ((call_reads >= 0) & ~fits)[hets].any():
        raise InputError(
            f"a heterozygote's AD does not have one number per allele. {WITHOUT_DEPTHS}"
        )
    if "DP" in fields:
        depth = _integers(variant, "DP")[:, 0]
    else:
        depth = np.where(reads[:, 0] < 0, -1, np.maximum(reads, 0).sum(axis=1))
    return depth, np.maximum(allele_depths, 0)


def _check_whole(path: Path) -> None:
    """Refuse a truncated file. htslib only warns if it ends between BGZF blocks or in a field."""
    with reading(path), path.open("rb") as file:
        start = file.read(16)
        file.seek(max(0, path.stat().st_size - len(BGZF_END)))
        end = file.read()
    if start[:4] == BGZF_END[:4] and start[12:14] == b"BC" and end != BGZF_END:
        raise InputError(f"{path} is truncated: its end-of-file marker is missing. Copy it again.")
    if start.startswith(b"##") and not end.endswith(b"\n"):
        raise InputError(
            f"{path} looks truncated: it stops within a line. Copy it again or, if it is whole, "
            "end it with a line break."
        )
