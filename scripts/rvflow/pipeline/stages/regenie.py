"""The stage that runs REGENIE's two steps, and plink2 before the first."""

from typing import Any

from rvflow.config.methods import REGENIE_SCORES, REGENIE_SETS
from rvflow.pipeline.paths import Output
from rvflow.pipeline.stage import Stage
from rvflow.pipeline.stages.genotypes import Genotypes
from rvflow.pipeline.stages.phenotypes import Phenotypes
from rvflow.pipeline.stages.whole_genome import WholeGenome
from rvflow.programs.commands import call_of


class Regenie(Stage):
    """One job prepares each call, the next is the program alone, and a third reads its answer."""

    name = "regenie"
    PRUNED = Output("{set}/per_person/step1/pruned")
    PEOPLE = Output("{set}/per_person/regenie/people")
    PRUNING_GIVEN = Output("{set}/per_person/regenie/pruning/given")
    STEP1_GIVEN = Output("{set}/per_person/regenie/step1/given")
    STEP1_ANSWER = Output("{set}/per_person/regenie/step1/answer")
    SCORES_GIVEN = Output("{set}/per_person/regenie/scores/{block}/given")
    SCORES_ANSWER = Output("{set}/per_person/regenie/scores/{block}/answer")
    SETS_GIVEN = Output("{set}/per_person/regenie/sets/{block}/given")
    SETS_ANSWER = Output("{set}/per_person/regenie/sets/{block}/answer")
    CALL = call_of("REGENIE", "regenie --threads {threads}")

    def programs(self) -> list[str]:
        """Return the programs that must be on PATH, or come from conda."""
        if any(model.program == "regenie" for model in self.plan[WholeGenome].models.values()):
            return ["plink2", "regenie"]
        methods = {method for chosen in self.sets.values() for method in chosen.methods}
        return ["regenie"] if methods & {REGENIE_SCORES, REGENIE_SETS} else []

    def step2_files(self, name: str) -> dict[str, Any]:
        """Return what step 2 reads, whatever it tests."""
        return {
            "store": Genotypes.STORE,
            "cohort": Phenotypes.COHORT.of(name),
            "people": self.PEOPLE.of(name),
            "loco": self.plan[WholeGenome].loco(name),
        }

    def step2_options(self, name: str, key: str) -> dict[str, str]:
        """Return the user's options for binary traits, and those under this config key."""
        settings = self.sets[name].regenie
        return {"binary_options": settings.binary_options, "options": getattr(settings, key)}
