"""Replication, the GWAS Catalog, gene lists and other sets."""

import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError
from scipy import stats

from rvflow.config.context import Context
from rvflow.config.schema import Config
from rvflow.formats.tables.result_tables import read_table
from rvflow.replication.gene_lists import read_gene_list
from rvflow.replication.tables import COLUMNS, write_context
from rvflow.report.elements import Run
from rvflow.report.sections import context as context_section
from rvflow.runtime.errors import InputError
from rvflow.runtime.files import read_json
from rvflow.store.frames import save_frame

IDS = [f"ENSG{n:011d}" for n in range(30)]


def gene_results(path, shift=0):
    """For each trait and method, gene n has rank n + 1 less `shift`, and the best five are hits."""
    genes = pd.DataFrame({"gene_id": [f"{i}.7" for i in IDS], "rank": np.roll(range(30), shift)})
    rows = pd.DataFrame({"trait": ["ldl", "hdl"]}).merge(genes, how="cross")
    rows = rows.merge(pd.DataFrame({"method": ["deeprvat", "burden_skat"]}), how="cross")
    rows["gene_name"] = "G" + rows["gene_id"].str[-4:-2].str.removeprefix("0")
    rows["log_p"] = (rows["rank"] - 40 + 0.5 * (rows["trait"] == "hdl")).where(rows["rank"] < 28)
    rows["significant"] = rows["rank"] < 5
    save_frame(path, "gene results", rows)
    return rows


def context(folder, files, **keys):
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")
    settings = Context.model_validate(keys, context={"folder": folder}).model_dump(mode="json")
    results = gene_results(folder / "own.parquet")
    gene_results(folder / "other.parquet", shift=2)
    outputs = {name: folder / f"{name}.out" for name in [*COLUMNS, "record"]}
    given = {key: value for key, value in settings.items() if key != "compare_with"}
    others = dict.fromkeys(settings["compare_with"], folder / "other.parquet")
    write_context(outputs, folder / "own.parquet", others, **given)
    record = {"settings": {"phenotype_sets": {"own": {"context": settings}}}}
    run = Run("own", record, {f"context_{key}": path for key, path in outputs.items()}, results)
    tables = {name: read_table(outputs[name]) for name in COLUMNS}
    return tables | read_json(outputs["record"]) | {"run": run}


GENEBASS = f"""gene_id\tgene_symbol\tannotation\tphenocode\tdescription\tPvalue\tPvalue_Burden
{IDS[0]}\tOLDNAME\tpLoF\t30780\tLDL direct\t0\t1e-30
{IDS[0]}\tOLDNAME\tmissense|LC\t30780\tLDL direct\t1e-9\t1e-3
{IDS[1]}\tG1\tsynonymous\t30780\tLDL direct\t1e-20\t1e-20
ENSG99\tg2\tpLoF\t30780\tLDL direct\t2e-7\tNA
{IDS[3]}\tG3\tpLoF\t30780\tLDL direct\t1e-6\t1e-9
{IDS[4]}\tG4\tpLoF\t50\tStanding height\t1e-20\t1e-20
{IDS[7]}\tG7\tpLoF\t30780\tLDL direct\t1e-8\t1e-8
"""


@pytest.mark.parametrize("name", [30780, "ldl DIRECT"])
def test_replication_by_rank_in_a_genebass_export(tmp_path, name):
    study = {"table": "g.tsv", "traits": {"ldl": [name]}, "max_p": 2.5e-7}
    found = context(tmp_path, {"g.tsv": GENEBASS}, studies={"Genebass": study})
    ranks = found["replication_by_rank"].query("method == 'deeprvat'")
    assert ranks["n_replicated"].tolist() == [1, 1, 2, 2, 2, 2, 2] + [3] * 21
    assert found["replication"].iloc[0].tolist() == ["Genebass", "deeprvat", 1, 3, 5, 2]
    assert "lacks hdl" in found["warnings"][-1]


@pytest.mark.parametrize(
    ("row", "traits", "message"),
    [
        ("lld,G2", {}, "1 of its discoveries: 'lld' (line 4, perhaps 'ldl')"),
        ("".join(f"t{n},G2\n" for n in range(9)) + "hdl.,G2", {}, "discoveries: 'hdl.' (line 13"),
        ("ldl,G22x", {}, "the gene model lacks 1: G22x"),
        ("ldl,G2", {"ldl": ["ldl", "LDL drect"]}, "no row for LDL drect"),
    ],
)
def test_no_row_of_a_study_is_lost_without_a_word(tmp_path, row, traits, message):
    rest = "".join(f"\nhdl,G{n}" for n in range(10))
    files = {"s.csv": f"trait,gene\nldl,G0\nldl,G1\n{row}{rest}\n"}
    study = {"table": "s.csv", "traits": traits}
    [warning] = context(tmp_path, files, studies={"s": study})["warnings"]
    assert message in warning


