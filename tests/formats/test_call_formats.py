"""Every kind of call file, and its awkward records, from the file to the store."""

import io
import shutil
import subprocess
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pysam
import pytest
from bgen import BgenReader, BgenWriter
from cyvcf2 import VCF
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers import exported_calls, qc_files, run, rvflow, write_config
from rvflow.config.settings.qc import QC_PRESETS, QcSettings
from rvflow.deeprvat import bgen_writer as bgen
from rvflow.formats.calls import open_calls, vcf_parts
from rvflow.formats.genomes.fasta import Reference, index_fasta
from rvflow.qc.block import filter_block, filter_to_folder
from rvflow.qc.export import export_vcf
from rvflow.qc.join import join_blocks
from rvflow.runtime.errors import InputError
from rvflow.store.genotypes import Store

SEQUENCE = "GATTTTCAGC" * 30
HEADER = """\
##fileformat=VCFv4.3
##contig=<ID=1,length=300>
##contig=<ID=chr1,length=300>
##contig=<ID=X,length=300>
##FILTER=<ID=LowQual,Description="">
##FORMAT=<ID=GT,Number=1,Type=String,Description="">
##FORMAT=<ID=DP,Number=1,Type=Integer,Description="">
##FORMAT=<ID=AD,Number=.,Type=Integer,Description="">
##FORMAT=<ID=LAD,Number=.,Type=Integer,Description="">
##FORMAT=<ID=LAA,Number=.,Type=Integer,Description="">
"""
KEEP_ALL = {"max_variant_missing": 1, "min_hwe_p": 0, "max_sample_missing": 1, "min_coverage": 0}
GT_ONLY = KEEP_ALL | {"use_depths": False}


def program(name):
    if not shutil.which(name):
        pytest.skip(f"needs {name} on PATH")
    return name


@pytest.fixture(scope="module")
def genome(tmp_path_factory):
    folder = tmp_path_factory.mktemp("genome")
    (folder / "ref.fa").write_text(f">chr1\n{SEQUENCE}\n>chrX\n{SEQUENCE}\n")
    index_fasta(folder / "ref.fa", folder / "reference")
    return Reference(folder / "reference")


def write_vcf(path, records, samples=None):
    """A record is `chrom pos ref alt filter format call...`."""
    rows = [record.split() for record in records]
    samples = samples or [chr(ord("a") + n) for n in range(len(rows[0]) - 6)]
    columns = ["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT", *samples]
    lines = [columns, *([*r[:2], ".", *r[2:4], ".", r[4], ".", *r[5:]] for r in rows)]
    path.write_text(HEADER + "".join("\t".join(line) + "\n" for line in lines))
    return path


def ingest(folder, reference, files, call_format="vcf", n_parts=1, **qc):
    qc, blocks = QcSettings(**qc), {}
    for file_set in files:
        for part in range(1, n_parts + 1):
            blocks[block := folder / f"block{len(blocks)}.h5"] = file_set[0]
            filter_block(
                open_calls(call_format, file_set), reference, block, qc, part=(part, n_parts)
            )
    join_blocks(blocks, qc_files(folder), qc.max_sample_missing)
    return folder / "store.h5"


def genotypes_of(store_path):
    """`chrom:pos ref>alt` to a character per sample."""
    with Store(store_path) as store:
        codes = store.read(np.arange(store.n_variants)).toarray()
        names = [f"{v.chrom}:{v.pos} {v.ref}>{v.alt}" for v in store.variants().itertuples()]
    return {
        name: "".join("012."[code] for code in row) for name, row in zip(names, codes, strict=True)
    }


