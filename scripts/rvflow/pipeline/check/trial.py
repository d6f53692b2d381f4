"""A small study's QC and annotation, done in full in a scratch folder.

Many faults show only then, such as a damaged last record, or no variant passing QC. The bounds
below keep each stage to a few seconds.
"""

from collections.abc import Iterable, Iterator
from pathlib import Path

from rvflow.annotate.blocks import annotate_block
from rvflow.annotate.build import join_annotations
from rvflow.annotate.pairs import load_genome, pairs_from_deeprvat, pairs_from_gene_model
from rvflow.annotate.source import open_source
from rvflow.formats.calls import open_calls
from rvflow.formats.calls.base import CallReader, Record
from rvflow.formats.genomes.fasta import Reference
from rvflow.pipeline.plan import Plan
from rvflow.pipeline.stages.annotation import Annotation
from rvflow.pipeline.stages.genotypes import Genotypes
from rvflow.qc.block import filter_block
from rvflow.qc.import_deeprvat import import_genotypes
from rvflow.qc.join import QcFiles, join_blocks
from rvflow.qc.withdrawal import adopt_store
from rvflow.store.genotypes import Store

MOST_GENOTYPE_MB, MOST_CALL_FILES = 80, 50
MOST_STORE_MB = 10  # stores and upstream's files are far denser than calls
MOST_CALLS, RECORD_COST = 120_000_000, 3000  # a record costs as much as so many calls
MOST_VARIANTS = 50_000
MOST_ANNOTATION_MB = 10


class _TooLargeError(Exception):
    pass


class _Bounded(CallReader):
    """A reader that gives up once a trial has read its fill."""

    def __init__(self, reader: CallReader, allowance: Iterator[int]) -> None:
        super().__init__(reader.path, reader.samples)
        self._reader, self._allowance = reader, allowance

    def records(
        self, reference: Reference | None, with_depths: bool, part: tuple[int, int] = (1, 1)
    ) -> Iterator[Record]:
        for record in self._reader.records(reference, with_depths, part):
            if next(self._allowance, None) is None:
                raise _TooLargeError
            yield record


def megabytes(paths: Iterable[Path]) -> float:
    """Return their total size. A folder may hold any amount, and counts as infinite."""
    return sum(path.stat().st_size / 1e6 if path.is_file() else float("inf") for path in paths)


class Trial:
    """The files that the trial makes. Those of a stage that was too large do not exist."""

    def __init__(self, plan: Plan, folder: Path) -> None:
        self._plan, self.folder = plan, folder
        self.reference, self.store = folder / "reference", folder / "genotypes.h5"
        self.annotations, self.genes = folder / "annotations", folder / "genes.parquet"

    def make_store(self, reference: Reference | None, n_samples: int) -> None:
        """Run QC, or take over the user's store, unless the genotypes are too large."""
        plan, config = self._plan, self._plan.config
        if config.genotypes.call_format:
            if (
                plan[Genotypes].genotype_mb <= MOST_GENOTYPE_MB
                and len(plan[Genotypes].call_files) <= MOST_CALL_FILES
            ):
                self._filter_calls(reference, MOST_CALLS // (n_samples + RECORD_COST))
        elif plan[Genotypes].genotype_mb <= MOST_STORE_MB:
            if config.genotypes.deeprvat:
                import_genotypes(config.genotypes.deeprvat, self.store, config.withdrawn)
            else:
                adopt_store(plan[Genotypes].genotype_files[0], self.store, config.withdrawn)

    def _filter_calls(self, reference: Reference | None, most_records: int) -> None:
        config, allowance, blocks = self._plan.config, iter(range(most_records)), {}
        for number, files in enumerate(self._plan[Genotypes].call_files):
            reader = _Bounded(open_calls(str(config.genotypes.call_format), files), allowance)
            blocks[block := self.folder / f"block{number}.h5"] = files[0]
            try:
                filter_block(reader, reference, block, config.qc, config.withdrawn)
            except _TooLargeError:
                return
        join_blocks(blocks, QcFiles.beside(self.store), config.qc.max_sample_missing)

    def annotate(self) -> None:
        """Annotate the store, unless the sources' files are too large or a program makes them."""
        if not (self.store.exists() and self._annotation_is_quick()):
            return
        config, pairs = self._plan.config, self.folder / "pairs"
        if config.genotypes.deeprvat:
            pairs_from_deeprvat(self.store, config.genotypes.deeprvat, pairs, self.genes)
        elif config.reference:
            model = self.reference, config.reference.genes, config.annotations.exon_distance
            sources = config.annotations.exon_sources
            pairs_from_gene_model(self.store, *model, pairs, self.genes, sources)
        plan, joined = self._plan[Annotation], []
        for planned, entry in zip(plan.sources.values(), plan.joined(), strict=True):
            source = open_source(
                planned.module, load_genome(self.reference, pairs), planned.arguments
            )
            block, cache = self.folder / entry["name"], self.folder / "cache" / planned.name
            annotate_block(source, pairs, (1, 1), cache, [], block)
            joined.append(entry | {"blocks": [block]})
        coverage = self.folder / "coverage.tsv"
        join_annotations(pairs, joined, config.annotations.tables, self.annotations, coverage)

    def _annotation_is_quick(self) -> bool:
        config, plan = self._plan.config, self._plan[Annotation]
        files = [*self._plan[Genotypes].deeprvat_files[2:], *config.annotations.tables]
        files += [config.reference.genes] if config.reference else []
        for name, source in plan.sources.items():
            is_lookup = source.entry.rule == "look_up_scores"
            if not is_lookup or plan.earlier_blocks(name) or plan.components(name):
                return False
            files += source.paths
        with Store(self.store) as store:
            is_small = store.n_variants <= MOST_VARIANTS and megabytes(files) <= MOST_ANNOTATION_MB
        return self._plan[Annotation].is_wanted and is_small
