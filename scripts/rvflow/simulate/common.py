"""Common SNPs as an array gives them, their effects, and polygenic scores that estimate those."""

from pathlib import Path

import numpy as np
import pandas as pd
from bed_reader import create_bed

from rvflow.simulate.population import Population
from rvflow.simulate.scenario import Scenario

CHROMOSOMES, SPACING = 22, 50_000
SNPS_PER_SEGMENT = 25  # which are inherited together
FST = 0.1
MISSING_FRACTION, MISSING = 0.002, -127
SCORE_NOISE = 1.0  # of a polygenic score's weights, in SDs of the true effects


def simulate_common(
    folder: Path, scenario: Scenario, population: Population, samples: list[str], traits: list[str]
) -> np.ndarray:
    """Write common.bed and each trait's scoring file, and return the traits' polygenic parts.

    Those are traits x people, with mean 0 and SD 1.
    """
    rng, n_snps = np.random.default_rng([scenario.seed, 3]), scenario.common_snps
    numbers = np.arange(n_snps)
    chromosome = numbers * CHROMOSOMES // n_snps + 1
    snps = {
        "sid": [f"sim{number + 1}" for number in numbers],
        "chromosome": chromosome.astype(str),
        "bp_position": (numbers - np.searchsorted(chromosome, chromosome) + 1) * SPACING,
        "allele_1": rng.choice(["A", "T"], n_snps),
        "allele_2": rng.choice(["C", "G"], n_snps),
    }
    frequency = rng.uniform(0.1, 0.5, n_snps)
    drifted = rng.beta(frequency * (1 / FST - 1), (1 - frequency) * (1 / FST - 1))
    chances = np.clip(256 * np.column_stack([frequency, drifted]), 3, 253).astype(np.uint8)
    ancestry = np.repeat(population.family_ancestry, 4).astype(int)
    effects = rng.normal(size=(len(traits), n_snps)) / np.sqrt(frequency * (1 - frequency))
    polygenic = np.zeros((len(traits), len(samples)))
    properties = {"fid": samples, "iid": samples, **snps}
    with create_bed(folder / "common.bed", len(samples), n_snps, properties, num_threads=1) as bed:
        for segment in np.array_split(numbers, -(-n_snps // SNPS_PER_SEGMENT)):
            draws = rng.integers(0, 256, (len(segment), len(ancestry)), np.uint8)
            haplotypes = (draws < chances[segment].take(ancestry, axis=1)).view(np.int8)
            counts = haplotypes.take(population.inherit(), axis=1).sum(axis=1, dtype=np.int8)
            polygenic += effects[:, segment].astype(np.float32) @ counts
            counts.flat[rng.integers(0, counts.size, round(MISSING_FRACTION * counts.size))] = (
                MISSING
            )
            for row in counts:
                bed.write(row)
    spread = polygenic.std(axis=1, keepdims=True)
    weights = (effects + SCORE_NOISE * effects.std() * rng.normal(size=effects.shape)) / spread
    (folder / "polygenic_scores").mkdir()
    for trait, of_trait in zip(traits, weights, strict=True):
        _write_scoring_file(folder / "polygenic_scores" / f"{trait}.txt", trait, snps, of_trait)
    return (polygenic - polygenic.mean(axis=1, keepdims=True)) / spread


def _write_scoring_file(path: Path, trait: str, snps: dict, weights: np.ndarray) -> None:
    names = ["rsID", "chr_name", "chr_position", "effect_allele", "other_allele"]
    table = pd.DataFrame(dict(zip(names, snps.values(), strict=True)) | {"effect_weight": weights})
    header = f"#format_version=2.0\n#pgs_name=simulated\n#trait_reported={trait}\n"
    path.write_text(header + table.to_csv(sep="\t", index=False, float_format="%.6g"))
