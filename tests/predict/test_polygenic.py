"""Polygenic scores from scoring files."""

import gzip
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from bed_reader import to_bed

from rvflow.formats.call_formats import with_companions
from rvflow.predict.matching import match_scoring_files
from rvflow.predict.polygenic import score_file
from rvflow.predict.scoring_files import ScoringFile
from rvflow.runtime.errors import InputError
from rvflow.store.polygenic import load_weights, save_polygenic, save_weights, sum_of_files

N, M = 80, 40
SAMPLES = pd.Index([f"s{n}" for n in range(N)])
HEADER = "###PGS CATALOG SCORING FILE - see the docs\n#format_version=2.0\n#citation=A, B et al.\n"
FLIP = str.maketrans("ACGT", "TGCA")


def write_bed(path, counts, sites, samples=SAMPLES):
    names = {"sid": "rsID", "chromosome": "chr_name", "bp_position": "chr_position"}
    names |= {"allele_1": "effect_allele", "allele_2": "other_allele"}
    properties = {key: sites[name].to_numpy() for key, name in names.items()}
    to_bed(
        path,
        np.ascontiguousarray(counts),
        {"fid": list(samples), "iid": list(samples), **properties},
    )
    return path


@pytest.fixture
def cohort(tmp_path):
    """The last two SNPs are A/T and C/G. Counts are of the effect allele."""
    rng = np.random.default_rng(0)
    counts = rng.binomial(2, rng.uniform(0.1, 0.9, M), (N, M)).astype(float)
    counts[rng.random(counts.shape) < 0.05] = np.nan
    rows = pd.DataFrame(
        {
            "rsID": [f"rs{n}" for n in range(M)],
            "chr_name": np.repeat(["1", "2"], M // 2),
            "chr_position": 100 * np.arange(1, M + 1),
            "effect_allele": [*rng.choice(["A", "T"], M - 2), "A", "C"],
            "other_allele": [*rng.choice(["C", "G"], M - 2), "T", "G"],
            "effect_weight": rng.normal(size=M).round(4),
        }
    )
    write_bed(tmp_path / "common.bed", counts, rows)
    return counts, rows


def filled(counts):
    return np.where(np.isnan(counts), np.nanmean(counts, axis=0), counts)


def score(folder, rows, files=("common.bed",), call_format="plink", strand="follow", least=0.1):
    path = folder / "score.txt.gz"
    path.write_bytes(gzip.compress((HEADER + rows.to_csv(sep="\t", index=False)).encode()))
    calls = [with_companions(folder / name, call_format) for name in files]
    weights, counts = match_scoring_files({"ldl": path}, call_format, calls, least, strand)
    save_weights(folder / "weights.parquet", weights)
    parts = [folder / f"{number}.h5" for number in range(len(calls))]
    for number, part in enumerate(parts):
        file_weights = load_weights(folder / "weights.parquet", number)
        save_polygenic(part, score_file(call_format, calls[number], file_weights, ["ldl"], SAMPLES))
    fates = counts.iloc[0].drop(["trait", "file", "n_rows"])
    return sum_of_files(parts)["ldl"], fates[fates > 0].to_dict()


def swapped(rows, chosen):
    rows, alleles = rows.copy(), ["effect_allele", "other_allele"]
    rows.loc[chosen, alleles] = rows.loc[chosen, alleles[::-1]].to_numpy()
    return rows


def flipped(rows, chosen):
    rows = rows.copy()
    for name in ("effect_allele", "other_allele"):
        rows.loc[chosen, name] = rows.loc[chosen, name].str.translate(FLIP)
    return rows


@pytest.mark.skipif(not shutil.which("plink2"), reason="needs plink2")
@pytest.mark.parametrize("call_format", ["plink", "pgen", "bgen"])
def test_scores_equal_those_of_plink2(tmp_path, cohort, call_format):
    counts, rows = cohort

    def plink2(*arguments):
        subprocess.run(["plink2", *arguments], cwd=tmp_path, check=True, capture_output=True)

    if call_format != "plink":
        dosages = np.clip(counts + np.random.default_rng(1).normal(0, 0.2, counts.shape), 0, 2)
        sites = rows[["chr_name", "chr_position", "rsID", "other_allele", "effect_allele"]]
        cells = pd.DataFrame(dosages.T).map(lambda d: "./." if np.isnan(d) else f"0/1:{d:.3f}")
        header = "#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT".split() + list(SAMPLES)  # noqa: SIM905
        body = sites.assign(q=".", f=".", i=".", format="GT:DS").join(cells)
        text = body.to_csv(sep="\t", index=False, header=header)
        (tmp_path / "d.vcf").write_text("##fileformat=VCFv4.2\n" + text)
        export = ["--make-pgen"] if call_format == "pgen" else ["--export", "bgen-1.2", "ref-first"]
        plink2("--vcf", "d.vcf", "dosage=DS", "--double-id", *export, "--out", "common")
    source = {
        "plink": ["--bfile", "common"],
        "pgen": ["--pfile", "common"],
        "bgen": ["--bgen", "common.bgen", "ref-first", "--sample", "common.sample"],
    }[call_format]
    rows = swapped(rows, rows.index % 3 == 0)
    rows.to_csv(tmp_path / "plain.tsv", sep="\t", index=False)
    plink2(*source, "--score", "plain.tsv", "1", "4", "6", "header", "cols=scoresums")
    expected = pd.read_csv(tmp_path / "plink2.sscore", sep="\t")["SCORE1_SUM"]
    scores, fates = score(tmp_path, rows, ["common"], call_format)
    assert fates == {"matched": M}
    assert np.allclose(scores, expected, atol=3e-4)  # PLINK keeps dosages in steps of 1/16384


def test_the_effect_allele_may_be_either_and_a_missing_call_counts_as_the_mean(tmp_path, cohort):
    counts, rows = cohort
    chosen = rows.index % 2 == 0
    scores, _ = score(tmp_path, swapped(rows, chosen).sample(frac=1, random_state=0))
    expected = np.where(chosen, 2 - filled(counts), filled(counts)) @ rows["effect_weight"]
    assert np.allclose(scores, expected, atol=1e-5)


def test_batches_of_variants_add_up_to_the_score(tmp_path, cohort, monkeypatch):
    counts, rows = cohort
    monkeypatch.setattr("rvflow.predict.polygenic.VARIANTS_PER_BATCH", 7)
    scores, _ = score(tmp_path, rows)
    assert np.allclose(scores, filled(counts) @ rows["effect_weight"], atol=1e-5)


def test_ambiguous_snps_follow_the_strand_of_the_others(tmp_path, cohort):
    counts, rows = cohort
    parts = filled(counts) * rows["effect_weight"].to_numpy()
    scores, fates = score(tmp_path, flipped(rows, rows.index))
    assert fates == {"matched_on_other_strand": M}
    assert np.allclose(scores, parts.sum(axis=1), atol=1e-5)
    mixed = flipped(rows, rows.index < 5)
    scores, fates = score(tmp_path, mixed)
    assert fates == {"matched": M - 7, "matched_on_other_strand": 5, "strand_ambiguous": 2}
    assert np.allclose(scores, parts[:, :-2].sum(axis=1), atol=1e-5)
    assert np.allclose(score(tmp_path, mixed, strand="keep")[0], parts.sum(axis=1), atol=1e-5)
    assert score(tmp_path, rows, strand="drop")[1] == {"matched": M - 2, "strand_ambiguous": 2}


def test_every_unusable_row_is_counted_and_adds_nothing(tmp_path, cohort):
    counts, rows = cohort
    odd = pd.concat([rows, rows.iloc[[3]]], ignore_index=True).assign(is_haplotype="FALSE")
    odd.loc[0, ["rsID", "chr_position"]] = "rs999", 7
    odd.loc[1, "effect_allele"] = "ATT"
    odd.loc[2, "is_haplotype"] = "TRUE"
    scores, fates = score(tmp_path, odd)
    unused = {"absent": 1, "other_alleles": 1, "haplotype_or_interaction": 1, "duplicate": 2}
    assert fates == {"matched": M - 4, **unused}
    assert np.allclose(scores, filled(counts)[:, 4:] @ rows["effect_weight"][4:], atol=1e-5)
    with pytest.raises(InputError, match=r"only 36 of 41 rows match.*1 not among the genotypes"):
        score(tmp_path, odd, least=0.9)
    with pytest.raises(InputError, match="only 0 of 40 rows match"):
        score(tmp_path, rows.assign(chr_position=rows["chr_position"] + 1).drop(columns="rsID"))


def test_harmonized_positions_ids_and_inferred_alleles_all_find_the_variants(tmp_path, cohort):
    counts, rows = cohort
    expected = filled(counts) @ rows["effect_weight"]
    harmonized = rows.drop(columns=["rsID", "other_allele"]).assign(
        hm_chr="chr" + rows["chr_name"],
        hm_pos=rows["chr_position"],
        hm_inferOtherAllele=rows["other_allele"] + "/N",
        chr_position=rows["chr_position"] + 100,
    )
    for form in [
        harmonized,
        rows.drop(columns=["chr_name", "chr_position"]),
        rows.drop(columns="other_allele"),
        rows.assign(chr_position=rows["chr_position"] + 1, hm_rsID="rs_merged"),
        rows.assign(effect_allele=rows["effect_allele"].str.lower()),
    ]:
        assert np.allclose(score(tmp_path, form)[0], expected, atol=1e-5)
    unplaced = harmonized.assign(hm_pos=rows["chr_position"].where(rows.index > 9))
    assert score(tmp_path, unplaced)[1] == {"matched": M - 10, "absent": 10}


def test_dominant_recessive_and_per_genotype_weights(tmp_path, cohort):
    counts, rows = cohort
    rows = swapped(rows, [0, 2, 4])[:6].assign(
        is_dominant=[True, True, *[False] * 4],
        is_recessive=[False, False, True, True, False, False],
    )
    for copies, weight in enumerate([0.5, -1, 3]):
        rows.loc[4:, f"dosage_{copies}_weight"] = weight
    copies = np.where([1, 0, 1, 0, 1, 0], 2 - counts[:, :6], counts[:, :6])
    weights = rows["effect_weight"].to_numpy()
    by_genotype = np.select([copies[:, 4:] == n for n in range(3)], [0.5, -1, 3])
    parts = np.hstack(
        [(copies[:, :2] >= 1) * weights[:2], (copies[:, 2:4] == 2) * weights[2:4], by_genotype]
    )
    expected = filled(np.where(np.isnan(copies), np.nan, parts)).sum(axis=1)
    rows.loc[4:, "effect_weight"] = np.nan
    assert np.allclose(score(tmp_path, rows)[0], expected, atol=1e-5)


def test_files_add_up_by_sample_id_and_someone_whom_one_lacks_has_no_score(tmp_path, cohort):
    counts, rows = cohort
    counts, half = np.nan_to_num(counts), M // 2
    write_bed(tmp_path / "1.bed", counts[::-1, :half], rows[:half], SAMPLES[::-1])
    write_bed(tmp_path / "2.bed", counts[1:, half:], rows[half:], SAMPLES[1:])
    write_bed(
        tmp_path / "3.bed", counts[9:, :1], rows[:1].assign(rsID="x", chr_name="3"), SAMPLES[9:]
    )
    scores, _ = score(tmp_path, rows, ["1.bed", "2.bed", "3.bed"])
    assert np.isnan(scores[0])
    assert np.allclose(scores[1:], counts[1:] @ rows["effect_weight"], atol=1e-5)


def test_a_row_picks_its_own_allele_of_a_split_site_and_never_guesses(tmp_path, cohort):
    counts, rows = cohort
    sites = rows[:4].assign(
        chr_position=[1, 1, 2, 2],
        effect_allele=["A", "G", "AT", "A"],
        other_allele=["C", "C", "A", "AT"],
    )
    write_bed(tmp_path / "split.bed", counts[:, :4], sites)
    scores, fates = score(tmp_path, sites[1:3], ["split.bed"], strand="keep")
    assert fates == {"matched": 1, "several_variants": 1}
    assert np.allclose(scores, filled(counts)[:, 1] * sites["effect_weight"][1], atol=1e-5)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("rsID\teffect_allele\tOR\nrs1\tA\t1.2\n", "needs effect_weight"),
        ("effect_allele\teffect_weight\nA\t1\n", "needs chr_name and chr_position, or rsID"),
        ("rsID\teffect_allele\teffect_weight\nrs1\tA\t\n", "line 5, .* is no weight"),
        ("rsID\teffect_allele\teffect_weight\tis_dominant\nrs1\tA\t1\tmaybe\n", "TRUE or FALSE"),
    ],
)
def test_a_faulty_scoring_file_is_refused(tmp_path, text, message):
    (tmp_path / "score.txt").write_text(HEADER + text)
    with pytest.raises(InputError, match=message):
        ScoringFile(tmp_path / "score.txt").read()