def test_studies_count_apart_and_together_and_mark_the_hits(tmp_path):
    files = {
        "hits.csv": "My table\nPhenotype;Gene\nLDL;G0\nLDL;G1\n",
        "browser.csv": f'"Gene Name","Gene Id","P\u2011Value SKATO"\nG0,{IDS[0]},1e-9\nG1,{IDS[1]},0.5\n',
    }
    studies = {
        "A": {"table": "hits.csv"},
        "B": {"tables_by_trait": {"hdl": "browser.csv"}, "max_p": 1e-6},
    }
    found = context(tmp_path, files, studies=studies)
    counts = found["replication"].query("method == 'deeprvat'").set_index("study")["n_replicated"]
    assert counts.to_dict() == {"A": 2, "B": 1, "any study": 3}
    together = found["replication_by_rank"].query("study == 'any study' and method == 'deeprvat'")
    assert together["n_replicated"][:4].tolist() == [1, 2, 3, 3]
    marks = context_section.section(found["run"]).hit_columns["Replicated in"]
    assert marks.tolist() == ["A", "A", *["none"] * 3, "B", *["none"] * 4]


@pytest.mark.parametrize(
    ("text", "keys", "message"),
    [
        ("trait,gene,p\nldl,G0,1e-9\nldl,G1,0.4\n", {}, "line 3.*threshold as `max_p`"),
        ("trait,gene\nldl,G0\n", {"max_p": 1e-6}, "Set `p_column`"),
        ("trait,gene\n30780,G0\n", {}, "none of the traits ldl, hdl, but 30780"),
        ("trait,gene\nldl,3949\n", {}, "names no gene of the gene model. It has 3949"),
        ("trait,gene\nldl,G0\n,G1\n", {}, "line 3.*names no trait"),
        ("gene,p\nG0,1e-9\n", {}, "Set `trait_column`"),
        ("trait,gene,Pvalue_Burden\nldl,G0,0.7\n", {}, "p-values in Pvalue_Burden"),
        ("phenocode,coding,gene\n7,1,G0\n7,2,G1\n", {"traits": {"ldl": "7"}}, "codings 1, 2"),
        pytest.param(
            "trait,gene,z\n" + "".join(f"ldl,G{n},0\n" for n in range(10_001)),
            {},
            "over 10,000 genes",
            id="every gene",
        ),
    ],
)
def test_a_study_that_would_be_misread_is_refused(tmp_path, text, keys, message):
    with pytest.raises(InputError, match=message):
        context(tmp_path, {"s.csv": text}, studies={"s": {"table": "s.csv", **keys}})


LDL, OTHER = "http://www.ebi.ac.uk/efo/EFO_0004611", "http://purl.obolibrary.org/obo/GO_0036273"
CATALOG = [
    ("PUBMEDID", "STUDY", "REPORTED GENE(S)", "MAPPED_GENE", "SNP_GENE_IDS", "SNPS", "PVALUE_MLOG", "MAPPED_TRAIT_URI"),
    ("11", '"An open quote', "NR", "RENAMED, G20", f"{IDS[0]}, {IDS[20]}", "rs1", "20", f"{OTHER}, {LDL}"),
    ("12", "b", "intergenic", "G0 - G1", "", "rs2", "300.5", LDL),
    ("13", "c", "G2", "G3-AS1", "", "rs3", "7.301029995663981", LDL),
    ("14", "d", "G3", "G3", IDS[3], "rs4", "6", LDL),
    ("15", "e", "G4", "G4", IDS[4], "rs5", "50", f"{LDL}1"),
]  # fmt: skip


def test_hits_are_known_by_term_gene_and_p_value(tmp_path):
    files = {"catalog.tsv": "".join("\t".join(row) + "\n" for row in CATALOG)}
    catalog = {"table": "catalog.tsv", "traits": {"ldl": "EFO:0004611", "hdl": "EFO_0004612"}}
    found = context(tmp_path, files, gwas_catalog=catalog)
    known = found["known"].astype(object).fillna("").query("trait == 'ldl'")
    assert known[["status", "n_associations", "evidence", "snp"]].to_numpy().tolist() == [
        ["known", 2, "in the gene", "rs1"],
        ["known", 1, "next to the gene", "rs2"],
        ["known", 1, "reported for the gene", "rs3"],
        *[["new", 0, "", ""]] * 2,
    ]
    assert set(found["known"].query("trait == 'hdl'")["status"]) == {"not looked up"}
    assert "EFO_0004612" in found["warnings"][0]
    weak = context(tmp_path, files, gwas_catalog=catalog | {"max_p": 1e-305})["known"]
    assert set(weak.query("trait == 'ldl'")["status"]) == {"new"}
    with pytest.raises(InputError, match="none of the terms"):
        context(tmp_path, files, gwas_catalog=catalog | {"traits": {"hdl": "EFO_0004612"}})
    with pytest.raises(InputError, match="with ontology annotations"):
        context(tmp_path, {"catalog.tsv": "SNPS\tMAPPED_GENE\nrs1\tG0\n"}, gwas_catalog=catalog)


