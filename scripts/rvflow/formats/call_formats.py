"""The formats of call files. Each has a reader in the `formats.calls` module of its name."""

from typing import NamedTuple


class CallFormat(NamedTuple):
    description: str
    library: str
    # The main file's suffix, and then those of the files beside it, each with its alternatives.
    suffixes: tuple[tuple[str, ...], ...] = ()
    optional: tuple[str, ...] = ()
    # Whether a large file can be shared out among jobs.
    seekable: bool = True
    # How many times the store's size its files have, on the low side.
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
