from pathlib import Path

from rvflow.annotate.components import load_components, save_components
from rvflow.pipeline.job import running

with running(globals()) as job:
    save_components(Path(job.output.components), load_components(Path(job.input.components)))
