"""The stage that pairs variants with genes, and gives each pair its annotations."""

import hashlib
import json
import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from rvflow.config.annotations import Entry
from rvflow.formats.columns import EXTERNAL_MAF
from rvflow.pipeline.paths import Output
from rvflow.pipeline.resources import Sizes
from rvflow.pipeline.stage import WHOLE_RUN, Stage
from rvflow.pipeline.stages.genotypes import BYTES_PER_GENE_BLOCK, MOST_DEFAULT_BLOCKS, Genotypes
from rvflow.runtime.code_versions import code_version
from rvflow.runtime.digests import digest_of
from rvflow.runtime.errors import InputError

PAIRS_CODE = (
    "annotate/consequences",
    "annotate/transcript",
    "annotate/source",
    "formats/genomes/gene_model",
)
BLOCKS_FOR_SLOW_RULES = 8  # times as many as for a lookup
# For each megabyte of pairs, which is about 60,000 of them.
SOURCE_SECONDS = {"spliceai_network": 4000, "deepsea": 500, "deepripe": 100, "vep": 600}


def _paths_in(value: Any) -> list[Path]:
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return [path for item in value for path in _paths_in(item)]
    return [value] if isinstance(value, Path) else []


def _content(path: Path, output: Path) -> list[str]:
    indexes = filter(Path.is_file, (Path(f"{path}.tbi"), Path(f"{path}.csi")))
    return [digest_of(file, output) for file in (path, *indexes)]


@dataclass(frozen=True)
class PlannedSource:
    """An annotation source of the config, with the arguments of its class."""

    name: str
    module: str
    entry: Entry
    arguments: dict[str, Any]

    @property
    def paths(self) -> list[Path]:
        return _paths_in(self.arguments)

    @property
    def asked(self) -> list[str]:
        """The columns of VEP that the config names."""
        names_frequency = "gnomad_field" in self.entry.model_fields_set
        return [*self.arguments.get("columns", ()), *[EXTERNAL_MAF] * names_frequency]

    @property
    def as_json(self) -> str:
        """The arguments for a job, whose Python may not unpickle this one's paths."""
        return json.dumps(self.arguments, default=lambda path: {"__path": str(path)})


