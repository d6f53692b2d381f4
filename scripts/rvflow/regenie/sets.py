"""REGENIE's burden and SKAT tests, on the masks of `burden_skat`.

Each mask of each gene is a set of its own, with minor alleles counted. So rvflow's rules alone
decide which variants are in it.
"""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from rvflow.association.engine import Carriers, mask_outcomes
from rvflow.association.methods.burden_skat import Description
from rvflow.association.outcomes import Outcome, as_table, load_outcomes, save_outcomes
from rvflow.config.methods import REGENIE_SETS
from rvflow.config.methods.burden_skat import BurdenSkatSettings
from rvflow.formats.genomes.contigs import chromosome_number
from rvflow.programs.commands import GIVEN, Commands
from rvflow.regenie.pgen_writer import NO_CALL, write_pgen, write_plain
from rvflow.regenie.program import NO_RESULT, Regenie, step2_results
from rvflow.stats.design import Design, as_matrix
from rvflow.units.genes import GeneSource

VARIANTS_PER_WRITE = 64
BURDEN = "ADD"
UNTESTED, WANTED = "untested.parquet", "wanted.parquet"


class VariantSet(NamedTuple):
    """One mask of one gene, and the traits to test it for."""

    chromosome: int
    genotypes: Design
    wanted: dict[str, Outcome]  # by trait, with the counts filled in


def ask_for_set_tests(
    commands: Commands,
    regenie: Regenie,
    source: GeneSource,
    genes: pd.DataFrame,
    settings: BurdenSkatSettings,
    binary_options: str,
    options: str,
) -> None:
    """Write down the calls that test the masks of these genes, and which results to expect."""
    folder, traits = commands.folder, regenie.cohort.traits
    sets, untested = gather_sets(source, genes, settings, regenie.cohort.null_models())
    save_outcomes(folder / UNTESTED, as_table(untested))
    wanted = [
        (traits.index(trait), f"S{number}.M.all", label)
        for number, variant_set in enumerate(sets)
        for trait, label in variant_set.wanted.items()
    ]
    places = pd.DataFrame([row[:2] for row in wanted], columns=["trait_number", "set_id"])
    save_outcomes(folder / WANTED, as_table(row[2] for row in wanted).join(places))
    if not sets:
        return
    listed = write_sets(folder, sets, regenie.samples)
    given = ["--pgen", f"{GIVEN}/sets", "--anno-file", f"{GIVEN}/sets.anno"]
    given += ["--mask-def", f"{GIVEN}/sets.masks", "--aaf-bins", "all", "--build-mask", "max"]
    if kernels := [name for name, theirs in regenie_tests(settings).items() if theirs != BURDEN]:
        given += ["--vc-tests", ",".join(kernels), "--vc-maxAAF", "1"]
        given += ["--skat-params", ",".join(map(str, settings.beta))]
        given += ["--vc-MACthr", str(settings.collapse_mac)]
    for group in regenie.groups():
        names = {traits[trait] for trait in group.traits}
        if any(is_wanted := [not names.isdisjoint(each.wanted) for each in sets]):
            write_plain(folder / f"{group.name}.list", listed[is_wanted], header=False)
            chosen = ["--set-list", f"{GIVEN}/{group.name}.list", *shlex.split(options)]
            regenie.step2(commands, group, binary_options, *given, *chosen)


def regenie_set_outcomes(given: Path, answer: Path, settings: BurdenSkatSettings) -> pd.DataFrame:
    """Read the results of `ask_for_set_tests`, with a row too for each mask that was not tested."""
    tables = [load_outcomes([given / UNTESTED])]
    for trait, wanted in load_outcomes([given / WANTED]).groupby("trait_number"):
        rows = map(Outcome._make, wanted[list(Outcome._fields)].itertuples(index=False))
        labels = dict(zip(wanted["set_id"], rows, strict=True))
        results = step2_results(answer, trait)
        tables.append(as_table(as_outcomes(results, labels, regenie_tests(settings))))
    return pd.concat(tables, ignore_index=True)


