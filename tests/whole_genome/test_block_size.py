"""Blocks of SNPs grow in a small cohort, whose predictions would absorb each person's own value."""

import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from rvflow.store.frames import save_frame
from rvflow.whole_genome.snps import KIND, block_size_for, load_blocks


@given(
    st.lists(st.integers(1, 20_000), min_size=2, max_size=6),
    st.integers(10, 5000),
    st.integers(100, 20_000),
)
def test_the_size_is_the_first_that_leaves_fifty_people_a_block(counts, least, n_people):
    sizes = np.arange(least, max(least, min(max(counts), 5000)) + 1)
    is_enough = 50 * np.ceil(np.c_[counts] / sizes).sum(axis=0) <= n_people
    expected = sizes[is_enough][0] if is_enough.any() else sizes[-1]
    chromosomes = pd.Series(np.repeat(range(len(counts)), counts))
    assert block_size_for(chromosomes, least, n_people) == expected


def test_larger_blocks_keep_every_snp(tmp_path):
    save_frame(tmp_path / "snps", KIND, pd.DataFrame({"chromosome": np.repeat([1, 2], 1000)}))
    for n_people, sizes in ((1000, [100] * 20), (200, [500] * 4)):
        assert list(map(len, load_blocks([tmp_path / "snps"], 100, n_people))) == sizes
