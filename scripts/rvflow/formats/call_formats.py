"""Lists the formats of call files, without importing their libraries.

Each format has a reader in the `formats.calls` module of its name.
"""

from pathlib import Path
from typing import NamedTuple


class CallFormat(NamedTuple):
    """What planning a run needs to know about one format of call files."""

    description: str
    library: str
    # The main file's suffix, and then those of the files beside it, each with its alternatives.
    suffixes: tuple[tuple[str, ...], ...] = ()
    optional: tuple[str, ...] = ()
    # Whether a large file can always be split among jobs. A VCF can only if it is bgzipped.
    seekable: bool = True
    # A low estimate of its files' size, as a multiple of the size of the genotype store.
    bulk: int = 1


CALL_FORMATS = {
    "vcf": CallFormat("VCF or BCF files", "cyvcf2", seekable=False, bulk=10),
    "plink": CallFormat(
        "PLINK 1 .bed files", "pysnptools", ((".bed",), (".bim",), (".fam",)), bulk=10
    ),
    "pgen": CallFormat(
        "PLINK 2 .pgen files", "pgenlib", ((".pgen",), (".pvar", ".pvar.zst"), (".psam",))
    ),
    "bgen": CallFormat("BGEN files of hard calls", "bgen", ((".bgen",),), (".sample",)),
}


def with_companions(path: Path, call_format: str) -> list[Path]:
    """Return a call file and those that belong beside it. `path` may be their stem, as in PLINK."""
    suffixes = CALL_FORMATS[call_format].suffixes
    if not suffixes:
        return [path]
    stem = str(path).removesuffix(suffixes[0][0])
    options = [[Path(stem + suffix) for suffix in group] for group in suffixes]
    files = [next(filter(Path.is_file, group), group[0]) for group in options]
    optional = [Path(stem + suffix) for suffix in CALL_FORMATS[call_format].optional]
    return files + [file for file in optional if file.is_file()]
