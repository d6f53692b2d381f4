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
        """The name of the Snakemake rule that runs this source."""
        return "look_up_scores"

    def arguments(self) -> dict[str, Any]:
        """Return the keyword arguments of the source's class."""
        return dict(self)


class Files(Entry):
    """The sources `cadd`, `alphamissense`, `primateai` and `absplice` need only their files, as
    their makers publish them. You can leave out the key `files`, as here.

        cadd: [whole_genome_SNVs.tsv.gz, indels.tsv.gz]
    """

    files: InputPaths = Field(
        min_length=1, description="The files to read, as a path, a list of paths or a pattern."
    )


class Gnomad(Files):
    """gnomAD's frequencies become the annotation `external_MAF`. A variant must then be rare in
    gnomAD, as well as in your cohort, to qualify.

        gnomad: {files: gnomad/*.vcf.bgz, field: AF_nfe}
    """

    field: str = Field(
        "AF",
        description="The INFO field that holds the allele frequency. For example, `AF_nfe` is "
        "that of non-Finnish Europeans.",
    )
    pass_only: bool = Field(
        True, description="Whether sites that failed gnomAD's own filters are ignored."
    )


class SpliceAiScores(Files):
    """Illumina's precomputed scores become the annotation `SpliceAI_delta_score`. Give either the
    raw files or the masked ones, not both.

        spliceai: spliceai_scores.raw.*.hg38.vcf.gz
    """

    symbols: InputPath | None = Field(
        None,
        description="A table with the columns `symbol` and `gene_id`. It matches the old gene "
        "symbols in Illumina's files to genes that have since been renamed.",
    )


class NamedScore(Files):
    """Each entry takes one column of a table, or one INFO field of a VCF, as an annotation called
    `NAME`. A file with a tabix index is read only at your variants.

        scores:
          REVEL: {files: revel.csv, position_column: grch38_pos, if_several: max}
    """

    column: str | None = Field(
        None,
        description="The column or INFO field that holds the score. By default it is the one "
        "called `NAME`.",
    )
    position_column: str | None = Field(
        None, description="The column of positions, if it is not called `pos` or `position`."
    )
    gene_column: str | None = Field(
        None,
        description="The column of gene IDs or symbols, if there is one and it is not called "
        "`gene_id`.",
    )
    if_several: Literal["error", "max", "min", "mean"] = Field(
        "error",
        description="What happens if the files give one variant and gene different values. "
        "`error` stops the run, and `max`, `min` and `mean` combine them.",
    )


class _VepFields(Entry):
    condel: InputPath | None = Field(
        None,
        description="A folder with Condel's `sift.data` and `polyphen.data`, from which rvflow "
        "computes `condel_score`.",
    )
    gnomad_field: str | None = Field(
        "gnomADe_AF",
        description="The field of VEP's output that becomes `external_MAF`. `null` takes none.",
    )
    columns: dict[ColumnName, str] = Field(
        {}, description="Further fields of VEP's output to keep, each as `ANNOTATION: FIELD`."
    )


class VepOutput(_VepFields):
    """If you have already run VEP, rvflow can read its output. It must have Ensembl gene IDs, and
    the variants should have been split and left-aligned before VEP ran.

        vep_output: {files: vep/chr*.vcf.gz, columns: {revel: REVEL}}
    """

    files: InputPaths = Field(
        min_length=1,
        description="VEP's output, as VCF or as a table. Give a path, a list of paths or a "
        "pattern.",
    )


def _with_paths(plugin: str, info: ValidationInfo) -> list[tuple[str, str | Path]]:
    """Split `Name,key=value,value` into pairs, with a Path for each value that names a file."""
    folder = Path((info.context or {}).get("folder", Path.cwd()))
    name, *options = plugin.split(",")
    pairs: list[tuple[str, str | Path]] = [("", name)]
    for option in options:
        key, equals, value = option.partition("=") if "=" in option else ("", "", option)
        path = folder / Path(value).expanduser()
        pairs.append((key + equals, path.absolute() if value and path.exists() else value))
    return pairs


