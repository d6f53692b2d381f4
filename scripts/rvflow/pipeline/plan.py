"""What a config asks the workflow to do. Paths of results start at the output folder."""

import hashlib
import math
import os
import re
from collections import defaultdict
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from rvflow.config.schema import Config, PhenotypeSet
from rvflow.config.settings import METHOD_SETTINGS
from rvflow.formats.call_formats import CALL_FORMATS
from rvflow.runtime.errors import InputError
from rvflow.runtime.files import STORE as STORE

ANCESTRY = "per_person/ancestry.tsv"
POOLED = "monti_pooled"
DEEPRVAT_FILES = [
    "genotypes.h5",
    "variants.parquet",
    "annotations.parquet",
    "protein_coding_genes.parquet",
]
BYTES_PER_GENE_BLOCK = 200_000_000
MOST_DEFAULT_BLOCKS = 64
MOST_SCORE_BLOCKS = 16  # even a biobank's take only minutes each
TRAITS_PER_GENE_BLOCK = 40
READING_IN_TRAITS = 5  # reading a gene costs as much as testing it for so many traits
METHOD_COSTS = {"burden_skat": 1, "staar": 8}  # the others' blocks are the same in every set


class Block(NamedTuple):
    files: list[Path]  # the call file, and those beside it
    part: tuple[int, int]


def with_companions(path: Path, call_format: str) -> list[Path]:
    """A path may name the main file of a set, or give their common stem as PLINK does."""
    suffixes = CALL_FORMATS[call_format].suffixes
    if not suffixes:
        return [path]
    stem = str(path).removesuffix(suffixes[0][0])
    options = [[Path(stem + suffix) for suffix in group] for group in suffixes]
    files = [next(filter(Path.is_file, group), group[0]) for group in options]
    optional = [Path(stem + suffix) for suffix in CALL_FORMATS[call_format].optional]
    return files + [file for file in optional if file.is_file()]


def require_files(files: dict[str, list[Path]]) -> None:
    """`files` are by the config key that names them."""
    absent = {path: key for key, paths in files.items() for path in paths if not path.is_file()}
    if absent:
        raise InputError(
            "\n".join(
                f"{key}: no file matches {path}. Relative paths start at the config file."
                for path, key in absent.items()
            )
        )


