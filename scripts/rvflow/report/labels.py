"""How the report names and colours each method, and counts things."""

import zlib

from rvflow.config.methods import METHODS

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = {
    "blue": "#0072B2",
    "vermilion": "#D55E00",
    "green": "#009E73",
    "purple": "#CC79A7",
    "orange": "#E69F00",
    "sky blue": "#56B4E9",
    "black": "#333333",
}
PALETTE = list(COLOURS.values())
SPARE_COLOURS = ["#882255", "#44AA99", "#999933", "#332288"]


def method_label(method: str) -> str:
    """Return the name under which the report shows a method."""
    return METHODS[method].label


def method_colour(method: str) -> str:
    """Return the colour that a method declares, or else a spare one that its name decides."""
    if colour := METHODS[method].colour:
        return COLOURS[colour]
    return SPARE_COLOURS[zlib.crc32(method.encode()) % len(SPARE_COLOURS)]


def counted(n: int, noun: str) -> str:
    """Return a number with its noun, such as "1 gene" or "1,200 genes"."""
    return f"{n:,} {noun}{'s' * (n != 1)}"


def corrected_over(correction: str) -> str:
    """Return the words for the tests that a multiple-testing correction runs over."""
    wider = {
        "all_genes": "all genes of the gene model, for each trait and method",
        "all_tests": "each method's tests of all genes and traits",
    }
    return wider.get(correction, "the genes tested for each trait and method")
