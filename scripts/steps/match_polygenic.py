from pathlib import Path

from rvflow.formats.tables.result_tables import write_table
from rvflow.pipeline.job import running
from rvflow.predict.matching import match_scoring_files
from rvflow.store.polygenic import save_weights

with running(globals()) as job:
    call_files = [list(map(Path, files)) for files in job.params.call_files]
    weights, counts = match_scoring_files(call_files=call_files, **job.params.settings)
    save_weights(Path(job.output.weights), weights)
    write_table(Path(job.output.counts), counts)