RECORDS = {
    "multi-allelic, star and symbolic": (
        ["1 1 G A,*,<NON_REF>,t . GT 1/4 2/4 0|3 1/1 2/2"],
        GT_ONLY,
        {"chr1:1 G>A": "10020", "chr1:1 G>T": "11000"},
    ),
    "half calls": (["1 1 G A,T . GT ./1 0/. 0/1 . 2/."], GT_ONLY, {"chr1:1 G>A": "..1.."}),
    "haploid calls": (
        ["X 1 G A . GT 1 0 0/1 . 1/1", "X 2 A C . GT 0 1 0 0 ."],
        GT_ONLY,
        {"chrX:1 G>A": "201.2", "chrX:2 A>C": "0200."},
    ),
    "one indel written in two ways": (
        ["1 2 AT A . GT 0/1 0/0 ./. ./.", "1 5 TTC TC . GT 0/0 1/1 0/1 0/0"],
        GT_ONLY,
        {"chr1:2 AT>A": "121."},
    ),
    "a contig and a field that the header lacks": (
        ["1 1 G A . GT 0/1", "1 2 A C . GT:XX 1/1:3", "chrX 1 G T . GT 0/1"],
        GT_ONLY,
        {"chr1:1 G>A": "1", "chr1:2 A>C": "2", "chrX:1 G>T": "1"},
    ),
    "FILTER": (
        ["1 1 G A PASS GT 0/1", "1 2 A C LowQual GT 0/1", "1 3 T C . GT 0/1"],
        GT_ONLY,
        {"chr1:1 G>A": "1", "chr1:3 T>C": "1"},
    ),
    "a FILTER value that is kept": (
        ["1 2 A C LowQual GT 0/1"],
        GT_ONLY | {"keep_filters": ["LowQual"]},
        {"chr1:2 A>C": "1"},
    ),
    "AD of a free length": (
        ["1 1 G A,C,T . GT:DP:AD 0/0:30:30 0/1:30:15,15 0/2:30:25,1,4,0 0/3:30:. 0/0:6:6"],
        KEEP_ALL,
        {"chr1:1 G>A": "0100."},
    ),
    "local alleles, without DP": (
        ["1 1 G A,C,T . GT:LAA:LAD 0/0:.:30 0/3:3:15,15 1/2:1,2:0,27,3 0/0:.:6"],
        KEEP_ALL,
        {"chr1:1 G>A": "001.", "chr1:1 G>T": "010."},
    ),
    "a SNP and an indel have their own depth": (
        ["1 2 AT CT,A . GT:DP:AD 1/2:20:0,10,10 0/0:8:8,0,0"],
        KEEP_ALL,
        {"chr1:2 A>C": "10", "chr1:2 AT>A": "1."},
    ),
}


@pytest.mark.parametrize("name", RECORDS)
def test_awkward_records(tmp_path, genome, name):
    records, qc, expected = RECORDS[name]
    store = ingest(tmp_path, genome, [[write_vcf(tmp_path / "calls.vcf", records)]], **qc)
    assert genotypes_of(store) == expected


def test_males_written_as_homozygotes_do_not_fail_hwe_on_x(tmp_path, genome):
    males = " ".join(["1/1"] * 30 + ["0/0"] * 70)
    records = [f"1 1 G A . GT {males}", f"X 1 G A . GT {males}", "X 2 A C . GT" + " 0/1" * 100]
    vcf = write_vcf(tmp_path / "calls.vcf", records, [f"s{n}" for n in range(100)])
    assert list(genotypes_of(ingest(tmp_path, genome, [[vcf]], use_depths=False))) == ["chrX:1 G>A"]


def test_montis_preset(tmp_path, genome):
    calls = "0/1 " + "0/0 " * 27
    records = [
        f"1 1 G A . GT {calls[:-4]} ./. ./. ./.",
        f"1 2 A C . GT {calls[:-8]} ./. ./. ./. ./.",
        "1 3 T C . GT" + " 0/1" * 30,
        f"X 1 G A . GT {calls} 0/0 0/0",
    ]
    vcf = write_vcf(tmp_path / "calls.vcf", records, [f"s{n:02}" for n in range(30)])
    assert genotypes_of(ingest(tmp_path, genome, [[vcf]], **QC_PRESETS["monti"])) == {
        "chr1:1 G>A": "1" + "0" * 26 + "..."
    }


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ("1 1 G A,T . GT:DP:AD 0/2:30:15,15", "at 1:1: a heterozygote's AD"),
        ("1 1 G A . GT:DP:AD 0/1:30:15,0,15", "at 1:1: a heterozygote's AD"),
        ("1 1 G A . GT:DP:AD 0/2:30:15,15", "at 1:1: a call names an allele that ALT lacks"),
        ("1 1 G A . GT:DP:AD 0/0/1:30:15,15", "more than two alleles"),
        ("1 301 G A . GT:DP:AD 0/1:30:15,15", "at chr1:301 it has G, but .* no sequence"),
        ("2 1 G A . GT:DP:AD 0/1:30:15,15", "contig '2', but .* has only chr1, chrX"),
        ("1 1 G A . GT:DP:AD 0/1:x:15,15", "damaged or truncated"),
        ("1 1 G A . GT:DP:AD 0/1:3:1,2", "No variant in .* passes QC"),
    ],
)
def test_bad_records_are_refused_and_leave_no_store(tmp_path, genome, record, message):
    with pytest.raises(InputError, match=message):
        ingest(tmp_path, genome, [[write_vcf(tmp_path / "calls.vcf", [record])]])
    assert not (tmp_path / "store.h5").exists()
    assert not list(tmp_path.glob(".draft*"))


