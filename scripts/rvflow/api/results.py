"""A workflow's output folder."""

from functools import cached_property

import pandas as pd

from rvflow.api.analysis import Analysis
from rvflow.api.genes import find_genes
from rvflow.api.genotypes import Genotypes, GenotypeStore
from rvflow.api.paths import PathLike, RunFiles, absolute
from rvflow.formats.columns import STORE_ROW, VARIANT_KEY
from rvflow.pipeline.paths import made_by
from rvflow.pipeline.stages import genotypes as genotype_stage
from rvflow.pipeline.stages.annotation import Annotation
from rvflow.pipeline.stages.report import Report
from rvflow.runtime.errors import InputError, suggestion
from rvflow.store.annotations import annotation_names, load_annotations
from rvflow.store.frames import load_frame


class Results:
    """The results in an output folder. `results["name"]` gives one phenotype set's Analysis."""

    def __init__(self, folder: PathLike) -> None:
        self.folder = made_by("qc", absolute(folder))
        self._files = RunFiles(self.folder)

    def __repr__(self) -> str:
        return f"<Results at {self.folder}, with the sets {self.sets}>"

    @cached_property
    def store(self) -> GenotypeStore:
        """The genotypes that passed QC."""
        return GenotypeStore(self.folder / genotype_stage.Genotypes.STORE)

    @cached_property
    def genes(self) -> pd.DataFrame:
        """A row for each gene, with its position and its number of variants."""
        return load_frame(self._files.get("annotate", Annotation.GENES), "gene table")

    @property
    def sets(self) -> list[str]:
        """The phenotype sets that have results."""
        return sorted(path.parent.name for path in self.folder.glob(Report.RECORD.of("*")))

    def __getitem__(self, name: str) -> Analysis:
        if name not in self.sets:
            remedy = (
                suggestion(name, self.sets) if self.sets else "First: rvflow run CONFIG associate"
            )
            raise InputError(f"{self.folder} has no results of a set '{name}'. {remedy}")
        return Analysis(self.folder / name)

    def genotypes(self, gene: str) -> Genotypes:
        """Return the ALT allele counts and annotations of all the gene's variants, common ones too."""
        found = find_genes(self.genes, gene)
        folder = self._files.get("annotate", Annotation.ANNOTATIONS)
        columns = [*VARIANT_KEY, STORE_ROW, *annotation_names(folder)]
        if not found["n_variants"].any():
            return self.store.genotypes(pd.DataFrame(columns=["gene_id", *columns]))
        return self.store.genotypes(load_annotations(folder, found, columns))


def open_results(folder: PathLike) -> Results:
    """Open the folder that a config names as its `output`."""
    return Results(folder)
