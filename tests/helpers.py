"""Running rvflow as a user does, and small inputs built from arrays."""

import io
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import yaml
from scipy import sparse

from rvflow.association.engine import load_method, run_method
from rvflow.association.outcomes import as_table
from rvflow.association.quantiles import write_quantiles
from rvflow.config.settings.variants import VariantFilter
from rvflow.formats.columns import STORE_ROW
from rvflow.qc.join import QcFiles
from rvflow.stats.design import from_columns
from rvflow.stats.null import fit_null, orthonormal_basis
from rvflow.store.annotations import save_annotations
from rvflow.store.genotype_writer import create_store
from rvflow.store.genotypes import MISSING, Store
from rvflow.units.frequencies import write_frequencies
from rvflow.units.genes import GeneSource

ROOT = Path(__file__).parents[1]


def rvflow(*arguments, fails=False, cwd=None):
    done = subprocess.run(
        [sys.executable, "-m", "rvflow", *map(str, arguments)],
        capture_output=True,
        text=True,
        cwd=cwd,
    )
    done.text = done.stdout + done.stderr
    assert bool(done.returncode) == fails, done.text[-3000:]
    return done


def run(config, *arguments, fails=False):
    return rvflow("run", config, *arguments, fails=fails, cwd=Path(config).parent)


def planned_jobs(config, *targets):
    lines = run(config, *targets, "-n").text.splitlines()
    return {line.split()[1].rstrip(":") for line in lines if line.startswith("rule ")} - {"all"}


def write_config(folder, name="config.yaml", **content):
    path = folder / name
    path.write_text(yaml.safe_dump(content, sort_keys=False))
    return path


def read_tsv(path, **options):
    return pd.read_csv(path, sep="\t", **options)


def sorted_calls(source):
    calls = read_tsv(source, dtype=str, keep_default_na=False)
    return sorted(map(tuple, calls.to_numpy()))


def exported_calls(results):
    return sorted_calls(io.StringIO(rvflow("export", "calls", results).stdout))


def design_of(dense):
    """People x columns, with NaN for a missing call."""
    columns = sparse.csr_array(np.asarray(dense, float).T)
    return from_columns(columns, columns.data)


def dense_of(design, n):
    dense = np.zeros((n, design.n_columns))
    dense[np.repeat(design.samples, np.diff(design.offsets)), design.columns] = design.values
    return dense


def null_of(covariates, trait, binary):
    return fit_null(orthonormal_basis(covariates, np.ones(len(trait), bool)), trait, binary)


def gene_source(store, annotations, folder, **rule):
    """With frequencies among everyone."""
    with Store(store) as opened:
        write_frequencies(store, np.ones(opened.n_samples, bool), folder / "frequencies.pq")
    return GeneSource(store, annotations, folder / "frequencies.pq", VariantFilter(**rule))


def genes_on_disk(folder, genotypes, annotations, max_maf=0.5):
    """A source and its gene table. `annotations` has a row per variant, with its `gene_id`."""
    folder.mkdir(exist_ok=True)
    store = write_store(folder / "store.h5", genotypes)
    rows = annotations.reset_index(drop=True).assign(MAF=0.0, MAF_MB=0.0)
    rows = rows.assign(pos=rows.get("pos", rows.index + 1), **{STORE_ROW: rows.index})
    save_annotations(folder / "annotations", "1", rows)
    write_quantiles(folder / "quantiles.pq", folder / "annotations", None)
    source = gene_source(store, folder / "annotations", folder, max_maf=max_maf)
    genes = rows.groupby("gene_id").size().reset_index(name="n_variants").assign(chrom="1")
    return replace(source, quantiles=folder / "quantiles.pq"), genes


def outcomes_of(name, source, genes, nulls, **settings):
    method = load_method(name, source, settings)
    return method.finish(as_table(run_method(method, genes, nulls)))


def qc_files(folder):
    names = "store.h5", "variants.parquet", "samples.tsv", "summary.tsv", "distributions.tsv"
    return QcFiles(*(folder / name for name in names))


def write_store(path, genotypes, samples=None, variants=None):
    """`genotypes` is people x variants, with NaN for a missing call."""
    n, m = genotypes.shape
    if variants is None:
        variants = pd.DataFrame({"chrom": "1", "pos": np.arange(m) + 1, "ref": "A", "alt": "C"})
    with create_store(path, samples or [f"s{i}" for i in range(n)]) as store:
        store.append(sparse.csr_array(np.nan_to_num(genotypes, nan=MISSING).astype(np.int8).T))
        store.describe(variants)
    return path
