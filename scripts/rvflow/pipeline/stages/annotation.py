"""The jobs that a config's annotation sources need. Paths start at the output folder."""

import hashlib
import json
import math
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from rvflow.config.annotations import Entry
from rvflow.formats.columns import EXTERNAL_MAF
from rvflow.pipeline.plan import BYTES_PER_GENE_BLOCK, MOST_DEFAULT_BLOCKS, Plan
from rvflow.runtime.code_versions import code_version
from rvflow.runtime.digests import digest_of
from rvflow.runtime.errors import InputError

WORK = "annotation_work"
PAIRS = f"{WORK}/pairs"
COMPONENTS = f"{WORK}/deepsea_components.h5"
VEP_CALL = WORK + "/calls/{source}/{block}"
COVERAGE = "qc/annotation_coverage.tsv"
PAIRS_CODE = (
    "annotate/consequences",
    "annotate/transcript",
    "annotate/source",
    "formats/genomes/gene_model",
)
BLOCKS_FOR_SLOW_RULES = 8  # times as many as for a lookup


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


class AnnotationPlan:
    def __init__(self, plan: Plan) -> None:
        self._plan, self._settings = plan, plan.config.annotations
        sources = [
            PlannedSource(key, key, entry, entry.arguments())
            for key, entry in self._settings
            if isinstance(entry, Entry)
        ] + [
            PlannedSource(f"scores.{name}", "scores", entry, entry.arguments() | {"name": name})
            for name, entry in self._settings.scores.items()
        ]
        self.sources = {source.name: source for source in sources}

    def check(self) -> None:
        config = self._plan.config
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
        """A wildcard constraint for the sources that a rule serves."""
        names = [name for name, source in self.sources.items() if source.entry.rule == rule]
        return "|".join(name.replace(".", r"\.") for name in names) or "(?!)"

    def blocks(self, name: str) -> list[str]:
        times = 1 if self.sources[name].entry.rule == "look_up_scores" else BLOCKS_FOR_SLOW_RULES
        by_size = math.ceil(times * self._plan.genotype_mb * 1e6 / BYTES_PER_GENE_BLOCK)
        n_blocks = self._settings.blocks or min(max(by_size, 1), times * MOST_DEFAULT_BLOCKS)
        return [f"{WORK}/blocks/{name}/{n}-of-{n_blocks}.parquet" for n in range(1, n_blocks + 1)]

    def earlier_blocks(self, name: str) -> list[str]:
        """Those of the source whose gaps this one fills."""
        others = [
            other for other in self.sources[name].entry.fills_gaps_of if other in self.sources
        ]
        return self.blocks(others[0]) if others else []

    def vep_folders(self, name: str, block: str) -> dict[str, str]:
        """What VEP was given for a block, and its answer. Other sources have neither."""
        stem = VEP_CALL.format(source=name, block=block)
        folders = ["given", "answer"] if self.sources[name].entry.rule == "run_vep" else []
        return {folder: f"{stem}/{folder}" for folder in folders}

    def components(self, name: str = "deepsea") -> list[str]:
        return [COMPONENTS] if name == "deepsea" and name in self.sources else []

    def model_components(self, set_name: str) -> list[str]:
        """A model's DeepSEA inputs mean nothing without them, so they go into its folder."""
        is_needed = self.components() and self._plan.sets[set_name].trains
        return [f"{set_name}/model/deepsea_components.h5"] if is_needed else []

    def cache(self, name: str) -> str:
        return self._caches[name]

    @cached_property
    def _caches(self) -> dict[str, str]:
        """Each is named by all that decides a row's values, and so not by the genotypes."""
        reference, caches = self._plan.config.reference, {}
        for name, source in self.sources.items():
            code = code_version(f"annotate/sources/{source.module}", *PAIRS_CODE)
            described = json.dumps(
                [source.arguments, dict(reference or {}), code],
                default=partial(_content, output=self._plan.config.output),
            )
            caches[name] = (
                f"{WORK}/cache/{name}-{hashlib.sha256(described.encode()).hexdigest()[:12]}"
            )
        return caches

    def joined(self) -> list[dict[str, Any]]:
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