def test_blocks_of_different_people_are_refused(tmp_path, genome):
    files = [[write_vcf(tmp_path / f"{s}.vcf", ["1 1 G A . GT 0/1 0/1"], ["a", s])] for s in "bc"]
    with pytest.raises(InputError, match="different samples: only one has b, c"):
        ingest(tmp_path, genome, files, **GT_ONLY)


def random_calls(rng, n_samples=9, n_sites=24):
    """Records of SNVs, some multi-allelic or mostly ALT, and their genotypes as `genotypes_of`."""
    records, expected = [], {}
    for number, pos in enumerate(np.sort(rng.choice(300, n_sites, replace=False)) + 1):
        contig, ref = "1" if number < n_sites - 4 else "X", SEQUENCE[pos - 1]
        alts = rng.permutation(sorted(set("ACGT") - {ref}))[: rng.integers(1, 4)]
        alleles = rng.choice(
            len(alts) + 1, (n_samples, 2), p=rng.dirichlet([0.5] * (len(alts) + 1))
        )
        missing = rng.random(n_samples) < 0.1
        calls = [
            "./." if m else f"{a}{rng.choice(list('/|'))}{b}"
            for m, (a, b) in zip(missing, alleles, strict=True)
        ]
        records.append([contig, str(pos), ref, ",".join(alts), ".", "GT", *calls])
        for index, alt in enumerate(alts, start=1):
            codes = np.where(missing, ".", (alleles == index).sum(axis=1).astype(str))
            if set(codes) & {"1", "2"}:
                expected[f"chr{contig}:{pos} {ref}>{alt}"] = "".join(codes)
    return records, expected


@settings(max_examples=12)
@given(st.integers(0, 2**32 - 1), st.integers(1, 3))
def test_overlapping_shuffled_blocks_go_from_vcf_to_store_to_vcf(
    tmp_path_factory, genome, seed, n_blocks
):
    folder, rng = tmp_path_factory.mktemp("round_trip"), np.random.default_rng(seed)
    (records, expected), samples = random_calls(rng), np.array(list("abcdefghi"))
    files = []
    for number, rows in enumerate(np.array_split(np.arange(len(records)), n_blocks)):
        order, prefix = rng.permutation(9), rng.choice(["", "chr"])
        block = records[max(rows[0] - 2, 0) : rows[-1] + 1]
        lines = [prefix + " ".join([*r[:6], *np.array(r[6:])[order]]) for r in block]
        files.append([write_vcf(folder / f"{number}.vcf", lines, samples[order].tolist())])
    store = ingest(folder, genome, files[::-1], **GT_ONLY)
    assert genotypes_of(store) == expected
    with (folder / "back.vcf").open("w") as back:
        export_vcf(store, back)
    vcf = VCF(folder / "back.vcf", gts012=True)
    assert vcf.samples == samples.tolist()
    assert {
        f"{v.CHROM}:{v.POS} {v.REF}>{v.ALT[0]}": "".join("012."[c] for c in v.gt_types) for v in vcf
    } == expected


CONVERSIONS = {
    "bcf": ("vcf", ["--export", "bcf"], [".bcf"]),
    "pgen": ("pgen", ["--make-pgen"], [".pgen", ".pvar", ".psam"]),
    "compressed pvar": ("pgen", ["--make-pgen", "vzs"], [".pgen", ".pvar.zst", ".psam"]),
    "bed": ("plink", ["--make-bed"], [".bed", ".bim", ".fam"]),
    "bed, major allele first": (
        "plink",
        ["--make-bed", "--maj-ref", "force"],
        [".bed", ".bim", ".fam"],
    ),
    "bed, X as 23": ("plink", ["--make-bed", "--output-chr", "26"], [".bed", ".bim", ".fam"]),
    "bgen, REF last": ("bgen", ["--export", "bgen-1.2", "bits=8"], [".bgen", ".sample"]),
    "bgen, REF first": ("bgen", ["--export", "bgen-1.3", "ref-first", "id-paste=iid"], [".bgen"]),
    "bgen 1.1": ("bgen", ["--export", "bgen-1.1"], [".bgen", ".sample"]),
}


