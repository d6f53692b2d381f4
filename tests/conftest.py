import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import genome
from rvflow.formats.genomes.fasta import Reference, index_fasta

REFERENCE = os.environ.get("RVFLOW_REFERENCE_DATA")
OWN_COPIES = Path(__file__).parent / "data"
# Snakemake asks Slurm's programs about the cluster, and without a file they would search the network.
os.environ.setdefault("SLURM_CONF", os.devnull)

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


def reference_folder(name):
    return Path(REFERENCE or OWN_COPIES).resolve() / name


@pytest.fixture(scope="session")
def reference():
    def find(name):
        if not reference_folder(name).is_dir():
            pytest.skip(f"needs {name}/ in the folder that RVFLOW_REFERENCE_DATA names")
        return reference_folder(name)

    return find


@pytest.fixture(scope="session")
def real_reference(reference, tmp_path_factory):
    folder = tmp_path_factory.mktemp("real") / "reference"
    index_fasta(next(reference("real").glob("*.fa.gz")), folder)
    return Reference(folder)


@pytest.fixture(scope="session")
def small_genome(tmp_path_factory):
    return genome.load_genome(tmp_path_factory.mktemp("genome"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and REFERENCE and item.get_closest_marker("reference"):
        report.outcome = "failed"
        report.longrepr = f"A reference test may not skip: {report.longrepr}"
    return report
