"""The stage that records each set's settings, and writes its report from the other stages' files."""

from typing import Any

from rvflow.pipeline.paths import Output
from rvflow.pipeline.stage import WHOLE_RUN, Stage


class Report(Stage):
    """Each stage names what the report reads from it, in its `report_files`."""

    name = "report"
    RECORD = Output("{set}/run.json")
    PAGE = Output("{set}/report.html")
    FIGURES = Output("{set}/figures")

    def targets(self) -> dict[str, list[str]]:
        records, pages = self.RECORD.of_sets(self.sets), self.PAGE.of_sets(self.sets)
        return {"associate": records, "report": pages, WHOLE_RUN: [*records, *pages]}

    def report_files(self, name: str) -> dict[str, Any]:
        return {"record": self.RECORD.of(name)}

    def record(self, name: str) -> dict[str, Any]:
        """Return every setting behind a set's results, defaults included."""
        common = self.config.model_dump(mode="json", exclude={"phenotype_sets", "output"})
        return common | {"phenotype_sets": {name: self.sets[name].model_dump(mode="json")}}