def converted(folder, name):
    call_format, options, suffixes = CONVERSIONS[name]
    records, expected = random_calls(np.random.default_rng(5))
    if call_format in ("plink", "bgen"):
        records = [record for record in records if "," not in record[3]]
        expected = {
            k: v for k, v in expected.items() if any(f"chr{r[0]}:{r[1]} " in k for r in records)
        }
    lines = [" ".join(record).replace("|", "/") for record in records]
    # Both alleles of these match the reference, so only the file's order tells them apart.
    indels = ["X 292 AT A . GT 0/1" + " 0/0" * 8, "X 292 A AT . GT 0/0 1/1" + " 0/0" * 7]
    expected |= {"chrX:292 AT>A": "100000000", "chrX:292 A>AT": "020000000"}
    vcf = write_vcf(
        folder / "calls.vcf", sorted([*lines, *indels], key=lambda r: (r[0], int(r.split()[1])))
    )
    vcf.write_text(vcf.read_text().replace("##contig=<ID=chr1,length=300>\n", ""))
    command = [program("plink2"), "--vcf", vcf, *options, "--out", folder / "calls"]
    subprocess.run(command, check=True, capture_output=True)
    return call_format, [folder / f"calls{suffix}" for suffix in suffixes], expected


@pytest.mark.parametrize("name", CONVERSIONS)
def test_files_written_by_plink2_give_the_calls_of_their_vcf(tmp_path, genome, name):
    call_format, files, expected = converted(tmp_path, name)
    n_parts = 1 if call_format == "vcf" else 3
    assert (
        genotypes_of(ingest(tmp_path, genome, [files], call_format, n_parts, **GT_ONLY)) == expected
    )
    files[0].write_bytes(files[0].read_bytes()[:-2])
    with pytest.raises(InputError, match="truncated"):
        open_calls(call_format, files)


@pytest.mark.parametrize("name", ["bcf", "compressed pvar", "bgen, REF last"])
def test_formats_through_the_workflow(tmp_path, genome, name):
    call_format, files, expected = converted(tmp_path, name)
    reference = {"fasta": str(genome.name), "genes": str(genome.name)}
    run(
        write_config(
            tmp_path, genotypes={call_format: files[0].name}, reference=reference, qc=GT_ONLY
        ),
        "qc",
    )
    assert genotypes_of(tmp_path / "results/per_person/genotypes.h5") == expected
    assert rvflow("export", "vcf", tmp_path / "results").stdout.count("\tGT\t") == len(expected)


def test_a_bgen_file_holds_every_value(tmp_path):
    rng, path = np.random.default_rng(0), tmp_path / "scores.bgen"
    samples, expected, variants = [f"s{n}" for n in range(50)], [], []
    for number, usual in enumerate([0.1, 0.1, 0.3, 0.3, 0.0]):
        carriers, values = np.sort(rng.permutation(50)[: 3 * number]), rng.random(3 * number)
        variants.append(bgen.PseudoVariant(f"g{number}", "1", number + 1, usual, carriers, values))
        expected.append(np.full(50, usual))
        expected[-1][carriers] = values
    bgen.write_bgen(path, samples, variants)
    assert {file.suffix for file in tmp_path.iterdir()} == {".bgen", ".bgi", ".sample"}
    with BgenReader(path) as reader:
        assert reader.samples == samples
        found = [reader.with_rsid(gene.name)[0].probabilities[:, 0] for gene in variants]
    assert np.allclose(found, expected, rtol=0, atol=2**-16)


def write_bgen(path, alleles, probabilities, **options):
    with BgenWriter(path, len(probabilities), samples=list("abcd")) as writer:
        writer.add_variant("v", "v", "01", 1, alleles, np.array(probabilities, float), **options)
    return [[path]]


def test_bgen_with_phases_haploids_and_three_alleles(tmp_path, genome):
    phased = [[1, 0, 0, 1], [0, 1, 0, 1], [np.nan] * 4, [1, 0, 1, 0]]
    files = write_bgen(tmp_path / "phased.bgen", ["G", "A"], phased, phased=True)
    assert genotypes_of(ingest(tmp_path, genome, files, "bgen", **GT_ONLY)) == {
        "chr1:1 G>A": "12.0"
    }
    mixed = np.eye(6)[[1, 3, 4, 2]]
    mixed[3, 3:] = np.nan
    files = write_bgen(
        tmp_path / "mixed.bgen", ["A", "G", "T"], mixed, ploidy=np.array([2, 2, 2, 1])
    )
    expected = {"chr1:1 G>A": "1100", "chr1:1 G>T": "0112"}
    assert genotypes_of(ingest(tmp_path, genome, files, "bgen", **GT_ONLY)) == expected


