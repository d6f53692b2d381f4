"""One phenotype set: its tables, and its scores and tests made afresh."""

import math
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from rvflow.api.genes import Names, as_names, find_genes
from rvflow.api.genotypes import Genotypes, GenotypeStore
from rvflow.api.model import Model
from rvflow.api.paths import RunFiles
from rvflow.association.engine import load_method, run_method
from rvflow.association.outcomes import as_table
from rvflow.association.quantiles import write_quantiles
from rvflow.association.results import KEY, TEST_COLUMNS, combine_tests, without_few_carriers
from rvflow.association.score_tests import score_outcomes
from rvflow.config.load import load_set
from rvflow.config.methods import MASK_METHODS, METHODS, SCORE_METHODS
from rvflow.config.settings.variants import VariantFilter
from rvflow.formats.columns import STORE_ROW, VARIANT_KEY
from rvflow.formats.tables.result_tables import read_table
from rvflow.phenotypes.cohort import Cohort, load_cohort
from rvflow.pipeline.paths import Output
from rvflow.pipeline.stages import genotypes as genotype_stage
from rvflow.pipeline.stages.annotation import Annotation
from rvflow.pipeline.stages.association import Association
from rvflow.pipeline.stages.phenotypes import Phenotypes
from rvflow.pipeline.stages.report import Report
from rvflow.runtime.errors import InputError, listing, suggestion
from rvflow.runtime.files import read_json
from rvflow.runtime.lineage import Lineage
from rvflow.stats.association import column_test
from rvflow.stats.design import single_column
from rvflow.stats.null import NullModel
from rvflow.store.frames import load_frame
from rvflow.store.scores import GeneScores
from rvflow.units.genes import GeneSource

TEXT_COLUMNS = ["sample", "annotation", "variants"]


