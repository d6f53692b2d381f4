"""Checks by their alleles that a file's variants lie on the study's genome build.

These files may give either allele first. On the right build, one of a variant's two alleles is the
reference's. On another, that is so for half of the SNVs at most, and only by chance.
"""

import pandas as pd

from rvflow.formats.genomes.contigs import plink_contig_keys
from rvflow.formats.genomes.fasta import Reference
from rvflow.runtime.errors import InputError

MOST_MISFITS = 0.2  # as a fraction of the variants compared
SITES_COMPARED = 1000
FEWEST_TO_SHOW_A_SHIFT = 10
OTHER_BUILD = (
    "The file is probably of another genome build, such as GRCh37 for GRCh38, or its alleles are "
    "of the minus strand. Use a file of the genotypes' build, or lift this one over."
)
ZERO_BASED = "They fit one base further on, so its positions start at 0. Add 1 to each."


def spread(sites: pd.DataFrame) -> pd.DataFrame:
    """Return at most SITES_COMPARED rows, evenly spaced over the table."""
    return sites.iloc[:: len(sites) // SITES_COMPARED + 1]


def check_fits_fasta(origin: object, sites: pd.DataFrame, reference: Reference) -> None:
    """Refuse variants of another build than the FASTA's.

    `sites` has the columns `key` (the contig key), `pos`, `ref` and `alt`. `origin` names their
    file in the message.
    """
    known = [key for key in sites["key"].unique() if reference.find_contig(key)]
    sites = _spelt_in_bases(spread(sites[sites["key"].isin(known)]))
    sites["contig"] = reference.respell(sites["key"])

    def fits(shift: int) -> pd.Series:
        verdicts = [
            _fits(reference, site.contig, site.pos + shift, (site.ref, site.alt))
            for site in sites.itertuples()
        ]
        return pd.Series(verdicts, sites.index, "boolean").dropna()

    if _are_too_many(misfits := ~fits(0)):
        is_shifted = len(misfits) >= FEWEST_TO_SHOW_A_SHIFT and not _are_too_many(~fits(1))
        cause = ZERO_BASED if is_shifted else OTHER_BUILD
        raise _refusal(origin, sites, misfits, reference.name, cause)


def check_fits_variants(origin: object, sites: pd.DataFrame, cohort: pd.DataFrame) -> None:
    """Refuse variants of another build than the cohort's, for a study that has no FASTA.

    `sites` is as for `check_fits_fasta`. Only positions at which `cohort` (chrom, pos, ref) has a
    variant can be compared.
    """
    bases = cohort[["pos"]].assign(
        key=plink_contig_keys(cohort["chrom"]), base=cohort["ref"].str[0]
    )
    sites = _spelt_in_bases(sites[sites["pos"].isin(bases["pos"])]).merge(
        bases.drop_duplicates(["key", "pos"])
    )
    misfits = (sites["ref"].str[0] != sites["base"]) & (sites["alt"].str[0] != sites["base"])
    if _are_too_many(misfits):
        raise _refusal(origin, sites, misfits, "the genotypes", OTHER_BUILD)


def _spelt_in_bases(sites: pd.DataFrame) -> pd.DataFrame:
    """Drop sites that say nothing about the build: position 0, and alleles such as I, D or 0."""
    is_spelt = sites["ref"].str.fullmatch("[ACGT]+") & sites["alt"].str.fullmatch("[ACGT]+")
    return sites[is_spelt & (sites["pos"] > 0)].reset_index(drop=True)


def _fits(reference: Reference, contig: str, pos: int, alleles: tuple[str, str]) -> bool | None:
    """Whether the FASTA has one of the alleles at this position, or None where it is masked."""
    if pos > reference.length(contig):
        return False
    if reference.has(contig, pos, "N"):
        return None
    return any(reference.has(contig, pos, allele) for allele in alleles)


def _are_too_many(misfits: pd.Series) -> bool:
    return bool(misfits.sum() > MOST_MISFITS * len(misfits))


def _refusal(
    origin: object, sites: pd.DataFrame, misfits: pd.Series, other: object, cause: str
) -> InputError:
    site = sites.loc[misfits.idxmax()]
    return InputError(
        f"{origin} does not fit {other}: for {misfits.sum():,} of {len(misfits):,} variants compared, "
        f"neither allele is the reference's, as at {site['key']}:{site['pos']} "
        f"{site['ref']}/{site['alt']}. {cause}"
    )
