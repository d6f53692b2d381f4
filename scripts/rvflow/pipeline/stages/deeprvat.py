"""Where each set's model comes from, and its files. Paths start at the output folder."""

from pathlib import Path
from typing import Any

from rvflow.config.settings import MODEL_FILE
from rvflow.formats.columns import DEEPSEA
from rvflow.pipeline.plan import Plan
from rvflow.runtime.errors import InputError

FOLDS = "per_person/folds.tsv"
COMPONENTS = "deepsea_components.h5"
UPSTREAM_CONFIG = "model_config.yaml"


class ModelPlan:
    def __init__(self, plan: Plan) -> None:
        self._plan, self._sets = plan, plan.sets
        self.scored = [name for name, own in plan.sets.items() if own.is_scored]
        self.trained = [name for name in self.scored if plan.sets[name].trains]

    def parts(self, name: str) -> list[str]:
        settings = self._sets[name].deeprvat
        parts = ["all"] if settings.folds_together else range(1, settings.folds + 1)
        return [f"{name}/work/training/{part}.h5" for part in parts]

    def files(self, name: str) -> dict[str, str]:
        """The model that scores a set, and which fold left each person out."""
        if name in self.trained:
            return {"model": f"{name}/model/{MODEL_FILE}", "folds": f"{name}/{FOLDS}"}
        folds = f"{name}/per_person/pretrained_folds.tsv"
        return {"model": f"{name}/work/pretrained.h5", "folds": folds}

    def for_record(self, name: str) -> dict[str, str]:
        if name not in self.scored:
            return {}
        data = {"data": f"{name}/per_person/training_data.h5"} if name in self.trained else {}
        return self.files(name) | data

    def for_report(self, name: str) -> dict[str, str]:
        if name not in self.scored:
            return {}
        explained = {"insight": f"{name}/work/insight.json", "drivers": f"{name}/drivers.tsv"}
        return {"model": self.files(name)["model"], **explained}

    def pretrained_files(self, name: str) -> dict[str, Any]:
        own = self._sets[name]
        if trainer := self._plan.trainer(name):
            return {
                "weights": [self.files(trainer)["model"]],
                "people": self.files(trainer)["folds"],
            }
        assert own.pretrained is not None
        folder, beside = own.pretrained, own.pretrained.parent / FOLDS
        if (folder / MODEL_FILE).is_file():
            people: Any = own.trained_people or (beside if beside.is_file() else [])
            return {"weights": [folder / MODEL_FILE], "people": people}
        checkpoints = sorted(folder.glob("repeat_*/best/bag_*.ckpt*"))
        return {"weights": [folder / UPSTREAM_CONFIG, *checkpoints], "people": []}

    def muted_inputs(self, name: str) -> list[str]:
        """Components fitted here need not have the axes or signs that upstream's weights expect."""
        is_upstreams = Path(self.pretrained_files(name)["weights"][0]).name == UPSTREAM_CONFIG
        as_given = self._sets[name].deeprvat.original_scores
        return (
            DEEPSEA
            if is_upstreams and self._plan.config.annotations.deepsea and not as_given
            else []
        )

    def notes(self, name: str) -> list[str]:
        if name in self.trained or name not in self.scored:
            return []
        files, notes = self.pretrained_files(name), []
        if Path(files["weights"][0]).name == UPSTREAM_CONFIG and not self._plan.deeprvat_files:
            unless = (
                "" if self.muted_inputs(name) else " where absent. Yours may mean something else"
            )
            notes.append(
                "Upstream has not published the DeepSEA components that its weights were trained on, "
                f"so those six inputs are set to 0{unless}."
            )
        if self._sets[name].deeprvat.original_scores:
            notes.append(
                "`original_scores` feeds MAF_MB as it is. Above the 569 of a singleton in the training "
                "cohort, the published weights tell pLoF variants from others less and less."
            )
        return notes

    def check(self) -> None:
        deepsea = self._plan.config.annotations.deepsea
        for name in self.scored:
            if (folder := self._sets[name].pretrained) is None:
                continue
            key = f"phenotype_sets.{name}.pretrained"
            if (
                self._sets[name].deeprvat.original_scores
                and not (folder / UPSTREAM_CONFIG).is_file()
            ):
                raise InputError(
                    f"{key}: `original_scores` needs upstream's models. Remove the key."
                )
            if self._plan.trainer(name):
                continue
            if not any((folder / file).is_file() for file in (MODEL_FILE, UPSTREAM_CONFIG)):
                raise InputError(
                    f"{key}: {folder} has neither rvflow's {MODEL_FILE} nor upstream's "
                    f"{UPSTREAM_CONFIG}. Give a set's `model` folder, or upstream's published one."
                )
            if self._sets[name].trained_people and not (folder / MODEL_FILE).is_file():
                raise InputError(
                    f"{key}: `trained_people` needs a model of rvflow. Remove the key."
                )
            own = folder / COMPONENTS
            given = deepsea.components if deepsea else None
            if deepsea and own.is_file() and not (given and given.read_bytes() == own.read_bytes()):
                raise InputError(
                    f"{key}: the model was trained on other DeepSEA components. Set "
                    f"`annotations: {{deepsea: {{components: {own}}}}}`."
                )