class Analysis:
    """One phenotype set, with the people, variant filter and null models that the workflow used."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._output = folder, folder.parent
        record = self._output / Report.RECORD.of(folder.name)
        self._version = record.stat().st_mtime_ns
        self._files = RunFiles(self._output)
        self.record = read_json(record)
        if "method_settings" not in self.record:
            raise InputError(
                f"An earlier rvflow wrote {folder}. Update it: rvflow run CONFIG associate"
            )
        self.traits: list[str] = list(self.record["traits"])
        self._ensembles: WeakKeyDictionary[Model, Any] = WeakKeyDictionary()

    def __repr__(self) -> str:
        return f"<Analysis '{self.folder.name}' of {listing(self.traits)}>"

    @property
    def tables(self) -> list[str]:
        """The names that `table` accepts."""
        return sorted(self._table_files())

    def table(self, name: str) -> pd.DataFrame:
        """Read a TSV file of the set, such as `genes`, `tests` or `per_person/hit_variants`."""
        if name not in (files := self._table_files()):
            raise InputError(
                f"{self.folder} has no table '{name}'. {suggestion(name, sorted(files))}"
            )
        Lineage(self._output).check_sources(str(files[name].relative_to(self._output)))
        return read_table(files[name], TEXT_COLUMNS)

    @cached_property
    def model(self) -> Model:
        """The model that scored this set."""
        if not (files := self.record.get("model_files")):
            raise InputError(
                f"The set '{self.folder.name}' has no model. Give one, from load_model."
            )
        settings = self.record["settings"]["phenotype_sets"][self.folder.name]
        paths = (self._file("scores", files[key]) for key in ("model", "folds"))
        return Model(next(paths), next(paths), settings["deeprvat"]["original_scores"])

    def phenotypes(self) -> pd.DataFrame:
        """Return the people x traits table as it was tested, after any rank-normalising.

        A person who was not analysed for a trait has NaN.
        """
        return pd.DataFrame(
            self._cohort.values.T, self._store.samples, self._cohort.traits, copy=True
        )

    def genotypes(self, gene: str) -> Genotypes:
        """Return the minor allele counts of the gene's qualifying variants, for everyone."""
        source = self._source()
        columns = [*VARIANT_KEY, *source.available]
        kept = ["gene_id", STORE_ROW, *columns, "ref_is_minor"]
        rows = next(source.rows(self._with_variants(gene), columns), None)
        if rows is None:
            return self._store.genotypes(pd.DataFrame(columns=kept))
        return self._store.genotypes(rows.loc[rows["qualifies"] & rows["present"], kept])

    def scores(self, gene: str, model: Model | None = None) -> pd.Series:
        """Return everyone's impairment score, from the networks that did not train on them."""
        model, samples = model or self.model, self._store.samples
        scores = np.full(len(samples), self._ensemble(model).baseline)
        for carriers in self._gene_scores(self._with_variants(gene), model):
            scores[carriers.samples] += carriers.values
        return pd.Series(scores, samples, name=gene)

    def test(
        self,
        genes: Names,
        method: str,
        traits: Names | None = None,
        model: Model | None = None,
        **settings: Any,
    ) -> pd.DataFrame:
        """Test genes with one method, and return a row for each test, as in tests.tsv.gz.

        `settings` replace keys of the method's config section. The column `p_gene` is the gene's
        p-value. Whatever could not be tested has a row with a `note` that says why.
        """
        found, traits = find_genes(self._genes, genes), self._traits(traits)
        if method not in (methods := [*SCORE_METHODS, *MASK_METHODS]):
            raise InputError(f"The API has no method '{method}'. {suggestion(method, methods)}")
        if unused := list(settings) if method in SCORE_METHODS else ["model"] if model else []:
            raise InputError(f"{method} takes no `{unused[0]}`. Leave it out.")
        groups = (
            (on_contig, self._nulls(contig, traits))
            for contig, on_contig in found[found["n_variants"] > 0].groupby("chrom", sort=False)
        )
        if method in SCORE_METHODS:
            model = model or self.model
            outcomes = as_table(
                outcome
                for on_contig, nulls in groups
                for outcome in score_outcomes(self._gene_scores(on_contig, model), nulls, method)
            )
        else:
            outcomes = self._set_tests(method, settings, groups)
        [used] = self.record["settings"]["phenotype_sets"].values()
        outcomes = without_few_carriers(outcomes, used["min_carriers"])
        rows = pd.DataFrame({"trait": traits}, dtype="str").merge(
            found.drop(columns="n_variants"), how="cross"
        )
        rows = rows.assign(method=method).merge(outcomes, how="left", on=KEY)
        rows = rows.join(np.exp(combine_tests(outcomes)["log_p"]).rename("p_gene"), on=KEY)
        rows["note"] = rows["note"].fillna("no qualifying variant")
        counts = ["n", "n_variants", "n_carriers"]
        rows[counts] = rows[counts].astype("Int64").where(rows["log_p"].notna(), axis=0)
        return _with_p(rows)[[*TEST_COLUMNS, "p_gene", "note"]]

    def test_scores(
        self, scores: pd.Series, gene: str, traits: Names | None = None
    ) -> pd.DataFrame:
        """Test a burden of your own, and return a row for each trait.

        `scores` is indexed by sample ID, and whoever it lacks has 0. `gene` says where the burden
        lies, which decides the whole-genome model's offsets.
        """
        samples, contig = self._store.samples, find_genes(self._genes, gene)["chrom"].iloc[0]
        people, values = samples.get_indexer(scores.index), scores.to_numpy(float, na_value=np.nan)
        if (people < 0).any() or scores.index.has_duplicates:
            raise InputError("Index the scores by the store's sample IDs, as text and each once.")
        if not np.isfinite(values).all():
            raise InputError("Some scores are not numbers. Fill them in, with 0 for a non-carrier.")
        # The tests of few carriers take everyone else to have 0.
        dense = np.zeros(len(samples))
        dense[people] = values
        dense -= np.median(dense)
        column, rows = single_column(np.flatnonzero(dense), dense[dense != 0]), []
        for trait, null in self._nulls(contig, self._traits(traits)).items():
            result = column_test(null, column) or (math.nan,) * 3
            rows.append((trait, null.n, int(null.analysed[column.samples].sum()), *result))
        table = pd.DataFrame(rows, columns=["trait", "n", "n_carriers", "log_p", "beta", "se"])
        return _with_p(table).drop(columns="log_p")

    def _set_tests(
        self,
        name: str,
        changes: Mapping[str, Any],
        groups: Iterable[tuple[pd.DataFrame, Mapping[str, NullModel]]],
    ) -> pd.DataFrame:
        used = self.record["method_settings"][name]
        checked = load_set(
            self.folder.name, {"traits": self.traits, name: used | changes}, "test()"
        )
        settings, source = asdict(getattr(checked, name)), self._source()
        with tempfile.TemporaryDirectory() as scratch:
            if METHODS[name].needs_quantiles:
                quantiles = Path(scratch, "quantiles.parquet")
                if name in self.record["masks"] and "annotations" not in changes:
                    quantiles = self._set_file(Association.QUANTILES)
                else:
                    write_quantiles(quantiles, source.annotations, settings["annotations"])
                source = replace(source, quantiles=quantiles)
            method = load_method(name, source, settings)
            outcomes = (row for genes, nulls in groups for row in run_method(method, genes, nulls))
            return method.finish(as_table(outcomes))

    def _gene_scores(self, genes: pd.DataFrame, model: Model) -> Iterator[GeneScores]:
        from rvflow.deeprvat.scoring import score_genes

        source = replace(self._source(), listed_maf=model.original_scores)
        return score_genes(source, genes, self._ensemble(model))

    def _ensemble(self, model: Model) -> Any:
        if model not in self._ensembles:
            store = self._store
            self._ensembles[model] = model.ensemble_for(store.samples, store.n_variants, store.path)
        return self._ensembles[model]

    def _traits(self, traits: Names | None) -> list[str]:
        traits = self.traits if traits is None else as_names(traits)
        if unknown := [name for name in traits if name not in self.traits]:
            raise InputError(
                f"The set has no trait '{unknown[0]}'. {suggestion(unknown[0], self.traits)}"
            )
        return traits

    def _nulls(self, contig: str, traits: list[str]) -> dict[str, NullModel]:
        self._check_is_current()
        return self._cohort.null_models(contig, traits)

    def _with_variants(self, gene: str) -> pd.DataFrame:
        return find_genes(self._genes, gene).query("n_variants > 0")

    def _source(self) -> GeneSource:
        frequencies = self._set_file(Phenotypes.FREQUENCIES)
        rule = VariantFilter(**self.record["variant_filter"])
        return GeneSource(
            self._store.path, self._file("annotate", Annotation.ANNOTATIONS), frequencies, rule
        )

    def _file(self, target: str, name: str) -> Path:
        self._check_is_current()
        return self._files.get(target, name)

    def _set_file(self, output: Output) -> Path:
        return self._file("associate", output.of(self.folder.name))

    def _check_is_current(self) -> None:
        """Raise unless the set's record, which is kept in memory, still describes the files."""
        record = self._files.get("associate", Report.RECORD.of(self.folder.name))
        if record.stat().st_mtime_ns != self._version:
            raise InputError(f"{self.folder} has changed since it was opened. Open it again.")

    def _table_files(self) -> dict[str, Path]:
        paths = [path for ending in ("tsv", "tsv.gz") for path in self.folder.rglob(f"*.{ending}")]
        names = (path.relative_to(self.folder).as_posix().rpartition(".tsv")[0] for path in paths)
        return {n: path for n, path in zip(names, paths, strict=True) if not n.startswith("work/")}

    @cached_property
    def _store(self) -> GenotypeStore:
        store = GenotypeStore(self._file("qc", genotype_stage.Genotypes.STORE))
        if [len(store.samples), store.n_variants] != self.record["store_shape"]:
            raise InputError(f"{self.folder} is older than the store. Update it: rvflow run CONFIG")
        return store

    @cached_property
    def _genes(self) -> pd.DataFrame:
        return load_frame(self._file("annotate", Annotation.GENES), "gene table")

    @cached_property
    def _cohort(self) -> Cohort:
        return load_cohort(self._set_file(Phenotypes.COHORT))


def _with_p(rows: pd.DataFrame) -> pd.DataFrame:
    log_p = rows["log_p"].astype(float)
    return rows.assign(p=np.exp(log_p), neg_log10_p=log_p.abs() / math.log(10))
