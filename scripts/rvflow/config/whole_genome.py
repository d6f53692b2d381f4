"""The config's sections on the whole-genome model and on REGENIE."""

import shlex
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from rvflow.config.fields import CommonGenotypes, InputPath, InputPaths, Section
from rvflow.config.settings.whole_genome import RidgeSettings, SnpFilter

# Options that rvflow gives itself, or that would make it misread the results.
RESERVED = {
    *["step", "bed", "pgen", "bgen", "sample", "bgi", "out", "o", "gz", "no-split", "htp"],
    *["phenoFile", "p", "phenoCol", "phenoColList", "covarFile", "c", "covarCol", "covarColList"],
    *["qt", "bt", "t2e", "ct", "1", "cc12", "pred", "ignore-pred", "use-prs", "threads"],
    *["anno-file", "set-list", "mask-def", "aaf-bins", "aaf-file", "vc-maxAAF", "extract"],
    *["split-l0", "run-l0", "run-l1", "test", "interaction", "interaction-snp", "interaction-prs"],
    *["mask-lovo", "mask-lodo", "joint", "joint-only", "rgc-gene-p", "skip-test"],
    *["phenoExcludeList", "covarExcludeList", "catCovarList", "tpheno-file", "build-mask"],
}
TRAPS = {
    "ref-first": "it would turn the sign of every effect",
    "minINFO": "it would drop every gene",
    **dict.fromkeys(
        ["apply-rint", "apply-rerint", "apply-rerint-cov"],
        "effects would lose their unit. Use the set's `rank_normalize`",
    ),
    **dict.fromkeys(
        ["keep", "remove", "sex-specific", "strict"],
        "the tables would count other people. Use the set's `people`",
    ),
    **dict.fromkeys(
        ["vc-tests", "skat-params", "vc-MACthr", "weights-col", "exclude"],
        "the tables would describe other tests. Use the set's `burden_skat`",
    ),
}


def _allowed(options: str) -> str:
    for word in shlex.split(options):
        name = word.lstrip("-").partition("=")[0]
        if word.startswith("-") and (name in RESERVED or name in TRAPS):
            why = TRAPS.get(name, "rvflow sets it, or could not read the results")
            raise ValueError(f"remove {word}: {why}")
    return options


Options = Annotated[str, AfterValidator(_allowed)]


class WholeGenome(CommonGenotypes):
    """A whole-genome model lets a set keep relatives and mixed ancestries. As in REGENIE's step 1,
    common SNPs predict each trait. Each gene's test is then adjusted for the prediction from the
    other chromosomes. Give exactly one of `plink`, `pgen`, `bgen` and `predictions`. See [the page
    on this model](whole-genome.md).

        whole_genome: {plink: array/chr*.bed}
    """

    predictions: InputPaths = Field(
        [],
        description="The `_pred.list` files of a step 1 that REGENIE or rvflow has already run, "
        "to use instead of fitting the model.",
    )
    program: Literal["rvflow", "regenie"] = Field(
        "rvflow", description="The program that fits the model, `rvflow` or `regenie`."
    )
    snps: InputPath | None = Field(
        None,
        description="A file with one SNP ID on each line. If it is given, only those SNPs are "
        "used.",
    )
    select: SnpFilter = Field(SnpFilter(), description="The filters that a SNP must pass.")
    ridge: RidgeSettings = Field(
        RidgeSettings(), description="The settings of the ridge regressions."
    )
    jobs: int | None = Field(
        None,
        ge=1,
        le=1000,
        description="How many jobs the SNP blocks are split into. By default there is one for "
        "each 250 MB of genotypes, up to 64.",
    )
    export: bool = Field(
        True,
        description="Whether the predictions are also written as REGENIE's `.loco` files, in "
        "`per_person/loco/`.",
    )

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if bool(self.predictions) == bool(self.call_format):
            raise ValueError("give exactly one of: plink, pgen, bgen, predictions")
        unused = self.model_fields_set & {"program", "snps", "select", "ridge", "jobs"}
        if self.predictions and unused:
            raise ValueError(f"`{min(unused)}` does not go with `predictions`. Remove it")
        return self


class Regenie(Section):
    """These keys apply where a set runs the program REGENIE: with `whole_genome: {program:
    regenie}`, or with a method whose name starts with `regenie_`. Write options as on its command
    line, with absolute paths. rvflow refuses those that it sets itself, and those that would make
    its tables wrong.

        regenie:
          binary_options: --spa
    """

    pruning: Options = Field(
        "1000 100 0.9",
        description="How plink2 prunes the SNPs by linkage disequilibrium before step 1. These "
        "are the window, the step and the r² of its option `--indep-pairwise`.",
    )
    step1_options: Options = Field("", description="Further options for step 1.")
    binary_options: Options = Field(
        "--firth --approx --pThresh 0.01",
        description="The options of step 2 for binary traits, which choose the correction of "
        "their p-values.",
    )
    score_options: Options = Field(
        "", description="Further options for step 2 of the method `regenie_deeprvat`."
    )
    gene_options: Options = Field(
        "", description="Further options for step 2 of the method `regenie_burden_skat`."
    )
