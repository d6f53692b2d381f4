"""Helpers for the methods text of the report, and the papers that several parts of it cite."""

from collections.abc import Iterable


def joined(parts: Iterable[str]) -> str:
    """Return the distinct parts as "a, b and c"."""
    *first, last = dict.fromkeys(parts)
    return f"{', '.join(first)} and {last}" if first else last


def paper(cited_as: str, journal: str, doi: str) -> dict[str, str]:
    """Return an entry of the report's references. It is listed if the text has `cited_as`."""
    return {cited_as: f"{journal}. https://doi.org/{doi}"}


ACAT_PAPER = paper("Liu et al. 2019", "Am J Hum Genet 104:410", "10.1016/j.ajhg.2019.01.002")
REGENIE_PAPER = paper("Mbatchou et al. 2021", "Nat Genet 53:1097", "10.1038/s41588-021-00870-7")
