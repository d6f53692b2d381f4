from pathlib import Path

from rvflow.annotate.components import save_components
from rvflow.annotate.source import Genome, read_arguments
from rvflow.annotate.sources.deepsea import deepsea_source
from rvflow.formats.genomes.fasta import Reference
from rvflow.formats.genomes.gene_model import read_gene_model
from rvflow.pipeline.job import running

with running(globals()) as job:
    reference = Reference(Path(job.input.reference))
    genome = Genome(reference, read_gene_model(Path(job.input.gene_model), reference).chosen)
    source = deepsea_source(genome, **read_arguments(job.params.arguments))
    save_components(Path(job.output.components), source.components)
