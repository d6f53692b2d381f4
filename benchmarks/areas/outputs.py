"""What comes before and after the analysis: planning, checks, tables, the report and the API."""

import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import yaml

sys.path.append(str(Path(__file__).parents[2] / "tests"))

from exome import BASES, VCF_COLUMNS, Exome, write_bgzf
from interfaces import Timing, change_set, run_until, simulate, timed
from made_up_results import made_up_genes, write_results
from measure import RVFLOW, cpu_seconds, run_program
from rvflow import api
from rvflow.association.results import combine_files, gene_results, write_gene_results, write_tests
from rvflow.report.page import write_report
from rvflow.store.frames import save_frame

N_FILES, PVCF_FILE_BYTES = 1000, 20 * 10**9
METHODS = ["deeprvat", "omnibus", "burden_skat", "staar", "monti"]
SMALL = "12,000 people, 150 genes, 4 traits"
RESULTS = {
    "19,000 genes x 34 traits, 2 methods": (19_000, 34, ["deeprvat", "burden_skat"], 60),
    "1,500 genes x 500 traits, 1 method": (1500, 500, ["burden_skat"], 5),
}


def command(feature: str, given: str, folder: Path, *words: Any) -> Timing:
    cost = run_program([*RVFLOW, *words], folder / "command.log")
    return Timing(feature, given, None, None, cost.seconds, cost.peak_gb)


def call(feature: str, given: str, work: Callable[[], Any]) -> Timing:
    return Timing(feature, given, cpu_seconds(work)[0], None, None, None)


def biobank_config(folder: Path, n_traits: int, n_sets: int) -> Path:
    traits = [f"trait{number}" for number in range(n_traits)]
    config = {
        "genotypes": {"vcf": ["calls/*.vcf.gz"]},
        "reference": {"fasta": "genome.fa", "genes": "genes.gtf"},
        "annotations": {"cadd": "cadd.tsv.gz"},
        "phenotypes": {"tables": ["traits.parquet"]},
        "phenotype_sets": {
            f"set{number}": {"traits": traits[number::n_sets], "methods": METHODS}
            for number in range(n_sets)
        },
    }
    (folder / "config.yaml").write_text(yaml.safe_dump(config))
    return folder / "config.yaml"


def dry_runs(folder: Path) -> Iterator[Timing]:
    """Planning opens no input, so these files are sizes without content."""
    (folder / "calls").mkdir(parents=True)
    for number in range(N_FILES):
        with (folder / f"calls/block{number}.vcf.gz").open("wb") as file:
            file.truncate(PVCF_FILE_BYTES)
    for name in ("genome.fa", "genes.gtf", "traits.parquet", "cadd.tsv.gz", "cadd.tsv.gz.tbi"):
        (folder / name).touch()
    for n_sets, sets in {1: "one set", 10: "ten sets"}.items():
        given = f"1,000 files, 100 traits in {sets}, 5 methods"
        yield command("Dry run", given, folder, "run", biobank_config(folder, 100, n_sets), "-n")


def biobank_inputs(folder: Path, n_people: int = 500_000, n_traits: int = 500) -> Path:
    """Every call file has the same three records, at each of which one person is a carrier."""
    exome, rng = Exome(folder, 20, 1000, 0.1), np.random.default_rng(72)
    exome.cadd()
    people = [str(1_000_000 + number) for number in range(n_people)]
    formats = {"GT": "1,Type=String", "DP": "1,Type=Integer", "AD": "R,Type=Integer"}
    lines = ["##fileformat=VCFv4.2", "##contig=<ID=1>"]
    lines += [f'##FORMAT=<ID={key},Number={kind},Description="">' for key, kind in formats.items()]
    lines.append("\t".join([VCF_COLUMNS.strip(), "FORMAT", *people]))
    for at in exome.exons["1"][0, :3]:
        ref, alt = BASES[(exome.bases["1"][at] + np.arange(2)) % 4]
        calls = "0/1:30:15,15" + "\t0/0:30:30,0" * (n_people - 1)
        lines.append(f"1\t{at + 1}\t.\t{ref}\t{alt}\t.\t.\t.\tGT:DP:AD\t{calls}")
    write_bgzf(folder / "calls.vcf.gz", ["\n".join([*lines, ""]).encode()])
    (folder / "calls").mkdir()
    for number in range(N_FILES):
        (folder / f"calls/block{number}.vcf.gz").hardlink_to(folder / "calls.vcf.gz")
    traits = pd.DataFrame(rng.standard_normal((n_traits, n_people), np.float32).T, copy=False)
    traits = traits.add_prefix("trait").assign(sample=people)
    traits.to_parquet(folder / "traits.parquet", compression=None, use_dictionary=False)
    return biobank_config(folder, n_traits, 1)


