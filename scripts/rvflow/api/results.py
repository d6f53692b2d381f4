"""A workflow's output folder."""

from functools import cached_property

import pandas as pd

from rvflow.api.analysis import Analysis
from rvflow.api.genes import find_genes
from rvflow.api.genotypes import Genotypes, GenotypeStore
from rvflow.api.paths import PathLike, RunFiles, absolute, made_by
from rvflow.formats.columns import STORE_ROW, VARIANT_KEY
from rvflow.runtime.errors import InputError, suggestion
from rvflow.runtime.files import STORE
from rvflow.store.annotations import annotation_names, load_annotations
from rvflow.store.frames import load_frame


class Results:
    def __init__(self, folder: PathLike) -> None:
        self.folder = made_by("qc", absolute(folder))
        self._files = RunFiles(self.folder)

    def __repr__(self) -> str:
        return f"<Results at {self.folder}, with the sets {self.sets}>"

    @cached_property
    def store(self) -> GenotypeStore:
        return GenotypeStore(self.folder / STORE)

    @cached_property
    def genes(self) -> pd.DataFrame:
        return load_frame(self._files.get("annotate", "genes.parquet"), "gene table")

    @property
    def sets(self) -> list[str]:
        """The phenotype sets that have results."""
        return sorted(path.parent.name for path in self.folder.glob("*/run.json"))

    def __getitem__(self, name: str) -> Analysis:
        if name not in self.sets:
            remedy = (
                suggestion(name, self.sets) if self.sets else "First: rvflow run CONFIG associate"
            )
            raise InputError(f"{self.folder} has no results of a set '{name}'. {remedy}")
        return Analysis(self.folder / name)

    def genotypes(self, gene: str) -> Genotypes:
        """ALT allele counts of all the gene's variants, common ones too, with their annotations."""
        found, folder = find_genes(self.genes, gene), self._files.get("annotate", "annotations")
        columns = [*VARIANT_KEY, STORE_ROW, *annotation_names(folder)]
        if not found["n_variants"].any():
            return self.store.genotypes(pd.DataFrame(columns=["gene_id", *columns]))
        return self.store.genotypes(load_annotations(folder, found, columns))


def open_results(folder: PathLike) -> Results:
    """`folder` is the config's `output`."""
    return Results(folder)
