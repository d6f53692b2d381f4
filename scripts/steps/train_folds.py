from pathlib import Path

from rvflow.config.settings.deeprvat import DeepRvatSettings
from rvflow.deeprvat.seed_genes import TrainingData
from rvflow.deeprvat.train import CheckpointFile, train
from rvflow.deepset.problem import RECIPES
from rvflow.phenotypes.cohort import load_cohort
from rvflow.pipeline.job import running
from rvflow.runtime.code_versions import code_version
from rvflow.store.records import load_record, save_record

with running(globals()) as job:
    settings, part = DeepRvatSettings(**job.params.settings), job.wildcards.part
    cohort, data, output = Path(job.input.cohort), Path(job.input.data), Path(job.output.models)
    code = code_version("deeprvat/train", "deepset/problem")
    checkpoints = CheckpointFile(
        output.with_suffix(".checkpoint"), [cohort, data], (settings, code)
    )
    models = train(
        load_cohort(cohort),
        load_record(data, "training data", TrainingData),
        range(settings.folds) if part == "all" else [int(part) - 1],
        RECIPES[settings.recipe],
        settings.restarts,
        settings.random_seed,
        checkpoints=checkpoints,
    )
    save_record(output, "model", models)
    checkpoints.path.unlink(missing_ok=True)