def test_a_flanking_gene_is_known_by_its_id_when_its_symbol_has_changed(tmp_path):
    text = (
        "MAPPED_GENE\tUPSTREAM_GENE_ID\tDOWNSTREAM_GENE_ID\tPVALUE_MLOG\tMAPPED_TRAIT_URI\n"
        f"RENAMED - G1\t{IDS[0]}\t{IDS[1]}\t20\t{LDL}\n"
    )
    catalog = {"table": "c.tsv", "traits": {"ldl": "EFO_0004611"}}
    known = context(tmp_path, {"c.tsv": text}, gwas_catalog=catalog)["known"]
    rows = known.query("status == 'known'")[["gene_name", "n_associations", "evidence"]]
    assert rows.to_numpy().tolist() == [[name, 1, "next to the gene"] for name in ("G0", "G1")]


OMIM = f"""# Copyright, and a gene
# Chromosome\tGene Name\tApproved Gene Symbol\tEnsembl Gene ID\tPhenotypes\tMouse Gene Symbol/ID
chr1\tA protein\tRENAMED\t{IDS[0]}\tA disease, 143890 (3)\t
chr1\tA protein\tG1\t\tA disease, 143890 (3)\t
chr1\tA protein\tG2\t{IDS[2]}\t\t
chr1\tA protein\tG9\t{IDS[9]}\tA disease, 143890 (3)\t
chr1\tA protein\tG29\t{IDS[29]}\tA disease, 143890 (3)\t
#
# Phenotype mapping key
"""


@pytest.mark.parametrize(
    "text",
    [
        OMIM,
        "G0\nG1\r\n\ng9\nG29\nG1\n",
        "# My gene list\nG0 # the first\nG1\nG9\nG29\n",
        "G0, G1, G9, G29\n",
        "".join(f"{IDS[n]}\tG{n}\n" for n in (0, 1, 9, 29)),
        '\ufeffOur gene panel\nnote;Gene Symbol\n"a; b";G0\n;G1\n;G9\n;G29\n;\n',
        f"gene\n{IDS[0]}.1\nG1\nG9\nG29\n",
    ],
)
def test_enrichment_is_fishers_test_among_tested_genes(tmp_path, text):
    found = context(tmp_path, {"genes.txt": text}, gene_lists={"OMIM": "genes.txt"})
    row, expected = found["gene_lists"].iloc[0], stats.fisher_exact([[2, 3], [1, 22]], "greater")
    assert row[["n_tested", "n_listed", "n_hits", "n_listed_hits"]].tolist() == [28, 3, 5, 2]
    assert [row["odds_ratio"], row["p"]] == pytest.approx(list(expected))
    assert not found["warnings"]


def test_a_list_with_several_genes_on_each_line_is_refused(tmp_path):
    with pytest.raises(InputError, match="several genes on a line, such as G0, G1"):
        context(tmp_path, {"g.txt": "G0, G1, G2\nG9, G3\n"}, gene_lists={"a": "g.txt"})


def test_an_empty_gene_list_is_refused(tmp_path):
    (tmp_path / "genes.txt").write_text("gene\n\n")
    with pytest.raises(InputError, match="names no gene"):
        read_gene_list(tmp_path / "genes.txt")


def test_two_sets_side_by_side(tmp_path):
    rows = context(tmp_path, {}, compare_with=["eur"])["other_sets"]
    rows = rows.query("trait == 'ldl' and method == 'deeprvat'").set_index("gene_name")
    assert rows.index[rows["significant"]].tolist() == ["G0", "G1", "G2", "G3", "G4"]
    assert rows.index[rows["other_significant"]].tolist() == ["G2", "G3", "G4", "G5", "G6"]
    assert rows.loc["G2", "other_neg_log10_p"] == pytest.approx(40 / np.log(10))
    assert np.isnan(rows.loc["G0", "other_neg_log10_p"])


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"context": {"compare_with": "typo"}}, "no other phenotype set is named 'typo'"),
        ({"context": {"compare_with": "b"}}, "must share a trait"),
        ({"prediction": {"test_share": 0.3}, "methods": "deeprvat"}, "Add burden_skat"),
        ({"prediction": {}}, "exactly one of: test_people, test_share"),
    ],
)
def test_a_config_that_cannot_work_is_refused(keys, message):
    sets = {"a": {"traits": "x", **keys}, "b": {"traits": "y"}}
    with pytest.raises(ValidationError, match=message):
        Config(genotypes={"deeprvat": "d"}, phenotypes={"tables": "t"}, phenotype_sets=sets)
