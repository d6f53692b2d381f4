"""A model without its folds recognises its training cohort in a store that was rebuilt."""

import numpy as np
import pandas as pd
import pytest

from helpers import write_store
from rvflow.deeprvat.training_cohort import check_other_carriers, sketch_carriers
from rvflow.runtime.errors import InputError
from rvflow.store.genotypes import Store

N_PEOPLE, N_SITES = 600, 3000


def cohort(seed):
    return (np.random.default_rng(seed).random((N_PEOPLE, N_SITES)) < 0.003).astype(float)


def store_of(path, genotypes, people):
    """As QC leaves it: only these people, and only the variants that they carry."""
    sites = np.flatnonzero(genotypes[people].any(axis=0))
    variants = pd.DataFrame({"chrom": "1", "pos": sites + 1, "ref": "A", "alt": "C"})
    samples = [f"s{row}" for row in range(N_PEOPLE)[people]]
    return Store(write_store(path, genotypes[people][:, sites], samples, variants))


@pytest.fixture(scope="module")
def trained_on(tmp_path_factory):
    with store_of(tmp_path_factory.mktemp("first") / "store.h5", cohort(0), slice(300)) as store:
        return sketch_carriers(store)


@pytest.mark.parametrize("people", [slice(1, 300), slice(100, 300), slice(600)])
def test_the_cohort_is_recognised_after_withdrawals_or_a_new_batch(trained_on, tmp_path, people):
    with store_of(tmp_path / "store.h5", cohort(0), people) as store:
        check_other_carriers("", store)  # a model of the first release has no sketch
        with pytest.raises(InputError, match="trained_people"):
            check_other_carriers(trained_on, store)


@pytest.mark.parametrize(("seed", "people"), [(0, slice(300, 600)), (1, slice(300))])
def test_other_people_pass_even_under_the_same_ids(trained_on, tmp_path, seed, people):
    with store_of(tmp_path / "store.h5", cohort(seed), people) as store:
        assert sketch_carriers(store) not in ("", trained_on)
        check_other_carriers(trained_on, store)


def test_a_few_people_leave_no_sketch(tmp_path):
    with store_of(tmp_path / "store.h5", cohort(0), slice(4)) as store:
        assert sketch_carriers(store) == ""
