"""Invented phenotype tables, diagnoses, relatives and ancestries, at a biobank's size."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv as arrow_csv
import yaml

from rvflow.simulate.genotypes import allele_counts, draw_calls
from rvflow.store.genotype_writer import create_store

PCS = [f"PC{n}" for n in range(1, 21)]
COVARIATES = ["age", "sex", "height", "weight", *PCS]
ANCESTRY_FRACTIONS = {"EUR": 0.85, "SAS": 0.05, "AFR": 0.04, "EAS": 0.03, "AMR": 0.02, "MID": 0.01}
SITES_PER_PIECE = 50_000


class Biobank:
    def __init__(self, folder: Path, n: int, n_sites: int = 100, seed: int = 32) -> None:
        folder.mkdir(parents=True)
        self.folder, self.n, self.rng = folder, n, np.random.default_rng(seed)
        self.ids = np.arange(n) + 1_000_000
        ancestry = self.rng.choice(len(ANCESTRY_FRACTIONS), n, p=list(ANCESTRY_FRACTIONS.values()))
        self._centres = self.rng.normal(size=(len(ANCESTRY_FRACTIONS), 20)) * 40 / np.arange(1, 21)
        self.covariates = {
            "age": self.rng.integers(40, 70, n),
            "sex": self.rng.choice(["female", "male"], n),
            "height": self.rng.normal(170, 9, n).round(),
            "weight": self.rng.normal(78, 12, n).round(1),
        } | self._pcs(ancestry)
        self.write("covariates.tsv", {"eid": self.ids} | self.covariates)
        self._write_store(n_sites, ancestry)

    def write(self, name: str, columns: dict[str, Any]) -> str:
        table = pa.table(
            {key: pa.array(values, from_pandas=True) for key, values in columns.items()}
        )
        options = arrow_csv.WriteOptions(delimiter="\t", quoting_style="none")
        arrow_csv.write_csv(table, self.folder / name, options)
        return name

    def traits(self, n_traits: int, missing: float = 0.05, every: int = 5) -> tuple[str, list[str]]:
        """A table, and its traits. One in `every` is binary."""
        columns = {}
        for number in range(1, n_traits + 1):
            values = self.rng.normal(self.covariates["age"] / 30).round(3)
            values = values if number % every else 1.0 * (values > self.rng.uniform(3, 4.5))
            columns[f"t{number}"] = np.where(self.rng.random(self.n) < missing, np.nan, values)
        return self.write(f"{n_traits}-{missing}.tsv", {"eid": self.ids} | columns), list(columns)

    def wide(self, n_columns: int) -> str:
        distinct = [
            pa.array(self.rng.normal(50, 9, self.n).round(1)).cast("string") for _ in "abcdefg"
        ]
        columns = {f"{n}-0.0": distinct[n % len(distinct)] for n in range(n_columns)}
        return self.write("wide.tsv", {"eid": self.ids} | columns)

    def diagnoses(self, per_person: int) -> str:
        codes = np.array([f"{letter}{n:03}" for letter in "CEFGIJKM" for n in range(1000)])
        people = self.rng.choice(self.ids, per_person * self.n)
        return self.write(
            "records.tsv", {"eid": people, "icd10": self.rng.choice(codes, len(people))}
        )

    def kinship(self) -> str:
        """Three in ten have a relative, as in UK Biobank. Families are pairs, chains and tangles."""
        people = self.rng.permutation(self.ids)[: self.n * 4 // 10]
        pairs = np.column_stack([people, np.roll(people, 1)])[self.rng.random(len(people)) < 0.45]
        clans = people[: len(people) // 1000 * 30].reshape(-1, 30)
        tangles = clans[:, self.rng.integers(0, 30, (70, 2))].reshape(-1, 2)
        one, other = np.vstack([pairs, tangles]).T
        return self.write(
            "kinship.tsv", {"ID1": one, "ID2": other, "Kinship": np.full(len(one), 0.06)}
        )

    def reference(self, n: int = 3200) -> str:
        ancestry = self.rng.integers(0, len(ANCESTRY_FRACTIONS), n)
        labels = np.array(list(ANCESTRY_FRACTIONS))[ancestry]
        return self.write("reference.tsv", {"ancestry": labels} | self._pcs(ancestry))

    def config(
        self, name: str, table: str, traits: list[str], derived: Any = None, **keys: Any
    ) -> Path:
        content = {
            "output": "results",
            "genotypes": {"store": "../store.h5"},
            "reference": {"fasta": "../genome.fa", "genes": "../genes.gtf"},
            "phenotypes": {
                "tables": ["../covariates.tsv", f"../{table}"],
                "derived": derived or {},
            },
            "phenotype_sets": {"a": {"traits": traits, "covariates": COVARIATES}},
        }
        for unread in ("genome.fa", "genes.gtf"):
            (self.folder / unread).touch()
        (self.folder / name).mkdir()
        (self.folder / name / "config.yaml").write_text(yaml.safe_dump(content | keys))
        return self.folder / name / "config.yaml"

    def _pcs(self, ancestry: np.ndarray) -> dict[str, np.ndarray]:
        return dict(zip(PCS, self.rng.normal(self._centres[ancestry], 5).round(5).T, strict=True))

    def _write_store(self, n_sites: int, ancestry: np.ndarray) -> None:
        """In turn, a piece's variants occur in everyone, and in the second ancestry alone."""
        with create_store(self.folder / "store.h5", self.ids.astype(str).tolist()) as store:
            for number, start in enumerate(range(0, n_sites, SITES_PER_PIECE)):
                people = np.flatnonzero((ancestry == 1) | (number % 2 == 0))
                positions = np.arange(start, min(start + SITES_PER_PIECE, n_sites)) + 1
                counts = allele_counts(self.rng, len(positions), len(people))
                calls = draw_calls(self.rng, counts, len(people))
                calls.resize(len(positions), self.n)
                calls.indices = people[calls.indices].astype(calls.indices.dtype)
                store.append(calls)
                store.describe(
                    pd.DataFrame({"chrom": "1", "pos": positions, "ref": "A", "alt": "C"})
                )
