from pathlib import Path

from rvflow.deeprvat.model_insight import explain_model
from rvflow.deeprvat.scoring import open_model
from rvflow.pipeline.job import running
from rvflow.units.genes import genes_of_block

with running(globals()) as job:
    source, ensemble = open_model(job.input, **job.params.settings)
    outputs = Path(job.output.scores), Path(job.output.importance), Path(job.output.insight)
    explain_model(source, genes_of_block(Path(job.input.genes)), ensemble, *outputs)
