"""What a config asks the workflow to do. Paths of results start at the output folder."""

import hashlib
import math
import re
from dataclasses import asdict
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from rvflow.config.schema import Config, PhenotypeSet
from rvflow.errors import InputError

STORE = "per_person/genotypes.h5"
DEEPRVAT_FILES = [
    "genotypes.h5",
    "variants.parquet",
    "annotations.parquet",
    "protein_coding_genes.parquet",
]
BYTES_PER_GENE_BLOCK = 200_000_000
MOST_DEFAULT_BLOCKS = 64


@cache
def code_version(*parts: str) -> str:
    """A digest of the library code that decides a stage's results, so that new code reruns it."""
    package = Path(__file__).parent
    files = [
        path
        for part in parts
        for path in sorted(package.glob(f"{part}.*")) + sorted(package.glob(f"{part}/*.*"))
    ]
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()[:12]


def errors_in_logs(folder: Path, since: float) -> list[str]:
    """What failed jobs said, to be repeated where the user is looking."""
    messages = []
    for path in sorted(folder.rglob("*.log")):
        if path.stat().st_mtime >= since:
            _, failed, message = path.read_text(encoding="utf-8").partition(" ERROR ")
            if failed:
                messages.append(
                    f"{message.partition('Traceback')[0].strip()}\n(log: {path.resolve()})"
                )
    return messages


class Plan:
    def __init__(self, config: Config) -> None:
        self.config = config
        self.sets = config.phenotype_sets
        self.store = str(config.genotypes.store or STORE)

    @cached_property
    def call_files(self) -> dict[str, Path]:
        """By block name, which depends on the file alone: adding a file reruns no other."""

        def name(path: Path) -> str:
            stem = re.sub(r"[^A-Za-z0-9_]+", "_", path.name.partition(".")[0])[:60]
            return f"{stem}-{hashlib.sha256(bytes(path)).hexdigest()[:8]}"

        return {name(path): path for path in self.config.genotypes.vcf}

    @property
    def deeprvat_files(self) -> list[Path]:
        folder = self.config.genotypes.deeprvat
        return [folder / name for name in DEEPRVAT_FILES] if folder else []

    @property
    def genotype_files(self) -> list[Path]:
        genotypes = self.config.genotypes
        return [genotypes.store] if genotypes.store else genotypes.vcf or self.deeprvat_files[:2]

    def check_files_exist(self) -> None:
        config = self.config
        files = {
            "genotypes": self.deeprvat_files or self.genotype_files,
            "reference": [path for _, path in config.reference or []],
            "annotations.tables": config.annotations.tables,
            "phenotypes.tables": config.phenotypes.tables if config.phenotypes else [],
        }
        absent = [
            (key, path) for key, paths in files.items() for path in paths if not path.is_file()
        ]
        if absent:
            raise InputError(
                "\n".join(
                    f"{key}: no file matches {path}. Relative paths start at the config file."
                    for key, path in absent
                )
            )

    @cached_property
    def genotype_mb(self) -> float:
        return sum(path.stat().st_size for path in self.genotype_files) / 1e6

    @cached_property
    def gene_blocks(self) -> list[str]:
        by_size = math.ceil(self.genotype_mb * 1e6 / BYTES_PER_GENE_BLOCK)
        n_blocks = self.config.gene_blocks or min(max(by_size, 1), MOST_DEFAULT_BLOCKS)
        return [f"{number}-of-{n_blocks}" for number in range(1, n_blocks + 1)]

    def sets_with(self, method: str) -> list[str]:
        return [name for name, own in self.sets.items() if method in own.methods]

    def models(self, name: str) -> list[str]:
        return [f"{name}/model/fold-{n}.h5" for n in range(1, self.sets[name].deeprvat.folds + 1)]

    def training_files(self, name: str) -> dict[str, Any]:
        if "deeprvat" not in self.sets[name].methods:
            return {"data": [], "models": []}
        return {"data": f"{name}/per_person/training_data.h5", "models": self.models(name)}

    def scores(self, name: str) -> list[str]:
        return [f"{name}/per_person/scores/{block}.h5" for block in self.gene_blocks]

    def outcomes(self, name: str, *methods: str) -> list[str]:
        return [
            f"{name}/work/{method}/{block}.parquet"
            for method in methods or self.sets[name].methods
            for block in self.gene_blocks
        ]

    def exports(self) -> list[str]:
        exported = [name for name in self.sets_with("deeprvat") if self.sets[name].export_bgen]
        return [f"{name}/per_person/scores.bgen" for name in exported]

    # Each job gets only the settings that decide its result, so that a change reruns no other.

    def block_settings(self) -> dict[str, Any]:
        return _without(asdict(self.config.qc), "max_sample_missing")

    def cohort_settings(self, name: str) -> dict[str, Any]:
        own, phenotypes = self.sets[name], self.config.phenotypes
        assert phenotypes is not None
        keys = {"traits", "covariates", "categorical", "trait_types"}
        return (
            own.model_dump(include=keys)
            | phenotypes.model_dump(exclude={"tables"})
            | {"rank_normalized": own.rank_normalize}
        )

    def variant_filter(self, name: str) -> dict[str, Any]:
        return asdict(self.sets[name].variant_filter)

    def deeprvat_settings(self, name: str, *leaving_out: str) -> dict[str, Any]:
        return _without(asdict(self.sets[name].deeprvat), *leaving_out)

    def record(self, name: str) -> dict[str, Any]:
        """Every setting behind a set's results, defaults included."""
        shared = self.config.model_dump(mode="json", exclude={"phenotype_sets", "output"})
        own: PhenotypeSet = self.sets[name]
        return shared | {"phenotype_sets": {name: own.model_dump(mode="json")}}


def _without(settings: dict[str, Any], *keys: str) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if key not in keys}
