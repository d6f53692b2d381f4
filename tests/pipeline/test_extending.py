"""A method, an annotation source and a genotype format, each from new files and at most one line."""

import shutil

import numpy as np
import pytest
import yaml

from helpers import ROOT, read_tsv, run, rvflow, write_config
from rvflow.store.genotypes import Store

DECLARATION = """
from dataclasses import dataclass

from rvflow.config.declaration import Declaration
from rvflow.config.prose import joined, paper
from rvflow.config.settings import setting


@dataclass(frozen=True)
class CollapseSettings:
    least: float = setting(2.0, "A variant needs at least this oddness.", ge=0)


class Method(Declaration):
    label = "Odd collapsing"
    settings = CollapseSettings
    references = paper("Odd et al. 2000", "J Odd 1:1", "10.0/odd")
    relative_cost = 0.5

    def methods_text(self, record):
        yield f"The masks {joined(record.masks[self.name])} were collapsed (Odd et al. 2000)."
"""
METHOD = """
from rvflow.association.engine import Mask, Method, Test
from rvflow.units.masks import holds
from rvflow.stats.association import column_test
from rvflow.stats.design import select, weighted_max


class Description(Method):
    def __init__(self, source, settings):
        super().__init__(source, settings)
        self.rules = {"odd": f"oddness >= {settings.least}"}

    def masks(self, gene):
        if (chosen := holds(self.rules["odd"], gene.columns)).any():
            yield Mask("odd", select(gene.genotypes, chosen), gene.columns["oddness"][chosen])

    def tests(self, mask, carriers):
        yield Test("max", column_test(carriers.null, weighted_max(mask.genotypes, mask.weights)))
"""
SOURCE = """
from rvflow.annotate.lookup import Lookup


class Oddness(Lookup):
    columns = ("oddness",)

    def fields(self, file):
        return [file.need("odd")]

    def values(self, file, found):
        return found[[]].assign(oddness=file.numbers(found[file.need("odd")], found))


SOURCE = Oddness
"""
FORMAT = """
import numpy as np

from rvflow.formats.calls.base import Calls, HardCallReader, Site


class Reader(HardCallReader):
    def __init__(self, path):
        self._file = dict(np.load(path))
        super().__init__(path, self._file["samples"].tolist())
        self.n_sites = len(self._file["sites"])

    def sites(self, rows):
        for chrom, pos, ref, alt in self._file["sites"][rows].tolist():
            yield Site(chrom, int(pos), [ref, alt], ".")

    def calls(self, row, allele):
        return Calls.from_counts(allele, self._file["counts"][row])

    def dosages(self, rows):
        return self._file["counts"][rows].astype(np.float32)
"""
# The new file and its text; then the file to register it in, the line to follow, and the new line.
ADDITIONS = [
    (
        "annotate/sources/oddness.py",
        SOURCE,
        "config/annotations.py",
        "class Annotations(Section):",
        'oddness: Files | None = _source("Odd positions")',
    ),
    (
        "formats/calls/npz.py",
        FORMAT,
        "formats/call_formats.py",
        "CALL_FORMATS = {",
        '"npz": CallFormat("NumPy archives", "numpy"),',
    ),
]


@pytest.mark.slow
def test_each_takes_new_files_and_at_most_one_line(tmp_path, monkeypatch):
    study, copy = tmp_path / "study", tmp_path / "copy"
    options = "--samples 500 --genes 4 --quantitative-traits 1 --causal-genes 1 --genotypes store"
    rvflow("simulate", study, *options.split())
    with Store(study / "genotypes.h5") as store:
        sites = store.variants()[["chrom", "pos", "ref", "alt"]]
        counts = store.read(np.arange(len(sites))).toarray()
        np.savez(
            study / "calls", sites=sites.to_numpy(str), counts=counts, samples=list(store.samples)
        )
    sites.assign(odd=sites["pos"] % 2).to_csv(study / "odd.tsv", sep="\t", index=False)

    shutil.copytree(ROOT, copy, ignore=shutil.ignore_patterns(".*", "demo", "benchmarks", "tests"))
    (copy / "scripts/rvflow/config/methods/collapse.py").write_text(DECLARATION)
    (copy / "scripts/rvflow/association/methods/collapse.py").write_text(METHOD)
    for name, text, registry, after, line in ADDITIONS:
        (copy / "scripts/rvflow" / name).write_text(text)
        path = copy / "scripts/rvflow" / registry
        path.write_text(path.read_text().replace(after, f"{after}\n    {line}"))
    monkeypatch.setenv("PYTHONPATH", str(copy / "scripts"))

    config = yaml.safe_load((study / "config.yaml").read_text())
    config |= {"genotypes": {"npz": "calls.npz"}, "annotations": {"oddness": "odd.tsv"}}
    config["phenotype_sets"]["simulated"] = {
        "traits": ["trait1"],
        "methods": ["collapse", "burden_skat"],
        "variants": {"max_maf": 0.05},
        "min_carriers": 1,
        "collapse": {"least": 1},
        "burden_skat": {
            "masks": {"odd": "oddness"},
            "tests": ["burden_max"],
            "beta": [1, 1],
            "min_eaf": 0,
        },
    }
    run(write_config(study, **config))
    tests = read_tsv(study / "results/simulated/tests.tsv.gz")
    p = tests.pivot(index="gene_id", columns="method", values="p")
    assert len(p) == 4
    assert np.allclose(p["collapse"], p["burden_skat"])
    page = (study / "results/simulated/report.html").read_text()
    assert "The masks odd were collapsed (Odd et al. 2000)." in page
    assert "J Odd 1:1." in page and "https://doi.org/10.0/odd" in page and "Odd collapsing" in page
