"""Annotation sources through the Snakefile."""

import json
import re

import numpy as np
import pandas as pd
import pytest
import torch
import yaml

import genome
import networks
from annotate.test_networks import DEEPRIPE_FILES
from helpers import run, rvflow, write_config
from rvflow.annotate.blocks import annotate_block, load_blocks
from rvflow.annotate.components import load_components
from rvflow.annotate.pairs import load_pairs
from rvflow.annotate.source import Source
from rvflow.config.load import load_config
from rvflow.formats.columns import DEEPRIPE_PLUS, DEEPSEA, MODEL_TERMS, consequence
from rvflow.formats.genomes.fasta import Reference
from rvflow.pipeline.plan import Plan
from rvflow.pipeline.stages.annotation import Annotation
from rvflow.runtime.errors import InputError

pytestmark = pytest.mark.slow

SITES = genome.cohort_sites(24, seed=3)
SCORES = "CADD_raw sift_score polyphen_score condel_score PrimateAI_score AbSplice_DNA SpliceAI_delta_score alphamissense"
INPUTS = ["MAF_MB", *map(consequence, MODEL_TERMS), *SCORES.split(), *DEEPSEA, *DEEPRIPE_PLUS]


def annotations(folder):
    return pd.read_parquet(folder / "results/annotations").sort_values(
        ["chrom", "pos", "ref", "alt", "gene_id"], ignore_index=True
    )


def computed(text):
    """For each source that ran, the rows that it computed."""
    counts = re.findall(r"\[\w+ (\S+) \d+-of-\d+\] INFO (\d+) rows to compute", text)
    return {source: sum(int(n) for logged, n in counts if logged == source) for source, _ in counts}


def write_vep_table(folder):
    """It knows the SNVs of PLUS alone, and calls its first intronic one a splice donor variant."""
    lines, donor = [], next(site for site in SITES if site[0] == "chr1" and 1130 < site[1] < 1390)
    for chrom, pos, ref, alt in SITES:
        change = genome.amino_acids("ENSG01", chrom, pos, alt) if len(ref + alt) == 2 else None
        if genome.is_missense(change):
            fields = (
                "missense_variant",
                change[2],
                "SIFT=deleterious(0.01);PolyPhen=benign(0.2);CADD_RAW=99;gnomADe_AF=0.3",
            )
        elif (chrom, pos, ref, alt) == donor:
            fields = "splice_donor_variant,intron_variant", "-", "IMPACT=HIGH"
        else:
            continue
        lines.append((".", f"{chrom[3:]}:{pos}", alt, "ENSG01", "ENST01", *fields))
    header = "#Uploaded_variation Location Allele Gene Feature Consequence Protein_position Extra"
    described = "".join(
        f"## {field} : text\n" for field in ("SIFT", "PolyPhen", "CADD_RAW", "gnomADe_AF")
    )
    (folder / "vep.txt").write_text(described + genome.tabbed([header.split(), *lines]))
    (folder / "condel").mkdir()
    (folder / "condel/sift.data").write_text("0.010\t0.3\t0.2\n")
    (folder / "condel/polyphen.data").write_text("0.200\t0.9\t0.5\n")
    return donor


@pytest.fixture(scope="module")
def complete(tmp_path_factory):
    """A run with every kind of source, as far as the report."""
    folder = tmp_path_factory.mktemp("complete")
    genome.write_genome(folder)
    genome.write_cohort(folder, SITES)
    donor = write_vep_table(folder)
    networks.write_deepripe(
        folder / "deepripe", {name: entry[:2] for name, entry in DEEPRIPE_FILES.items()}
    )
    torch.save(networks.plain_deepsea().state_dict(), folder / "deepsea.pth")
    sources = genome.write_score_files(folder, SITES) | {
        "vep_output": {"files": "vep.txt", "condel": "condel"},
        "spliceai_network": {},
        "deepripe": "deepripe",
        "deepsea": {"weights": "deepsea.pth", "fit_variants": 10},
    }
    traits = [
        (f"s{n:04}", value) for n, value in enumerate(np.random.default_rng(0).normal(size=100))
    ]
    (folder / "traits.tsv").write_text(genome.tabbed([("sample", "y"), *traits]))
    phenotype_set = {
        "traits": ["y"],
        "methods": ["burden_skat"],
        "deeprvat": {"annotations": INPUTS},
    }
    content = yaml.safe_load(genome.annotation_config(folder, **sources).read_text())
    config = write_config(
        folder,
        **content,
        phenotypes={"tables": "traits.tsv"},
        phenotype_sets={"set": phenotype_set},
    )
    rvflow("check", config)
    text = run(config, "all", "set/model/deepsea_components.h5").text
    (folder / "deepsea.pth").unlink()
    return folder, text, donor