def regenie_tests(settings: BurdenSkatSettings) -> dict[str, str]:
    """Map rvflow's name of each configured test to REGENIE's.

    REGENIE's burden is a person's largest allele count, so `burden` becomes `burden_max`.
    """
    names = ("burden_max" if name == "burden" else name for name in settings.tests)
    return {name: BURDEN if name == "burden_max" else f"ADD-{name.upper()}" for name in names}


def gather_sets(
    source: GeneSource, genes: pd.DataFrame, settings: BurdenSkatSettings, nulls: Mapping[str, Any]
) -> tuple[list[VariantSet], list[Outcome]]:
    """Return the sets to test, in order of chromosome, and an outcome for each test left out."""
    method = Description(source, replace(settings, tests=()))
    contigs, sets, untested = genes.set_index("gene_id")["chrom"], [], []
    for gene in method.source.read(genes, method.columns, method.wants):
        for mask in method.masks(gene):
            wanted = {}
            for trait, null in nulls.items():
                label = Outcome(trait, gene.gene_id, REGENIE_SETS, mask.name, "")
                if reasons := list(mask_outcomes(label, method, mask, null)):
                    untested += reasons
                else:
                    carriers = Carriers(mask.genotypes, null)
                    wanted[trait] = Outcome(
                        *label[:5], null.n, carriers.n_variants, carriers.n_carriers
                    )
            if wanted:
                chromosome = chromosome_number(contigs[gene.gene_id])
                sets.append(VariantSet(chromosome, mask.genotypes, wanted))
    return sorted(sets, key=lambda each: each.chromosome), untested


def write_sets(folder: Path, sets: Sequence[VariantSet], samples: pd.Index) -> pd.DataFrame:
    """Write the genotypes and the masks, and return the lines of a set list."""

    def counts() -> Iterator[np.ndarray]:
        for _, design, _ in sets:
            by_variant = sparse.csr_array(as_matrix(design).T)
            for start in range(0, design.n_columns, VARIANTS_PER_WRITE):
                some = by_variant[start : start + VARIANTS_PER_WRITE].tocoo()
                dense = np.zeros((some.shape[0], len(samples)), np.int8)
                dense[some.row, design.samples[some.col]] = np.nan_to_num(some.data, nan=NO_CALL)
                yield dense

    numbers = np.repeat(np.arange(len(sets)), [each.genotypes.n_columns for each in sets])
    chromosomes = np.array([each.chromosome for each in sets])
    variants = pd.DataFrame({"chrom": chromosomes[numbers], "pos": np.arange(len(numbers)) + 1})
    variants["name"] = "V" + variants["pos"].astype("str")
    write_pgen(folder / "sets", samples, variants, counts())
    variants["set"] = [f"S{number}" for number in numbers]
    write_plain(folder / "sets.anno", variants[["name", "set"]].assign(kind="in"), header=False)
    (folder / "sets.masks").write_text("M in\n")
    by_set = variants.groupby("set", sort=False, as_index=False)
    return by_set.agg({"chrom": "first", "pos": "first", "name": ",".join})


def as_outcomes(
    results: pd.DataFrame, labels: Mapping[str, Outcome], tests: Mapping[str, str]
) -> Iterator[Outcome]:
    """Turn one trait's results into an outcome for every set and test.

    REGENIE drops sets without naming them, so a set without a result gets a note.
    """
    rows = dict(zip(results.index, results.itertuples(), strict=True))
    for set_id, label in labels.items():
        for name, regenie_name in tests.items():
            row = rows.get((set_id, regenie_name))
            if row is None or row.note:
                yield label._replace(test=name, note=row.note if row else NO_RESULT)
            else:
                yield label._replace(test=name, log_p=row.log_p, beta=row.BETA, se=row.SE)
