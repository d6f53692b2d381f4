"""Allele frequencies among the people analysed, and pruning of variants that mark an ancestry."""

import logging
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from rvflow.config.settings.cohort import PruningSettings
from rvflow.formats.columns import STORE_ROW
from rvflow.formats.genomes.contigs import contig_key
from rvflow.runtime.errors import InputError, suggestion
from rvflow.runtime.progress import progress
from rvflow.stats.exact_tests import fisher_below
from rvflow.store.frames import load_frame, saving_frames
from rvflow.store.genotypes import MISSING, Store

log = logging.getLogger(__name__)
KIND = "frequency table"
KEPT, BY_FREQUENCY, BY_MISSINGNESS = "", "frequency", "missingness"
LEAST_REFERENCE_FRACTION = 0.05


@dataclass(frozen=True)
class _Counts:
    """Variants x groups. The last group holds those who belong to no ancestry."""

    alt: np.ndarray
    called: np.ndarray
    missing: np.ndarray


def write_frequencies(
    store_path: Path,
    included: np.ndarray,
    output: Path,
    probabilities: pd.DataFrame | None = None,
    settings: PruningSettings = PruningSettings(),  # noqa: B008 - it is frozen
    max_maf: float = 1.0,
) -> None:
    """Write a row for each variant of the store, with its `MAF`, `ref_is_minor` and `pruned`.

    Alleles are counted among the samples that `included` marks. If `probabilities` (samples x
    ancestries) is given, variants with a MAF below `max_maf` are tested for pruning, and `pruned`
    holds the reason for each that is dropped.
    """
    if probabilities is None:
        probabilities = pd.DataFrame(index=range(len(included)))
    names, groups = list(probabilities), _groups(probabilities, included, settings)
    membership, sizes = groups.astype(np.int32), groups.sum(axis=0)
    against = reference_ancestry(probabilities, included, settings) if names else None

    def by_group(calls: sparse.csr_array) -> np.ndarray:
        return (calls @ membership).astype(np.int64)

    with Store(store_path) as store:
        blocks = store.block_rows()
        if against is not None:
            numbers, contigs = pd.factorize(store.variants(["chrom"])["chrom"])
            is_haploid = contigs.map(contig_key).isin(["X", "Y", "MT"])[numbers]

    def of_block(store: Store, rows: slice) -> pd.DataFrame:
        variants = np.arange(rows.start, rows.stop)
        calls = store.read_layers(variants)
        alt, missing = by_group(calls.alt), by_group(calls.missing) // MISSING
        called = 2 * (sizes - missing)
        n_alt, n_called = alt.sum(axis=1), called.sum(axis=1)
        maf = np.minimum(n_alt, n_called - n_alt) / np.maximum(n_called, 1)
        pruned = np.full(len(maf), KEPT, object)
        if against is not None:
            # A man's one allele is stored as two, so on X, Y and MT people are counted instead.
            by_people = is_haploid[rows, None]
            homozygous = by_group(calls.alt == 2) if by_people.any() else alt
            carriers = np.where((2 * n_alt > n_called)[:, None], homozygous, alt - homozygous)
            alt, called = (
                np.where(by_people, carriers, alt),
                np.where(by_people, called // 2, called),
            )
            rare = maf < max_maf
            pruned[rare] = _prune(
                _Counts(alt[rare], called[rare], missing[rare]), sizes, against, settings
            )
        columns = {
            "MAF": maf,
            "ref_is_minor": 2 * n_alt > n_called,
            "pruned": pd.array(pruned, "str"),
        }
        return pd.DataFrame({STORE_ROW: variants, **columns})

    with Store(store_path) as store, saving_frames(output, KIND) as save:
        for rows in progress(blocks, "blocks of variants"):
            save(of_block(store, rows))
    if against is not None:
        counted = count_pruned(output)
        log.info(
            f"Against {names[against]}, pruned {counted.get(BY_FREQUENCY, 0):,} variants for their "
            f"frequency and {counted.get(BY_MISSINGNESS, 0):,} for missing calls"
        )


def load_frequencies(path: Path, variants: pd.Series) -> pd.DataFrame:
    """Read the table's rows for these rows of the store, under the index of `variants`."""
    span = [(STORE_ROW, ">=", variants.min()), (STORE_ROW, "<=", variants.max())]
    table = load_frame(path, KIND, filters=span)
    return table.iloc[variants - variants.min()].set_axis(variants.index)


def count_pruned(path: Path) -> dict[str, int]:
    """Return how many variants were pruned for each reason."""
    pruned = load_frame(path, KIND, ["pruned"], [("pruned", "!=", KEPT)])["pruned"]
    return {reason: int(n) for reason, n in pruned.value_counts().items()}


def _groups(
    probabilities: pd.DataFrame, included: np.ndarray, settings: PruningSettings
) -> np.ndarray:
    likely = probabilities.to_numpy() > settings.min_probability
    return np.column_stack([likely, ~likely.any(axis=1)]) & included[:, None]


def reference_ancestry(
    probabilities: pd.DataFrame, included: np.ndarray, settings: PruningSettings
) -> int:
    """Return the number of the column whose ancestry pruning compares the others with."""
    names, against = list(probabilities), settings.against
    sizes = _groups(probabilities, included, settings).sum(axis=0)
    if against is None:
        return int(sizes[:-1].argmax())
    folded = [name.casefold() for name in names]
    if against.casefold() not in folded:
        raise InputError(
            f"pruning.against: no ancestry is named '{against}'. {suggestion(against, names)}"
        )
    group = folded.index(against.casefold())
    if sizes[group] < LEAST_REFERENCE_FRACTION * sizes.sum():
        raise InputError(
            f"pruning.against: only {sizes[group]:,} of the {sizes.sum():,} people analysed are {against}, "
            "too few to compare with. Check their ancestries, or remove the key to use the largest group."
        )
    return group


def _prune(
    counts: _Counts, sizes: np.ndarray, against: int, settings: PruningSettings
) -> np.ndarray:
    alt, missing, called = counts.alt, counts.missing, counts.called
    reasons = np.full(len(alt), KEPT, object)
    for group in np.flatnonzero(sizes[:-1]):
        size, ones = sizes[group], np.ones(len(alt), np.int64)
        elsewhere = missing.sum(axis=1) - missing[:, group], (sizes.sum() - size) * ones
        gappy = missing[:, group] / size > np.maximum(
            settings.max_missing, elsewhere[0] / np.maximum(elsewhere[1], 1)
        )
        gaps = (column[gappy] for column in (missing[:, group], size * ones, *elsewhere))
        reasons[np.flatnonzero(gappy)[fisher_below(settings.p, *gaps)]] = BY_MISSINGNESS
    for group in set(np.flatnonzero(sizes[:-1])) - {against}:
        table = alt[:, group], called[:, group], alt[:, against], called[:, against]
        reasons[fisher_below(settings.p, *table)] = BY_FREQUENCY
    return reasons