def test_positions_of_another_build_never_pick_a_neighbour(tmp_path, cohort):
    counts, rows = cohort
    scores, fates = score(tmp_path, rows.assign(chr_position=rows["chr_position"] + 100))
    assert fates == {"matched": M}
    assert np.allclose(scores, filled(counts) @ rows["effect_weight"], atol=1e-5)


def test_another_build_without_ids_is_refused_whatever_share_is_asked_for(tmp_path, cohort):
    rows = cohort[1].drop(columns="rsID")
    moved = rows.assign(chr_position=np.roll(rows["chr_position"], 1))
    with pytest.raises(InputError, match="of another genome build"):
        score(tmp_path, moved, least=0.01)


def test_a_lone_third_allele_is_not_taken_for_the_other_strand(tmp_path):
    n = 200
    sites = pd.DataFrame({"rsID": [f"rs{k}" for k in range(n)], "chr_position": range(1, n + 1)})
    sites = sites.assign(chr_name="1", effect_allele="A", other_allele="G", effect_weight=1.0)
    counts = np.random.default_rng(0).binomial(2, 0.3, (N, n)).astype(float)
    write_bed(tmp_path / "common.bed", counts, sites)
    for usual, third, fate in [("A", "T", "matched"), ("T", "A", "matched_on_other_strand")]:
        rows = sites.drop(columns="other_allele").assign(effect_allele=[third] + [usual] * (n - 1))
        scores, fates = score(tmp_path, rows)
        assert fates == {fate: n - 1, "other_alleles": 1}
        assert np.allclose(scores, counts[:, 1:].sum(axis=1))


def test_odds_ratios_are_not_summed(tmp_path):
    def weights(kind, weight):
        text = (
            f"{HEADER}#weight_type={kind}\nrsID\teffect_allele\teffect_weight\nrs1\tA\t{weight}\n"
        )
        (tmp_path / "score.txt").write_text(text)
        return ScoringFile(tmp_path / "score.txt").read()["w1"].tolist()

    with pytest.raises(InputError, match=r"weight_type=OR.*logarithms"):
        weights("OR", 1.2)
    assert weights("log(OR)", 1.2) + weights("OR", 0.18) == [1.2, 0.18]
