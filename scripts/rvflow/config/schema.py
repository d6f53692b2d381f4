"""The keys of the config, with their defaults and meanings."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    create_model,
    model_validator,
)

from rvflow.config.annotations import Annotations
from rvflow.config.conditional import Conditional
from rvflow.config.context import Context
from rvflow.config.fields import Folder, InputPath, InputPaths, Names, Section, as_list, distinct
from rvflow.config.methods import METHODS
from rvflow.config.methods.burden_skat import BurdenSkatSettings
from rvflow.config.phenotypes import Ancestry, Kinship, People, Phenotypes
from rvflow.config.prediction import Prediction
from rvflow.config.prose import joined
from rvflow.config.settings.cohort import PruningSettings
from rvflow.config.settings.deeprvat import DeepRvatSettings
from rvflow.config.settings.qc import QC_PRESETS, QcSettings
from rvflow.config.settings.variants import VariantFilter
from rvflow.config.whole_genome import Regenie, WholeGenome
from rvflow.formats.call_formats import CALL_FORMATS
from rvflow.formats.columns import CADD

MAX_TRAITS = 10_000
RESERVED_FOLDERS = [
    "annotation_work",
    "annotations",
    "logs",
    "outdated",
    "per_person",
    "qc",
    "reference",
]


def _set_name(name: str) -> str:
    if not (name[:1].isalnum() and all(letter.isalnum() or letter in "_-." for letter in name)):
        raise ValueError("a set's name becomes a folder. Use letters, digits, '_', '-' and '.'")
    if name.lower() in RESERVED_FOLDERS:
        raise ValueError(f"rvflow keeps the folder '{name}' for itself. Choose another name")
    return name


if TYPE_CHECKING:
    Method = str
else:
    Method = Literal[tuple(METHODS)]


class _Sources(Section):
    deeprvat: InputPath | None = Field(
        None,
        description="A folder of input files of the original DeepRVAT software. It brings its own "
        "genes and annotations, and no quality control is applied.",
    )
    store: InputPath | None = Field(
        None,
        description="A genotype store that an earlier run of rvflow wrote. No quality control is "
        "applied.",
    )
    block_mb: int = Field(
        4000,
        ge=1,
        description="A PLINK, PGEN or BGEN file of more than this many megabytes is split among "
        "several jobs, as is a bgzipped VCF of more than ten times as many.",
    )

    @property
    def call_format(self) -> str | None:
        """The format of the call files, or None for a store or a DeepRVAT folder."""
        return next((name for name in CALL_FORMATS if getattr(self, name)), None)

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        sources = [*CALL_FORMATS, "deeprvat", "store"]
        if sum(bool(getattr(self, name)) for name in sources) != 1:
            raise ValueError(f"give exactly one of: {', '.join(sources)}")
        return self


_CALL_KEYS: dict[str, Any] = {
    name: (InputPaths, Field([], description=f"Your {call_format.description}."))
    for name, call_format in CALL_FORMATS.items()
}
if TYPE_CHECKING:
    _WithFormats = _Sources
else:
    _WithFormats = create_model("_WithFormats", __base__=_Sources, **_CALL_KEYS)


class Genotypes(_WithFormats):
    """This section names the genotype calls of the sequenced cohort. Give exactly one source. The
    key of a file format takes a path, a list of paths or a pattern. [Inputs and QC](inputs.md)
    describes each format.

        genotypes:
          vcf: calls/chr*.vcf.gz
    """


def _with_preset(values: Any) -> Any:
    if not isinstance(values, dict):
        return values
    return QC_PRESETS.get(str(values.get("preset")), {}) | values


class Reference(Section):
    """This section names the genome and its genes, which must be of the same build as the calls. It
    is required unless the genotypes come from a DeepRVAT folder, or you only run quality control on
    VCF files.

        reference:
          fasta: GRCh38.fa.gz
          genes: gencode.annotation.gtf.gz
    """

    fasta: InputPath = Field(
        description="The reference genome as FASTA, either plain or compressed with bgzip."
    )
    genes: InputPath = Field(
        description="The gene model from GENCODE, Ensembl or RefSeq, as GTF or GFF3."
    )


class _Analysis(Section):
    traits: Names = Field(
        min_length=1,
        max_length=MAX_TRAITS,
        description="The columns to test for association, from the phenotype tables or from "
        "`phenotypes.derived`.",
    )
    covariates: Names = Field(
        [],
        description="The columns to adjust for. A person who lacks a value in any of them is left "
        "out.",
    )
    categorical: Names = Field(
        [],
        description="The covariates whose values are labels of groups, such as the number of an "
        "assessment centre. Each group gets its own effect. rvflow recognises most "
        "such columns by itself.",
    )
    continuous: Names = Field(
        [],
        description="The covariates that should get a single slope, although rvflow would take "
        "their few whole numbers for groups.",
    )
    trait_types: dict[str, Literal["binary", "quantitative"]] = Field(
        {},
        description="The type of each trait whose values leave it in doubt, as `TRAIT: binary` or "
        "`TRAIT: quantitative`. rvflow asks for this where it is needed.",
    )
    rank_normalize: bool = Field(
        True,
        description="Whether quantitative traits get a rank-based inverse normal transformation. "
        "Effects are then in standard deviations, and not in the trait's unit.",
    )
    correct_tails: bool = Field(
        True,
        description="Whether small p-values of binary and skewed traits are corrected. Without "
        "the correction they can be far too small, so use `false` only to compare "
        "with other software.",
    )
    binary_test: Literal["saddlepoint", "firth"] = Field(
        "saddlepoint",
        description="How burden and score tests of a binary trait are corrected: by the "
        "`saddlepoint` approximation, or by `firth`'s penalised likelihood ratio "
        "test.",
    )
    methods: Annotated[list[Method], BeforeValidator(as_list), AfterValidator(distinct)] = Field(
        ["deeprvat", "burden_skat"],
        min_length=1,
        description="The [association methods](methods.md) to run, from "
        f"{joined(f'`{name}`' for name in METHODS)}.",
    )
    alpha: float = Field(
        0.05,
        gt=0,
        lt=1,
        description="The significance level. A gene is a hit if its p-value, after `correction`, "
        "is below this.",
    )
    correction: Literal["bonferroni", "fdr", "all_genes", "all_tests"] = Field(
        "bonferroni",
        description="How p-values are corrected for multiple testing. `bonferroni` and `fdr` "
        "(Benjamini and Hochberg) correct over the genes tested for one trait and "
        "method. `all_genes` is Bonferroni's correction over every gene of the gene "
        "model, and `all_tests` is Bonferroni's over one method's tests of all genes "
        "and traits.",
    )
    min_carriers: int = Field(
        5,
        ge=1,
        description="A mask with fewer carriers than this gets no result, because the result "
        "would reveal their traits.",
    )
    pretrained: InputPath | None = Field(
        None,
        description="The folder of a DeepRVAT model to use instead of training one. It is either "
        "the `model` folder in a set's results, or the original DeepRVAT's folder of "
        "checkpoints.",
    )
    trained_people: InputPath | None = Field(
        None,
        description="The file `per_person/folds.tsv` of the set that trained the `pretrained` "
        "model. It says who trained which network, and is needed only if the model "
        "was moved out of that set.",
    )
    seed_genes: InputPath | None = Field(
        None,
        description="A table with the columns `trait` and `gene`, which lists the genes that "
        "DeepRVAT trains on. By default it trains on the hits of the burden and SKAT "
        "tests.",
    )
    export_bgen: bool = Field(
        True,
        description="Whether each person's DeepRVAT scores are also written as a BGEN file, for "
        "other software.",
    )
    people: People = Field(People(), description="Which people are analysed.")
    pruning: PruningSettings = Field(
        PruningSettings(), description="How variants that differ between ancestries are left out."
    )
    variants: VariantFilter = Field(
        VariantFilter(), description="Which variants qualify for the tests."
    )
    burden_skat: BurdenSkatSettings = Field(
        BurdenSkatSettings(),
        description="The settings of `burden_skat`, which also chooses DeepRVAT's seed genes.",
    )
    deeprvat: DeepRvatSettings = Field(DeepRvatSettings(), description="How DeepRVAT is trained.")


# Each method's section comes between the keys of `_Analysis` and those of `PhenotypeSet`.
_METHOD_KEYS: dict[str, Any] = {
    name: (method.settings, Field(method.settings(), description=f"The settings of `{name}`."))
    for name, method in METHODS.items()
    if method.tests_masks and name not in _Analysis.model_fields
}
if TYPE_CHECKING:
    _WithMethods = _Analysis
else:
    _WithMethods = create_model("_WithMethods", __base__=_Analysis, **_METHOD_KEYS)


class PhenotypeSet(_WithMethods):
    """A phenotype set is one analysis: some traits, with the covariates, people and methods for
    them. Its results go to a folder of its name. All sets use the same quality control and
    annotations, so adding a set repeats neither. [People, traits and covariates](cohort.md) has the
    details.

        phenotype_sets:
          lipids:
            traits: [ldl, hdl]
            covariates: [age, sex, PC1, PC2]
            methods: [deeprvat, burden_skat]
    """

    whole_genome: WholeGenome | None = Field(
        None, description="A model of common SNPs that allows for relatives and ancestry."
    )
    regenie: Regenie = Field(
        Regenie(), description="Further options for REGENIE, if the set runs it."
    )
    conditional: Conditional | None = Field(
        None, description="Whether each hit stands once other variants are adjusted for."
    )
    prediction: Prediction | None = Field(
        None, description="How well the hits predict the traits of people who were held out."
    )
    context: Context | None = Field(
        None,
        description="How the hits compare with other studies, the GWAS Catalog and other sets.",
    )

    @model_validator(mode="after")
    def _roles_agree(self) -> Self:
        for name in self.traits:
            if name.casefold() in map(str.casefold, self.covariates):
                raise ValueError(f"'{name}' is both a trait and a covariate. Keep it as one")
        for name in set(self.categorical) & set(self.continuous):
            raise ValueError(f"'{name}' is both categorical and continuous. Keep it as one")
        if self.pretrained and self.seed_genes:
            raise ValueError("`pretrained` skips training, so `seed_genes` has no use. Remove one")
        if self.pretrained and not self.is_scored:
            raise ValueError("`pretrained` needs deeprvat or omnibus under `methods`. Add one")
        if not self.pretrained and (self.trained_people or self.deeprvat.original_scores):
            raise ValueError("`trained_people` and `original_scores` go with `pretrained`. Add it")
        if self.prediction and "burden_skat" not in self.methods:
            if "deeprvat" not in self.methods:
                raise ValueError("`prediction` needs deeprvat or burden_skat under `methods`")
            if self.prediction.burdens != []:
                raise ValueError(
                    "the burdens of `prediction` take burden/SKAT's genes. Add burden_skat to "
                    "`methods`, or set `burdens: []`"
                )
        studied = self.conditional.summary_statistics if self.conditional else {}
        for key, names, among, of in [
            ("categorical", self.categorical, self.covariates, "covariates"),
            ("continuous", self.continuous, self.covariates, "covariates"),
            ("trait_types", self.trait_types, self.traits, "traits"),
            ("summary_statistics", studied, self.traits, "traits"),
            *((key, names, self.traits, "traits") for key, names in self._named_traits().items()),
        ]:
            if strays := [name for name in names if name not in among]:
                raise ValueError(f"'{strays[0]}' is under {key}, but not under {of}. Add it there")
        return self

    @model_validator(mode="after")
    def _whole_genome_fits(self) -> Self:
        if self.prediction and self.whole_genome and self.whole_genome.predictions:
            raise ValueError(
                "`whole_genome: {predictions: ...}` may have seen the traits of the people whom "
                "`prediction` holds out. Give the SNPs instead"
            )
        return self

    @model_validator(mode="after")
    def _methods_fit(self) -> Self:
        for name in self.methods:
            METHODS[name].validate(self)
        return self

    @property
    def removes_relatives(self) -> bool:
        """Whether only unrelated people are analysed, where the config has `kinship`."""
        chosen = self.people.unrelated
        return self.whole_genome is None if chosen is None else chosen

    def _named_traits(self) -> dict[str, Any]:
        """Return the traits that other sections name, by the key that names them."""
        named: dict[str, Any] = {}
        if self.prediction:
            scores = self.prediction.polygenic_scores
            named["prediction.traits"] = self.prediction.traits or []
            named["polygenic_scores"] = [*scores.columns, *scores.scoring_files]
        if self.context:
            named |= {
                f"studies.{name}": [*study.traits, *study.tables_by_trait]
                for name, study in self.context.studies.items()
            }
            if self.context.gwas_catalog:
                named["gwas_catalog"] = self.context.gwas_catalog.traits
        return named

    @property
    def is_scored(self) -> bool:
        """Whether any of the set's methods needs DeepRVAT's scores."""
        return any(METHODS[name].tests_scores for name in self.methods)

    @property
    def trains(self) -> bool:
        """Whether the set trains its own DeepRVAT model."""
        return self.is_scored and self.pretrained is None

    @property
    def variant_filter(self) -> VariantFilter:
        """The filter of tested variants. It has no CADD limit if DeepRVAT's inputs lack CADD."""
        inputs = self.deeprvat.annotations
        uses_cadd = inputs is None or any(name in CADD for name in inputs)
        return self.variants if uses_cadd else replace(self.variants, min_cadd=None)


