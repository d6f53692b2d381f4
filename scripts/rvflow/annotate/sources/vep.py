"""Runs Ensembl VEP offline, on a cache or on the gene model."""

import logging
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd
import pysam

from rvflow.annotate.source import Genome, Source
from rvflow.annotate.sources.vep_output import VepOutput
from rvflow.annotate.vep_fields import REQUIRED, SPLICEAI_FIELD, VepFields
from rvflow.formats.columns import VARIANT_KEY
from rvflow.formats.genomes.gene_model import write_gff3
from rvflow.formats.genomes.sites import write_sites
from rvflow.programs.commands import GIVEN, Commands
from rvflow.runtime.errors import InputError
from rvflow.store.frames import load_frame, save_frame

log = logging.getLogger(__name__)
ASKED, ASKED_KIND, RESULT = "asked.parquet", "annotation block", "vep.vcf"
# --safe makes a plugin that fails to load an error, where VEP would go on without it.
OPTIONS = "--format vcf --vcf --no_stats --safe --symbol --biotype --canonical"
CACHE_OPTIONS = "--offline --sift b --polyphen b --mane --appris --tsl --ccds"
PLUGIN_FIELDS = {
    "CADD": ["CADD_RAW", "CADD_PHRED"],
    "Condel": ["Condel"],
    "PrimateAI": ["PrimateAI"],
    "AlphaMissense": ["am_pathogenicity"],
    "SpliceAI": [SPLICEAI_FIELD],
}
INDEX_SUFFIXES = (".tbi", ".csi", ".fai", ".gzi")
CHROMOSOME_1 = {249_250_621: "GRCh37", 248_956_422: "GRCh38"}


class Vep(Source):
    """A source that takes three jobs, because VEP runs in a separate environment.

    `ask_for` writes VEP's inputs and arguments to the folder `given`. The next job runs VEP in the
    folder `answer`, and `annotate` then reads its output.
    """

    def __init__(
        self,
        genome: Genome,
        cache: Path | None,
        plugins: Sequence[Sequence[tuple[str, str | Path]]],
        plugin_folder: Path | None,
        condel: Path | None,
        gnomad_field: str | None,
        columns: Mapping[str, str],
        given: Path = Path(),
        answer: Path = Path(),
    ) -> None:
        self._given, self._answer = given, answer
        self._genome, self._cache = genome, cache
        self._reading = condel, gnomad_field if cache else None, columns
        self._links: dict[str, Path] = {}
        self._options = [*OPTIONS.split(), "--fasta", self._linked(genome.reference.path)]
        fields = [*REQUIRED, *columns.values()]
        if cache:
            self._options += _cache_options(cache, genome, gnomad_field)
            self._options += ["--dir_cache", self._linked(cache.parents[1])]
            fields += ["SIFT", "PolyPhen", *filter(None, [gnomad_field])]
        if plugin_folder:
            self._options += ["--dir_plugins", self._linked(plugin_folder)]
        for plugin in plugins:
            words = (
                key + (self._linked(value) if isinstance(value, Path) else value)
                for key, value in plugin
            )
            self._options += ["--plugin", ",".join(words)]
            fields += PLUGIN_FIELDS.get(str(plugin[0][1]), [])
        self.columns = VepFields("VEP", fields, *self._reading).columns

    def _linked(self, path: Path) -> str:
        """Plan a link with a plain name for a file and its indexes, and return the link's path.

        VEP splits paths at spaces and commas, and passes some to a shell.
        """
        name = f"input{len(self._links)}_{re.sub(r'[^A-Za-z0-9._-]', '_', path.name)}"
        for suffix in ("", *INDEX_SUFFIXES):
            if Path(f"{path}{suffix}").exists():
                self._links[name + suffix] = Path(f"{path}{suffix}")
        return f"{GIVEN}/{name}"

    def ask_for(self, commands: Commands, rows: pd.DataFrame) -> None:
        """Write down the call that annotates these rows, if there are any."""
        if rows.empty:
            return
        folder, sites = commands.folder, rows[VARIANT_KEY].drop_duplicates()
        contigs = {name: self._genome.contig(name) for name in sites["chrom"].unique()}
        write_sites(folder / "sites.vcf", sites.assign(chrom=sites["chrom"].map(contigs)))
        save_frame(folder / ASKED, ASKED_KIND, rows.index.to_frame(name="row"))
        commands.link(self._links)
        files = ["--input_file", f"{GIVEN}/sites.vcf", "--output_file", RESULT]
        if not self._cache:
            chosen, genes = self._genome.transcripts, folder / "genes.gff3"
            write_gff3(genes, chosen[chosen["gene_id"].isin(rows["gene_id"].unique())])
            files += ["--gff", f"{GIVEN}/{Path(pysam.tabix_index(str(genes), preset='gff')).name}"]
        commands.add(*self._options, *files)

    def annotate(self, rows: pd.DataFrame) -> pd.DataFrame:
        asked = self._given / ASKED
        if not asked.exists() or not rows.index.isin(load_frame(asked, ASKED_KIND)["row"]).all():
            raise InputError(
                "VEP's values from earlier runs were removed during this one. Delete "
                f"{self._given.absolute()} and run again."
            )
        for warnings in self._answer.glob(f"{RESULT}_warnings.txt"):
            said = warnings.read_text(encoding="utf-8", errors="replace").splitlines()
            for line in list(filter(str.strip, said))[:20]:
                if "Setting offline mode" not in line:
                    log.warning(f"VEP: {line}")
        output = VepOutput(self._genome, [self._answer / RESULT], *self._reading)
        if absent := [name for name in self.columns if name not in output.columns]:
            raise InputError(
                f"VEP gave no field for {absent[0]}. Check the cache and plugins of annotations.vep."
            )
        return output.annotate(rows)


def _cache_options(cache: Path, genome: Genome, gnomad_field: str | None) -> list[str]:
    """Return VEP's options for a cache, or refuse one of another build or without Ensembl's IDs."""
    named = re.fullmatch(r"(\d+)_(.+)", cache.name)
    if named is None or not (cache / "info.txt").is_file():
        raise InputError(
            f"{cache} is not a VEP cache. Name the folder with info.txt, such as vep/homo_sapiens/115_GRCh38."
        )
    reference, (version, assembly) = genome.reference, named.groups()
    first = reference.find_contig("1")
    if first and (build := CHROMOSOME_1.get(reference.length(first), assembly)) != assembly:
        raise InputError(
            f"{cache} is for {assembly}, but {reference.name} is {build}. Use a cache for {build}."
        )
    species, kind = re.fullmatch(r"(.*?)(?:_(merged|refseq))?", cache.parent.name).groups()  # type: ignore[union-attr]
    if kind == "refseq":
        raise InputError(
            f"{cache} has no Ensembl gene IDs to match. Use the Ensembl or the merged cache."
        )
    options = [
        *CACHE_OPTIONS.split(),
        "--cache_version",
        version,
        "--assembly",
        assembly,
        "--species",
        species,
    ]
    if gnomad_field:
        options.append("--af_gnomadg" if gnomad_field.startswith("gnomADg") else "--af_gnomade")
    return [*options, *["--merged"] * bool(kind)]


SOURCE = Vep