class Vep(_VepFields):
    """rvflow runs Ensembl VEP offline, and its consequences replace the built-in ones. The program
    must be on your PATH, unless you run with conda environments.

        vep:
          cache: vep/homo_sapiens/115_GRCh38
          gnomad_field: gnomADe_NFE_AF
    """

    main_key = "cache"
    cache: InputPath | None = Field(
        None,
        description="The folder of VEP's cache for your genome build. Without it VEP uses your "
        "gene model, and gives no SIFT, PolyPhen or gnomAD values.",
    )
    plugins: list[str] = Field(
        [],
        description="The plugins to run, each written as for VEP's option `--plugin`, such as "
        '`"REVEL,file=revel.tsv.gz"`.',
    )
    plugin_folder: InputPath | None = Field(
        None, description="The folder that holds the plugins' `.pm` files."
    )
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
    """rvflow runs the SpliceAI network on the variants that no other source has scored. Without
    precomputed scores that is every variant, which for a biobank takes weeks of CPU time. The
    example uses all the defaults.

        spliceai_network: {}
    """

    fills_gaps_of = ("spliceai", "vep", "vep_output")
    weights: InputPath | None = Field(
        None,
        description="The folder with Illumina's five files, `spliceai1.h5` to `spliceai5.h5`. By "
        "default they come from the Python package `spliceai`, if it is installed.",
    )
    masked: bool = Field(
        False,
        description="Whether the scores are computed as in Illumina's masked files, instead of "
        "the raw ones. This must match the files under `spliceai`.",
    )
    transcripts: InputPath | None = Field(
        None,
        description="A table of transcripts in SpliceAI's own layout, such as its `grch38.txt`. "
        "By default the transcripts come from your gene model.",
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
    """DeepRiPe predicts how a variant changes the binding of RNA-binding proteins. The `rbp` mask
    of the method `monti` needs these annotations.

        deepripe: resources/deepripe
    """

    weights: InputPath = Field(
        description="The folder with DeepRiPe's trained networks, as Keras files."
    )


class DeepSea(_Network):
    """DeepSEA predicts a variant's effect on 919 chromatin features, which rvflow reduces to six
    principal components. Give either `weights`, to run the network, or `files`.

        deepsea: {weights: resources/deepsea_predict.pth}
    """

    weights: InputPath | None = Field(
        None, description="The trained network, which is the file `deepsea_predict.pth`."
    )
    files: InputPaths = Field(
        [], description="Files with the 919 effects of each variant, as kipoi-veff2 writes them."
    )
    components: InputPath | None = Field(
        None,
        description="The file `deepsea_components.h5` from a trained model's folder. Give it to "
        "apply that model to another cohort. By default the components are fitted "
        "anew.",
    )
    fit_variants: int = Field(
        5000,
        ge=10,
        description="With `weights`, the number of random SNVs in and near coding exons on which "
        "the components are fitted.",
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
    """Annotations say what each variant does to each gene. rvflow works out frequencies and
    consequences by itself, and each source here adds scores. Masks, weights and DeepRVAT can use
    all of them. Where a source needs only its files, give their path in place of its section.
    [Annotation](annotation.md) says where to get each source, and which columns it gives.

        annotations:
          cadd: resources/cadd/*.tsv.gz
          alphamissense: resources/AlphaMissense_hg38.tsv.gz
          gnomad: {files: resources/gnomad/*.vcf.bgz, field: AF_nfe}
    """

    # A later source's column replaces an earlier one's.
    vep: Vep | None = _source("Runs Ensembl VEP, for its consequences, SIFT, PolyPhen and plugins.")
    vep_output: VepOutput | None = _source(
        "Reads the output of an earlier run of VEP. Give this or `vep`, not both."
    )
    cadd: Files | None = _source("Reads CADD's scores from its files of SNVs and indels.")
    alphamissense: Files | None = _source("Reads the table of AlphaMissense scores.")
    primateai: Files | None = _source("Reads the table of PrimateAI scores.")
    absplice: Files | None = _source(
        "Reads AbSplice's tables. You can also name the folders that hold them."
    )
    gnomad: Gnomad | None = _source("Reads allele frequencies from gnomAD's sites VCFs.")
    spliceai: SpliceAiScores | None = _source("Reads precomputed SpliceAI scores.")
    spliceai_network: SpliceAiNetwork | None = _source(
        "Runs SpliceAI on the variants that have no precomputed score."
    )
    deepripe: DeepRipe | None = _source(
        "Runs DeepRiPe, which predicts changes in the binding of RNA-binding proteins."
    )
    deepsea: DeepSea | None = _source(
        "Adds six principal components of DeepSEA's predicted regulatory effects."
    )
    scores: dict[ColumnName, NamedScore] = Field(
        {}, description="Reads scores of your own from files of any size, one column for each name."
    )
    tables: InputPaths = Field(
        [],
        description="Tables of your own annotations that are small enough to load whole. They "
        "have the columns `chrom`, `pos`, `ref`, `alt` and optionally `gene_id`. "
        "Every other column becomes an annotation.",
    )
    exon_distance: int = Field(
        300,
        ge=0,
        description="A variant belongs to every protein-coding gene that has an exon within this "
        "many bases of it.",
    )
    exon_sources: list[str] = Field(
        [],
        description="If given, only exons with one of these sources in the gene model's second "
        "column count, such as `[HAVANA]`. By default all exons count.",
    )
    blocks: int | None = Field(
        None,
        ge=1,
        le=10_000,
        description="How many jobs the variants are split into, for each source. By default this "
        "follows the size of the genotypes.",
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
