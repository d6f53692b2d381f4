"""Checking the inputs of prediction. Their headers and people are read."""

from pathlib import Path

from rvflow.phenotypes.tables import Sheets
from rvflow.pipeline.check.study import StudyCheck
from rvflow.pipeline.stages.prediction import Prediction
from rvflow.predict.people import listed_scores
from rvflow.predict.scoring_files import ScoringFile


def check_study(study: StudyCheck) -> None:
    """Open each set's scoring files, genotypes and columns of finished polygenic scores."""
    stage, problems = study.plan[Prediction], study.findings.problems
    for name, settings in stage.wanted.items():
        study.note_rows_unread(name, "prediction")
        if not all(map(Path.is_file, stage.files(name))):
            continue
        for path in stage.scoring_files(name).values():
            with problems.collect():
                ScoringFile(path)
        study.check_common_variants(str(settings.polygenic_scores.call_format), stage.calls(name))
        if study.samples is not None and (columns := stage.score_columns(name)):
            with problems.collect():
                reading = stage.reading_settings(name)
                listed_scores(Sheets(stage.score_tables(name), study.samples, **reading), columns)
