"""REGENIE's cost for the same work on the same cohort, if it is on PATH."""

from pathlib import Path

import numpy as np
import pandas as pd

from measure import run_program
from rvflow.formats.columns import CADD_PHRED, MISSENSE, PLOF, STORE_ROW
from rvflow.store.genotypes import Store

BED_CODE = np.array([0b11, 0b10, 0b00, 0b01], np.uint8)  # by ALT count, and then missing


def _step2(cohort: Path, folder: Path, traits: list[str]) -> list:
    folder.mkdir(exist_ok=True)
    for name in ("traits", "covariates"):
        table = pd.read_csv(cohort / f"{name}.tsv", sep="\t").rename(columns={"sample": "IID"})
        table.insert(0, "FID", table["IID"])
        table.to_csv(folder / f"{name}.tsv", sep="\t", index=False, na_rep="NA")
    return [
        *["regenie", "--step", 2, "--qt", "--ignore-pred", "--threads", 1, "--bsize", 400],
        *["--phenoFile", folder / "traits.tsv", "--phenoColList", ",".join(traits)],
        *["--covarFile", folder / "covariates.tsv", "--out", folder / "result"],
    ]


def _write_bed(store: Store, rows: pd.DataFrame, stem: Path) -> None:
    fam = pd.DataFrame({"fid": store.samples, "iid": store.samples})
    fam = fam.assign(father=0, mother=0, sex=0, trait=-9)
    fam.to_csv(stem.with_suffix(".fam"), sep=" ", header=False, index=False)
    bim = rows.assign(cm=0)[["chrom", STORE_ROW, "cm", "pos", "alt", "ref"]]
    bim.to_csv(stem.with_suffix(".bim"), sep="\t", header=False, index=False)
    with stem.with_suffix(".bed").open("wb") as bed:
        bed.write(b"\x6c\x1b\x01")
        for variants in np.array_split(rows[STORE_ROW].to_numpy(), len(rows) // 200 + 1):
            codes = BED_CODE[store.read(variants).toarray()]
            codes = np.pad(codes, ((0, 0), (0, -store.n_samples % 4))).reshape(-1, 4)
            (codes[:, 0] | codes[:, 1] << 2 | codes[:, 2] << 4 | codes[:, 3] << 6).tofile(bed)


def burden_skat_seconds(cohort: Path, folder: Path, traits: list[str]) -> float:
    """On the variants that rvflow tests. REGENIE adds a singleton mask to each mask."""
    command = _step2(cohort, folder, traits)
    rows = pd.read_parquet(cohort / "results/annotations").sort_values(STORE_ROW)
    in_mask = (rows[PLOF] > 0) | (rows[MISSENSE] > 0)
    rows = rows[in_mask & (rows["MAF"] < 0.001) & (rows[CADD_PHRED] > 5)]
    with Store(cohort / "genotypes.h5") as store:
        _write_bed(store, rows, folder / "rare")
    plain = {"sep": " ", "header": False, "index": False}
    kinds = rows[[STORE_ROW, "gene_id"]].assign(kind=np.where(rows[PLOF], "plof", "missense"))
    kinds.to_csv(folder / "rare.anno", **plain)
    members = (STORE_ROW, lambda ids: ",".join(map(str, ids)))
    sets = rows.groupby("gene_id", as_index=False)
    sets.agg(chrom=("chrom", "first"), pos=("pos", "min"), members=members).to_csv(
        folder / "rare.sets", **plain
    )
    (folder / "rare.masks").write_text("plof plof\nmissense missense\n")
    command += [
        *["--bed", folder / "rare", "--anno-file", folder / "rare.anno"],
        *["--set-list", folder / "rare.sets", "--mask-def", folder / "rare.masks"],
        *["--aaf-bins", 0.001, "--vc-maxAAF", 0.001, "--vc-tests", "skat", "--skat-params", "1,25"],
    ]
    seconds = run_program(command, folder / "burden_skat.log").seconds
    (folder / "rare.bed").unlink()
    return seconds


def score_test_seconds(cohort: Path, folder: Path, traits: list[str], one_gene: str) -> float:
    """Step 2 on the exported scores, less a run on one gene, which stands for its start-up."""
    scores = cohort / "results/simulated/per_person/scores"
    command = _step2(cohort, folder, traits)
    command += ["--bgen", f"{scores}.bgen", "--sample", f"{scores}.sample"]
    (folder / "one_gene.txt").write_text(one_gene + "\n")
    log = folder / "scores.log"
    differences = [
        -run_program([*command, "--extract", folder / "one_gene.txt"], log).seconds
        + run_program(command, log).seconds
        for _ in range(3)
    ]
    return float(np.median(differences))
