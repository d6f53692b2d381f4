"""The config's section on annotation sources.

To add a source, write annotate/sources/KEY.py and give `Annotations` a field of that name.
"""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, Field, ValidationInfo, model_validator

from rvflow.config.fields import InputPath, InputPaths, Section


def _column_name(name: str) -> str:
    if not (name.isascii() and name[:1].isalpha() and name.replace("_", "").isalnum()):
        raise ValueError("start an annotation's name with a letter. Use letters, digits and '_'")
    return name


ColumnName = Annotated[str, AfterValidator(_column_name)]


class Entry(Section):
    """A source's keys, which its class takes as arguments."""

    main_key: ClassVar[str] = "files"  # a bare path or list stands for this key's value
    fills_gaps_of: ClassVar[tuple[str, ...]] = ()

    @model_validator(mode="before")
    @classmethod
    def _short_form(cls, given: Any) -> Any:
        return {cls.main_key: given} if isinstance(given, str | list) else given

    @property
    def rule(self) -> str:
        return "look_up_scores"

    def arguments(self) -> dict[str, Any]:
        return dict(self)


class Files(Entry):
    files: InputPaths = Field(min_length=1, description="The makers' files, or patterns")


class Gnomad(Files):
    field: str = Field("AF", description="The INFO field with the frequency, such as AF_nfe")
    pass_only: bool = Field(True, description="Leave out the sites that failed gnomAD's filters")


class SpliceAiScores(Files):
    symbols: InputPath | None = Field(
        None, description="A table of `symbol` and `gene_id`, for genes renamed since the scores"
    )


class NamedScore(Files):
    column: str | None = Field(None, description="Its column or INFO field, if not named NAME")
    position_column: str | None = Field(None, description="If not named pos or position")
    gene_column: str | None = Field(None, description="Gene IDs or symbols, if not named gene_id")
    if_several: Literal["error", "max", "min", "mean"] = Field(
        "error", description="What to make of different values for one variant and gene"
    )


class _VepFields(Entry):
    condel: InputPath | None = Field(None, description="A folder with Condel's two tables")
    gnomad_field: str | None = Field(
        "gnomADe_AF", description="The field with gnomAD's frequency, or null for none"
    )
    columns: dict[ColumnName, str] = Field(
        {}, description="Further annotations, each as `name: VEP's field`"
    )


class VepOutput(_VepFields):
    files: InputPaths = Field(min_length=1, description="VEP's output as VCF or table, or patterns")


def _with_paths(plugin: str, info: ValidationInfo) -> list[tuple[str, str | Path]]:
    """`Name,key=value,value` as pairs, with a Path for each value that names a file."""
    folder = Path((info.context or {}).get("folder", Path.cwd()))
    name, *options = plugin.split(",")
    pairs: list[tuple[str, str | Path]] = [("", name)]
    for option in options:
        key, equals, value = option.partition("=") if "=" in option else ("", "", option)
        path = folder / Path(value).expanduser()
        pairs.append((key + equals, path.absolute() if value and path.exists() else value))
    return pairs


class Vep(_VepFields):
    main_key = "cache"
    cache: InputPath | None = Field(
        None, description="A cache such as vep/homo_sapiens/115_GRCh38; without one, the gene model"
    )
    plugins: list[str] = Field([], description="Each as VEP's --plugin takes it")
    plugin_folder: InputPath | None = Field(None, description="Where the plugins' modules are")
    _plugins: list[list[tuple[str, str | Path]]]

    @model_validator(mode="after")
    def _find_plugin_files(self, info: ValidationInfo) -> Self:
        self._plugins = [_with_paths(plugin, info) for plugin in self.plugins]
        if self.condel and not self.cache:
            raise ValueError("Condel needs SIFT and PolyPhen, which come with `cache`. Add one")
        return self

    @property
    def rule(self) -> str:
        return "run_vep"

    def arguments(self) -> dict[str, Any]:
        return dict(self) | {"plugins": self._plugins}


class _Network(Entry):
    main_key = "weights"

    @property
    def rule(self) -> str:
        return "run_network"


