"""Inputs past the stated limits get a quick refusal that names the limit."""

import gzip
import shutil
import time

import h5py
import pytest
from pysam import bcftools

from conftest import OWN_COPIES
from helpers import write_config
from rvflow.config.load import load_config
from rvflow.config.schema import MAX_TRAITS
from rvflow.config.settings.qc import QcSettings
from rvflow.formats import sample_limit
from rvflow.formats.call_formats import with_companions
from rvflow.formats.calls import open_calls
from rvflow.formats.sample_limit import MAX_SAMPLES
from rvflow.pipeline.check import check_inputs
from rvflow.pipeline.stages.genotypes import DEEPRVAT_FILES
from rvflow.qc.block import filter_to_folder
from rvflow.qc.import_deeprvat import import_genotypes
from rvflow.runtime.errors import InputError

BASE, TOO_MANY = OWN_COPIES / "inputs/base", MAX_SAMPLES + 1
REFUSAL = "holds 10,000,001 samples, and rvflow's limit is 10,000,000"
VCF_HEADER = b"##fileformat=VCFv4.2\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT"
# Only what gives the number of samples is there: nothing else may be read.
FILES = {
    "vcf": lambda: {"a.vcf.gz": gzip.compress(VCF_HEADER + b"\ts" * TOO_MANY + b"\n", 1)},
    "plink": lambda: {"a.bed": b"", "a.bim": b"", "a.fam": b"f s\n" * TOO_MANY},
    "pgen": lambda: {"a.pgen": b"", "a.pvar": b"", "a.psam": b"#IID\n" + b"s\n" * TOO_MANY},
    "bgen": lambda: {"a.bgen": bytes(12) + TOO_MANY.to_bytes(4, "little") + b"bgen"},
}


@pytest.mark.parametrize("call_format", FILES)
def test_call_files_of_too_many_samples(tmp_path, call_format):
    shutil.copytree(BASE, tmp_path, dirs_exist_ok=True)
    files = FILES[call_format]()
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    main, started = next(iter(files)), time.process_time()
    reference = {"fasta": "reference.fa", "genes": "genes.gtf"}
    config = write_config(tmp_path, genotypes={call_format: main}, reference=reference)
    with pytest.raises(InputError, match=REFUSAL):
        check_inputs(load_config(config))
    paths = with_companions(tmp_path / main, call_format)
    with pytest.raises(InputError, match=REFUSAL):
        filter_to_folder(call_format, paths, None, tmp_path / "block", QcSettings())
    assert time.process_time() - started < 20


def test_upstreams_files_of_too_many_samples(tmp_path):
    for name in DEEPRVAT_FILES:
        (tmp_path / name).touch()
    with h5py.File(tmp_path / "genotypes.h5", "w") as file:
        for name in ["samples", "variant_matrix", "genotype_matrix"]:
            file.create_dataset(name, (TOO_MANY,), "S8", chunks=True)
    with pytest.raises(InputError, match=REFUSAL):
        check_inputs(load_config(write_config(tmp_path, genotypes={"deeprvat": "."})))
    with pytest.raises(InputError, match=REFUSAL):
        import_genotypes(tmp_path, tmp_path / "store.h5")


def test_the_limit_itself_is_allowed(tmp_path, monkeypatch):
    vcf, bcf = BASE / "cohort.vcf", tmp_path / "cohort.bcf"
    bcftools.view("-Ob", "-o", str(bcf), str(vcf), catch_stdout=False)
    for path in vcf, bcf:
        monkeypatch.setattr(sample_limit, "MAX_SAMPLES", 20)
        assert len(open_calls("vcf", [path]).samples) == 20
        monkeypatch.setattr(sample_limit, "MAX_SAMPLES", 19)
        with pytest.raises(InputError, match="holds 20 samples"):
            open_calls("vcf", [path])


def test_too_many_traits(tmp_path):
    config = write_config(
        tmp_path,
        genotypes={"vcf": "a.vcf"},
        phenotype_sets={"set": {"traits": [f"t{n}" for n in range(MAX_TRAITS + 1)]}},
    )
    with pytest.raises(InputError, match=r"traits.*10,?000") as caught:
        load_config(config)
    assert len(str(caught.value)) < 500
