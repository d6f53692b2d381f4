from pathlib import Path

from rvflow.pipeline.job import running
from rvflow.predict.polygenic import score_file
from rvflow.store.genotypes import Store
from rvflow.store.polygenic import load_weights, save_polygenic

with running(globals()) as job:
    with Store(Path(job.input.store)) as store:
        samples = store.samples
    calls = job.params.call_format, list(map(Path, job.input.calls))
    weights = load_weights(Path(job.input.weights), int(job.wildcards.file))
    scores = score_file(*calls, weights, job.params.traits, samples)
    save_polygenic(Path(job.output.scores), scores)