class SpliceAiNetwork(_Network):
    fills_gaps_of = ("spliceai", "vep", "vep_output")
    weights: InputPath | None = Field(
        None, description="The folder with spliceai1.h5 to 5; by default the spliceai package's"
    )
    masked: bool = Field(False, description="Score as in Illumina's masked files, not the raw ones")
    transcripts: InputPath | None = Field(
        None, description="A gene table in SpliceAI's layout, in place of the gene model"
    )

    @model_validator(mode="after")
    def _has_weights(self) -> Self:
        if not (self.weights or find_spec("spliceai")):
            raise ValueError(
                "set `weights`, or run `pip install --no-deps spliceai` for Illumina's"
            )
        return self

    def arguments(self) -> dict[str, Any]:
        package = None if self.weights else find_spec("spliceai")
        return dict(self) | (
            {"weights": Path(str(package.origin)).with_name("models")} if package else {}
        )


class DeepRipe(_Network):
    weights: InputPath = Field(description="The folder with the Keras files")


class DeepSea(_Network):
    weights: InputPath | None = Field(None, description="The file deepsea_predict.pth")
    files: InputPaths = Field([], description="In its place, differences from kipoi-veff2")
    components: InputPath | None = Field(
        None, description="A model's deepsea_components.h5, to use in place of a new fit"
    )
    fit_variants: int = Field(
        5000, ge=10, description="With `weights`, the random exonic SNVs that the PCs are fitted on"
    )

    @model_validator(mode="after")
    def _one_origin(self) -> Self:
        if bool(self.weights) == bool(self.files):
            raise ValueError("give exactly one of: weights, files")
        return self

    @property
    def rule(self) -> str:
        return "run_network" if self.weights else "look_up_scores"


def _source(description: str) -> Any:
    return Field(None, description=description)


class Annotations(Section):
    # A later source's column replaces an earlier one's.
    vep: Vep | None = _source("Run Ensembl VEP, for consequences, SIFT, PolyPhen and plugins")
    vep_output: VepOutput | None = _source("Read an earlier run of VEP instead")
    cadd: Files | None = _source("CADD's SNV and indel files")
    alphamissense: Files | None = _source("AlphaMissense's table")
    primateai: Files | None = _source("PrimateAI's table")
    absplice: Files | None = _source("AbSplice's tables, or folders of them")
    gnomad: Gnomad | None = _source("gnomAD's sites VCFs")
    spliceai: SpliceAiScores | None = _source("Precomputed SpliceAI scores, raw or masked")
    spliceai_network: SpliceAiNetwork | None = _source("Run SpliceAI where no score is precomputed")
    deepripe: DeepRipe | None = _source("Run DeepRiPe")
    deepsea: DeepSea | None = _source("Six principal components of DeepSEA")
    scores: dict[ColumnName, NamedScore] = Field(
        {}, description="Further scores by name, each from large or indexed tables or VCFs"
    )
    tables: InputPaths = Field(
        [], description="Tables of further annotations, small enough to load"
    )
    exon_distance: int = Field(
        300, ge=0, description="A variant belongs to each gene with an exon this near"
    )
    exon_sources: list[str] = Field(
        [], description="Only exons with one of these in the gene model's second column; [] is all"
    )
    blocks: int | None = Field(
        None, ge=1, le=10_000, description="Jobs per source; by default from the input's size"
    )

    @model_validator(mode="after")
    def _sources_agree(self) -> Self:
        if self.vep and self.vep_output:
            raise ValueError("give only one of: vep, vep_output")
        names = [path.name for path in self.spliceai.files] if self.spliceai else []
        kinds = {kind for kind in ("raw", "masked") for name in names if f".{kind}." in name}
        if self.spliceai_network:
            kinds.add("masked" if self.spliceai_network.masked else "raw")
        if len(kinds) > 1:
            raise ValueError(
                "raw and masked SpliceAI scores would share a column. Give files of one kind, and "
                "set `spliceai_network.masked` to match"
            )
        return self
