from pathlib import Path

from rvflow.job import running
from rvflow.methods.genes import genes_of_block
from rvflow.methods.model_insight import explain_model
from rvflow.methods.scoring import open_model

with running(globals()) as job:
    source, ensemble = open_model(job.input, **job.params.settings)
    outputs = Path(job.output.scores), Path(job.output.importance), Path(job.output.insight)
    explain_model(source, genes_of_block(Path(job.input.genes)), ensemble, *outputs)
