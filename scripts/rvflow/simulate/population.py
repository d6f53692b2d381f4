"""Who the people are: their ancestries, and the parents whom siblings share."""

import numpy as np
from scipy import sparse

from rvflow.simulate.genotypes import draw_calls
from rvflow.simulate.scenario import Scenario

PRIVATE_FRACTION = 0.5  # of rare variants, which only one ancestry has


class Population:
    """Each person's family, and their `ancestry`, which is true for the second one."""

    def __init__(self, scenario: Scenario) -> None:
        self._rng = np.random.default_rng([scenario.seed, 2])  # so as to change no other draw
        self.n, self.siblings = scenario.samples, scenario.siblings
        self.n_families = -(-self.n // self.siblings)
        self.family = self._rng.permutation(self.n) // self.siblings
        self.family_ancestry = (
            np.arange(self.n_families) < scenario.second_ancestry * self.n_families
        )
        self.ancestry = self.family_ancestry[self.family]

    def inherit(self) -> np.ndarray:
        """Draw 2 x people: which of their family's four haplotypes each inherits at one locus."""
        return 4 * self.family + [[0], [2]] + self._rng.integers(0, 2, (2, self.n))

    def rare_calls(self, rng: np.random.Generator, counts: np.ndarray) -> sparse.csr_array:
        """Draw one gene's calls as variants x people, with about these allele counts."""
        if self.siblings == 1 and not self.ancestry.any():
            return draw_calls(rng, counts, self.n)
        inherited = self.inherit().ravel()
        copies = 1 + (self.siblings - 1) / 2  # of a person's haplotype, in their family
        variants = np.repeat(np.arange(len(counts)), np.ceil(counts / copies).astype(int))
        # The first ancestry's copies follow the second's.
        by_ancestry = inherited[np.argsort(~np.tile(self.ancestry, 2), kind="stable")]
        border = 2 * self.ancestry.sum()
        ranges = np.array([[0, border], [border, 2 * self.n], [0, 2 * self.n]])
        origin = np.where(rng.random(len(counts)) < self.ancestry.mean(), 0, 1)
        origin[rng.random(len(counts)) > PRIVATE_FRACTION] = 2
        haplotypes = by_ancestry[rng.integers(*ranges[origin[variants]].T)]
        shape = len(counts), 4 * self.n_families
        carried = sparse.csr_array((np.ones(len(variants), bool), (variants, haplotypes)), shape)
        people = np.tile(np.arange(self.n), 2)
        passed = sparse.csr_array(
            (np.ones(2 * self.n, np.int8), (inherited, people)), (shape[1], self.n)
        )
        return (carried.astype(np.int8) @ passed).sorted_indices()

    def sibling_pairs(self) -> np.ndarray:
        """Return pairs x 2: the numbers of every two people of one family."""
        members = np.argsort(self.family, kind="stable")
        pairs = [
            np.column_stack([members[:-gap], members[gap:]]) for gap in range(1, self.siblings)
        ]
        return np.concatenate(
            [
                candidates[self.family[candidates[:, 0]] == self.family[candidates[:, 1]]]
                for candidates in pairs
            ]
        )
