"""The keys of the config, with their defaults and meanings."""

import glob
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationInfo,
    model_validator,
)

from rvflow.columns import CADD
from rvflow.settings import BurdenSkatSettings, DeepRvatSettings, QcSettings, VariantFilter

MAX_TRAITS = 10_000
SHARED_FOLDERS = ["annotations", "logs", "per_person", "qc", "reference"]


def _from_config_folder(path: Path, info: ValidationInfo) -> Path:
    return Path((info.context or {}).get("folder", Path.cwd()), path.expanduser())


def _input_path(path: Path, info: ValidationInfo) -> Path:
    path = _from_config_folder(path, info)
    if "{" in str(path) or "}" in str(path):
        raise ValueError(f"Snakemake takes the braces in {path} for a wildcard. Rename it")
    return path.parent.resolve() / path.name if path.name != ".." else path.resolve()


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _expand_globs(value: Any, info: ValidationInfo) -> Any:
    patterns = _as_list(value)
    if not isinstance(patterns, list) or not all(isinstance(item, str) for item in patterns):
        return value
    folder = _from_config_folder(Path(), info)
    matches = []
    for pattern in patterns:
        found = sorted(glob.glob(str(Path(pattern).expanduser()), root_dir=folder))  # noqa: PTH207
        # A pattern without a match stays, to be reported as a missing file.
        matches += [name for name in found if not name.endswith((".tbi", ".csi"))] or [pattern]
    return list(dict.fromkeys(matches))


def _distinct(names: list[str]) -> list[str]:
    if repeated := [name for name, n in Counter(map(str.casefold, names)).items() if n > 1]:
        raise ValueError(f"'{repeated[0]}' is listed twice. Keep one")
    return names


def _set_name(name: str) -> str:
    if not (name[:1].isalnum() and all(letter.isalnum() or letter in "_-." for letter in name)):
        raise ValueError("a set's name becomes a folder. Use letters, digits, '_', '-' and '.'")
    if name.lower() in SHARED_FOLDERS:
        raise ValueError(f"rvflow keeps the folder '{name}' for itself. Choose another name")
    return name


InputPath = Annotated[Path, AfterValidator(_input_path)]
InputPaths = Annotated[list[InputPath], BeforeValidator(_expand_globs)]
Names = Annotated[list[str], BeforeValidator(_as_list), AfterValidator(_distinct)]
Method = Literal["deeprvat", "burden_skat"]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)


class Genotypes(Section):
    vcf: InputPaths = Field([], description="VCF or BCF files, or patterns; each is one job")
    deeprvat: InputPath | None = Field(
        None, description="A folder of upstream DeepRVAT, with its genes and annotations"
    )
    store: InputPath | None = Field(None, description="A genotype store that rvflow wrote")

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if sum(bool(source) for _, source in self) != 1:
            raise ValueError(f"give exactly one of: {', '.join(type(self).model_fields)}")
        return self


class Reference(Section):
    fasta: InputPath = Field(description="The reference genome, plain or compressed with bgzip")
    genes: InputPath = Field(description="The gene model, as GTF or GFF3")


class Annotations(Section):
    tables: InputPaths = Field([], description="Tables of further annotations")
    exon_distance: int = Field(
        300, ge=0, description="A variant belongs to each gene with an exon this near"
    )


class Phenotypes(Section):
    tables: InputPaths = Field(min_length=1, description="Tables, joined on sample ID")
    id_column: str | None = Field(
        None, description="By default IID, sample, eid or the like, or else the first column"
    )
    missing_values: Names | None = Field(
        None, description="Codes such as -9 that mean missing, besides NA and an empty cell"
    )


class PhenotypeSet(Section):
    traits: Names = Field(min_length=1, max_length=MAX_TRAITS, description="Columns to test")
    covariates: Names = Field([], description="Columns to adjust for")
    categorical: Names = Field([], description="Covariates whose numbers name groups")
    trait_types: dict[str, Literal["binary", "quantitative"]] = Field(
        {}, description="For traits whose values leave the type in doubt"
    )
    rank_normalize: bool = Field(True, description="Turn quantitative traits into normal scores")
    methods: Annotated[list[Method], BeforeValidator(_as_list), AfterValidator(_distinct)] = Field(
        ["deeprvat", "burden_skat"], min_length=1, description="Any of deeprvat and burden_skat"
    )
    alpha: float = Field(0.05, gt=0, lt=1, description="The error rate for each trait and method")
    export_bgen: bool = Field(True, description="Write the DeepRVAT scores as BGEN")
    variants: VariantFilter = VariantFilter()
    burden_skat: BurdenSkatSettings = BurdenSkatSettings()
    deeprvat: DeepRvatSettings = DeepRvatSettings()

    @model_validator(mode="after")
    def _roles_agree(self) -> Self:
        for name in self.traits:
            if name.casefold() in map(str.casefold, self.covariates):
                raise ValueError(f"'{name}' is both a trait and a covariate. Keep it as one")
        for key, names, among, of in [
            ("categorical", self.categorical, self.covariates, "covariates"),
            ("trait_types", self.trait_types, self.traits, "traits"),
        ]:
            if strays := [name for name in names if name not in among]:
                raise ValueError(f"'{strays[0]}' is under {key}, but not under {of}. Add it there")
        return self

    @property
    def variant_filter(self) -> VariantFilter:
        """The CADD filter applies only when CADD is among the inputs."""
        inputs = self.deeprvat.annotations
        uses_cadd = inputs is None or any(name in CADD for name in inputs)
        return self.variants if uses_cadd else replace(self.variants, min_cadd=None)


class Config(Section):
    output: Annotated[Path, AfterValidator(_from_config_folder)] = Field(
        Path("results"), validate_default=True, description="The folder for all results"
    )
    genotypes: Genotypes
    reference: Reference | None = None
    qc: QcSettings = QcSettings()
    annotations: Annotations = Annotations()
    phenotypes: Phenotypes | None = None
    phenotype_sets: dict[Annotated[str, AfterValidator(_set_name)], PhenotypeSet] = Field(
        {}, description="Analyses by name, each inline or as the path of a YAML file"
    )
    gene_blocks: int | None = Field(
        None,
        ge=1,
        le=10_000,
        description="Jobs per stage and set; by default from the input's size",
    )

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.reference is None and self.genotypes.deeprvat is None:
            raise ValueError("add `reference: {fasta: FILE, genes: FILE}`")
        if self.phenotype_sets and self.phenotypes is None:
            raise ValueError("add `phenotypes: {tables: [FILE]}` for the phenotype sets")
        return self