class Annotation(Stage):
    """Here `name` is that of an annotation source. Each source has its own jobs and its cache."""

    name = "annotation"
    PAIRS = Output("annotation_work/pairs")
    GENES = Output("genes.parquet")
    SOURCE_BLOCK = Output("annotation_work/blocks/{source}/{block}.parquet")
    VEP_GIVEN = Output("annotation_work/calls/{source}/{block}/given")
    VEP_ANSWER = Output("annotation_work/calls/{source}/{block}/answer")
    CACHES = "annotation_work/cache"
    COMPONENTS = Output("annotation_work/deepsea_components.h5")
    MODEL_COMPONENTS = Output("{set}/model/deepsea_components.h5")
    ANNOTATIONS = Output("annotations")
    COVERAGE = Output("qc/annotation_coverage.tsv")

    @property
    def is_wanted(self) -> bool:
        """Whether the config has a gene model, or upstream's folder with its annotations."""
        return bool(self.config.reference or self.config.genotypes.deeprvat)

    @cached_property
    def sources(self) -> dict[str, PlannedSource]:
        sources = [
            PlannedSource(key, key, entry, entry.arguments())
            for key, entry in self.config.annotations
            if isinstance(entry, Entry)
        ] + [
            PlannedSource(f"scores.{name}", "scores", entry, entry.arguments() | {"name": name})
            for name, entry in self.config.annotations.scores.items()
        ]
        return {source.name: source for source in sources}

    def user_files(self) -> Iterator[tuple[str, list[Path]]]:
        yield "annotations.tables", self.config.annotations.tables

    def targets(self) -> dict[str, list[str]]:
        return {
            "annotate": [self.ANNOTATIONS],
            "train": [path for name in self.sets for path in self.model_components(name)],
            WHOLE_RUN: [self.ANNOTATIONS] if self.is_wanted else [],
        }

    def validate(self) -> None:
        config = self.config
        if self.sources and (config.genotypes.deeprvat or not config.reference):
            raise InputError(
                f"annotations.{next(iter(self.sources))} needs `reference` and genotypes that are not "
                "a DeepRVAT folder, which brings its own annotations. Use `annotations.tables` there."
            )
        absent = [
            f"annotations.{name}: no file matches {path}. Relative paths start at the config file."
            for name, source in self.sources.items()
            for path in source.paths
            if not path.exists()
        ]
        if absent:
            raise InputError("\n".join(absent))

    def names_for(self, rule: str) -> str:
        """Return a wildcard constraint for the sources that a rule serves."""
        names = [name for name, source in self.sources.items() if source.entry.rule == rule]
        return "|".join(name.replace(".", r"\.") for name in names) or "(?!)"

    def blocks(self, name: str) -> list[str]:
        """Return the files of a source's values, one for each of its jobs."""
        times = 1 if self.sources[name].entry.rule == "look_up_scores" else BLOCKS_FOR_SLOW_RULES
        by_size = math.ceil(times * self.plan[Genotypes].genotype_mb * 1e6 / BYTES_PER_GENE_BLOCK)
        n_blocks = self.config.annotations.blocks or min(
            max(by_size, 1), times * MOST_DEFAULT_BLOCKS
        )
        return self.SOURCE_BLOCK.of_blocks("", n_blocks, source=name)

    def earlier_blocks(self, name: str) -> list[str]:
        """Return the files of the source whose gaps this one fills."""
        others = [
            other for other in self.sources[name].entry.fills_gaps_of if other in self.sources
        ]
        return self.blocks(others[0]) if others else []

    def vep_folders(self, name: str, block: str) -> dict[str, str]:
        """Return what VEP was given for a block, and its answer. Other sources have neither."""
        if self.sources[name].entry.rule != "run_vep":
            return {}
        folders = {"given": self.VEP_GIVEN, "answer": self.VEP_ANSWER}
        return {key: path.of(source=name, block=block) for key, path in folders.items()}

    def components(self, name: str = "deepsea") -> list[str]:
        """Return DeepSEA's principal components, for the source that needs them."""
        return [self.COMPONENTS] if name == "deepsea" and name in self.sources else []

    def model_components(self, set_name: str) -> list[str]:
        """Return their copy in a set's model folder. Its DeepSEA inputs mean nothing without them."""
        is_needed = self.components() and self.sets[set_name].trains
        return [self.MODEL_COMPONENTS.of(set_name)] if is_needed else []

    def cache(self, name: str) -> str:
        """Return the folder that keeps a source's values for later runs."""
        return self._caches[name]

    @cached_property
    def _caches(self) -> dict[str, str]:
        """Each is named by all that decides a row's values, and so not by the genotypes."""
        reference, caches = self.config.reference, {}
        for name, source in self.sources.items():
            code = code_version(f"annotate/sources/{source.module}", *PAIRS_CODE)
            described = json.dumps(
                [source.arguments, dict(reference or {}), code],
                default=partial(_content, output=self.config.output),
            )
            caches[name] = (
                f"{self.CACHES}/{name}-{hashlib.sha256(described.encode()).hexdigest()[:12]}"
            )
        return caches

    def source_seconds(self, mb: Sizes) -> float:
        is_lookup = self.sources[mb.wildcards.source].entry.rule == "look_up_scores"
        per_mb = 5 if is_lookup else SOURCE_SECONDS.get(mb.wildcards.source, 4000)
        return per_mb * mb.pairs * mb.fraction

    def joined(self) -> list[dict[str, Any]]:
        """Describe each source to the job that joins their values."""
        return [
            {
                "name": f"annotations.{name}",
                "blocks": self.blocks(name),
                "fills_gaps": bool(self.earlier_blocks(name)),
                "asked": source.asked,
                "is_users_own": source.module == "scores",
                "files": list(map(str, source.paths)) if source.module == "scores" else [],
                "position_column": source.arguments.get("position_column"),
                # VEP's frequency may be of another population than the one asked of gnomAD.
                "unused": [EXTERNAL_MAF] * (name.startswith("vep") and "gnomad" in self.sources),
            }
            for name, source in self.sources.items()
        ]
