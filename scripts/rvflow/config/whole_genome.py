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
    predictions: InputPaths = Field(
        [], description="Or the `_pred.list` files of a step 1 that was run before"
    )
    program: Literal["rvflow", "regenie"] = Field("rvflow", description="Which runs step 1")
    snps: InputPath | None = Field(None, description="Use only these SNPs: an ID on each line")
    select: SnpFilter = Field(SnpFilter(), description="Which SNPs, among the people analysed")
    ridge: RidgeSettings = Field(RidgeSettings(), description="The stacked ridge regressions")
    jobs: int | None = Field(
        None,
        ge=1,
        le=1000,
        description="That share the SNPs; by default one for each 250 MB, up to 64",
    )
    export: bool = Field(True, description="Also write the predictions as REGENIE's files")

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if bool(self.predictions) == bool(self.call_format):
            raise ValueError("give exactly one of: plink, pgen, bgen, predictions")
        unused = self.model_fields_set & {"program", "snps", "select", "ridge", "jobs"}
        if self.predictions and unused:
            raise ValueError(f"`{min(unused)}` does not go with `predictions`. Remove it")
        return self


class Regenie(Section):
    pruning: Options = Field(
        "1000 100 0.9", description="For step 1: what follows plink2's --indep-pairwise"
    )
    step1_options: Options = Field("", description="Further options of step 1")
    binary_options: Options = Field(
        "--firth --approx --pThresh 0.01", description="Of step 2, for binary traits"
    )
    score_options: Options = Field("", description="Further options of regenie_deeprvat")
    gene_options: Options = Field("", description="Further options of regenie_burden_skat")
