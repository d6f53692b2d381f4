"""How the report names and colours each method, and counts things."""

import zlib

from rvflow.config.methods import REGENIE_SCORES, REGENIE_SETS

# Okabe and Ito's colours, which colour-blind readers can tell apart.
PALETTE = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#333333"]
METHODS = {
    "deeprvat": ("DeepRVAT", PALETTE[0]),
    "burden_skat": ("Burden/SKAT", PALETTE[1]),
    "staar": ("STAAR", PALETTE[2]),
    "monti": ("Monti et al.", PALETTE[3]),
    "omnibus": ("Omnibus", PALETTE[6]),
    REGENIE_SCORES: ("DeepRVAT in REGENIE", PALETTE[5]),
    REGENIE_SETS: ("Burden/SKAT in REGENIE", PALETTE[4]),
}
SPARE_COLOURS = ["#882255", "#44AA99", "#999933", "#332288"]


def method_label(method: str) -> str:
    return METHODS[method][0] if method in METHODS else method


def method_colour(method: str) -> str:
    spare = SPARE_COLOURS[zlib.crc32(method.encode()) % len(SPARE_COLOURS)]
    return METHODS[method][1] if method in METHODS else spare


def counted(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'s' * (n != 1)}"


def corrected_over(correction: str) -> str:
    wider = {
        "all_genes": "all genes of the gene model, for each trait and method",
        "all_tests": "each method's tests of all genes and traits",
    }
    return wider.get(correction, "the genes tested for each trait and method")
