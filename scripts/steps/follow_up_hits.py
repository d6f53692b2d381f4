from pathlib import Path

from rvflow.association.results import load_hits
from rvflow.formats.tables.result_tables import write_table
from rvflow.hits.carrier_groups import carrier_groups, scores_by_gene, scores_of_hits
from rvflow.hits.disclosure import SharedTests, clusters_of, shareable_rows
from rvflow.hits.follow_up import follow_up_tables, write_follow_up
from rvflow.hits.overlaps import overlapping_hits
from rvflow.phenotypes.cohort import load_cohort
from rvflow.pipeline.job import optional_path, running
from rvflow.store.frames import save_frame
from rvflow.units.genes import GeneSource, genes_of_block

with running(globals()) as job:
    source = GeneSource.of(job.input, job.params.widest_filter)
    hits, cohort = load_hits(Path(job.input.results)), load_cohort(Path(job.input.cohort))
    scores = scores_of_hits(optional_path(job.input.variant_scores), hits)
    save_frame(Path(job.output.scores), "variant scores", scores)
    by_gene = scores_by_gene(source, hits, scores)

    clusters = clusters_of(source, genes_of_block(Path(job.input.genes)), hits)
    tested = GeneSource.of(job.input, job.params.variant_filter)
    tests = SharedTests.load(tested, job.params.methods, map(Path, job.input.scores), clusters)
    shareable = shareable_rows(source, hits, clusters, cohort, tests, by_gene)
    write_table(Path(job.output.drivers), shareable["drivers"])

    groups = carrier_groups(source, hits, cohort, by_gene, shareable["groups"])
    for path, table in zip(job.output.groups, groups, strict=True):
        write_table(Path(path), table)
    tables = follow_up_tables(source, hits, cohort)
    for name, table in tables.items():
        write_follow_up(table, name, shareable[name], *map(Path, job.output[name]))
    write_table(Path(job.output.overlaps), overlapping_hits(tables["variants"]))