def test_one_config_gives_all_34_inputs(complete):
    rows = annotations(complete[0])
    assert len(set(INPUTS)) == 34
    assert rows[INPUTS].notna().any().all()
    assert rows[[*DEEPSEA, "DeepRipe_QKI_parclip"]].notna().all(axis=None)
    assert rows["condel_score"].dropna().tolist() == pytest.approx(
        [(0.99 * 0.8 + 0.2 * 0.1) / 2] * rows["sift_score"].count()
    )
    assert load_components(complete[0] / "results/set/model/deepsea_components.h5").axes.shape == (
        919,
        6,
    )


@pytest.mark.reference
def test_those_are_the_inputs_of_the_published_weights(reference):
    published = yaml.safe_load((reference("deeprvat") / "pretrained/model_config.yaml").read_text())
    assert set(published["rare_variant_annotations"]) == set(INPUTS)


def test_sources_combine_as_documented(complete, small_genome):
    folder, text, donor = complete
    rows = annotations(folder)
    built_in = genome.rows_of(SITES, small_genome.reference).sort_values(
        ["chrom", "pos", "ref", "alt", "gene_id"], ignore_index=True
    )
    is_donor = (rows["pos"] == donor[1]) & (rows["gene_id"] == "ENSG01.7")
    assert rows.loc[
        is_donor, ["is_plof", "Consequence_splice_donor_variant"]
    ].to_numpy().tolist() == [[1, 1]]
    for name in map(consequence, MODEL_TERMS):
        assert rows.loc[~is_donor, name].equals(built_in.loc[~is_donor, name])
    assert rows["CADD_raw"].max() < 1 and rows["external_MAF"].max() < 0.3  # and so not VEP's
    maf = np.fmax(rows["external_MAF"], 0.005)
    assert (maf > 0.005).any() and (rows["external_MAF"] < 0.005).any()
    np.testing.assert_allclose(
        rows[["MAF", "MAF_MB"]].T, [maf, (maf * (1 - maf)) ** -0.5], rtol=1e-5
    )
    # The network scores the indels, which the files lack, and leaves the files' scores alone.
    is_indel = rows["ref"].str.len() != rows["alt"].str.len()
    assert (
        computed(text)["spliceai_network"]
        == rows.loc[is_indel, "SpliceAI_delta_score"].count()
        == 3
    )
    snvs = rows[~is_indel].dropna(subset="SpliceAI_delta_score")
    expected = [genome.score(*key[:4], key[4][:-2]) for key in snvs.iloc[:, :5].to_numpy().tolist()]
    assert snvs["SpliceAI_delta_score"].tolist() == pytest.approx(expected)


def test_the_report_shows_each_sources_coverage(complete):
    folder = complete[0]
    rows, page = annotations(folder), (folder / "results/set/report.html").read_text()
    coverage = {
        row["source"]: row
        for row in json.loads((folder / "results/set/run.json").read_text())["annotation_coverage"]
    }
    assert len(coverage) == 11 and all(source in page for source in coverage)
    gnomad = coverage["annotations.gnomad"]
    assert (gnomad["matched"], gnomad["eligible"]) == (rows["external_MAF"].count(), len(rows))
    assert f"{gnomad['matched']} of {len(rows)}" in page
    assert (
        coverage["annotations.alphamissense"]["eligible"]
        == rows["Consequence_missense_variant"].sum()
    )
    assert "annotations.vep_output has a value for only" in page


@pytest.fixture
def project(tmp_path):
    genome.write_genome(tmp_path)
    genome.write_cohort(tmp_path, SITES)
    genome.indexed(tmp_path / "cadd.tsv.gz", genome.cadd_text(genome.all_snvs()))
    return tmp_path


def test_only_what_is_new_is_computed(project, small_genome):
    def n_rows(sites):
        return len(genome.rows_of(sites, small_genome.reference))

    assert computed(
        run(genome.annotation_config(project, cadd="cadd.tsv.gz"), "annotate").text
    ) == {"cadd": n_rows(SITES)}
    both = {"cadd": "cadd.tsv.gz", "scores": {"mine": {"files": "cadd.tsv.gz", "column": "PHRED"}}}
    text = run(genome.annotation_config(project, **both), "annotate").text
    assert computed(text) == {"scores.mine": n_rows(SITES)} and "rule assign_genes" not in text

    new = sorted(set(genome.cohort_sites(10, seed=9)) - set(SITES))
    genome.write_cohort(project, sorted(SITES + new), "larger.h5")
    text = run(genome.annotation_config(project, "larger.h5", **both, blocks=2), "annotate").text
    assert computed(text) == {"cadd": n_rows(new), "scores.mine": n_rows(new)}
    snvs = annotations(project).query("ref.str.len() == alt.str.len()")
    expected = [40 * genome.score(*site) for site in snvs.iloc[:, :4].to_numpy().tolist()]
    assert snvs["CADD_PHRED"].tolist() == snvs["mine"].tolist() == pytest.approx(expected)


