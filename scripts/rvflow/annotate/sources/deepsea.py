"""Gives six principal components of DeepSEA's 919 differences, computed here or read from files.

The components never depend on the genotypes, so that new variants change no earlier value.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from rvflow.annotate.components import Components, load_components
from rvflow.annotate.lookup import Lookup
from rvflow.annotate.score_files import ScoreFile
from rvflow.annotate.source import Genome, Source
from rvflow.annotate.windows import differences, windows_of
from rvflow.formats.columns import DEEPSEA
from rvflow.runtime.errors import InputError
from rvflow.runtime.progress import progress

N_TRACKS = 919
FLANK = 100  # around an exon, about what exome sequencing covers
SEED = 0


class _Reduced(Source):
    columns = DEEPSEA
    saved: Path | None

    def differences_to_fit(self) -> Iterator[np.ndarray]:
        """Yield the batches of variants x tracks on which the components are fitted."""
        raise NotImplementedError

    @cached_property
    def components(self) -> Components:
        """The components from the file `saved`, or else newly fitted ones."""
        if self.saved:
            return load_components(self.saved)
        return Components.fit(progress(self.differences_to_fit(), "batches"))


class DeepSeaNetwork(_Reduced):
    """A source that runs the network. It fits on `fit_variants` random SNVs in and near the CDS."""

    rows_per_chunk, rows_per_batch = 10_000, 128

    def __init__(
        self, genome: Genome, weights: Path, saved: Path | None, fit_variants: int
    ) -> None:
        from rvflow.annotate.networks import deepsea  # the other source's jobs have no PyTorch

        self.saved, self._genome, self._n_fitted = saved, genome, fit_variants
        self._network, self._window = deepsea.DeepSea(weights), (deepsea.VARIANT_AT, deepsea.WINDOW)

    def check(self) -> None:
        if self.saved:
            load_components(self.saved)

    def annotate(self, rows: pd.DataFrame) -> pd.DataFrame:
        return pd.DataFrame(self.components.project(self._differences(rows)), rows.index, DEEPSEA)

    def differences_to_fit(self) -> Iterator[np.ndarray]:
        rng, transcripts = np.random.default_rng(SEED), self._genome.transcripts
        parts = transcripts[transcripts["feature"] == "CDS"].sort_values(["chrom", "start", "end"])
        sizes = (parts["end"] - parts["start"] + 1 + 2 * FLANK).to_numpy()
        drawn = parts.iloc[rng.choice(len(parts), self._n_fitted, p=sizes / sizes.sum())]
        positions = rng.integers(drawn["start"] - FLANK, drawn["end"] + FLANK + 1).tolist()
        refs = [
            self._genome.reference.padded(*site, 1)
            for site in zip(drawn["chrom"], positions, strict=True)
        ]
        alts = [rng.choice([base for base in "ACGT" if base != ref]) for ref in refs]
        snvs = drawn.assign(pos=positions, ref=refs, alt=alts).query("ref != 'N'")
        for start in range(0, len(snvs), 256):
            yield self._differences(snvs.iloc[start : start + 256])

    def _differences(self, rows: pd.DataFrame) -> np.ndarray:
        return differences(
            self._network.predict, *windows_of(self._genome, rows.assign(strand="+"), *self._window)
        )


class DeepSeaFiles(_Reduced, Lookup):
    """A source that reads the differences from kipoi-veff2's files, and fits on all their lines."""

    def __init__(self, genome: Genome, files: Sequence[Path], saved: Path | None) -> None:
        super().__init__(genome, files)
        self.saved = saved

    def open(self, path: Path) -> ScoreFile:
        file = super().open(path)
        # Tracks go by position, because their names repeat.
        tracks = iter(range(len(file.columns)))
        file.columns = [
            f"track {next(tracks) + 1}" if name.endswith("/diff") else name for name in file.columns
        ]
        return file

    def fields(self, file: ScoreFile) -> list[str]:
        if len(tracks := [name for name in file.columns if name.startswith("track ")]) != N_TRACKS:
            raise InputError(
                f"{file.path} has {len(tracks)} columns that end in /diff, and DeepSEA has "
                f"{N_TRACKS} tracks. Give the output of kipoi-veff2 for DeepSEA/predict."
            )
        return tracks

    def check(self) -> None:
        if not self.saved:  # a fit would read every file
            self.components = Components(
                np.zeros(1), np.ones(1), np.zeros((N_TRACKS, len(DEEPSEA))), 0
            )
        super().check()

    def values(self, file: ScoreFile, found: pd.DataFrame) -> pd.DataFrame:
        return pd.DataFrame(
            self.components.project(self._numbers(file, found)), found.index, DEEPSEA
        )

    def differences_to_fit(self) -> Iterator[np.ndarray]:
        for file in map(self.open, self.paths):
            for lines in file.rows(self.fields(file)):
                yield self._numbers(file, lines)

    def _numbers(self, file: ScoreFile, lines: pd.DataFrame) -> np.ndarray:
        return np.column_stack([file.numbers(lines[track], lines) for track in self.fields(file)])


def deepsea_source(
    genome: Genome,
    weights: Path | None,
    files: Sequence[Path],
    components: Path | None,
    fit_variants: int,
) -> _Reduced:
    """Return the source that runs the network if there are `weights`, or else reads the `files`."""
    if weights:
        return DeepSeaNetwork(genome, weights, components, fit_variants)
    return DeepSeaFiles(genome, files, components)


SOURCE = deepsea_source