class Config(Section):
    """A config names the inputs, and the analyses to run on them. This one is complete. It tests
    two traits with the default methods, and leaves every other key at its default.

        genotypes: {vcf: calls/chr*.vcf.gz}
        reference: {fasta: GRCh38.fa.gz, genes: gencode.annotation.gtf.gz}
        phenotypes: {tables: phenotypes.tsv}
        phenotype_sets:
          lipids: {traits: [ldl, hdl], covariates: [age, sex, PC1, PC2]}
    """

    output: Folder = Field(
        Path("results"),
        validate_default=True,
        description="The folder that all results are written to.",
    )
    genotypes: Genotypes = Field(description="The cohort's genotype calls.")
    reference: Reference | None = Field(
        None, description="The reference genome and its gene model."
    )
    withdrawn: InputPath | None = Field(
        None,
        description="A file with the IDs of people who have withdrawn. They are removed before "
        "anything is counted. After a change to it, the next run erases the files "
        "about individuals and makes all results again.",
    )
    qc: Annotated[QcSettings, BeforeValidator(_with_preset)] = Field(
        QcSettings(), description="The thresholds of quality control."
    )
    kinship: Kinship | None = Field(None, description="Which people are related.")
    ancestry: Ancestry | None = Field(None, description="Each person's genetic ancestry.")
    annotations: Annotations = Field(
        Annotations(), description="The sources of each variant's consequences and scores."
    )
    phenotypes: Phenotypes | None = Field(None, description="The tables of traits and covariates.")
    phenotype_sets: dict[Annotated[str, AfterValidator(_set_name)], PhenotypeSet] = Field(
        {},
        description="The analyses, each under a name of your choice. Write a set in place, or "
        "give the path of a YAML file that holds it.",
    )
    gene_blocks: int | None = Field(
        None,
        ge=1,
        le=10_000,
        description="How many jobs the genes are split into, for each step of each set. By "
        "default this follows the size of the genotypes and the number of traits. It "
        "changes no result.",
    )

    def trainer(self, name: str) -> str | None:
        """Return the set of this config whose trained model is the pretrained one of set `name`."""
        folder, output = self.phenotype_sets[name].pretrained, self.output.resolve()
        trained = (other for other, chosen in self.phenotype_sets.items() if chosen.trains)
        return next((other for other in trained if folder == output / other / "model"), None)

    @model_validator(mode="after")
    def _complete(self) -> Self:
        qc_alone = self.genotypes.call_format == "vcf" and not self.phenotype_sets
        if self.reference is None and not (self.genotypes.deeprvat or qc_alone):
            raise ValueError("add `reference: {fasta: FILE, genes: FILE}`")
        if self.phenotype_sets and self.phenotypes is None:
            raise ValueError("add `phenotypes: {tables: [FILE]}` for the phenotype sets")
        if self.ancestry and self.ancestry.reference and self.phenotypes is None:
            raise ValueError("add `phenotypes: {tables: [FILE]}` with the cohort's PCs")
        if self.ancestry is None and any(
            chosen.people.ancestry for chosen in self.phenotype_sets.values()
        ):
            raise ValueError("a set chooses an ancestry, so add `ancestry: {probabilities: FILE}`")
        if self.genotypes.store and self.genotypes.store.is_relative_to(self.output.resolve()):
            raise ValueError(
                "`genotypes.store` lies inside `output`, where it could be overwritten. Choose another output"
            )
        return self

    @model_validator(mode="after")
    def _sets_can_be_compared(self) -> Self:
        for name, chosen in self.phenotype_sets.items():
            for wanted in chosen.context.compare_with if chosen.context else []:
                key, other = f"{name}.context.compare_with", self.phenotype_sets.get(wanted)
                if other is None or wanted == name:
                    raise ValueError(f"{key}: no other phenotype set is named '{wanted}'. Add it")
                if not (
                    set(chosen.traits) & set(other.traits)
                    and set(chosen.methods) & set(other.methods)
                ):
                    raise ValueError(f"{key}: '{wanted}' must share a trait and a method. Add one")
        return self
