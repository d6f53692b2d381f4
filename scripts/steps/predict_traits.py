from pathlib import Path

from rvflow.association.results import load_hits
from rvflow.phenotypes.cohort import load_cohort
from rvflow.phenotypes.tables import Sheets
from rvflow.pipeline.job import running
from rvflow.predict.gene_scores import burden_models, learned_model
from rvflow.predict.people import check_model_never_saw, listed_scores, split_people
from rvflow.predict.tables import predict_traits
from rvflow.store.genotypes import Store
from rvflow.store.polygenic import sum_of_files
from rvflow.units.genes import GeneSource

with running(globals()) as job:
    files, given = job.input, job.params
    with Store(Path(files.store)) as store:
        samples = store.samples
    cohort = load_cohort(Path(files.cohort))
    sheets = Sheets([*files.tables, *files.ancestry], samples, **given.reading)
    training, test = split_people(cohort, sheets, given.coding)
    polygenic = listed_scores(Sheets(files.score_tables, samples, **given.reading), given.columns)
    polygenic |= sum_of_files(list(map(Path, files.polygenic)))
    hits = load_hits(Path(files.results))
    hits = hits[hits["trait"].isin(given.settings["traits"])]
    source = GeneSource.of(files, given.variant_filter)
    models = burden_models(hits[hits["method"] == "burden_skat"], source, given.burdens)
    if files.scores:
        check_model_never_saw(samples[test.rows], Path(files.folds))
        models.insert(0, learned_model(hits[hits["method"] == "deeprvat"], map(Path, files.scores)))
    outputs = dict(job.output.items())
    settings = given.settings | {"n_workers": job.threads}
    predict_traits(outputs, samples, cohort, (training, test), polygenic, models, **settings)
