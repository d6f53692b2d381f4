"""What prediction costs, and what it gains in simulated cohorts. Set OMP_NUM_THREADS=1."""

import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

from measure import RVFLOW, cpu_seconds, run_program
from rvflow.formats.call_formats import with_companions
from rvflow.formats.calls.plink import VARIANT_MAJOR
from rvflow.predict.assess import bootstrap, fit_targets
from rvflow.predict.gene_scores import GeneModel
from rvflow.predict.matching import match_scoring_files
from rvflow.predict.people import People
from rvflow.predict.polygenic import score_file

RNG = np.random.default_rng(0)


def write_genotypes(folder: Path, n_people: int, n_variants: int) -> tuple[pd.Index, pd.DataFrame]:
    """Common SNPs with 0.5% of calls missing. Returns the people and the variants."""
    samples, numbers = pd.Index([f"s{n}" for n in range(n_people)]), np.arange(1, n_variants + 1)
    (folder / "g.fam").write_text("".join(f"{name} {name} 0 0 0 -9\n" for name in samples))
    sites = {"chr_name": 1, "rsID": [f"rs{n}" for n in numbers], "cm": 0, "chr_position": numbers}
    variants = pd.DataFrame(sites).assign(effect_allele="A", other_allele="C")
    variants.to_csv(folder / "g.bim", sep="\t", header=False, index=False)
    codes = RNG.choice(4, (1_000_000, 4), p=[0.09, 0.005, 0.42, 0.485])
    pool = (codes << [0, 2, 4, 6]).sum(axis=1).astype(np.uint8).tobytes()
    with (folder / "g.bed").open("wb") as bed:
        bed.write(VARIANT_MAJOR)
        for start in RNG.integers(0, len(pool) - n_people // 4, n_variants):
            bed.write(pool[start : start + n_people // 4])
    return samples, variants


def polygenic(folder: Path, n_people: int, n_variants: int, n_traits: int) -> None:
    samples, variants = write_genotypes(folder, n_people, n_variants)
    files, calls = {}, [with_companions(folder / "g", "plink")]
    weights = pd.DataFrame(RNG.normal(size=(n_variants, n_traits)).round(4)).add_prefix("t")
    for trait, of_trait in weights.items():
        files[trait] = folder / f"{trait}.txt"
        variants.assign(effect_weight=of_trait).to_csv(files[trait], sep="\t", index=False)
    matching, (matched, _) = cpu_seconds(
        lambda: match_scoring_files(files, "plink", calls, 1, "follow")
    )
    scoring, scores = cpu_seconds(
        lambda: score_file("plink", calls[0], matched, list(files), samples)
    )
    line = f"{n_people:,} people x {n_variants:,} variants x {n_traits} scores: "
    line += f"matching {matching:.1f} s, scoring {scoring:.1f} s"
    if shutil.which("plink2"):
        variants[["rsID", "effect_allele"]].join(weights).to_csv(
            folder / "w", sep="\t", index=False
        )
        command = ["plink2", "--bfile", folder / "g", "--threads", 1, "--memory", 4000]
        command += ["--score", folder / "w", "header", "cols=scoresums"]
        command += ["--score-col-nums", f"3-{n_traits + 2}" if n_traits > 1 else 3]
        cost = run_program([*command, "--out", folder / "peer"], folder / "plink2.log")
        theirs = pd.read_csv(folder / "peer.sscore", sep="\t").filter(like="_SUM").to_numpy().T
        gap = np.abs(scores.values - theirs).max() / theirs.std(axis=1).min()
        line += f"; plink2 {cost.seconds:.1f} s, differing by at most {gap:.0e} SD"
    print(line, flush=True)


def prediction(n_training: int = 155_000, n_test: int = 225_000, n_genes: int = 40) -> None:
    """The sizes of Clarke et al., with 25 covariates and nine models besides the baseline."""
    n = n_training + n_test
    dense, genes = RNG.normal(size=(n, 26)), [f"g{number}" for number in range(n_genes)]
    carriers = {
        g: (np.sort(RNG.choice(n, n // 50, False)), RNG.random(n // 50) ** 4) for g in genes
    }
    y = 0.1 * dense.sum(axis=1) + RNG.normal(size=n)
    for people, values in carriers.values():
        y[people] += RNG.normal(0, 0.5) * values
    parts = np.split(np.arange(n), [n_training])
    training, test = (People(rows, dense[rows, 1:], {"t": y[rows]}) for rows in parts)
    hits = pd.DataFrame({"trait": "t", "gene_id": genes, "gene_name": genes})
    models = [GeneModel(str(number), hits, carriers) for number in range(9)]
    fitting, targets = cpu_seconds(
        lambda: list(fit_targets("t", False, training, test, dense[:, 0], models, n, 0.01, []))
    )
    resampling, _ = cpu_seconds(lambda: bootstrap(targets, 1000, 0))
    print(f"One trait: 30 fits {fitting:.1f} s, 1,000 resamples {resampling:.1f} s")


def gains(folder: Path, seed: int, null: bool) -> None:
    """A null cohort trains on arbitrary genes, and a lax threshold lets chance genes in."""
    options = ["--preset", "tour", "--genotypes", "store", "--replicated-share", 0, "--seed", seed]
    log, path = folder.with_suffix(".log"), folder / "config.yaml"
    run_program([*RVFLOW, "simulate", folder, *options, *["--effect", 0] * null], log)
    config = yaml.safe_load(path.read_text())
    analysis = config["phenotype_sets"]["simulated"]
    analysis["deeprvat"]["folds_together"], analysis["prediction"]["burdens"] = True, ["is_plof"]
    if null:
        analysis |= {"seed_genes": "truth.tsv", "alpha": 0.95}
    path.write_text(yaml.safe_dump(config))
    run_program([*RVFLOW, "run", path, "predict"], log)
    results = folder / "results/simulated/prediction"
    means = pd.read_csv(results / "summary.tsv", sep="\t", index_col=["target", "model"])
    n_genes = pd.read_csv(results / "metrics.tsv", sep="\t").query("model == 'deeprvat'")
    print(f"Seed {seed}, {null=}: {n_genes.drop_duplicates('trait')['n_genes'].sum()} hits")
    for target in ("value", "extremes"):
        for model in ("baseline", "max(is_plof)"):
            gain, low, high = means.sort_index().loc[target, model].filter(like="deeprvat_gain")
            print(f"  {target}, over {model}: {gain:+.1%} ({low:+.1%} to {high:+.1%})", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        polygenic(Path(scratch), 400_000, 10_000, 1)
        polygenic(Path(scratch), 400_000, 10_000, 30)
        polygenic(Path(scratch), 100, 1_000_000, 1)
        prediction()
        for seed, null in [(2, False), (3, False), (4, True)]:
            gains(Path(scratch, f"cohort{seed}"), seed, null)