def test_imputed_bgen_is_refused(tmp_path, genome):
    files = write_bgen(tmp_path / "imputed.bgen", ["G", "A"], [[0.7, 0.3, 0]] * 4)
    with pytest.raises(InputError, match="needs hard calls"):
        ingest(tmp_path, genome, files, "bgen", **GT_ONLY)


# The real call sets are shallow, so the lenient thresholds leave many more calls to compare.
THRESHOLDS = {
    "default": {},
    "lenient": {
        "min_depth_snp": 2,
        "min_depth_indel": 3,
        "max_variant_missing": 0.5,
        "max_sample_missing": 0.3,
        "min_coverage": 0.01,
    },
}


def bcftools_chain(vcf, fasta, qc):
    """The same rules by bcftools alone."""

    def bcftools(*arguments, given=None):
        done = subprocess.run(
            [program("bcftools"), *map(str, arguments)], input=given, capture_output=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    text = bcftools("view", "-f", "PASS,.", vcf).replace(b"ID=AD,Number=.", b"ID=AD,Number=R")
    shallow = f'(TYPE="indel" & FMT/DP<{qc.min_depth_indel}) | (TYPE!="indel" & FMT/DP<{qc.min_depth_snp})'
    balanced = '(TYPE!="indel" & 17*FMT/AD[*:1]>3*FMT/AD[*:0]) | (TYPE="indel" & 9*FMT/AD[*:1]>FMT/AD[*:0])'
    for step in [
        ["annotate", "-x", "INFO,FMT/PL"],
        ["norm", "-m-", "--keep-sum", "AD", *(["-f", fasta] if fasta else [])],
        ["view", "-e", 'ALT="*"'],
        ["+setGT", "--", "-t", "./x", "-n", "."],
        ["+setGT", "--", "-t", "q", "-n", ".", "-i", shallow],
        ["view", "-i", f'COUNT(GT="AA")>0 || COUNT(GT="het" & ({balanced}))>0'],
        ["view", "-i", f"100*N_MISSING < {round(100 * qc.max_variant_missing)}*N_SAMPLES"],
        ["+fill-tags", "--", "-t", "HWE"],
        ["view", "-i", "HWE>1e-15"],
    ]:
        text = bcftools(*step, given=text)
    calls = pd.read_csv(
        io.BytesIO(b"id\tgt\n" + bcftools("query", "-f", "[%SAMPLE\t%GT\n]", given=text)), sep="\t"
    )
    missing = calls["gt"].astype(str).str.contains(".", regex=False).groupby(calls["id"]).mean()
    covered = f"100*COUNT(FMT/DP>=10) >= {round(100 * qc.min_coverage)}*N_SAMPLES"
    text = bcftools("view", "-i", covered, given=text)
    lines = bcftools(
        "query", "-i", 'GT="alt"', "-f", "[%CHROM\t%POS\t%REF\t%ALT\t%SAMPLE\t%GT\n]", given=text
    )
    rows = [line.split("\t") for line in lines.decode().splitlines()]
    return sorted(
        (*row[:5], str(row[5].count("1")))
        for row in rows
        if missing[row[4]] <= qc.max_sample_missing
    )


def trimmed(call):
    chrom, pos, ref, alt, *rest = call
    while min(len(ref), len(alt)) > 1 and ref[-1] == alt[-1]:
        ref, alt = ref[:-1], alt[:-1]
    return chrom, pos, ref, alt, *rest


@pytest.mark.reference
@pytest.mark.parametrize("thresholds", THRESHOLDS)
def test_real_gatk_call_sets_equal_a_bcftools_chain(reference, tmp_path, thresholds):
    real, n_compared = reference("real"), 0
    for vcf in sorted(real.glob("gatk*.vcf.gz")):
        folder = tmp_path / vcf.name
        folder.mkdir()
        fasta = None if "noref" in vcf.name else next(real.glob("*.fa.gz"))
        expected = bcftools_chain(vcf, fasta, QcSettings(**THRESHOLDS[thresholds]))
        content = {"genotypes": {"vcf": str(vcf)}, "qc": THRESHOLDS[thresholds]}
        if fasta:
            content["reference"] = {"fasta": str(fasta), "genes": str(next(real.glob("*.gff3.gz")))}
        done = run(write_config(folder, **content), "qc", fails=not expected)
        if expected:
            assert exported_calls(folder / "results") == sorted(map(trimmed, expected))
        else:
            assert "passes QC" in done.text
        n_compared += len(expected)
    assert n_compared > 500


def test_a_reader_that_stops_early_leaves_no_process_or_open_file(tmp_path, genome):
    samples = [f"s{n}" for n in range(2000)]
    records = ["1 1 G A . GT " + "0/1 " * len(samples)] * 300  # far more than a pipe holds
    reader = open_calls("vcf", [write_vcf(tmp_path / "large.vcf", records, samples)])
    before = len(list(Path("/dev/fd").iterdir()))
    stream = reader.records(genome, with_depths=False)
    assert len(next(stream).calls.samples) == len(samples)
    stream.close()
    assert len(list(Path("/dev/fd").iterdir())) == before


def test_a_pvar_keeps_its_filter_values(tmp_path, genome):
    vcf = write_vcf(tmp_path / "in.vcf", ["1 1 G A PASS GT 0/1 0/0", "1 2 A C LowQual GT 0/1 0/0"])
    command = [program("plink2"), "--vcf", vcf, "--make-pgen", "vzs", "--out", tmp_path / "out"]
    subprocess.run(command, check=True, capture_output=True)
    files = [tmp_path / f"out.{suffix}" for suffix in ("pgen", "pvar.zst", "psam")]
    assert genotypes_of(ingest(tmp_path, genome, [files], "pgen", **GT_ONLY)) == {
        "chr1:1 G>A": "10"
    }


def test_two_spellings_of_a_contig_meet_without_a_reference(tmp_path):
    files = [[write_vcf(tmp_path / f"{c}.vcf", [f"{c} 1 G A . GT 0/1"])] for c in ("1", "chr1")]
    assert genotypes_of(ingest(tmp_path, None, files, **GT_ONLY)) == {"chr1:1 G>A": "1"}


def _bgzipped(path, n_bytes):
    """In blocks of that size, so that headers and lines straddle them."""
    text, packed = path.read_bytes(), path.with_suffix(".vcf.gz")
    with pysam.BGZFile(str(packed), "wb") as file:
        for start in range(0, len(text), n_bytes):
            file.write(text[start : start + n_bytes])
            file.flush()
    return packed


@given(st.integers(1, 700), st.integers(1, 12))
def test_the_parts_of_a_vcf_hold_each_record_once(tmp_path_factory, n_bytes, n_parts):
    records = [f"1 {pos} G A . GT 0/1 ./." for pos in range(1, 300, 10)]
    plain = write_vcf(tmp_path_factory.mktemp("parts") / "a.vcf", records)
    with _bgzipped(plain, n_bytes).open("rb") as file:
        parts = (vcf_parts._text_of_part(file, (n + 1, n_parts)) for n in range(n_parts))
        text = b"".join(piece for part in parts for piece in vcf_parts._from_first_record(part))
    assert text.splitlines() == plain.read_bytes().splitlines()[-len(records) :]


def test_jobs_split_one_vcf_and_notice_damage_in_any_part(tmp_path, genome):
    # The second half has a contig that the header lacks, which only the slower parser takes.
    records = [
        f"{c} {pos} G A . GT 0/1 ./. 1/1" for c in ("1", "chrX") for pos in range(1, 300, 10)
    ]
    vcf, qc = _bgzipped(write_vcf(tmp_path / "a.vcf", records), 100), QcSettings(**GT_ONLY)
    filter_into = partial(filter_to_folder, "vcf", [vcf], genome.path.parent, settings=qc)
    for number in (1, 2):
        filter_into(tmp_path / f"part{number}", part=(number, 2))
    blocks = dict.fromkeys(sorted(tmp_path.glob("part?/*.h5")), vcf)
    assert [Store(block).n_variants > 10 for block in blocks] == [True, True]
    join_blocks(blocks, qc_files(tmp_path), 1)
    assert list(genotypes_of(tmp_path / "store.h5").values()) == ["1.2"] * 60
    packed = bytearray(vcf.read_bytes())
    packed[packed.rindex(packed[:16], 0, -28) - 8] ^= 1  # a late block's checksum
    vcf.write_bytes(packed)
    with pytest.raises(InputError, match=r"a\.vcf\.gz is damaged"):
        filter_into(tmp_path / "damaged", part=(2, 2))
    assert not (tmp_path / "damaged").exists()
