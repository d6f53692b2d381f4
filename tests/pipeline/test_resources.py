import gzip
import os
import re
from types import SimpleNamespace

import pysam
import pytest

from helpers import run, write_config
from rvflow.config.schema import Config
from rvflow.pipeline.plan import Plan
from rvflow.pipeline.resources import MOST_THREADS, Sizes, memory, minutes, workers
from rvflow.pipeline.stages.association import Association
from rvflow.pipeline.stages.genotypes import Genotypes


def sized_file(path, megabytes):
    with path.open("wb") as file:
        file.truncate(int(megabytes * 1e6))
    return str(path)


def test_sizes_are_those_of_files_lists_and_folders(tmp_path):
    files = [sized_file(tmp_path / name, size) for name, size in [("a", 2), ("b", 5)]]
    inputs = SimpleNamespace(
        one=files[0], both=files, folder=str(tmp_path), none=[], later="absent"
    )
    mb = Sizes(SimpleNamespace(block="3-of-8"), inputs)
    assert (mb.one, mb.both, mb.folder, mb.none, mb.later, mb.fraction) == (2, 7, 7, 0, 0, 1 / 8)
    assert [mb.largest(name) for name in vars(inputs)] == [2, 5, 5, 0, 0]


def test_requests_cover_the_need_and_double_on_each_retry(tmp_path):
    inputs = SimpleNamespace(store=sized_file(tmp_path / "store", 3000))
    for resource, need in [(memory, 6000), (minutes, 100)]:
        amount = resource(lambda mb: 2 * mb.store)
        first, *later = (amount(None, inputs, 1, attempt) for attempt in (1, 2, 3))
        assert first > need
        assert later == [2 * first, 4 * first]


def test_threads_follow_the_work():
    counts = [workers(lambda _, need=seconds: need)(None, None) for seconds in (0, 200, 1e6)]
    assert counts == [1, 3, MOST_THREADS]


@pytest.mark.parametrize(
    ("key", "megabytes", "n_traits", "expected"),
    [
        ("vcf", 300, 5, [1, 1, 1]),
        ("store", 600, 35, [3, 3, 24]),
        ("store", 600, 1, [3, 1, 4]),
        ("vcf", 500_000, 10, [16, 24, 192]),
        ("vcf", 500_000, 2000, [16, 512, 512]),
        ("store", 100, 500, [1, 7, 51]),
    ],
)
def test_blocks_of_genes_follow_the_work(tmp_path, key, megabytes, n_traits, expected):
    config = Config(
        genotypes={key: sized_file(tmp_path / "calls", megabytes)},
        reference={"fasta": "genome.fa", "genes": "genes.gtf"},
        phenotypes={"tables": "traits.tsv"},
        phenotype_sets={"a": {"traits": [f"t{n}" for n in range(n_traits)]}},
    )
    methods = ["deeprvat", "burden_skat", "staar"]
    assert [
        len(Plan(config)[Association].block_outcomes("a", method)) for method in methods
    ] == expected


@pytest.mark.parametrize(("start", "n_jobs"), [(b"##fileformat", 3), (b"BCF", 1), (None, 1)])
def test_a_large_vcf_is_split_into_jobs_if_it_is_bgzipped(tmp_path, start, n_jobs):
    path = tmp_path / "calls.gz"
    with pysam.BGZFile(str(path), "wb") if start else gzip.open(path, "wb") as file:
        file.write(start or b"##fileformat")
    os.truncate(path, 25_000_000)
    config = Config(
        genotypes={"vcf": str(path), "block_mb": 1},
        reference={"fasta": "genome.fa", "genes": "genes.gtf"},
    )
    parts = [block.part for block in Plan(config)[Genotypes].blocks.values()]
    assert parts == [(n + 1, n_jobs) for n in range(n_jobs)]


def test_the_workflow_sizes_what_it_submits(tmp_path):
    for name in ("genome.fa", "genes.gtf", "traits.tsv"):
        (tmp_path / name).touch()
    methods = ["deeprvat", "omnibus", "burden_skat", "staar", "monti"]
    config = write_config(
        tmp_path,
        output="results",
        genotypes={"vcf": [sized_file(tmp_path / f"{mb}.vcf.gz", mb) for mb in (1, 300)]},
        reference={"fasta": "genome.fa", "genes": "genes.gtf"},
        phenotypes={"tables": ["traits.tsv"]},
        phenotype_sets={"lipids": {"traits": ["ldl"], "methods": methods}},
    )
    planned = run(config, "-n", "--profile", "slurm")
    jobs = re.findall(r"^rule (\w+):\n((?: .*\n)+)", planned.stdout + planned.stderr, re.M)
    # Only local rules have no time limit.
    local = {rule for rule, text in jobs if "runtime=" not in text}
    assert local == {"all", "index_reference", "gather_model", "record_run"}
    asked = [
        (rule, *(int(re.search(rf"\b{key}=(\d+)", text)[1]) for key in ("mem_mb", "runtime")))
        for rule, text in jobs
        if rule not in local
    ]
    small, large = sorted(job for job in asked if job[0] == "filter_block")
    assert small[1] < large[1] and small[2] < large[2]
    assert len({job[0] for job in asked}) > 15