class Plan:
    def __init__(self, config: Config) -> None:
        self.config = config
        self.sets = config.phenotype_sets
        self.annotates = bool(config.reference or config.genotypes.deeprvat)

    @cached_property
    def call_files(self) -> list[list[Path]]:
        genotypes = self.config.genotypes
        if (call_format := genotypes.call_format) is None:
            return []
        return [with_companions(path, call_format) for path in getattr(genotypes, call_format)]

    @cached_property
    def blocks(self) -> dict[str, Block]:
        """By name. It depends only on the file's name, and on folders where files share that.

        Adding a file of another name, or moving the study, therefore reruns no block.
        """
        genotypes, blocks, namesakes = self.config.genotypes, {}, defaultdict(list)
        for files in self.call_files:
            namesakes[files[0].name].append(files[0].parent)
        shared_folder = {name: os.path.commonpath(paths) for name, paths in namesakes.items()}
        for files in self.call_files:
            stem = re.sub(r"[^A-Za-z0-9_]+", "_", files[0].name.partition(".")[0])[:60]
            distinct = files[0].relative_to(shared_folder[files[0].name])
            name = f"{stem}-{hashlib.sha256(bytes(distinct)).hexdigest()[:8]}"
            n_parts = 1
            if CALL_FORMATS[str(genotypes.call_format)].seekable:
                n_parts = math.ceil(files[0].stat().st_size / (genotypes.block_mb * 1e6)) or 1
            for part in range(1, n_parts + 1):
                blocks[name + f"-{part}" * (n_parts > 1)] = Block(files, (part, n_parts))
        return blocks

    @property
    def deeprvat_files(self) -> list[Path]:
        folder = self.config.genotypes.deeprvat
        return [folder / name for name in DEEPRVAT_FILES] if folder else []

    @property
    def genotype_files(self) -> list[Path]:
        store = self.config.genotypes.store
        calls = [path for files in self.call_files for path in files]
        return [store] if store else calls or self.deeprvat_files[:2]

    @property
    def ancestry_files(self) -> list[Path]:
        ancestry, phenotypes = self.config.ancestry, self.config.phenotypes
        if ancestry and ancestry.reference and phenotypes:
            return [ancestry.reference, *phenotypes.tables]
        return [ancestry.probabilities] if ancestry and ancestry.probabilities else []

    def cohort_files(self, name: str) -> list[Path]:
        """The user's files that decide a set's people and values."""
        own, config = self.sets[name], self.config
        assert config.phenotypes is not None
        rules = config.phenotypes.needed_for([*own.traits, *own.covariates]).values()
        coded = [
            path
            for rule in rules
            for codes in rule.code_lists
            for path in (codes.codes_file, codes.table)
        ]
        kinship = config.kinship.table if config.kinship else None
        return [
            *config.phenotypes.tables,
            *own.people.keep,
            *own.people.remove,
            *(own.prediction.test_people if own.prediction else []),
            *filter(None, [kinship, *coded]),
        ]

    def conditional_calls(self, name: str) -> list[list[Path]]:
        own = self.sets[name].conditional
        if own is None or own.call_format is None:
            return []
        return [with_companions(path, own.call_format) for path in own.call_paths]

    def conditional_files(self, name: str) -> list[Path]:
        if (own := self.sets[name].conditional) is None:
            return []
        groups = [*own.summary_statistics.values(), *self.conditional_calls(name)]
        return [*filter(None, [own.variants]), *(path for group in groups for path in group)]

    def prunes(self, name: str) -> bool:
        own = self.sets[name]
        return bool(self.config.ancestry) and own.pruning.enabled and own.people.ancestry is None

    def check_files_exist(self) -> None:
        config = self.config
        files = {
            "genotypes": self.deeprvat_files or self.genotype_files,
            "reference": [path for _, path in config.reference or []],
            "annotations.tables": config.annotations.tables,
            "withdrawn": [config.withdrawn] if config.withdrawn else [],
            "ancestry": self.ancestry_files,
            **{f"phenotype_sets.{name}": self.cohort_files(name) for name in self.sets},
            **{f"phenotype_sets.{n}.conditional": self.conditional_files(n) for n in self.sets},
            **{
                f"phenotype_sets.{name}.{key}": [path]
                for name, own in self.sets.items()
                for key in ("seed_genes", "trained_people")
                if (path := getattr(own, key))
            },
            "phenotypes.tables": config.phenotypes.tables if config.phenotypes else [],
        }
        require_files(files)

    @cached_property
    def genotype_mb(self) -> float:
        return sum(path.stat().st_size for path in self.genotype_files) / 1e6

    @cached_property
    def gene_blocks(self) -> list[str]:
        return self._blocks_for(1, MOST_SCORE_BLOCKS)

    def _blocks_for(self, cost: float, most: int = MOST_DEFAULT_BLOCKS) -> list[str]:
        call_format = self.config.genotypes.call_format
        store_bytes = (
            self.genotype_mb * 1e6 / (CALL_FORMATS[call_format].bulk if call_format else 1)
        )
        by_size = min(store_bytes / BYTES_PER_GENE_BLOCK, MOST_DEFAULT_BLOCKS)
        n_blocks = self.config.gene_blocks or min(math.ceil(cost * by_size) or 1, most)
        return [f"{number}-of-{n_blocks}" for number in range(1, n_blocks + 1)]

    def trainer(self, name: str) -> str | None:
        """The set of this config whose model is this one's pretrained one."""
        folder, output = self.sets[name].pretrained, self.config.output.resolve()
        trained = (other for other, own in self.sets.items() if own.trains)
        return next((other for other in trained if folder == output / other / "model"), None)

    def seed_files(self, name: str) -> dict[str, Any]:
        listed = self.sets[name].seed_genes
        outcomes = [] if listed else self.block_outcomes(name, "burden_skat")
        return {"listed": listed or [], "outcomes": outcomes}

    def scores(self, name: str) -> list[str]:
        blocks = self.gene_blocks if self.sets[name].is_scored else []
        return [f"{name}/per_person/scores/{block}.h5" for block in blocks]

    def method_files(self, name: str, *methods: str) -> dict[str, str]:
        """What the methods read besides their genes."""
        uses_ranks = "staar" in (methods or self.sets[name].methods)
        return {"quantiles": f"{name}/work/quantiles.parquet"} if uses_ranks else {}

    def block_outcomes(self, name: str, method: str) -> list[str]:
        blocks = self.gene_blocks
        if method in METHOD_COSTS:
            traits = (len(self.sets[name].traits) + READING_IN_TRAITS) / TRAITS_PER_GENE_BLOCK
            blocks = self._blocks_for(traits * METHOD_COSTS[method])
        return [f"{name}/per_person/tests/{method}/{block}.parquet" for block in blocks]

    def outcomes(self, name: str) -> list[str]:
        folders = [POOLED if method == "monti" else method for method in self.sets[name].methods]
        return [path for folder in folders for path in self.block_outcomes(name, folder)]

    def hit_tables(self) -> list[str]:
        conditional = [
            f"{name}/conditional.tsv" for name, own in self.sets.items() if own.conditional
        ]
        return [f"{name}/hit_variants.tsv" for name in self.sets] + conditional

    def exports(self) -> list[str]:
        exported = [name for name, own in self.sets.items() if own.is_scored and own.export_bgen]
        return [f"{name}/per_person/scores.bgen" for name in exported]

    # Each job gets only the settings that decide its result, so that a change reruns no other.

    def block_settings(self) -> dict[str, Any]:
        return _without(asdict(self.config.qc), "max_sample_missing", "preset")

    def cohort_settings(self, name: str) -> dict[str, Any]:
        own, phenotypes = self.sets[name], self.config.phenotypes
        assert phenotypes is not None
        derived = phenotypes.needed_for([*own.traits, *own.covariates])
        kinship = self.config.kinship
        return {
            **own.model_dump(
                include={
                    "traits",
                    "covariates",
                    "categorical",
                    "continuous",
                    "trait_types",
                    "correct_tails",
                }
            ),
            **own.people.model_dump(mode="json"),
            **phenotypes.model_dump(mode="json", exclude={"derived"}),
            "unrelated": own.removes_relatives,
            "models_relatives": own.whole_genome is not None,
            "firth": own.binary_test == "firth",
            **({"held_out": own.prediction.split} if own.prediction else {}),
            "rank_normalized": own.rank_normalize,
            "derived": {name: rule.rule for name, rule in derived.items()},
            "source_columns": [source for rule in derived.values() for source in rule.sources],
            **(
                {"kinship": str(kinship.table), "kinship_threshold": kinship.threshold}
                if kinship
                else {}
            ),
        }

    def ancestry_settings(self) -> dict[str, Any]:
        ancestry, phenotypes = self.config.ancestry, self.config.phenotypes
        assert ancestry is not None
        tables = [str(path) for path in self.ancestry_files[1:]]
        return ancestry.model_dump(mode="json") | {
            "tables": tables,
            "id_column": phenotypes and phenotypes.id_column,
            "missing_values": phenotypes.missing_values if phenotypes else [],
        }

    def pruning_settings(self, name: str) -> dict[str, Any] | None:
        own = self.sets[name]
        max_maf = max(self.widest_filter(name)["max_maf"], own.deeprvat.training_max_maf)
        return {"settings": asdict(own.pruning), "max_maf": max_maf} if self.prunes(name) else None

    def variant_filter(self, name: str) -> dict[str, Any]:
        own = self.sets[name]
        if trainer := self.trainer(name):  # its inputs decide whether the CADD filter applies
            own = own.model_copy(update={"deeprvat": self.sets[trainer].deeprvat})
        return asdict(own.variant_filter)

    def widest_filter(self, name: str) -> dict[str, Any]:
        own = self.sets[name]
        max_maf = max([own.variants.max_maf, *own.burden_skat.max_mafs])
        return self.variant_filter(name) | {"max_maf": max_maf}

    def method_settings(self, name: str, method: str) -> dict[str, Any]:
        own = self.sets[name]
        settings = asdict(getattr(own, method))
        if method == "staar" and own.staar.annotations is None:
            settings["annotations"] = own.deeprvat.annotations
        return settings

    def all_method_settings(self, name: str) -> dict[str, dict[str, Any]]:
        methods = [method for method in self.sets[name].methods if method in METHOD_SETTINGS]
        return {method: self.method_settings(name, method) for method in methods}

    def result_settings(self, name: str) -> dict[str, Any]:
        return self.sets[name].model_dump(include={"traits", "methods", "alpha", "correction"})

    def conditional_settings(self, name: str) -> dict[str, Any]:
        own = self.sets[name].conditional
        assert own is not None
        files = [[str(path) for path in group] for group in self.conditional_calls(name)]
        return own.model_dump(mode="json") | {"call_format": own.call_format, "call_files": files}

    def deeprvat_settings(self, name: str, *leaving_out: str) -> dict[str, Any]:
        return _without(asdict(self.sets[name].deeprvat), "original_scores", *leaving_out)

    def scoring_settings(self, name: str) -> dict[str, Any]:
        original = self.sets[name].deeprvat.original_scores
        return {"variant_filter": self.variant_filter(name), "original_scores": original}

    def record(self, name: str) -> dict[str, Any]:
        """Every setting behind a set's results, defaults included."""
        shared = self.config.model_dump(mode="json", exclude={"phenotype_sets", "output"})
        own: PhenotypeSet = self.sets[name]
        return shared | {"phenotype_sets": {name: own.model_dump(mode="json")}}


def _without(settings: dict[str, Any], *keys: str) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if key not in keys}
