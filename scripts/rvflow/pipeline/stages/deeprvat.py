"""The stage that gives each set its DeepRVAT model, trained or pretrained, and its gene scores."""

from collections.abc import Iterator
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Any

from rvflow.config.settings.deeprvat import MODEL_FILE
from rvflow.formats.columns import DEEPSEA
from rvflow.pipeline.paths import Output
from rvflow.pipeline.resources import Sizes
from rvflow.pipeline.stage import WHOLE_RUN, Stage, without
from rvflow.pipeline.stages.annotation import Annotation
from rvflow.pipeline.stages.association import Association
from rvflow.pipeline.stages.genotypes import Genotypes
from rvflow.pipeline.stages.phenotypes import Phenotypes
from rvflow.runtime.errors import InputError

UPSTREAM_CONFIG = "model_config.yaml"


class DeepRvat(Stage):
    """Seed genes, training, scoring and the export of the scores."""

    name = "deeprvat"
    SEED_TABLE = Output("{set}/seed_genes.tsv")
    SEED_RESULTS = Output("{set}/work/seed_genes.parquet")
    TRAINING_DATA = Output("{set}/per_person/training_data.h5")
    TRAINED_PART = Output("{set}/work/training/{part}.h5")
    MODEL = Output("{set}/model/" + MODEL_FILE)
    FOLDS = Output("{set}/per_person/folds.tsv")
    PRETRAINED = Output("{set}/work/pretrained.h5")
    PRETRAINED_FOLDS = Output("{set}/per_person/pretrained_folds.tsv")
    SCORES = Output("{set}/per_person/scores/{block}.h5")
    VARIANT_SCORES = Output("{set}/variant_scores.tsv.gz")
    IMPORTANCE = Output("{set}/importance.tsv")
    INSIGHT = Output("{set}/work/insight.json")
    BGEN = Output("{set}/per_person/scores.bgen")
    BGEN_INDEX = Output("{set}/per_person/scores.bgen.bgi")
    BGEN_SAMPLES = Output("{set}/per_person/scores.sample")
    BGEN_SCALE = Output("{set}/per_person/scores.scale.json")

    @cached_property
    def scored(self) -> list[str]:
        """The sets that need gene scores."""
        return [name for name, chosen in self.sets.items() if chosen.is_scored]

    @cached_property
    def trained(self) -> list[str]:
        """Those of them that train a model of their own."""
        return [name for name in self.scored if self.sets[name].trains]

    def user_files(self) -> Iterator[tuple[str, list[Path]]]:
        for name, chosen in self.sets.items():
            for key in ("seed_genes", "trained_people"):
                if path := getattr(chosen, key):
                    yield f"phenotype_sets.{name}.{key}", [path]

    def validate(self) -> None:
        for name in self.scored:
            if folder := self.sets[name].pretrained:
                self._validate_pretrained(name, folder)

    def _validate_pretrained(self, name: str, folder: Path) -> None:
        key, chosen = f"phenotype_sets.{name}.pretrained", self.sets[name]
        if chosen.deeprvat.original_scores and not (folder / UPSTREAM_CONFIG).is_file():
            raise InputError(f"{key}: `original_scores` needs upstream's models. Remove the key.")
        if self.config.trainer(name):
            return
        if not any((folder / file).is_file() for file in (MODEL_FILE, UPSTREAM_CONFIG)):
            raise InputError(
                f"{key}: {folder} has neither rvflow's {MODEL_FILE} nor upstream's "
                f"{UPSTREAM_CONFIG}. Give a set's `model` folder, or upstream's published one."
            )
        if chosen.trained_people and not (folder / MODEL_FILE).is_file():
            raise InputError(f"{key}: `trained_people` needs a model of rvflow. Remove the key.")
        deepsea = self.config.annotations.deepsea
        needed = folder / Path(Annotation.MODEL_COMPONENTS).name
        given = deepsea.components if deepsea else None
        if (
            deepsea
            and needed.is_file()
            and not (given and given.read_bytes() == needed.read_bytes())
        ):
            raise InputError(
                f"{key}: the model was trained on other DeepSEA components. Set "
                f"`annotations: {{deepsea: {{components: {needed}}}}}`."
            )

    def targets(self) -> dict[str, list[str]]:
        exports = self.BGEN.of_sets(name for name in self.scored if self.sets[name].export_bgen)
        scores = [path for name in self.scored for path in self.scores(name)]
        return {
            "seed_genes": self.SEED_TABLE.of_sets(self.sets),
            "train": self.MODEL.of_sets(self.trained),
            "scores": [*scores, *self.VARIANT_SCORES.of_sets(self.scored), *exports],
            WHOLE_RUN: exports,
        }

    def report_files(self, name: str) -> dict[str, Any]:
        if name not in self.scored:
            return {}
        return {"model": self.files(name)["model"], "insight": self.INSIGHT.of(name)}

    def seed_files(self, name: str) -> dict[str, Any]:
        """Return where a set's seed genes come from: the user's list, or burden/SKAT's results."""
        listed = self.sets[name].seed_genes
        outcomes = [] if listed else self.plan[Association].block_outcomes(name, "burden_skat")
        return {"listed": listed or [], "outcomes": outcomes}

    def parts(self, name: str) -> list[str]:
        """Return the files of a set's training jobs."""
        settings = self.sets[name].deeprvat
        parts = ["all"] if settings.folds_together else range(1, settings.folds + 1)
        return [self.TRAINED_PART.of(name, part=part) for part in parts]

    def files(self, name: str) -> dict[str, str]:
        """Return the model that scores a set, and the table of which fold left each person out."""
        if name in self.trained:
            return {"model": self.MODEL.of(name), "folds": self.FOLDS.of(name)}
        return {"model": self.PRETRAINED.of(name), "folds": self.PRETRAINED_FOLDS.of(name)}

    def scoring_files(self, name: str) -> dict[str, str]:
        """Return what a job needs to score a set's genes."""
        return self.plan[Phenotypes].gene_files(name) | self.files(name)

    def scores(self, name: str) -> list[str]:
        """Return a set's files of gene scores, if it has any."""
        n_blocks = self.plan[Association].n_score_blocks if name in self.scored else 0
        return self.SCORES.of_blocks(name, n_blocks)

    def record_files(self, name: str) -> dict[str, str]:
        """Return the files that a set's run.json describes."""
        if name not in self.scored:
            return {}
        data = {"data": self.TRAINING_DATA.of(name)} if name in self.trained else {}
        return self.files(name) | data

    @classmethod
    def folds_beside(cls, model_folder: Path) -> Path:
        """Return where the folds of a model lie while it is still in its set."""
        return Path(cls.FOLDS.of(str(model_folder.parent)))

    def pretrained_files(self, name: str) -> dict[str, Any]:
        """Return the weights of a set's pretrained model, and its folds if they are known."""
        chosen = self.sets[name]
        if trainer := self.config.trainer(name):
            return {"weights": [self.MODEL.of(trainer)], "people": self.FOLDS.of(trainer)}
        assert chosen.pretrained is not None
        folder, beside = chosen.pretrained, self.folds_beside(chosen.pretrained)
        if (folder / MODEL_FILE).is_file():
            people: Any = chosen.trained_people or (beside if beside.is_file() else [])
            return {"weights": [folder / MODEL_FILE], "people": people}
        checkpoints = sorted(folder.glob("repeat_*/best/bag_*.ckpt*"))
        return {"weights": [folder / UPSTREAM_CONFIG, *checkpoints], "people": []}

    def _is_upstreams(self, name: str) -> bool:
        return Path(self.pretrained_files(name)["weights"][0]).name == UPSTREAM_CONFIG

    def muted_inputs(self, name: str) -> list[str]:
        """Return the inputs of a pretrained model that are set to 0.

        DeepSEA components fitted here need not have the axes or signs that upstream's weights expect.
        """
        fits_components = self._is_upstreams(name) and self.config.annotations.deepsea
        return DEEPSEA if fits_components and not self.sets[name].deeprvat.original_scores else []

    def notes(self, name: str) -> list[str]:
        """Return what the report must say about a set's pretrained model."""
        if name in self.trained or name not in self.scored:
            return []
        notes = []
        if self._is_upstreams(name) and not self.plan[Genotypes].deeprvat_files:
            unless = (
                "" if self.muted_inputs(name) else " where absent. Yours may mean something else"
            )
            notes.append(
                "Upstream has not published the DeepSEA components that its weights were trained on, "
                f"so those six inputs are set to 0{unless}."
            )
        if self.sets[name].deeprvat.original_scores:
            notes.append(
                "`original_scores` feeds MAF_MB as it is. Above the 569 of a singleton in the training "
                "cohort, the published weights tell pLoF variants from others less and less."
            )
        return notes

    def training_settings(self, name: str, *leaving_out: str) -> dict[str, Any]:
        return without(asdict(self.sets[name].deeprvat), "original_scores", *leaving_out)

    def scoring_settings(self, name: str) -> dict[str, Any]:
        return {
            "variant_filter": self.plan[Phenotypes].variant_filter(name),
            "original_scores": self.sets[name].deeprvat.original_scores,
        }

    def folds_in(self, mb: Sizes) -> int:
        """Count the folds that a training job trains."""
        return self.sets[mb.wildcards.set].deeprvat.folds if mb.wildcards.part == "all" else 1

    def training_seconds(self, mb: Sizes) -> float:
        settings = self.sets[mb.wildcards.set].deeprvat
        data_mb = self.plan[Phenotypes].cohort_mb(mb) + 3 * mb.data
        per_model = data_mb / 30 * (30 if settings.recipe == "paper" else 1)
        return 30 + self.folds_in(mb) * settings.restarts * per_model