def api_calls(config: Path, given: str) -> Iterator[Timing]:
    """A gene's figure is the mean of twenty calls, the first of which opens the files."""
    run_until(config, ["record_run"])
    results = api.open_results(config.parent / "results")
    analysis, genes = results["simulated"], results.genes.query("n_variants > 0")["gene_id"]
    yield call("API: the table of tests", given, lambda: analysis.table("tests"))
    calls = {
        "genotypes": analysis.genotypes,
        "burden/SKAT": lambda gene: analysis.test(gene, "burden_skat"),
    }
    if analysis.record.get("model_files"):
        calls |= {
            "scores": analysis.scores,
            "DeepRVAT": lambda gene: analysis.test(gene, "deeprvat"),
        }
    for name, work in calls.items():
        seconds, _ = cpu_seconds(lambda work=work: [work(gene) for gene in genes[:20]])
        yield Timing(f"API: {name}, of one gene", given, seconds / 20, None, None, None)


def made_up(folder: Path, n_genes: int, n_traits: int, methods: list[str], n_hits: int):
    """Writers of the tables and of the report, for drawn p-values."""
    traits, genes = [f"trait {number}" for number in range(n_traits)], made_up_genes(n_genes)
    files = write_results(folder, n_genes, traits, methods, n_hits)
    save_frame(folder / "genes.parquet", "gene table", genes)

    def tables() -> None:
        combined = combine_files(files["outcomes"], 5)
        results = gene_results(combined, genes, traits, methods, 0.05)
        paths = (
            folder / name
            for name in ("genes.parquet", "tests.tsv.gz", "inflation.tsv", "withheld.tsv.gz")
        )
        write_tests(files["outcomes"], *paths, 5)
        write_gene_results(results, folder / "genes.tsv", folder / "exact.parquet")

    def report() -> None:
        write_report("biobank", files, folder / "report.html", folder / "figures")

    return tables, report


def interfaces(folder: Path) -> Iterator[Timing]:
    yield command("`rvflow --help`", "", folder, "--help")
    sizes = {"samples": 12_000, "genes": 150, "quantitative_traits": 3, "case_shares": (0.2,)}
    small = simulate(folder / "small", causal_genes=10, effect=1.5, seed=72, **sizes)
    change_set(small, seed_genes="truth.tsv", deeprvat={"folds": 2, "restarts": 2})
    yield command("Dry run", SMALL, folder, "run", small, "-n")
    yield from dry_runs(folder / "planned")
    yield command("`rvflow check`", SMALL, folder, "check", small)
    given = "1,000 files, 500,000 people, 500 traits"
    yield command("`rvflow check`", given, folder, "check", biobank_inputs(folder / "checked"))
    yield timed("Result tables", SMALL, small, ["write_tables"], None)
    yield timed("Report", SMALL, small, ["write_report"], None)
    for number, (given, shape) in enumerate(RESULTS.items()):
        tables, report = made_up(folder / f"results{number}", *shape)
        yield call("Result tables", given, tables)
        yield call("Report", given, report)
    yield from api_calls(small, SMALL)
    sizes = {"samples": 100_000, "genes": 19_000, "variants_per_gene": 15, "quantitative_traits": 1}
    large = simulate(folder / "large", case_shares=(), seed=73, **sizes)
    change_set(large, methods=["burden_skat"], burden_skat={"min_eaf": 0})
    yield from api_calls(large, "100,000 people, 19,000 genes, 1 trait")
