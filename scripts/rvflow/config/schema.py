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
from rvflow.config.settings.cohort import PruningSettings
from rvflow.config.settings.deeprvat import DeepRvatSettings
from rvflow.config.settings.qc import QC_PRESETS, QcSettings
from rvflow.config.settings.variants import VariantFilter
from rvflow.config.whole_genome import Regenie, WholeGenome
from rvflow.formats.call_formats import CALL_FORMATS
from rvflow.formats.columns import CADD

MAX_TRAITS = 10_000
SHARED_FOLDERS = [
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
    if name.lower() in SHARED_FOLDERS:
        raise ValueError(f"rvflow keeps the folder '{name}' for itself. Choose another name")
    return name


if TYPE_CHECKING:
    Method = str
else:
    Method = Literal[tuple(METHODS)]


class _Sources(Section):
    deeprvat: InputPath | None = Field(
        None, description="A folder of upstream DeepRVAT, with its genes and annotations"
    )
    store: InputPath | None = Field(None, description="A genotype store that rvflow wrote")
    block_mb: int = Field(
        4000, ge=1, description="A larger PLINK, PGEN or BGEN file is split into jobs"
    )

    @property
    def call_format(self) -> str | None:
        return next((name for name in CALL_FORMATS if getattr(self, name)), None)

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        sources = [*CALL_FORMATS, "deeprvat", "store"]
        if sum(bool(getattr(self, name)) for name in sources) != 1:
            raise ValueError(f"give exactly one of: {', '.join(sources)}")
        return self


_CALL_KEYS: dict[str, Any] = {
    name: (InputPaths, Field([], description=f"{own.description}, or patterns"))
    for name, own in CALL_FORMATS.items()
}
if TYPE_CHECKING:
    Genotypes = _Sources
else:
    Genotypes = create_model("Genotypes", __base__=_Sources, **_CALL_KEYS)


def _with_preset(values: Any) -> Any:
    if not isinstance(values, dict):
        return values
    return QC_PRESETS.get(str(values.get("preset")), {}) | values


class Reference(Section):
    fasta: InputPath = Field(description="The reference genome, plain or compressed with bgzip")
    genes: InputPath = Field(description="The gene model, as GTF or GFF3")


class _Analysis(Section):
    traits: Names = Field(min_length=1, max_length=MAX_TRAITS, description="Columns to test")
    covariates: Names = Field([], description="Columns to adjust for")
    categorical: Names = Field([], description="Covariates whose numbers name groups")
    continuous: Names = Field(
        [], description="Covariates that get one slope, though their numbers look like groups"
    )
    trait_types: dict[str, Literal["binary", "quantitative"]] = Field(
        {}, description="For traits whose values leave the type in doubt"
    )
    rank_normalize: bool = Field(True, description="Turn quantitative traits into normal scores")
    correct_tails: bool = Field(
        True,
        description="Correct p-values of binary and skewed traits; false is for comparisons only",
    )
    binary_test: Literal["saddlepoint", "firth"] = Field(
        "saddlepoint", description="The correction of a binary trait's burden and score tests"
    )
    methods: Annotated[list[Method], BeforeValidator(as_list), AfterValidator(distinct)] = Field(
        ["deeprvat", "burden_skat"],
        min_length=1,
        description=f"Any of {', '.join(METHODS)}",
    )
    alpha: float = Field(0.05, gt=0, lt=1, description="The error rate for each trait and method")
    correction: Literal["bonferroni", "fdr", "all_genes", "all_tests"] = Field(
        "bonferroni",
        description="Over the genes tested: bonferroni, or fdr for Benjamini and Hochberg's. Or "
        "Bonferroni's over all_genes of the gene model, or a method's all_tests of all traits",
    )
    min_carriers: int = Field(
        5, ge=1, description="A mask with fewer carriers gets no result, which would reveal theirs"
    )
    pretrained: InputPath | None = Field(
        None, description="Score with this folder's model: a set's `model`, or upstream's"
    )
    trained_people: InputPath | None = Field(
        None, description="That model's folds.tsv, if it no longer lies in the set that made it"
    )
    seed_genes: InputPath | None = Field(
        None, description="A table of trait and gene to train on, in place of burden/SKAT's hits"
    )
    export_bgen: bool = Field(True, description="Write the DeepRVAT scores as BGEN")
    people: People = Field(People(), description="Who is analysed")
    pruning: PruningSettings = Field(
        PruningSettings(), description="Leaving out variants that mark an ancestry"
    )
    variants: VariantFilter = Field(VariantFilter(), description="Which variants are tested")
    burden_skat: BurdenSkatSettings = Field(
        BurdenSkatSettings(), description="Burden and kernel tests"
    )
    deeprvat: DeepRvatSettings = Field(DeepRvatSettings(), description="Seed genes and training")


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
    whole_genome: WholeGenome | None = Field(
        None, description="Allow for relatives and ancestry with a model of common SNPs"
    )
    regenie: Regenie = Field(Regenie(), description="How REGENIE is run, where the set asks for it")
    conditional: Conditional | None = Field(
        None, description="Test hits again, given other variants"
    )
    prediction: Prediction | None = Field(
        None, description="Hold people out of the whole set, and predict their traits"
    )
    context: Context | None = Field(
        None, description="Compare the hits with other studies, the GWAS Catalog and other sets"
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
        chosen = self.people.unrelated
        return self.whole_genome is None if chosen is None else chosen

    def _named_traits(self) -> dict[str, Any]:
        named: dict[str, Any] = {}
        if self.prediction:
            scores = self.prediction.polygenic_scores
            named["prediction.traits"] = self.prediction.traits or []
            named["polygenic_scores"] = [*scores.columns, *scores.scoring_files]
        if self.context:
            named |= {
                f"studies.{name}": [*own.traits, *own.tables_by_trait]
                for name, own in self.context.studies.items()
            }
            if self.context.gwas_catalog:
                named["gwas_catalog"] = self.context.gwas_catalog.traits
        return named

    @property
    def is_scored(self) -> bool:
        return any(METHODS[name].tests_scores for name in self.methods)

    @property
    def trains(self) -> bool:
        return self.is_scored and self.pretrained is None

    @property
    def variant_filter(self) -> VariantFilter:
        """The CADD filter applies only when CADD is among the inputs."""
        inputs = self.deeprvat.annotations
        uses_cadd = inputs is None or any(name in CADD for name in inputs)
        return self.variants if uses_cadd else replace(self.variants, min_cadd=None)


class Config(Section):
    output: Folder = Field(
        Path("results"), validate_default=True, description="The folder for all results"
    )
    genotypes: Genotypes = Field(description="The calls, from exactly one kind of source")
    reference: Reference | None = Field(None, description="The genome and its genes")
    withdrawn: InputPath | None = Field(
        None, description="A list of people to remove from every output"
    )
    qc: Annotated[QcSettings, BeforeValidator(_with_preset)] = Field(
        QcSettings(), description="Quality control"
    )
    kinship: Kinship | None = Field(None, description="Related pairs")
    ancestry: Ancestry | None = Field(None, description="Each person's ancestry probabilities")
    annotations: Annotations = Field(Annotations(), description="What is known of each variant")
    phenotypes: Phenotypes | None = Field(None, description="Traits and covariates")
    phenotype_sets: dict[Annotated[str, AfterValidator(_set_name)], PhenotypeSet] = Field(
        {}, description="Analyses by name, each inline or as the path of a YAML file"
    )
    gene_blocks: int | None = Field(
        None,
        ge=1,
        le=10_000,
        description="Jobs per stage and set; by default from the input's size and the traits",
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
            own.people.ancestry for own in self.phenotype_sets.values()
        ):
            raise ValueError("a set chooses an ancestry, so add `ancestry: {probabilities: FILE}`")
        if self.genotypes.store and self.genotypes.store.is_relative_to(self.output.resolve()):
            raise ValueError(
                "`genotypes.store` lies inside `output`, where it could be overwritten. Choose another output"
            )
        return self

    @model_validator(mode="after")
    def _sets_can_be_compared(self) -> Self:
        for name, own in self.phenotype_sets.items():
            for wanted in own.context.compare_with if own.context else []:
                key, other = f"{name}.context.compare_with", self.phenotype_sets.get(wanted)
                if other is None or wanted == name:
                    raise ValueError(f"{key}: no other phenotype set is named '{wanted}'. Add it")
                if not (
                    set(own.traits) & set(other.traits) and set(own.methods) & set(other.methods)
                ):
                    raise ValueError(f"{key}: '{wanted}' must share a trait and a method. Add one")
        return self
