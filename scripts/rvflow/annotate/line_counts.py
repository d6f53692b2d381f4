"""Counts what became of the lines of a user's annotation file, and says why few of them match."""

from collections import Counter
from dataclasses import dataclass, field

from rvflow.runtime.left_out import leave_out

FRACTION_BY_CHANCE, NUMBER_BY_CHANCE = 0.001, 2
CLEAR_LEAD = 5
USED = "used"
# Each reason completes the words "left out because".
OTHER_CONTIG = "they lie on contigs on which no gene has a variant"
NO_VARIANT = "they match no variant that the cohort has in a gene"
NOT_BASES = "their alleles are not spelt in bases"
SWAPPED = "they match a variant only with REF and ALT swapped"
OTHER_GENE = "their variant does not belong to the gene that they name"

ANY_CAUSE = (
    "Check that it uses the same genome build and contig names, 1-based positions, left-aligned "
    "alleles and, if it names genes, the gene model's IDs."
)
GENE_CAUSE = (
    "It lists the cohort's variants, but with no value for their genes. Name the genes by the gene "
    "model's IDs or symbols."
)


@dataclass
class LineCounts:
    """Lines by their fate, which is USED or the reason why they are left out."""

    fates: Counter[str] = field(default_factory=Counter)
    n_shifted: int = 0  # of those that match no variant, how many would one base further on

    @property
    def are_used_beyond_chance(self) -> bool:
        """Whether more lines match than they would if the file were of another build."""
        n_used, n_lines = self.fates[USED], self.fates.total()
        return n_used > max(FRACTION_BY_CHANCE * n_lines, min(NUMBER_BY_CHANCE, n_lines // 2))

    def likely_cause(self) -> str:
        """Say why few lines match, and what to do about it."""
        fates, n_used = self.fates, self.fates[USED]
        if fates[OTHER_CONTIG] == fates.total() > 0:
            return "No gene on its contigs has a variant. Check its contig names."
        if fates[NOT_BASES] > fates.total() / 2:
            return "Its alleles are not spelt as in a VCF. Give bases, with an indel's anchor base."
        if fates[OTHER_GENE] > n_used:
            return GENE_CAUSE
        # On another build, a few lines match either way by chance.
        if fates[SWAPPED] > CLEAR_LEAD * max(n_used, self.n_shifted):
            return "Its lines match with REF and ALT swapped. Give the reference's allele as REF."
        if self.n_shifted > CLEAR_LEAD * max(n_used, fates[SWAPPED]):
            return "Its lines match one base further on. Give positions that start at 1."
        return ANY_CAUSE

    def enter(self, source: str) -> None:
        """Count the lines of `source` that are not used as left out, each with its reason."""
        for fate, number in self.fates.items():
            if fate != USED:
                leave_out(source, "line", number, fate)
