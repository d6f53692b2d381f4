"""The config's section on annotation sources."""

from pydantic import Field

from rvflow.config.fields import InputPaths, Section


class Annotations(Section):
    tables: InputPaths = Field([], description="Tables of further annotations")
    exon_distance: int = Field(
        300, ge=0, description="A variant belongs to each gene with an exon this near"
    )