def test_a_cache_is_dropped_when_and_only_when_its_values_could_change(project):
    def cache(store="store.h5", **changes):
        entry = {"files": "cadd.tsv.gz"} | changes
        config = load_config(genome.annotation_config(project, store, scores={"PHRED": entry}))
        return Plan(config)[Annotation].cache("scores.PHRED")

    seen = [cache(), cache(if_several="max")]
    assert cache("other.h5") == seen[0]
    for name in ("cadd.tsv.gz", "cadd.tsv.gz.tbi", "genes.gtf", "genome.fa"):
        (project / name).write_bytes((project / name).read_bytes() + b"\n")
        seen.append(cache())
    assert len(set(seen)) == len(seen)


def test_a_cache_follows_the_subfolders_of_veps(project):
    (folder := project / "115_GRCh38/1").mkdir(parents=True)
    (folder / "loop").symlink_to(folder.parent)
    config, seen = load_config(genome.annotation_config(project, vep="115_GRCh38")), []
    for text in ("cut", "repaired"):
        (folder / "all_vars.gz").write_text(text)
        seen += [Plan(config)[Annotation].cache("vep") for _ in range(2)]
    assert seen[0] == seen[1] != seen[2] == seen[3]


def test_a_source_that_matches_almost_nothing_is_an_error(project):
    (project / "prefixed.tsv").write_text(
        genome.cadd_text(genome.all_snvs())
        .replace("\n1\t", "\nNC_1\t")
        .replace("\n2\t", "\nNC_2\t")
    )
    text = run(genome.annotation_config(project, cadd="prefixed.tsv"), "annotate", fails=True).text
    assert re.search(r"error: annotations.cadd matches 0 of \d+ .* contig names", text)
    assert not (project / "results/annotations").exists()


def test_check_lists_every_bad_source(project):
    sources = {
        "cadd": "absent.tsv.gz",
        "alphamissense": "cadd.tsv.gz",
        "scores": {"maf": {"files": "cadd.tsv.gz", "column": "PHRED"}},
    }
    message = rvflow("check", genome.annotation_config(project, **sources), fails=True).text
    for words in [
        "annotations.cadd: no file matches",
        "no column 'am_pathogenicity'",
        "scores.maf has column maf",
    ]:
        assert words in message


@pytest.mark.parametrize(
    ("sources", "message"),
    [
        ({"spliceai": "scores.masked.snv.vcf.gz", "spliceai_network": {}}, "raw and masked"),
        ({"vep": {}, "vep_output": "a.vcf"}, "only one of: vep, vep_output"),
        ({"deepsea": {}}, "exactly one of: weights, files"),
        ({"gnomad": {"files": "a.vcf", "feild": "AF"}}, "line 9: .*Did you mean 'field'"),
        ({"scores": {"../up": "a.tsv"}}, "Use letters, digits"),
    ],
)
def test_configs_that_cannot_work(tmp_path, sources, message):
    with pytest.raises(InputError, match=message):
        load_config(genome.annotation_config(tmp_path, **sources))


class Flanks(Source):
    """Reads the FASTA, as the networks do."""

    columns, rows_per_chunk, rows_per_batch = ("gc",), 10, 4

    def __init__(self, reference):
        self.reference = reference

    def annotate(self, rows):
        flanks = map(
            self.reference.padded, rows["chrom"], rows["pos"], [50] * len(rows), strict=False
        )
        return pd.DataFrame({"gc": [flank.count("G") for flank in flanks]}, rows.index)


def test_a_block_of_many_pieces_is_cached_whole(complete, tmp_path, caplog):
    pairs = complete[0] / "results" / Annotation.PAIRS
    source, rows = (
        Flanks(Reference(complete[0] / "results/reference")),
        pd.concat(load_pairs(pairs)),
    )
    with caplog.at_level("INFO", "rvflow"):
        for name in ("first", "cached"):
            annotate_block(source, pairs, (1, 1), tmp_path / "cache", [], tmp_path / name)
            found = load_blocks([tmp_path / name], rows.index)["gc"]
            assert found.tolist() == source.annotate(rows)["gc"].tolist()
    assert len(rows) > 2 * source.rows_per_chunk
    assert caplog.messages[-1].startswith("0 rows to compute")
