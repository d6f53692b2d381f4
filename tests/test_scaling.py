"""Work that is split to bound its memory or its time gives the results of the whole."""

import numpy as np
import pandas as pd

from cohorts import cohort, nulls_of
from helpers import genes_on_disk, write_store
from rvflow.methods.engine import load_method, run_method
from rvflow.methods.frequencies import write_frequencies
from rvflow.methods.outcomes import as_table, load_outcomes, save_outcomes
from rvflow.methods.slrt import finish_blocks
from rvflow.store import genotypes as store_module


def test_alleles_counted_in_blocks_on_several_cores(tmp_path, monkeypatch):
    monkeypatch.setattr(store_module, "CALLS_PER_BLOCK", 100)
    genotypes, included = cohort(0)[0], np.arange(1200) % 5 > 0
    store = write_store(tmp_path / "store.h5", genotypes)
    write_frequencies(store, included, tmp_path / "out.parquet", n_workers=3)
    expected = np.nanmean(genotypes[included], axis=0) / 2
    assert np.allclose(pd.read_parquet(tmp_path / "out.parquet")["MAF"], expected)


def test_nulls_are_pooled_across_blocks(tmp_path):
    genotypes, annotations, covariates, traits = cohort(1, effect=0.2)
    source, genes = genes_on_disk(tmp_path, genotypes, annotations)
    nulls = nulls_of(covariates, traits[["normal"]])
    method = load_method("monti", source, {"threshold": 0.5, "null_draws": 20_000})
    parts = [as_table(run_method(method, own, nulls)) for own in (genes[:1], genes[:0], genes[1:])]
    blocks, outputs = ([tmp_path / f"{name}{n}" for n in range(3)] for name in ("in", "out"))
    for path, part in zip(blocks, parts, strict=True):
        save_outcomes(path, part)
    finish_blocks(blocks, outputs, method.settings)
    whole, split = (
        table.sort_values("gene_id", kind="stable", ignore_index=True)
        for table in (method.finish(load_outcomes(blocks)), load_outcomes(outputs))
    )
    assert whole.query("dof > 0 and log_p < 0")["gene_id"].nunique() == 3
    pd.testing.assert_frame_equal(split, whole)
